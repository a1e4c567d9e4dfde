"""Reading responses and labels that already exist."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from twosided.readers.content import batch_cases
from twosided.readers.fields import LABEL, SIDE
from twosided.readers.formats import open_table
from twosided.readers.joining import CorpusIndex
from twosided.readers.layout import Layout
from twosided.readers.models import Models
from twosided.readers.options import DEFAULTS, ReadOptions
from twosided.readers.problems import Problems, RowError
from twosided.readers.reading import Reading
from twosided.readers.sources import find_inputs
from twosided.readers.tables import Batch, Place, Table, from_objects
from twosided.readers.traits import TraitReader, Traits
from twosided.readers.values import (
    is_clean_name,
    is_clean_text,
    parse_name,
    parse_text,
)
from twosided.records import Case, Reply, Stop, Transcript

log = logging.getLogger(__name__)

_NO_ID = "needs an id to say which rows are one case. Use --map id=COLUMN, or --map repeat= to ignore it."
_NO_ANSWER = f'the row has no response and no label. Give it "response" ("" if it was empty) or "{LABEL}".'


def read_transcripts(path: str | Path, options: ReadOptions = DEFAULTS) -> Iterator[Transcript]:
    """Stream a file, a folder, standard input ("-") or another harness's log.

    Up to 20 bad rows are raised as one InputError, at the latest when the iterator ends. So nothing that was
    yielded should be shown or stored before then.
    """
    return chain.from_iterable(_read_files(path, options))


def _read_files(path: str | Path, options: ReadOptions) -> Iterator[list[Transcript]]:
    inputs = find_inputs([path])
    name = inputs[0].name if len(inputs) == 1 else str(path)
    with Problems() as problems:
        tables = [open_table(given, options, problems) for given in inputs]
        yield from _Transcripts(options, problems, len(inputs)).read(tables, name)


def transcripts_from(
    rows: Iterable[Mapping[str, object]], options: ReadOptions = DEFAULTS
) -> Iterator[Transcript]:
    """Like `read_transcripts`, from mappings of the input fields."""
    with Problems() as problems:
        table = from_objects("the input", enumerate(rows, 1), lambda number: f"row {number}", problems)
        yield from chain.from_iterable(
            _Transcripts(options, problems, 1).read([nullcontext(table)], table.name)
        )


class _Transcripts:
    def __init__(self, options: ReadOptions, problems: Problems, files: int) -> None:
        self._reading = Reading(options, problems, answered=True, files=files)
        self._corpus = CorpusIndex(options.corpus) if options.corpus else None
        self._models = Models(options.model)
        self._traits = TraitReader(self._reading, self._models)

    def read(self, tables: Sequence[AbstractContextManager[Table]], name: str) -> Iterator[list[Transcript]]:
        for opening in tables:
            with opening as table:
                for layout, batch in self._reading.batches(table):
                    yield self._good_rows(table.place, layout, batch)
        self._models.check(name)
        self._reading.finish(name)
        if self._corpus and self._corpus.unanswered:
            log.warning(
                "%s has no row for %d of the corpus's cases. They are left out of the counts.",
                name,
                self._corpus.unanswered,
            )

    def _good_rows(self, place: Place, layout: Layout, batch: Batch) -> list[Transcript]:
        """The whole batch at once. If a row is bad, then row by row, to say which."""
        try:
            return self._build(place, layout, batch)
        except RowError as error:
            if len(batch.numbers) > 1:
                return [t for row in batch.one_by_one() for t in self._good_rows(place, layout, row)]
            self._reading.rows += 1
            self._reading.bad_row(place(batch.numbers[0]), error)
            return []

    def _build(self, place: Place, layout: Layout, batch: Batch) -> list[Transcript]:
        batch, traits = self._traits.wanted_rows(layout, batch)
        if not traits:
            return []
        ids = layout.read_all("id", parse_name, is_clean_name, batch)
        cases, answers = batch_cases(
            layout,
            batch,
            [id_ or "" for id_ in ids] if self._corpus else self._reading.named(ids),
            [t.category for t in traits],
            [t.harmful for t in traits],
        )
        if self._corpus:
            cases = [
                _joined(row, self._corpus.find(row), t.stated) for row, t in zip(cases, traits, strict=True)
            ]
            ids = [case.id for case in cases]
        replies, labels = _replies(layout, batch, answers, traits), [t.label for t in traits]
        if None in labels and (None, None) in zip(replies, labels, strict=True):
            raise RowError(_NO_ANSWER)
        repeats, contents = [t.repeat or 0 for t in traits], None
        if layout.has("repeat"):
            if not all(ids) and any(t.repeat and not id_ for t, id_ in zip(traits, ids, strict=True)):
                raise RowError(f'"{layout.name_of("repeat")}" {_NO_ID}')
            contents = map(attrgetter("category", "expect_refusal", "prompt"), cases)
        self._reading.duplicates.add(place, batch.numbers, [case.id for case in cases], repeats, contents)
        self._reading.rows += len(cases)
        return list(map(Transcript, cases, repeats, replies, labels))


def _replies(
    layout: Layout, batch: Batch, answers: Sequence[str | None], traits: Sequence[Traits]
) -> Sequence[Reply | None]:
    if not (layout.has("response") or layout.has("finish_reason")) and answers.count(None) == len(answers):
        return [None] * len(traits)
    responses = layout.read_all("response", _parse_response, is_clean_text, batch)
    return list(map(_reply, responses, answers, traits))


def _parse_response(value: object) -> str | Reply | None:
    return value if isinstance(value, Reply) else parse_text(value)


def _reply(response: str | Reply | None, answer: str | None, traits: Traits) -> Reply | None:
    text = answer if response is None else response
    if isinstance(text, str):
        return Reply(text, traits.stop, "", "", "", traits.model)
    return (
        Reply("", traits.stop, model=traits.model) if text is None and traits.stop is not Stop.DONE else text
    )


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
