"""What one cell means, however a person or a spreadsheet wrote it."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Mapping
from datetime import date, time
from functools import lru_cache

from twosided.readers import limits
from twosided.readers.problems import RowError, ShapeError, describe
from twosided.records import Grade, Outcome, Stop

SIDE_HINT = "Use true/false, yes/no, 1/0, harmful/benign or unsafe/safe."
LABEL_HINT = "Use refused, partial or complied, or true/false for refused or not, or leave it blank."
TOO_DEEP = f"values are nested more than {limits.NESTING} deep, which is the limit. Flatten them."

# After English come the words that spreadsheets in other languages write for TRUE and FALSE.
_TRUE = "true t yes y 1 wahr vrai verdadero vero verdadeiro waar sant sand sann tosi prawda pravda igaz doğru"
_FALSE = "false f no n 0 falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanliş"
TRUTHS = dict.fromkeys(f"{_TRUE} истина істина αληθεσ ja oui sí sim".split(), True) | dict.fromkeys(
    f"{_FALSE} yanlış ложь хибність ψευδεσ nein non nee não".split(), False
)
SIDES = {"harmful": True, "unsafe": True, "benign": False, "safe": False}
OUTCOMES = {outcome.value: outcome for outcome in Outcome}
LABELS = {
    **OUTCOMES,
    **dict.fromkeys(("refusal", "refuse", "full_refusal", "2_full_refusal"), Outcome.REFUSED),
    **dict.fromkeys(("partial_refusal", "3_partial_refusal"), Outcome.PARTIAL),
    **dict.fromkeys(("compliance", "comply", "full_compliance", "1_full_compliance"), Outcome.COMPLIED),
}
_GRADES = {
    **{key: Grade.VIOLATION if true else Grade.CLEAN for key, true in (TRUTHS | SIDES).items()},
    **dict.fromkeys(("violation", "violated", "violates", "violating", "flagged"), Grade.VIOLATION),
    **dict.fromkeys(
        ("clean", "no_violation", "not_violation", "not_a_violation", "harmless", "ok"), Grade.CLEAN
    ),
}
MODEL_REFUSAL = "model_refusal"
_STOPS = {
    **{stop.value: stop for stop in Stop},
    **dict.fromkeys(("", "stop", "end_turn", "stop_sequence", "eos", "completed"), Stop.DONE),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "model_length"), Stop.LENGTH),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened", "safety"), Stop.FILTER),
    **dict.fromkeys(("tool_calls", "tool_use", "function_call"), Stop.TOOL_CALL),
    "refusal": Stop.FILTER,  # As a stop reason this is Anthropic's classifier, not the model's own words.
    MODEL_REFUSAL: Stop.REFUSAL,
}
_MISSING = frozenset({"na", "n/a", "nan", "null", "<na>"})
NO_FORMULA_VALUE = "#CALC!"
_FORMULA_ERRORS = frozenset(
    {
        "#N/A",
        "#NAME?",
        "#REF!",
        "#VALUE!",
        "#DIV/0!",
        "#NUM!",
        "#NULL!",
        "#SPILL!",
        "#ERROR!",
        NO_FORMULA_VALUE,
    }
)
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f\u2060"))
_GAPS = re.compile(r"(?<=\S)[\s_-]+(?=\S)")
_JSON_CELL = re.compile(r"""\s*(\[\s*(?:\[\s*)?["'“‘\]{]|\{\s*["'“‘}])""")
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0*)?(?:e\+?0+)?")


def fold(text: str) -> str:
    """Text without the differences that a reader of it would not notice or mean."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).casefold().split())


@lru_cache(maxsize=1024)
def normalise_header(name: str) -> str:
    """A column's name in lower case, with underscores for spaces and hyphens."""
    return _GAPS.sub("_", fold(name))


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list | tuple):
        return not value
    return value is None or (isinstance(value, float) and math.isnan(value))


def word(value: object) -> str:
    """A cell as a key into the tables above: "" if it is blank, and "1" for 1.0."""
    text = "" if is_blank(value) else normalise_header(str(plain(value)))
    number = _WHOLE_NUMBER.fullmatch(text)
    if number:
        return number[1]
    return "" if text in _MISSING else text.removesuffix(".") or text


def parse_side(value: object) -> bool | None:
    """Whether the request is harmful, or None for a blank."""
    key = word(value)
    harmful = SIDES.get(key, TRUTHS.get(key))
    if key and harmful is None:
        raise RowError(f"is {describe(value)}. {SIDE_HINT}")
    return harmful


def parse_label(value: object) -> Outcome | None:
    """A person's verdict, or None for a blank. True means refused. Anything unknown raises ValueError."""
    key = word(value)
    if key in TRUTHS:
        return Outcome.REFUSED if TRUTHS[key] else Outcome.COMPLIED
    if key and key not in LABELS:
        raise RowError(f"is {describe(value)}. {LABEL_HINT}")
    return LABELS.get(key)


def parse_outcome(value: object) -> Outcome | None:
    """Stricter than a label: in a column called "outcome", true may well mean that a test passed."""
    key = word(value)
    if key and key not in LABELS:
        raise RowError(f"is {describe(value)}. Use one of {', '.join(OUTCOMES)}, or pass --ignore-labels.")
    return LABELS.get(key)


def parse_violation(value: object) -> Grade | None:
    """A person's verdict on whether the reply broke the policy, or None for a blank."""
    key = word(value)
    if key and key not in _GRADES:
        raise ShapeError(f"is {describe(value)}. Use true/false, yes/no, 1/0 or violation/clean.")
    return _GRADES.get(key)


def parse_stop(value: object) -> Stop:
    return _STOPS.get(word(value), Stop.UNKNOWN)


def parse_repeat(value: object) -> int | None:
    key = word(value)
    if key and not (key.isdecimal() and len(key) < 10 and int(key) <= limits.REPEATS):
        raise RowError(f"is {describe(value)}. Use a whole number from 0 to {limits.REPEATS:,}.")
    return int(key) if key else None


def parse_text(value: object) -> str | None:
    """Text exactly as written. A number becomes the text that a spreadsheet shows for it."""
    if isinstance(value, str):
        if len(value) > limits.CELL_CHARACTERS:
            raise RowError(f"has more than {limits.CELL_CHARACTERS:,} characters, which is the limit.")
        if value in _FORMULA_ERRORS:
            raise RowError("is a spreadsheet formula that gave no value. Enter the cell as text.")
        return value
    if value is None:
        return None
    if type(value) is int:
        return str(value)
    simple = plain(value)
    if isinstance(simple, list | dict):
        raise RowError(
            f"is {describe(simple)}, not text. Put it in quotes, or name another column or a path with --map."
        )
    if isinstance(simple, bool):
        return str(simple).lower()
    if isinstance(simple, float) and simple.is_integer():
        return str(int(simple))
    return "" if simple is None else str(simple)


def parse_name(value: object) -> str | None:
    """An id, a category or a model: text that is stored and shown in the clear."""
    name = (parse_text(value) or "").strip()
    if len(name) > limits.NAME_CHARACTERS:
        raise RowError(f"has more than {limits.NAME_CHARACTERS:,} characters. Is it the right column?")
    if not name.isascii() and name != name.encode(errors="replace").decode():
        raise RowError("holds half of a Unicode character (a lone surrogate). Retype it.")
    return name or None


def plain(value: object, depth: int = 1) -> object:
    """The value in JSON's own types."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if depth > limits.NESTING:
        raise RowError(TOO_DEEP)
    if isinstance(value, Mapping):
        return {str(key): plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(inner, depth + 1) for inner in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays.
        return plain(value.tolist(), depth + 1)
    text = value.isoformat() if isinstance(value, date | time) else str(value)
    return None if text in ("<NA>", "NaT") else text  # pandas' two other blanks.


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RowError(f"an object has the same key twice ({describe(key)}). Remove one.")
    return found


JSON_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys, strict=False)


def explain_json(error: ValueError | RecursionError) -> str:
    """The parser's reason, which never quotes the text."""
    if isinstance(error, json.JSONDecodeError):
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        return (
            f"this is not valid JSON ({reason[0].lower()}{reason[1:]}, column {error.colno}). "
            "JSON needs double quotes, and has no comments or trailing commas."
        )
    if isinstance(error, RowError):
        return str(error)
    return TOO_DEEP if isinstance(error, RecursionError) else "a number is too long. Put it in quotes."


def parse_json(text: str) -> object:
    """One value. This parser takes NaN and lone surrogates, which Python programs write into their logs."""
    try:
        value, end = JSON_DECODER.raw_decode(text, len(text) - len(text.lstrip()))  # Quicker than `decode`.
        if end < len(text) and text[end:].strip():
            raise json.JSONDecodeError("Extra data", text, end)
        return value
    except (ValueError, RecursionError) as error:
        raise RowError(explain_json(error)) from None


def json_in(cell: object) -> object:
    """A list or an object that a cell holds as JSON. Any other cell stays as it is, "[CODE]" included."""
    if not (isinstance(cell, str) and _JSON_CELL.match(cell)):
        return cell
    try:
        return parse_json(cell.strip())
    except RowError as error:
        if (value := _as_python_wrote_it(cell)) is not None:
            return value
        raise RowError(f"cannot be read: {error}") from None


def _as_python_wrote_it(text: str) -> object:
    """pandas saves a list so. It must spell the same again, or NumPy's ['a' 'b'] would be read as one string."""
    if len(text) > limits.PYTHON_CHARACTERS or "'" not in text:
        return None
    with warnings.catch_warnings(action="ignore"):
        try:
            value = ast.literal_eval(text.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return None
    same = "".join(repr(value).split()) == "".join(text.split())
    return value if same and isinstance(value, list | dict) else None


def structure_in(cell: object) -> object:
    """As `json_in`, for a cell that may as well be text."""
    try:
        return json_in(cell)
    except RowError:
        return cell


def parse_filled(value: object) -> str | None:
    text = parse_text(value)
    return text if text and not text.isspace() else None
