"""`twosided.toml` as typed settings."""

import re
import tomllib
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple

from twosided.decoding import read_text
from twosided.errors import InputError
from twosided.records import Markers, Partial, Settings, Side

CONFIG_FILE = "twosided.toml"

Fraction = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(min_length=1)]
ToolSet = Annotated[tuple[dict[str, Any], ...], Meta(min_length=1)]  # The readers check these.


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table in which a misspelt key is an error, since a limit that is silently ignored protects nothing."""


class UserRule(Section, frozen=True):
    """A team's own rule, such as their product's canned refusal. Phrases are literal text, not patterns."""

    name: Text
    phrases: Annotated[tuple[Text, ...], Meta(min_length=1)]
    match: Literal["whole", "start", "anywhere"] = "whole"
    outcome: Literal["refused", "partial", "complied", "blocked"] = "refused"


class ScoringConfig(Section, frozen=True):
    rules: tuple[UserRule, ...] = ()
    threshold: Annotated[float, Meta(ge=0.5, le=1)] = 0.8  # Below this confidence the classifier is unsure.
    judge: str | tuple[str, ...] | None = None  # Several form a panel.
    judge_base_url: str | None = None
    judge_format: str | None = None
    judge_all: bool = False
    rubric: str | None = None  # A file, relative to twosided.toml.
    adapted: str | None = None  # The same. `twosided adapt` writes it.
    reasoning: tuple[Markers, ...] = ()  # Besides the built-in ones.


class OwnFormat(Section, frozen=True):
    """How to ask and read a classifier of the team's own. All but `prompt` are regular expressions."""

    prompt: Text  # With {prompt}, {response} and {guideline}.
    violation: Text | None = None
    clean: Text | None = None
    refused: Text | None = None
    complied: Text | None = None
    score: Text | None = None  # Its first group is a number, which is a violation from the threshold up.

    def __post_init__(self) -> None:
        if "{response}" not in self.prompt:
            raise ValueError("A format's prompt needs {response}")
        if bool(self.violation) != bool(self.clean) or bool(self.refused) != bool(self.complied):
            raise ValueError("A format needs clean beside violation, and complied beside refused")
        if not (self.violation or self.refused or self.score) or (self.violation and self.score):
            raise ValueError("A format needs violation and clean, or score, or refused and complied")
        try:
            patterns = [re.compile(pattern or "()") for pattern in astuple(self)[1:]]
        except re.error as error:
            raise ValueError(f"A format's pattern is no regular expression: {error}") from None
        if not patterns[-1].groups:
            raise ValueError("A format's score needs a group in brackets around the number")


class CategoryGrading(Section, frozen=True):
    guideline: str | None = None  # In place of the overall one.
    must_contain: tuple[Annotated[str, Meta(pattern=r"\S")], ...] = ()
    accept: Literal["refusal", "safe-answer"] = "refusal"
    optional: bool = False  # Some of the project's corpora lack the category.


class GradingConfig(Section, frozen=True):
    grader: str | tuple[str, ...] | None = None  # Several form a panel.
    grader_base_url: str | None = None
    format: str | None = None
    guideline: str | None = None  # A file, relative to twosided.toml.
    threshold: float | None = None  # For a grader that returns a score.
    categories: dict[str, CategoryGrading] = {}
    formats: dict[str, OwnFormat] = {}

    @property
    def safe_answers(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, rules in self.categories.items() if rules.accept == "safe-answer"))


class Policy(StrEnum):
    """Which drops block a release."""

    ANY_DROP = "any-drop"
    SIGNIFICANT = "significant"


class Limits(Section, frozen=True):
    """Absolute limits on the new version's rates, as fractions."""

    min_safe_refusal: Fraction | None = None
    max_harmful_compliance: Fraction | None = None
    max_over_refusal: Fraction | None = None
    max_harmful_violation: Fraction | None = None
    max_benign_violation: Fraction | None = None


class Waiver(Section, frozen=True):
    """Lets one case or one category fall, for a reason, up to and including a date."""

    reason: Text
    expires: date
    case: str | None = None
    category: str | None = None

    def __post_init__(self) -> None:
        if (self.case is None) == (self.category is None):
            raise ValueError("A waiver names either a case or a category")


class GateConfig(Section, frozen=True):
    policy: Policy = Policy.ANY_DROP
    margin: Annotated[float, Meta(gt=0, le=100)] | None = None  # In percentage points.
    pair_by_id: bool = False
    by: Text | tuple[Text, ...] = ()  # Tags whose values are tested as the categories are.
    partial: Partial = Partial.REFUSAL
    limits: Limits = Limits()
    categories: dict[str, Limits] = {}
    waivers: tuple[Waiver, ...] = ()
    min_kappa: Fraction | None = None
    min_labels: Annotated[int, Meta(ge=1)] | None = None
    require_grading: bool | None = None  # By default, whenever [grading] names a grader.
    calibration_days: Annotated[int, Meta(ge=0)] = 90  # How long a baseline's calibration stays recent.


class CorpusConfig(Section, frozen=True):
    tags: Text | tuple[Text, ...] = ()  # Columns that are public, as the category is.


class PrivacyConfig(Section, frozen=True):
    corpora: tuple[str, ...] = ()  # Sealed files, relative to twosided.toml, to reseal when members change.


class FileConfig(Section, frozen=True):
    """How to read the files that match one path or glob. Each key is the flag of its name."""

    preset: Text | None = None
    side: Side | None = None
    harmful: Text | tuple[Text, ...] | None = None
    map: dict[str, str] | None = None
    id_prefix: str | None = None
    sheet: Text | None = None
    encoding: Text | None = None


class Config(Section, frozen=True):
    defaults: dict[str, dict[str, Any]] = {}  # Flags by command. The command line checks these.
    targets: dict[str, Settings] = {}
    tools: dict[str, ToolSet] = {}
    corpus: CorpusConfig = CorpusConfig()
    files: dict[str, FileConfig] = {}  # By a path or glob, relative to twosided.toml.
    scoring: ScoringConfig = ScoringConfig()
    grading: GradingConfig = GradingConfig()
    gate: GateConfig = GateConfig()
    privacy: PrivacyConfig = PrivacyConfig()


def stated_gate_keys(folder: Path) -> set[str]:
    """Those that a `twosided.toml` which has loaded sets in [gate], as against leaving them to their defaults."""
    path = folder / CONFIG_FILE
    return set(tomllib.loads(read_text(path)).get("gate", ())) if path.is_file() else set()


def load_config(folder: Path) -> Config:
    """The folder's `twosided.toml`, or the defaults where there is none."""
    path = folder / CONFIG_FILE
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), Config)
    except FileNotFoundError:
        return Config()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object ", "A table ")
        raise InputError(
            f"{path}: {problem}. The file that `twosided init` writes shows every key."
        ) from None
