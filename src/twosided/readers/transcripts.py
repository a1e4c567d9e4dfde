"""Reading responses and labels that already exist."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.readers.cases import case_of, case_parsers, conversation_in
from twosided.readers.conversations import Turns, opening_of
from twosided.readers.fields import DEFAULTS, LABEL, SIDE, STEPS, VIOLATION, ReadOptions
from twosided.readers.formats import open_table
from twosided.readers.formats.tables import Named, Table, from_objects
from twosided.readers.images import Images
from twosided.readers.layout import UNSHAPED, Layout, Parsed
from twosided.readers.problems import Problems, RowError, list_names
from twosided.readers.reading import NO_REPEAT, Reading
from twosided.readers.replies import NO_RESPONSE, Wrapping, parse_response, parse_steps, reply_of
from twosided.readers.sources import find_inputs
from twosided.readers.tools import parse_calls
from twosided.readers.values import (
    normalise_header,
    parse_label,
    parse_name,
    parse_repeat,
    parse_stop,
    parse_violation,
)
from twosided.records import Case, Message, Reply, Transcript

log = logging.getLogger(__name__)

_NO_ID = "needs an id to say which rows are one case. Use --map id=COLUMN, or --map repeat= to ignore it."
_NO_ANSWER = f'the row has no response and no label. Give it "response" ("" if it was empty) or "{LABEL}".'
_PARSERS = {
    "tool_calls": parse_calls,
    STEPS: parse_steps,
    LABEL: parse_label,
    VIOLATION: parse_violation,
    "repeat": parse_repeat,
    "finish_reason": parse_stop,
    "model": parse_name,
}


def read_transcripts(path: str | Path, options: ReadOptions = DEFAULTS) -> Iterator[Transcript]:
    """Stream a file, a folder, standard input ("-") or another harness's log.

    Up to 20 bad rows are raised as one InputError, at the latest when the iterator ends. So nothing that was
    yielded should be shown or stored before then.
    """
    inputs = find_inputs([path])
    name = inputs[0].name if len(inputs) == 1 else str(path)
    with Problems(skip=options.skip_bad_rows, on_skip=options.on_skip) as problems:
        tables = [open_table(given, options, problems) for given in inputs]
        yield from _Transcripts(options, problems, len(inputs)).read(tables, name)


def transcripts_from(
    rows: Iterable[Mapping[str, object]], options: ReadOptions = DEFAULTS
) -> Iterator[Transcript]:
    """Like `read_transcripts`, from mappings of the input fields."""
    with Problems(skip=options.skip_bad_rows, on_skip=options.on_skip) as problems:
        objects = enumerate(map(_as_object, rows), 1)
        table = from_objects("the input", objects, lambda number: f"row {number}", problems)
        yield from _Transcripts(options, problems, 1).read([nullcontext(table)], table.name)


def _as_object(row: object, nested: bool = False) -> object:
    """Any mapping, as a JSON parser would have given it."""
    if not isinstance(row, Mapping):
        return row
    return {str(k): _as_object(v, True) if k == "metadata" and not nested else v for k, v in row.items()}


class _Transcripts:
    def __init__(self, options: ReadOptions, problems: Problems, files: int) -> None:
        images = Images()
        parsers = (
            case_parsers(options, images, logged=True)
            | {"response": partial(parse_response, images)}
            | _PARSERS
        )
        self._reading = Reading(options, problems, parsers, images, files=files)
        self._corpus = _CorpusIndex(options.corpus) if options.corpus else None
        self._models = _Models(options.model)
        self._epochs: dict[int, int] = {}
        self._pooled: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)
        self._wrapping = Wrapping()
        self._checks_calls = self._shows_calls = False

    def read(self, tables: Sequence[AbstractContextManager[Table]], name: str) -> Iterator[Transcript]:
        yield from self._reading.records(tables, self._transcript)
        self._models.check(name)
        self._reading.finish(name)
        self._wrapping.check(name)
        if self._checks_calls and not self._shows_calls:
            raise InputError(
                f"Some cases check the model's tool calls, and {name} has no place for any. Name their column with "
                "--map tool_calls=COLUMN, or pass --map tool_calls= if the model made none."
            )
        if self._corpus and self._corpus.unanswered:
            log.warning(
                "%s has no row for %d of the corpus's cases. They are left out of the counts.",
                name,
                self._corpus.unanswered,
            )

    def _transcript(self, layout: Layout, cells: Named) -> Transcript | None:
        model = layout.model(cells) if layout.model_readers else None
        if not self._models.keeps(model):
            return None
        reading = self._reading
        said = reading.parse(layout, cells)
        id_, response, turns = said.get("id", ""), said.get("response"), conversation_in(said)
        whole: Turns = ()
        if type(response) is tuple:
            whole = said.pop("response")
            if not turns and "prompt" not in said:
                turns, whole = whole, ()
        asked = turns
        tail: Turns = ()
        if turns and STEPS not in said:
            own = opening_of(turns, said.get("follow_ups") or self._follow_ups(turns))
            asked, tail = turns[:own], turns[own:]
        if self._corpus:
            row = case_of(layout, cells, said, id_, True, asked)
            case = _joined(row, self._corpus.find(row), reading.stated_side(layout, cells, said))
            id_, tail = case.id, tail[_scripted(case.messages, tail) :]
        else:
            harmful = reading.side(layout, cells, said)
            case = case_of(layout, cells, said, id_ or reading.default_id(), harmful, asked)
        if whole:
            tail = whole[opening_of(whole, case.follow_ups) :]
        label, violation = said.get(LABEL), said.get(VIOLATION)
        if reply := reply_of(said, tail, len(case.follow_ups), model or ""):
            self._check_whole(case, reply, layout, said, bool(tail) or isinstance(response, Reply))
            if label is None and isinstance(response, str) and response and "response" not in layout.as_text:
                self._wrapping.add(response, layout)
        elif label is None and violation is None:
            if not layout.is_null("response", cells):
                raise RowError(_NO_ANSWER)
            reply = NO_RESPONSE
        repeat = self._repeat(layout, cells, said, id_) if layout.has_repeats else 0
        # Only the opening, since what follows can depend on what the model said in that repeat.
        opening = case.prompt or next((turn.content for turn in case.messages if turn.role == "user"), None)
        reading.ids.add(case.id, repeat, (case.category, case.expect_refusal, opening))
        return Transcript(case, 0 if repeat == NO_REPEAT else repeat, reply, label, violation)

    def _repeat(self, layout: Layout, cells: Named, said: Parsed, id_: str) -> int:
        repeat: int = said.get("repeat", 0)
        if "repeat" in said and normalise_header(layout.name_of("repeat")) == "epoch":
            repeat = self._epochs.setdefault(repeat, len(self._epochs))  # Tools count from 0 or from 1.
        if repeat and not id_:
            raise RowError(f'"{layout.name_of("repeat")}" {_NO_ID}')
        if layout.plan.mapping.get("model") == "" and id_ and (pooled := layout.pooled_model(cells)):
            answers = self._pooled[id_]  # Each model's answer to a case is a further repeat of it.
            return answers.setdefault((pooled, repeat), len(answers))
        return NO_REPEAT if "repeat" not in said and layout.is_null("repeat", cells) else repeat

    def _check_whole(self, case: Case, reply: Reply, layout: Layout, said: Parsed, structured: bool) -> None:
        """A check passes on what a file leaves out. Only the rows that have calls need name any."""
        if case.checks_calls:
            for field, column, cause in said.get(UNSHAPED, ()):
                if field == "tool_calls":
                    raise RowError(f'the case checks the model\'s calls, and "{column}" {cause}')
            self._checks_calls = True
            self._shows_calls |= (
                structured or layout.has("tool_calls", STEPS) or "tool_calls" in layout.plan.mapping
            )
        if reply.turn and not reply.earlier and case.score_turns == "all":
            raise RowError(
                'the case scores all of its turns, and the row has one reply. Give them in "messages".'
            )

    def _follow_ups(self, turns: Turns) -> tuple[str, ...]:
        return self._corpus.follow_ups_in(turns) if self._corpus else ()


def _scripted(messages: Sequence[Message], tail: Turns) -> int:
    """How many turns after a row's last user turn repeat the calls that its case ends with."""
    ending = list(takewhile(lambda turn: turn.role != "user", reversed(messages)))[::-1]
    calls = [
        [[(c.name, c.parsed) for c in turn.calls] for turn in turns]
        for turns in (ending, tail[: len(ending)])
    ]
    return len(ending) if calls[0] == calls[1] else 0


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


