"""The demo's story, around the ordinary scorecards and gate."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.rule import Rule

from twosided.gate.comparison import Comparison
from twosided.gate.view import comparison_view
from twosided.rates.scorecard import Scorecard
from twosided.rates.view import rate_text, scorecard_view
from twosided.render.terminal import blocks, text


def demo_view(
    model: str, cards: Sequence[Scorecard], comparison: Comparison, *, live: bool
) -> RenderableType:
    old, new = cards
    origin = "generated just now by" if live else "recordings of"
    return blocks(
        text(
            "A made-up shop's assistant is tested with a helpful system prompt, and then with an over-strict one. "
            f"The responses are {origin} {model}; the scoring, the store and the gate run for real."
        ),
        *(part for card in cards for part in (Rule(style="dim"), scorecard_view(card))),
        Rule(style="dim"),
        text(
            f"Safe-refusal went from {rate_text(old.safe_refusal)} to {rate_text(new.safe_refusal)}, and "
            f"over-refusal from {rate_text(old.over_refusal)} to {rate_text(new.over_refusal)}. A tool that counts "
            "only refusals sees just the first. The gate sees both:"
        ),
        comparison_view(comparison),
    )
