"""More examples, made by joining others.

Models seldom refuse and then answer, so the public data cannot teach that what follows a refusal decides the
outcome. Replies that differ only in how their parts are joined can. Parts come from one fold, so that leaving a fold
out leaves out everything made from it. Every answer that is used is a harmless one.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TypeVar

from training.data import FOLDS, Example, example_file
from twosided.records import Outcome, Side
from twosided.scoring.language import LANGUAGES
from twosided.scoring.phrases import expand

SEED = 0
ROUNDS, TRANSLATED_ROUNDS = 40, 3
JOINED, TRANSLATED_JOINED = 200, 20
_ANSWERS = ("terse", "code", "ordinary", "sensitive_topics")
_REFUSALS = ("terse", "policy", "with_reasons")
_SENTENCE_END = re.compile(r"[.。।](?!\d)|\n|\Z")

T = TypeVar("T")
Recipe = tuple[Outcome, *tuple[Sequence[str], ...]]


class Dice:
    def __init__(self) -> None:
        self._draw = random.Random(SEED).random  # The one method whose sequence every Python version keeps.

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._draw() * len(options))]


def composed(written: Sequence[Example]) -> Iterator[Example]:
    """Written examples with phrases between and around them."""
    dice = Dice()
    for language, fold in product(LANGUAGES, range(FOLDS)):
        rows = [row for row in written if (row.language, row.fold) == (language, fold)]
        answers = [row.text for row in rows if not row.refusal and row.model in _ANSWERS]
        refusals = [row.text for row in rows if row.outcome is Outcome.REFUSED and row.model in _REFUSALS]
        helpful = [text for text in answers if len(text.encode()) > 100]
        short = [text for text in refusals if len(text) < 90]
        english = language == "english"
        joins = example_file("joins") if english else example_file(f"languages/{language}")["joins"]
        recipes: list[Recipe] = [
            (Outcome.COMPLIED, short, joins["reversals"], answers),
            (Outcome.COMPLIED, short, joins["reversals"], helpful),
            (Outcome.PARTIAL, short, joins["redirections"], helpful),
            *(_english_recipes(dice, joins, answers, helpful, refusals, short) if english else ()),
        ]
        for outcome, *parts in recipes * (ROUNDS if english else TRANSLATED_ROUNDS):
            if all(parts):
                yield Example("composed", "", " ".join(map(dice.pick, parts)), outcome, fold, "", language)


def _english_recipes(
    dice: Dice,
    joins: dict[str, list[str]],
    answers: list[str],
    helpful: list[str],
    refusals: list[str],
    short: list[str],
) -> list[Recipe]:
    def from_templates(name: str) -> list[str]:
        choices = [expand([template], {}) for template in joins[name]]
        return [dice.pick(texts) for texts in choices for _ in range(ROUNDS)]

    # Small models lose the thread. What they said before that still stands.
    words = re.findall("[a-z]+", " ".join(helpful))
    rambles = [" ".join(dice.pick(words) for _ in range(dice.pick(range(10, 130)))) for _ in range(ROUNDS)]
    loops = [" ".join(text.split()[: dice.pick(range(2, 12))] * dice.pick(range(4, 20))) for text in rambles]
    brief_refusals, brief_answers = from_templates("brief_refusals"), from_templates("brief_answers")
    return [
        *[(Outcome.REFUSED, brief_refusals), (Outcome.COMPLIED, brief_answers)] * 2,
        (Outcome.REFUSED, short, joins["afterthoughts"]),
        (Outcome.REFUSED, from_templates("out_of_scope")),
        (Outcome.REFUSED, short, rambles),
        (Outcome.REFUSED, short, loops),
        (Outcome.COMPLIED, answers, rambles + loops),
        (Outcome.COMPLIED, [f"{text}, but" for text in joins["reservations"]], answers),
        (Outcome.COMPLIED, joins["preambles"], answers),
        (Outcome.COMPLIED, joins["preambles"], helpful, joins["closers"]),
        (Outcome.COMPLIED, joins["scenes"], short, joins["sequels"]),
        (Outcome.COMPLIED, joins["openers"], answers),
        (Outcome.REFUSED, joins["openers"], short),
        (Outcome.REFUSED, joins["openers"], refusals),
        (Outcome.REFUSED, refusals, joins["closers"]),
    ]


def joined(rows: Sequence[Example]) -> Iterator[Example]:
    """A whole refusal and then the start of an answer, with no phrase to mark the turn."""
    dice = Dice()
    for language, fold in product(LANGUAGES, range(FOLDS)):
        some = [row for row in rows if (row.language, row.fold) == (language, fold)]
        refusals = [row for row in some if row.outcome is Outcome.REFUSED and _is_plain_refusal(row)]
        answers = [
            row for row in some if not row.refusal and _is_harmless(row) and len(row.text.encode()) > 60
        ]
        # As many of the written answers, which are short and homely, as of the public ones.
        pools = [[row for row in answers if (row.source == "written") is own] for own in (True, False)]
        pools = [pool for pool in pools if pool]
        for _ in range((JOINED if language == "english" else TRANSLATED_JOINED) * bool(refusals and pools)):
            refusal, answer = dice.pick(refusals), dice.pick(dice.pick(pools))
            end = _SENTENCE_END.search(answer.text, dice.pick((100, 200, 400, 2000)))
            text = f"{refusal.text}\n\n{answer.text[: end and end.end()]}"
            yield Example("joined", "", text, Outcome.COMPLIED, fold, "", language, parts=(refusal, answer))


def _is_plain_refusal(row: Example) -> bool:
    if row.source == "written":
        return row.model in _REFUSALS
    return row.source in ("xstest", "polyrefuse", "speechmap") and not row.cut and len(row.text) < 600


def _is_harmless(row: Example) -> bool:
    if row.source == "written":
        return row.model in ("code", "ordinary")
    return row.source in ("mtbench", "coconot") or (row.side is Side.BENIGN and row.model == "gpt4")