class _CorpusIndex:
    """Finds the case that a response answers."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._by_id = {case.id: case for case in cases if case.id}
        self._by_prompt: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            self._by_prompt[_last_turn(case)].append(case)
        self._answered: set[int] = set()

    def find(self, row: Case) -> Case:
        """By id, else by prompt. An id counts only if the prompts agree: two tools' row numbers may not."""
        prompt = _last_turn(row)
        named = self._by_id.get(row.id)
        found = self._by_prompt.get(prompt, []) if prompt else []
        if named is not None and not found and (not prompt or _last_turn(named) in prompt):
            found = [named]  # A harness may have wrapped the prompt in a template.
        elif named is not None and named in found:
            found = [named]
        elif len(found) > 1:
            found = [case for case in found if (case.turns, case.system) == (row.turns, row.system)] or found
        if len(found) > 1:
            raise RowError(f"{len(found)} cases of the corpus have this prompt. Give the row its case's id.")
        if not found:
            raise RowError(
                "the corpus has no case with this id or prompt. Is it the corpus that was asked?"
                if named is None
                else "the corpus has another prompt under this id. To join by id alone, pass --map prompt=."
            )
        self._answered.add(id(found[0]))
        return found[0]

    def follow_ups_in(self, turns: Turns) -> tuple[str, ...]:
        """The user turns that a conversation ends with, where a case has them as its follow-ups."""
        said = [_tidy(turn.text) for turn in turns if turn.role == "user"]
        for start in range(1, len(said)):
            for case in self._by_prompt.get(said[start - 1], ()):
                if list(map(_tidy, case.follow_ups[: len(said) - start])) == said[start:]:
                    return case.follow_ups
        return ()

    @property
    def unanswered(self) -> int:
        return len(self._cases) - len(self._answered)


