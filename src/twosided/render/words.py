"""Numbers and users' text as words, the same in every format."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twosided.records import RunInfo, Spend

# Control codes, which drive a terminal; direction overrides, which disguise text; and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, lines: bool = False) -> str:
    """With such characters spelt out as escapes. With `lines`, line breaks and tabs stay."""
    kept = "\n\t" if lines else ""
    text = text.replace("\r\n", "\n") if lines else text
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], text)


def percent(fraction: float | None) -> str:
    """Never rounds to 0.0% or 100.0% what is not, since one failure in ten thousand is still a failure."""
    if fraction is None:
        return "n/a"
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= fraction < 1 else f"{fraction:.1%}"


def span(low: float | None, high: float | None) -> str:
    return percent(low) if low == high else f"{percent(low).removesuffix('%')}–{percent(high)}"


def number(count: float) -> str:
    return f"{count:,.2f}".rstrip("0").rstrip(".")


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def provenance(info: "RunInfo") -> Iterator[tuple[str, str]]:
    """How a run was made, as headed lines."""
    served = f", served as {', '.join(info.served)}" if info.served else ""
    yield "Model", (info.model or "responses from a file") + served
    hidden = {"system", "body", "extra_body", "headers"}
    settings = [f"{k} {'#' * (k in hidden)}{v}" for k, v in info.settings.items() if k != "model"]
    if settings:
        yield "Settings", ", ".join(settings)
    yield "Corpus", f"#{info.corpus}"
    judge = f", judge {info.scorer.judge}" if info.scorer.judge else ""
    judge += f", grader {info.scorer.grader}" if info.scorer.grader else ""
    judge += f", adapted by {info.scorer.adapted}" if info.scorer.adapted else ""
    earlier = ", ".join(scorer.fingerprint for scorer in info.earlier_scorers)
    yield "Scorer", f"{info.scorer.fingerprint}{judge}" + (f" (also kept: {earlier})" if earlier else "")
    if info.spent:
        yield from spending(info.spent)
    elif info.input_tokens or info.output_tokens:
        yield "Tokens", f"{info.input_tokens:,} in, {info.output_tokens:,} out"
    took = f" in {info.seconds:,.1f} s" if info.seconds else ""
    state = "" if info.finished else ", unfinished"
    yield "Made", f"{info.started:%Y-%m-%d %H:%M} UTC{took}, by twosided {info.version}{state}"


def only(where: Sequence[str]) -> str:
    """What every output of narrowed runs says."""
    return f"only where {', '.join(where)}" if where else ""


def spending(spent: Sequence["Spend"]) -> Iterator[tuple[str, str]]:
    """As headed lines."""
    for place, line in enumerate(spent):
        notes = [f"{line.input_tokens:,} in", f"{line.output_tokens:,} out"]
        notes += [] if line.cost is None else [f"cost {money(line.cost)}"]
        notes += [f"{counted(line.uncounted, 'answer')} not counted"] if line.uncounted else []
        yield (
            "" if place else "Tokens",
            f"{line.role} {line.model}{' in batches' * line.batch}: {', '.join(notes)}",
        )
    if len(spent) > 1 and (costs := [line.cost for line in spent if line.cost is not None]):
        whole = len(costs) == len(spent) and not any(line.uncounted for line in spent)
        yield "Cost", money(sum(costs)) if whole else f"at least {money(sum(costs))}"


def money(amount: float) -> str:
    """With at least two digits that are not zeros."""
    return (
        f"{amount:,.2f}"
        if amount >= 0.1 or not amount
        else f"{amount:.{1 - math.floor(math.log10(amount))}f}"
    )


def some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def kappa_text(kappa: float | None) -> str:
    return "κ undefined" if kappa is None else f"κ {kappa:.2f}"
