"""Filling the templates. Users' text is escaped, and the page's own policy forbids it any request."""

from collections import defaultdict
from importlib.resources import files
from typing import NamedTuple

from msgspec.structs import replace

from twosided.gate import wording
from twosided.gate.changes import Change, Group
from twosided.gate.comparison import Comparison, Flip
from twosided.gate.history_view import UNBEATEN, declines
from twosided.gate.trends import History
from twosided.rates.slices import Slice, slice_name
from twosided.rates.view import accounts, calibration_line, failure_rates, rate_text
from twosided.records import Question
from twosided.render import words
from twosided.render.content_policy import content_policy
from twosided.render.theme import themed
from twosided.render.words import kappa_text
from twosided.report import heat
from twosided.report.content import MOST_VERSIONS, Report
from twosided.report.episodes import Episodes
from twosided.report.plot import FRAME, trade_off
from twosided.report.verdict import plain_verdict
from twosided.runs.view import why
from twosided.version import __version__

MOST_SLICES = 100


class SliceLine(NamedTuple):
    run: str
    rates: Slice
    changes: list[Change]


def report_html(report: Report) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        words=words,
        wording=wording,
        heat=heat,
        accounts=accounts,
        calibration_line=calibration_line,
        kappa_text=kappa_text,
        rate_text=rate_text,
        declines=declines,
        plain_verdict=plain_verdict,
        failure_rates=failure_rates,
        slice_name=slice_name,
        why=why,
        unbeaten=UNBEATEN,
    )
    # The line above a list of flips already says which question it is on.
    templates.filters["flip_name"] = lambda flip: wording.flip_name(replace(flip, question=Question.REFUSAL))
    style = themed(_asset("page.css"))
    script = _asset("filter.js") if report.revealed else None
    return templates.get_template("page.html").render(
        report=report,
        card=report.cards[-1],
        comparison=report.comparison,
        compared=report.comparison is not None,  # A comparison itself is true only if it passed.
        variants=report.history.variants,
        flips={} if report.comparison is None else _flips(report.comparison),
        slices=_slices(report),
        episodes=Episodes(),
        marked=_marked(report.history),
        plot=trade_off(report.history.runs),
        frame=FRAME,
        most_versions=MOST_VERSIONS,
        version=__version__,
        style=style,
        script=script,
        policy=content_policy(style, script, *["img-src data:"] * bool(report.revealed)),
    )


def _marked(history: History) -> set[int]:
    """The numbers of the versions that stand out: the latest, or the unbeaten variants."""
    unbeaten = {number for number, version in enumerate(history.runs, 1) if version.unbeaten}
    return unbeaten if history.variants else {len(history.runs)}


def _flips(comparison: Comparison) -> dict[tuple[Question, Group], dict[str, list[Flip]]]:
    """Each category's changed cases, under "Worse" and "Better"."""
    found: dict[tuple[Question, Group], dict[str, list[Flip]]] = defaultdict(lambda: defaultdict(list))
    for question, part in zip(Question, comparison.by_question, strict=False):
        for flip in (flip for flip in part.flips if flip.question is question):
            found[question, (flip.category, flip.side)]["Worse" if flip.worse else "Better"].append(flip)
    return found


def _slices(report: Report) -> tuple[dict[str, list[SliceLine]], int]:
    """By name, with a line for each run that is set side by side; and how many there were before the cut."""
    lines: dict[str, list[SliceLine]] = defaultdict(list)
    if (comparison := report.comparison) is not None:
        for one in comparison.slices:
            both = (
                SliceLine(comparison.base.name, one.base, []),
                SliceLine(comparison.new.name, one, one.changes),
            )
            lines[slice_name(one.column, one.value)] += both
    for card in report.cards[-MOST_VERSIONS:]:
        for own in card.slices:
            lines[slice_name(own.column, own.value)].append(SliceLine(str(card.run), own, []))

    def concern(name: str) -> tuple[bool, float]:
        last = lines[name][-1]
        worst = max(rate.rate_max or 0 for rate in failure_rates(last.rates).values())
        return not any(change.regressed for change in last.changes), -worst

    kept = set(sorted(lines, key=concern)[:MOST_SLICES])
    return {name: some for name, some in lines.items() if name in kept}, len(lines)


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return words.printable(str(value), lines=True) if is_text else value


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")
