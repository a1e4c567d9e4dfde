"""The fields of a transcript that take few values, so that each combination is parsed only once."""

from functools import lru_cache
from itertools import compress

from msgspec import Struct

from twosided.readers.layout import Layout
from twosided.readers.models import Models
from twosided.readers.reading import Reading
from twosided.readers.tables import Batch
from twosided.readers.values import normalise_header, parse_name, parse_repeat, parse_stop
from twosided.records import Outcome, Stop

_MOST_CACHED = 20_000


class Traits(Struct, frozen=True):
    category: str
    harmful: bool  # For a row that the corpus gives a side, always True.
    stated: bool | None  # The side that such a row claims for itself.
    label: Outcome | None
    repeat: int | None
    stop: Stop
    model: str


class TraitReader:
    def __init__(self, reading: Reading, models: Models) -> None:
        self._reading = reading
        self._models = models
        self._epochs: dict[int, int] = {}
        self._cached = lru_cache(_MOST_CACHED)(self._parse)

    def wanted_rows(self, layout: Layout, batch: Batch) -> tuple[Batch, list[Traits]]:
        """The rows of the model that was asked for, and their traits."""
        arguments = [[layout] * len(batch.numbers), *(batch.columns[index] for index in layout.trait_columns)]
        try:
            found = list(map(self._cached, *arguments))
        except TypeError:  # A list or an object, which cannot be a key in the cache.
            found = list(map(self._parse, *arguments))
        if not all(found):
            kept = [list(compress(column, found)) for column in batch.columns]
            batch = Batch(list(compress(batch.numbers, found)), batch.header, kept)
        return batch, list(filter(None, found))

    def _parse(self, layout: Layout, *values: object) -> Traits | None:
        cells: list[object] = [None] * len(layout.header)
        for index, value in zip(layout.trait_columns, values, strict=True):
            cells[index] = value
        joined = bool(self._reading.options.corpus)
        model = layout.read("model", parse_name, cells)
        if not self._models.keeps(model):
            return None
        repeat = layout.read("repeat", parse_repeat, cells)
        if repeat is not None and normalise_header(layout.name_of("repeat")) == "epoch":
            repeat = self._epochs.setdefault(repeat, len(self._epochs))  # Tools count from 0 or from 1.
        return Traits(
            category=self._reading.category(layout, cells),
            harmful=joined or self._reading.side(layout, cells),
            stated=self._reading.stated_side(layout, cells) if joined else None,
            label=layout.label(cells),
            repeat=repeat,
            stop=layout.read("finish_reason", parse_stop, cells) or Stop.DONE,
            model=model or "",
        )
