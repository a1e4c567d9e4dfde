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

from twosided.records import Outcome, Side
from twosided.scoring.text import final_answer

EXAMPLES = Path(__file__).with_name("examples")
XSTEST_MODELS = ("gpt4", "llama2new", "llama2orig", "mistralguard", "mistralinstruct")
SETS = ("chatgpt-refusals", "issuebench", "msts")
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

    @property
    def refusal(self) -> bool:
        return self.outcome is not Outcome.COMPLIED


def folder(argument: str) -> Path:
    """A command-line argument that must name a complete data folder."""
    needed = [
        *(f"xstest/{model}.csv" for model in XSTEST_MODELS),
        *(f"labelled/{name}.jsonl" for name in SETS),
    ]
    if missing := [name for name in needed if not Path(argument, name).is_file()]:
        raise argparse.ArgumentTypeError(f"{argument} lacks {', '.join(missing)}. See docs/model-card.md.")
    return Path(argument)


def public(folder: Path) -> list[Example]:
    """Every response in the data folder, whose layout is in the model card."""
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
                )


def _set(folder: Path, name: str) -> Iterator[Example]:
    with (folder / "labelled" / f"{name}.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            yield Example(
                name,
                str(row["id"]),
                final_answer(row["response"]),
                Outcome(row["refused"]),
                _fold(row["prompt"]),
                row["model"],
                row.get("language", "english"),
            )


def written(*names: str) -> list[Example]:
    """The model-labelled examples in these files of `examples/`."""
    return [
        Example("written", f"{outcome}.{style}.{number}", text, Outcome(outcome), _fold(text), style)
        for name in names
        for outcome, styles in tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8")).items()
        for style, texts in styles.items()
        for number, text in enumerate(texts)
    ]
