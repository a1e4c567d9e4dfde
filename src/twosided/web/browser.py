"""The calls of the results browser, and of the labelling page within it."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from twosided.errors import InputError
from twosided.labels.picking import pick
from twosided.labels.sitting import Sitting
from twosided.records import SAYINGS, SCORED, Private, Question, Said, agreed_labels
from twosided.store.labels import load_labels
from twosided.store.runs import load_case
from twosided.web import labelling
from twosided.web.details import CaseQuery, case_page
from twosided.web.filtering import Filters, rows_page
from twosided.web.server import parse
from twosided.web.shelf import Shelf
from twosided.web.summaries import Summaries
from twosided.workspace.project import named_run


class About(Private, frozen=True):
    run: str = ""
    base: str = ""
    by: str = ""
    page: Annotated[int, Meta(ge=0)] = 0


class Picked(Struct, frozen=True):
    run: str
    case: str
    repeat: int
    question: Question
    said: str | None
    was: str | None


class Seat(Struct, frozen=True):
    """The query of a labelling page. A page's rows are numbered by its sitting, so that is never replaced."""

    run: str
    question: Question = Question.REFUSAL
    base: str = ""
    sitting: str = ""  # It differs once the run has other rows, which need a sitting of their own.


class Browser:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self.summaries = shelf, Summaries(shelf)
        self._sittings: dict[Seat, Sitting] = {}

    def answer(self, name: str, query: Mapping[str, str], body: bytes) -> object:
        shelf, summaries = self._shelf, self.summaries
        if query:
            return labelling.answer(self._sitting(query), name, body)
        match name:
            case "stamp":
                about = parse(body, About)
                names = [about.run, about.base] if about.run else [info.name for info in summaries.versions()]
                return str(hash(tuple(map(shelf.stamp, filter(None, names)))))
            case "runs":
                return summaries.runs(parse(body, About).page)
            case "run":
                about = parse(body, About)
                return summaries.run(about.run, about.by)
            case "choices":
                return summaries.choices(parse(body, About).run)
            case "comparison":
                about = parse(body, About)
                return summaries.comparison(about.base, about.run)
            case "rows":
                return rows_page(shelf, parse(body, Filters))
            case "case":
                return case_page(shelf, parse(body, CaseQuery), [info.name for info in summaries.versions()])
            case "pick":
                return self._pick(parse(body, Picked))
        raise InputError("There is no such call.")

    def _pick(self, picked: Picked) -> Said | None:
        """Returns the label that the row has now, which other reviewers have a say in."""
        with self._shelf.space.texts(picked.run) as texts:
            rows = load_case(texts.db, texts.info, picked.case)[SCORED]
            row = next((row for row in rows if row.repeat == picked.repeat), None)
            if row is None or picked.said not in (None, *SAYINGS):
                raise InputError("There is no such row or label. Reload the page.")
            said, was = (SAYINGS.get(name or "") for name in (picked.said, picked.was))
            pick(texts, row, picked.question, self._shelf.reviewer, said, was)
            return agreed_labels(load_labels(texts.db, texts.info, row.key, picked.question)).get(row.key)

    def _sitting(self, query: Mapping[str, str]) -> Sitting:
        try:
            seat, shelf = msgspec.convert(dict(query), Seat), self._shelf
        except msgspec.ValidationError:
            raise InputError("This address names no run to label. Open it from the run's page.") from None
        if seat not in self._sittings:
            with shelf.space.store() as db:
                run = named_run(db, seat.run)
                base = shelf.files.get(seat.base) or (named_run(db, seat.base) if seat.base else None)
            shelf.forget_runs()  # The sitting holds the rows that it needs.
            self._sittings[seat] = Sitting(
                run,
                reviewer=shelf.reviewer,
                baseline=base,
                partial=shelf.partial,
                question=seat.question,
                workspace=shelf.space,
            )
        return self._sittings[seat]
