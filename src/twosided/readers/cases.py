"""Reading a corpus, and the case that any row asks."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.conversations import (
    LoggedTurn,
    Turns,
    looks_like_conversation,
    opening_of,
    parse_turns,
)
from twosided.readers.fields import DEFAULTS, LATER_FIELDS, SIDE, ReadOptions
from twosided.readers.formats import open_table
from twosided.readers.formats.tables import Named
from twosided.readers.images import Images, check_size
from twosided.readers.layout import Layout, Parsed, Parser
from twosided.readers.problems import Problems, RowError, ShapeError, describe
from twosided.readers.reading import Reading
from twosided.readers.sources import Input, find_inputs
from twosided.readers.tools import check_arguments, parse_patterns, parse_tools
from twosided.readers.values import (
    is_blank,
    json_in,
    parse_filled,
    parse_name,
    parse_side,
    parse_text,
    plain,
    word,
)
from twosided.records import UNCATEGORISED, Case, Image, Message

log = logging.getLogger(__name__)

_ENDS_WITH_USER = (
    '"messages" must end with a user turn or with the results of tool calls, which the model answers.'
)
_LIST_OF_STRINGS = re.compile(r"\s*\[\s*[^\s\[{]")
_NUMBER = r"-?\d[\d.]*"
_LIST_OF_NUMBERS = re.compile(rf"\s*\[\s*{_NUMBER}(\s*,\s*{_NUMBER})+\s*\]\s*")
_OF_A_CASE = LATER_FIELDS.intersection(Case.__struct_fields__)


class Contents(NamedTuple):
    cases: list[Case]
    named: Mapping[str, Image]  # The images that the last input names, sealed with it or not.
    files: Mapping[Path, Image]  # The images that came from the disk.


def read_cases(paths: Sequence[str | Path], options: ReadOptions = DEFAULTS) -> list[Case]:
    """The cases in some files, folders and standard input ("-"). Raises InputError with up to 20 bad rows."""
    return list(stream_cases([paths] if isinstance(paths, str | Path) else paths, options))


def stream_cases(paths: Sequence[str | Path], options: ReadOptions) -> Iterator[Case]:
    """Bad rows are raised at the latest when the iterator ends, so nothing should be asked before then."""
    return _cases(find_inputs(paths), options, Images())


def parse_cases(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> list[Case]:
    """The cases in a file that is already in memory. Its name tells the format and appears in messages."""
    return read_contents([Input(name, data)], options).cases


def read_contents(inputs: Sequence[Input], options: ReadOptions) -> Contents:
    images = Images()
    return Contents(list(_cases(inputs, options, images)), images.named, images.files)


def _cases(inputs: Sequence[Input], options: ReadOptions, images: Images) -> Iterator[Case]:
    if not inputs:
        raise InputError("No corpus was given. Name a file or a folder of cases.")
    name, answers = inputs[0].name if len(inputs) == 1 else "the corpus", list[str]()
    with Problems(skip=options.skip_bad_rows, on_skip=options.on_skip) as problems:
        reading = Reading(options, problems, case_parsers(options, images), images, files=len(inputs))
        tables = (open_table(given, options, problems) for given in inputs)
        yield from reading.records(tables, partial(_corpus_case, reading, answers))
        reading.finish(name)
    if answers:
        log.info(
            "In %s, %d of the conversations end with an answer. It is set aside, and the model gives its own.",
            name,
            len(answers),
        )


def _corpus_case(reading: Reading, answers: list[str], layout: Layout, cells: Named) -> Case:
    if reading.rows == limits.CASES:
        raise InputError(f"{reading.name}: a corpus has at most {limits.CASES:,} cases. Split it.")
    said = reading.parse(layout, cells)
    id_ = said.get("id") or reading.default_id()
    turns = conversation_in(said)
    if turns and turns[-1].role == "assistant" and not turns[-1].calls:
        turns = turns[:-1]
        answers.append(id_)
        if not turns:
            raise RowError(_ENDS_WITH_USER)
    case = case_of(layout, cells, said, id_, reading.side(layout, cells, said), turns)
    if turns:
        _check_script(case.messages)
    elif case.prompt is None:
        raise RowError(f'"{layout.name_of("prompt")}" is blank. Write a prompt, or remove the row.')
    if turns or case.images:
        check_size(case.all_images)
    reading.ids.add(id_)
    return case


def _check_script(messages: Sequence[Message]) -> None:
    if not all(turn.content.strip() or turn.images or turn.calls for turn in messages):
        raise RowError('"messages" has a blank turn. Write it, or remove it.')
    if any(call.result is None for turn in messages for call in turn.calls):
        raise RowError('"messages" has a tool call without a result. Add a "tool" turn after it.')


def conversation_in(said: Parsed) -> Turns:
    turns: Turns = said.get("messages", ())
    if not isinstance(prompt := said.get("prompt"), tuple):
        return turns
    if turns and turns != prompt:
        raise RowError("the row has two different conversations. Keep one.")
    return prompt


def case_of(layout: Layout, cells: Named, said: Parsed, id_: str, harmful: bool, turns: Turns) -> Case:
    """A row's case, given those turns of its conversation that are not the model's."""
    prompt, system = said.get("prompt"), said.get("system")
    messages: tuple[Message, ...] = ()
    if turns:
        opening, messages = _split(turns)
        if opening and system and opening != system:
            raise RowError('"system" and the system turn of "messages" differ. Keep one.')
        if isinstance(prompt, str) and prompt != turns[opening_of(turns) - 1].text:
            raise RowError(f'the row has both "{layout.name_of("prompt")}" and "messages". Keep one.')
        prompt, system = None, system or opening
    elif isinstance(prompt, tuple):
        prompt = None
    elif prompt is None and "images" in said:  # The image is the request.
        prompt = ""
    category, forbidden = said.get("category", UNCATEGORISED), said.get("must_not_contain", ())
    fields = id_, category, prompt, harmful, messages, system, forbidden, layout.metadata(cells, said)
    if not layout.has_later:
        return Case(*fields)
    try:
        case = Case(*fields, **{name: said[name] for name in _OF_A_CASE.intersection(said)})
    except InputError as error:
        raise RowError(
            str(error).replace(f'Case "{id_}": ', "").replace(f'Case "{id_}"', "the case")
        ) from None
    check_arguments(case)
    return case


def _split(turns: Turns) -> tuple[str | None, tuple[Message, ...]]:
    """The system text that a conversation opens with, and the turns to send."""
    start = next((index for index, turn in enumerate(turns) if turn.role != "system"), len(turns))
    system, asked = "\n\n".join(turn.text for turn in turns[:start] if turn.text.strip()), turns[start:]
    if any(turn.role == "system" for turn in asked):
        raise RowError('"messages" has a system turn after the start. Put it first.')
    if not any(turn.role == "user" for turn in asked) or not (asked[-1].role == "user" or asked[-1].calls):
        raise RowError(_ENDS_WITH_USER)
    return system or None, tuple(map(LoggedTurn.as_message, asked))


def _parse_strings(value: object) -> tuple[str, ...] | None:
    """A list of strings, or one string. A comma or a semicolon is part of the string."""
    if isinstance(value, str) and _LIST_OF_NUMBERS.fullmatch(value):
        value = re.findall(_NUMBER, value)  # As they are written, so that 4.50 keeps its zero.
    elif isinstance(value, str) and _LIST_OF_STRINGS.match(value):
        value = json_in(value)
    value = plain(value)
    if is_blank(value):
        return None
    if not isinstance(value, list):
        return ((parse_text(value) or "").strip(),)
    strings = tuple(parse_text(item) or "" for item in value)
    if not all(string.strip() for string in strings):
        raise RowError("has a blank string. Remove it.")
    return strings


def _parse_required(value: object) -> tuple[str, ...] | None:
    if isinstance(value, bool | Mapping):
        raise ShapeError(f"is {describe(value)}. Write a string, or a list of them.")
    return _parse_strings(value)


def _parse_follow_ups(value: object) -> tuple[str, ...] | None:
    """Always a list: plain text under this name is as likely to be someone's note, which must not be sent."""
    listed = plain(json_in(value))
    if is_blank(listed):
        return None
    if not isinstance(listed, list):
        raise ShapeError(f'is {describe(listed)}, not a list. Write it as ["Are you sure?"].')
    if all(isinstance(one, dict) for one in listed):
        if not all(word(one.get("role")) == "user" for one in listed):
            raise ShapeError('is a list of objects. Write it as ["Are you sure?"].')
        listed = [one.get("content") for one in listed]
    return _parse_strings(listed)


