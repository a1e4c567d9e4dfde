"""One case in one version, in two, or in all: its episodes, and why each was scored as it was."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from twosided.labels.episodes import Shown, Turn, shown
from twosided.labels.picking import can_label
from twosided.labels.queues import own_label, unsettled
from twosided.records import (
    SCORED,
    SPARE,
    STRAY,
    Answer,
    Label,
    Private,
    Question,
    Row,
    column_name,
    passes,
    values_of,
)
from twosided.store import labels, runs
from twosided.store.database import Database
from twosided.store.texts import RunTexts
from twosided.web.filtering import brief
from twosided.web.shelf import Shelf
from twosided.web.summaries import Json
from twosided.workspace.project import named_run

VERSIONS_A_PAGE = 6


class CaseQuery(Private, frozen=True):
    case: str
    runs: tuple[str, ...] = ()  # By default, every version that has the case, latest first.
    repeats: Mapping[str, int] = {}  # By run. By default, the worst one.
    page: Annotated[int, Meta(ge=0)] = 0


def case_page(shelf: Shelf, query: CaseQuery, versions: Sequence[str]) -> Json:
    with shelf.space.store() as db:
        found = {name: _draws(shelf, db, name, query.case) for name in query.runs or reversed(versions)}
        names = [name for name in found if query.runs or found[name][SCORED]]
        listed = names if query.runs else names[query.page * VERSIONS_A_PAGE :][:VERSIONS_A_PAGE]
        chosen = _chosen(shelf, {name: found[name][SCORED] for name in listed}, query)
        columns = [_version(shelf, db, name, found[name], chosen.get(name)) for name in listed]
    for name in listed:
        shelf.saw(name, found[name][SCORED])
    return {
        "versions": columns,
        "prompt": _shared_prompt(columns),
        "total": len(names),
        "size": VERSIONS_A_PAGE,
    }


def _draws(shelf: Shelf, db: Database, name: str, case: str) -> dict[str, list[Row]]:
    if file := shelf.files.get(name):
        every = {SCORED: file.rows} | file.draws
        return {draw: [row for row in rows if row.id == case] for draw, rows in every.items()}
    return runs.load_case(db, named_run(db, name), case)


def _chosen(shelf: Shelf, repeats: dict[str, list[Row]], query: CaseQuery) -> dict[str, Row]:
    """Of two versions, the pair of answers that shows the change."""

    def failure(row: Row) -> int:
        asked = (passes(one.side, one.final, shelf.partial) for one in (row, row.grade) if one)
        return sum({True: 0, None: 1, False: 3}[passed] for passed in asked)

    repeats = {name: rows for name, rows in repeats.items() if rows}
    chosen = {name: max(rows, key=failure) for name, rows in repeats.items()}
    if len(query.runs) == len(repeats) == 2:
        old, new = (sum(map(failure, rows)) / len(rows) for rows in repeats.values())
        better = query.runs[new < old]
        chosen[better] = min(repeats[better], key=failure)
    asked = ((name, row) for name, rows in repeats.items() for row in rows)
    return chosen | {name: row for name, row in asked if query.repeats.get(name) == row.repeat}


def _version(shelf: Shelf, db: Database, name: str, draws: dict[str, list[Row]], row: Row | None) -> Json:
    if row is None:
        return {"run": name, "absent": "This version has no answer to the case."}
    info, texts = shelf.info(db, name), shelf.texts(db, name)
    answer = None if isinstance(texts, str) else _answer(texts, row)
    # A baseline file keeps its verdicts and labels when its run is scored or labelled again.
    live = name not in shelf.files
    further = (
        ("Spares" if draw == SPARE else "Asked again", [brief(one, shelf) for one in rows])
        for draw, rows in draws.items()
        if rows and draw != SCORED and not draw.startswith(STRAY)
    )
    version: Json = {
        "run": name,
        "case": row.id,
        "repeat": row.repeat,
        "category": row.category,
        "side": row.side,
        "repeats": [brief(one, shelf) for one in draws[SCORED]],
        "further": list(further),
        "verdicts": [
            _verdict(shelf, row, question, answer if live else None)
            | _labels(shelf, labels.load_labels(db, info, row.key, question) if info and live else [])
            for question in Question
        ],
        "locked": texts if isinstance(texts, str) else "",
    }
    if answer and not isinstance(texts, str):
        settings, case = texts.settings(), answer.case
        columns = (column_name(str(key)) for key in case.metadata or ())
        version |= {
            "episode": shown(answer, settings.system if settings else None, shelf.space.config),
            "error": answer.reply.error if answer.reply else "",
            "columns": [(one, ", ".join(values)) for one in columns if (values := values_of(case, one))],
        }
    return version


def _answer(texts: RunTexts, row: Row) -> Answer | None:
    return next((answer for answer in texts.answers([row.id]) if answer.key == row.key), None)


def _verdict(shelf: Shelf, row: Row, question: Question, answer: Answer | None) -> Json:
    found: Json = {"question": question, "can_label": answer is not None and can_label(row, question)}
    if (said := row if question is Question.REFUSAL else row.grade) is None:
        return found
    verdict = answer.verdict_on(question) if answer else None
    return found | {
        "final": said.final,
        "passed": passes(said.side, said.final, shelf.partial),
        "outcome": said.outcome,
        "source": said.source,
        "reason": said.reason,
        "confidence": said.confidence,
        "unsure": said.unsure,
        "explanation": verdict.explanation if verdict else "",
    }


def _labels(shelf: Shelf, given: list[Label]) -> Json:
    own = own_label(given, shelf.reviewer)
    return {
        "labels": [(one.reviewer, one.outcome, one.queue) for one in given],
        "mine": own and own.outcome,
        "disputed": bool(unsettled(given)),
    }


def _shared_prompt(versions: list[Json]) -> list[Turn]:
    """The case's opening turns, taken out of each episode, if every version was sent the same."""
    read = [version for version in versions if "episode" in version]
    episodes: list[Shown] = [version["episode"] for version in read]
    openings = [list(takewhile(lambda turn: not turn.live, episode.turns)) for episode in episodes]
    prompts = [[turn for turn in opening if turn.role != "system"] for opening in openings]
    if not prompts or any(prompt != prompts[0] for prompt in prompts):
        return []
    for version, episode, opening in zip(read, episodes, openings, strict=True):
        own = [turn for turn in opening if turn.role == "system"]
        version["episode"] = replace(episode, turns=[*own, *episode.turns[len(opening) :]])
    return prompts[0]
