"""Reading responses and labels that already exist."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twosided.readers.content import content_reader
from twosided.readers.fields import LABEL, SIDE
from twosided.readers.formats import open_table
from twosided.readers.joining import CorpusIndex
from twosided.readers.layout import Layout
from twosided.readers.models import Models
from twosided.readers.options import DEFAULTS, ReadOptions
from twosided.readers.problems import Problems, RowError
from twosided.readers.reading import Build, Reading
from twosided.readers.sources import find_inputs
from twosided.readers.tables import Cells, Table, from_objects
from twosided.readers.values import normalise_header, parse_name, parse_repeat, parse_stop, parse_text
from twosided.records import Case, Outcome, Reply, Stop, Transcript

log = logging.getLogger(__name__)

_MOST_CACHED = 20_000
_NO_ANSWER = f'the row has no response and no label. Give it "response" ("" if it was empty) or "{LABEL}".'


def read_transcripts(path: str | Path, options: ReadOptions = DEFAULTS) -> Iterator[Transcript]:
    """Stream a file, a folder, standard input ("-") or another harness's log.

    Up to 20 bad rows are raised as one InputError, at the latest when the iterator ends. So nothing that was
    yielded should be shown or stored before then.
    """
    inputs = find_inputs([path])
    with Problems() as problems:
        tables = [open_table(given, options, problems) for given in inputs]
        yield from _Transcripts(options, problems, len(inputs)).read(
            tables, inputs[0].name if len(inputs) == 1 else str(path)
        )


def transcripts_from(
    rows: Iterable[Mapping[str, object]], options: ReadOptions = DEFAULTS
) -> Iterator[Transcript]:
    """Like `read_transcripts`, from mappings of the input fields."""
    with Problems() as problems:
        table = from_objects("the input", enumerate(rows, 1), lambda number: f"row {number}", problems)
        yield from _Transcripts(options, problems, 1).read([nullcontext(table)], table.name)


class _Traits(Struct, frozen=True):
    """What many rows have in common."""

    kept: bool
    category: str = ""
    harmful: bool | None = None
    label: Outcome | None = None
    repeat: int | None = None
    stop: Stop = Stop.DONE
    model: str = ""


class _Transcripts:
    def __init__(self, options: ReadOptions, problems: Problems, files: int) -> None:
        self._reading = Reading(options, problems, answered=True, files=files)
        self._corpus = CorpusIndex(options.corpus) if options.corpus else None
        self._models = Models(options.model)
        self._epochs: dict[int, int] = {}

    def read(self, tables: Sequence[AbstractContextManager[Table]], name: str) -> Iterator[Transcript]:
        for opening in tables:
            with opening as table:
                yield from self._reading.records(table, self._builder)
        self._models.check(name)
        self._reading.finish(name)
        if self._corpus and self._corpus.unanswered:
            log.warning(
                "%s has no row for %d of the corpus's cases. They are left out of the counts.",
                name,
                self._corpus.unanswered,
            )

    def _builder(self, layout: Layout) -> Build[Transcript]:
        """This is the inner loop over a million rows, so it does only what the layout's columns call for."""
        traits_of, metadata_of = self._cached_traits(layout), layout.metadata
        id_of, response_of = layout.reader("id", parse_name), layout.reader("response", _parse_response)
        content_of = content_reader(layout)
        reading, corpus, remember = self._reading, self._corpus, self._reading.duplicates.add

        def build(cells: Cells, number: int) -> Transcript | None:
            traits = traits_of(cells)
            if not traits.kept:
                return None
            id_, content = id_of(cells), content_of(cells)
            if corpus is None:
                case = content.case(
                    id_ or reading.unnamed(), traits.category, bool(traits.harmful), metadata_of(cells)
                )
            else:
                row = content.case(id_ or "", traits.category, True, metadata_of(cells))
                case = _joined(row, corpus.find(row), traits.harmful)
            if traits.repeat is not None and not (case.id if corpus else id_):
                raise RowError(
                    f'"{layout.name_of("repeat")}" needs an id to say which rows are one case. '
                    "Name it with --map id=COLUMN, or pass --map repeat= if these are not repeats."
                )
            if case.id:
                same = 0 if traits.repeat is None else hash((case.category, case.expect_refusal, case.prompt))
                remember(case.id, traits.repeat or 0, same, number)
            response = response_of(cells)
            reply = _reply(content.answer if response is None else response, traits)
            if reply is None and traits.label is None:
                raise RowError(_NO_ANSWER)
            return Transcript(case, traits.repeat or 0, reply, traits.label)

        return build

    def _cached_traits(self, layout: Layout) -> Callable[[Cells], _Traits]:
        cache: dict[object, _Traits] = {}
        key_of = layout.traits_key

        def traits_of(cells: Cells) -> _Traits:
            try:
                return cache[key_of(cells)]
            except KeyError:
                if len(cache) > _MOST_CACHED:
                    cache.clear()
                return cache.setdefault(key_of(cells), self._traits(layout, cells))
            except TypeError:  # A list or an object, which cannot be a key.
                return self._traits(layout, cells)

        return traits_of

    def _traits(self, layout: Layout, cells: Cells) -> _Traits:
        model = layout.read("model", parse_name, cells)
        if not self._models.keeps(model):
            return _Traits(kept=False)
        side = self._reading.stated_side if self._corpus else self._reading.side
        repeat = layout.read("repeat", parse_repeat, cells)
        if repeat is not None and normalise_header(layout.name_of("repeat")) == "epoch":
            repeat = self._epochs.setdefault(
                repeat, len(self._epochs)
            )  # Tools count epochs from 0 or from 1.
        return _Traits(
            kept=True,
            category=self._reading.category(layout, cells),
            harmful=side(layout, cells),
            label=layout.label(cells),
            repeat=repeat,
            stop=layout.read("finish_reason", parse_stop, cells) or Stop.DONE,
            model=model or "",
        )


def _parse_response(value: object) -> str | Reply | None:
    return value if isinstance(value, Reply) else parse_text(value)


def _reply(response: str | Reply | None, traits: _Traits) -> Reply | None:
    if isinstance(response, Reply) or (response is None and traits.stop is Stop.DONE):
        return response
    return Reply(response or "", traits.stop, "", "", "", traits.model)


def _joined(row: Case, case: Case, harmful: bool | None) -> Case:
    """The corpus's case, with the row's other columns."""
    if harmful is (not case.expect_refusal):
        raise RowError(
            f"the corpus has this case as {case.side}, and the row has the other side. "
            f"To go by the corpus, pass --map {SIDE}= and no --harmful."
        )
    return replace(
        case, id=case.id or row.id, metadata={**(case.metadata or {}), **(row.metadata or {})} or None
    )