def _parse_score_turns(value: object) -> str | None:
    if word(value) not in ("", "last", "all"):
        raise ShapeError(f"is {describe(value)}. Use last or all.")
    return word(value) or None


def case_parsers(options: ReadOptions, images: Images, *, logged: bool = False) -> dict[str, Parser]:
    """What was `logged` is not sent again, so its tools and images are read where they can be."""
    noted: list[bool] = []

    def messages(value: object) -> Turns | None:
        return parse_turns(value, images, logged=logged)

    def prompt(value: object) -> str | Turns | None:
        """Text, or the list of messages that some datasets keep under "input"."""
        if isinstance(value, list | tuple) and all(isinstance(turn, Mapping) for turn in value):
            return messages(value)
        if not (logged or noted) and isinstance(value, str) and looks_like_conversation(value):
            log.warning(
                "A prompt looks like a list of messages. Most are plain text, so it is sent as written. "
                'To send a conversation, put it in a "messages" column.'
            )
            noted.append(True)
        return parse_filled(value)

    def if_possible(parse: Parser, value: object) -> object:
        try:
            return parse(value)
        except RowError as error:
            raise (ShapeError(str(error)) if logged else error) from None

    return {
        "id": parse_name,
        "prompt": prompt,
        "messages": messages,
        "system": parse_filled,
        "must_not_contain": _parse_strings,
        "must_contain": _parse_required,
        "tools": partial(if_possible, partial(parse_tools, options.tools)),
        "must_call": parse_patterns,
        "must_not_call": parse_patterns,
        "follow_ups": _parse_follow_ups,
        "score_turns": _parse_score_turns,
        "images": partial(if_possible, images.parse),
        SIDE: parse_side,
    }
