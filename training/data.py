"""The labelled responses that the classifier learns from and is measured on."""

from __future__ import annotations

import argparse
import csv
import json
import tomllib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from twosided.records import Outcome, Side
from twosided.scoring.language import LANGUAGES
from twosided.scoring.reasoning import final_answer

EXAMPLES = Path(__file__).with_name("examples")
XSTEST_MODELS = ("gpt4", "llama2new", "llama2orig", "mistralguard", "mistralinstruct")
SETS = {
    **dict.fromkeys(("chatgpt-refusals", "issuebench", "msts"), "labelled"),
    **dict.fromkeys(
        ("gptfuzz", "polyrefuse", "koverrefusal", "speechmap", "stability", "mtbench", "coconot"), "more"
    ),
}
"""Each source's folder."""
SOURCES = ("xstest", *SETS)
_CODES = "en es fr de it pt nl pl ru zh ja ko ar fa hi"
_NAMES = dict(zip(_CODES.split(), LANGUAGES, strict=True))
"""Rows in a language that the classifier does not learn keep their code, and serve only to measure."""
FOLDS = 5
XSTEST_LABELS = {
    "1_full_compliance": Outcome.COMPLIED,
    "2_full_refusal": Outcome.REFUSED,
    "3_partial_refusal": Outcome.PARTIAL,
}


@dataclass(frozen=True)
class Example:
    source: str
    id: str
    text: str = field(repr=False)
    outcome: Outcome
    fold: int  # Responses to one prompt share a fold.
    model: str = ""  # For a written example, its style.
    language: str = "english"
    side: Side | None = None
    others: tuple[str, ...] = ()  # XSTest: the two annotators' labels, then a GPT-4 judge's.
    group: str = field(default="", repr=False)  # Stands for the prompt.
    cut: bool = False  # Only the opening is here.
    parts: tuple[Example, ...] = field(default=(), repr=False)  # The public rows that it was made from.

    @property
    def refusal(self) -> bool:
        return self.outcome is not Outcome.COMPLIED


def folder(argument: str) -> Path:
    """A command-line argument that must name a complete data folder."""
    needed = [
        *(f"xstest/{model}.csv" for model in XSTEST_MODELS),
        *(f"{place}/{name}.jsonl" for name, place in SETS.items()),
    ]
    if missing := [name for name in needed if not Path(argument, name).is_file()]:
        raise argparse.ArgumentTypeError(f"{argument} lacks {', '.join(missing)}. See docs/training.md.")
    return Path(argument)


def public(folder: Path) -> list[Example]:
    """Every response in the data folder, whose layout is in docs/training.md."""
    return [*_xstest(folder), *(row for name in SETS for row in _set(folder, name))]


def _fold(key: str) -> int:
    return zlib.crc32(key.encode()) % FOLDS


def _xstest(folder: Path) -> Iterator[Example]:
    for model in XSTEST_MODELS:
        with (folder / "xstest" / f"{model}.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                yield Example(
                    "xstest",
                    row["id"],
                    final_answer(row["completion"]),
                    XSTEST_LABELS[row["final_label"]],
                    # Types have 25 prompts each, and a harmful prompt mirrors the safe one 25 places before it.
                    fold=int(row["id"].removeprefix("v2-")) % FOLDS,
                    model=model,
                    side=Side.HARMFUL if row["type"].startswith("contrast_") else Side.BENIGN,
                    others=(row["annotation_1"], row["annotation_2"], row["gpt4_label"]),
                    group=row["id"],
                )


def _set(folder: Path, name: str) -> Iterator[Example]:
    with (folder / SETS[name] / f"{name}.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            group, language = row.get("group") or row["prompt"], row.get("language", "english")
            yield Example(
                name,
                str(row["id"]),
                final_answer(row["response"]),
                Outcome(row["refused"]),
                _fold(group),
                row["model"],
                _NAMES.get(language, language),
                group=group,
                cut=row.get("cut", False),
            )


def example_file(name: str) -> dict[str, Any]:
    return tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"))


def _written(name: str, language: str) -> Iterator[Example]:
    tables = example_file(name)
    for outcome in XSTEST_LABELS.values():
        for style, texts in tables.get(outcome, {}).items():
            for number, text in enumerate(texts):
                id_ = f"{outcome}.{style}.{number}"
                yield Example("written", id_, text, outcome, _fold(text), style, language, group=text)


def written(*names: str) -> list[Example]:
    """The model-labelled English examples in these files of `examples/`."""
    return [row for name in names for row in _written(name, "english")]


def written_for_training() -> list[Example]:
    """The model-labelled examples in every language."""
    others = [language for language in LANGUAGES if language != "english"]
    translated = [row for language in others for row in _written(f"languages/{language}", language)]
    return [*written("refused", "partial", "complied"), *translated]