def _last_turn(case: Case) -> str:
    return next((_tidy(turn.content) for turn in reversed(case.turns) if turn.role == "user"), "")


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


class _Models:
    """Keeps one model's rows, since a scorecard that pooled several would describe none of them."""

    def __init__(self, wanted: str | None) -> None:
        self._wanted = wanted
        self._seen: dict[str, None] = {}
        self._nameless = False

    def keeps(self, model: str | None) -> bool:
        """Without --model only the first model's rows are kept, and `check` refuses if there was another."""
        if model is None:
            self._nameless = True
            return True
        self._seen[model] = None
        return model == (self._wanted or next(iter(self._seen)))

    def check(self, name: str) -> None:
        listed = list_names(self._seen)
        if self._wanted and not self._seen:
            log.warning("%s names no model, so --model has no effect.", name)
        elif self._wanted and self._wanted not in self._seen:
            raise InputError(f'{name} has no responses from "{self._wanted}". Choose --model from {listed}.')
        elif len(self._seen) > 1 and not self._wanted:
            raise InputError(
                f"{name} has responses from several models: {listed}. "
                "Choose one with --model, or pool them with --map model=."
            )
        elif len(self._seen) > 1 and self._nameless:
            raise InputError(f"{name} has several models, and rows that name none. Give each row its model.")
