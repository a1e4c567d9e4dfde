"""Both answers of each case that got worse, for the terminal."""

from collections.abc import Sequence

from rich.console import RenderableType

from twosided.gate import wording
from twosided.gate.comparison import Comparison
from twosided.gate.flips import Worsened
from twosided.render.terminal import blocks, text
from twosided.runs.view import versions_view


def flips_view(found: Sequence[Worsened], comparison: Comparison) -> RenderableType:
    """Private text, for `--reveal`."""
    base, new = comparison.base.name, comparison.new.name
    if not found:
        return text("No case got worse.")
    missing = f"{base} is not stored here, so its answers cannot be shown. `twosided import` its sealed run."
    return blocks(
        text(missing, "yellow") if any(one.base_row is None for one in found) else None,
        *(
            versions_view(
                wording.flip_name(one.flip) if one.flip else f"{one.id} (not compared)",
                [
                    *([(f"Before, in {base}", one.base_row, one.base_answer)] if one.base_row else []),
                    (f"After, in {new}", one.new_row, one.new_answer),
                ],
            )
            for one in found
        ),
    )
