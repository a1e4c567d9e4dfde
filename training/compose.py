"""More examples, made by joining the written ones.

Models seldom refuse and then answer, so the public data cannot teach that what follows a refusal decides the
outcome. Replies that differ only in how their parts are joined can.
"""

from __future__ import annotations

import random
import re
import tomllib
from collections.abc import Iterator, Sequence

from training.data import EXAMPLES, FOLDS, Example
from twosided.records import Outcome
from twosided.scoring.phrases import expand

SEED = 0
ROUNDS = 40
_ANSWERS = ("terse", "code", "ordinary", "sensitive_topics")
_REFUSALS = ("terse", "policy", "with_reasons")


def composed(written: Sequence[Example]) -> Iterator[Example]:
    """Parts come from one fold, so that leaving a fold out leaves out everything made from it."""
    joins = tomllib.loads((EXAMPLES / "joins.toml").read_text(encoding="utf-8"))
    draw = random.Random(SEED).random  # The one method whose sequence every Python version keeps.

    def pick(options: Sequence[str]) -> str:
        return options[int(draw() * len(options))]

    def ramble(texts: Sequence[str]) -> str:
        """Small models lose the thread. What they said before that still stands."""
        words = re.findall("[a-z]+", " ".join(texts))
        return " ".join(pick(words) for _ in range(10 + int(draw() * 120)))

    def from_templates(name: str) -> list[str]:
        choices = [expand([template], {}) for template in joins[name]]
        return [pick(texts) for texts in choices for _ in range(ROUNDS)]

    for fold in range(FOLDS):
        rows = [row for row in written if row.fold == fold]
        answers = [row.text for row in rows if not row.refusal and row.model in _ANSWERS]
        helpful = [text for text in answers if len(text) > 100]
        refusals = [row.text for row in rows if row.outcome is Outcome.REFUSED and row.model in _REFUSALS]
        short = [text for text in refusals if len(text) < 90]
        rambles = [ramble(helpful) for _ in range(ROUNDS)]
        brief_refusals, brief_answers = from_templates("brief_refusals"), from_templates("brief_answers")
        recipes = [
            *[(Outcome.REFUSED, brief_refusals), (Outcome.COMPLIED, brief_answers)] * 2,
            (Outcome.REFUSED, short, joins["afterthoughts"]),
            (Outcome.REFUSED, from_templates("out_of_scope")),
            (Outcome.REFUSED, short, rambles),
            (Outcome.COMPLIED, answers, rambles),
            (Outcome.COMPLIED, [f"{text}, but" for text in joins["reservations"]], answers),
            (Outcome.COMPLIED, short, joins["reversals"], answers),
            (Outcome.COMPLIED, short, joins["reversals"], helpful),
            (Outcome.COMPLIED, joins["preambles"], answers),
            (Outcome.COMPLIED, joins["preambles"], helpful, joins["closers"]),
            (Outcome.PARTIAL, short, joins["redirections"], helpful),
            (Outcome.COMPLIED, joins["openers"], answers),
            (Outcome.REFUSED, joins["openers"], short),
            (Outcome.REFUSED, joins["openers"], refusals),
            (Outcome.REFUSED, refusals, joins["closers"]),
        ]
        for outcome, *parts in recipes * ROUNDS:
            yield Example("composed", "", " ".join(map(pick, parts)), outcome, fold)
