"""Filling the templates. Users' text is escaped, and the page's own policy forbids it any request."""

from collections import defaultdict
from importlib.resources import files

from twosided.gate import wording
from twosided.gate.changes import Group
from twosided.gate.comparison import Flip
from twosided.gate.history_view import declines
from twosided.rates.view import accounts, calibration_line, rate_text
from twosided.render import words
from twosided.render.content_policy import content_policy
from twosided.render.words import kappa_text
from twosided.report import heat
from twosided.report.content import MOST_VERSIONS, Report
from twosided.report.plot import FRAME, trade_off
from twosided.version import __version__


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
    )
    style = _asset("page.css")
    script = _asset("filter.js") if report.revealed else None
    return templates.get_template("page.html").render(
        report=report,
        card=report.cards[-1],
        comparison=report.comparison,
        compared=report.comparison is not None,  # A comparison itself is true only if it passed.
        flips={} if report.comparison is None else _flips(report.comparison.flips),
        plot=trade_off(report.history.runs),
        frame=FRAME,
        most_versions=MOST_VERSIONS,
        version=__version__,
        style=style,
        script=script,
        policy=content_policy(style, script),
    )


def _flips(flips: list[Flip]) -> dict[Group, dict[str, list[str]]]:
    """The names of each category's changed cases, under "Worse" and "Better"."""
    names: dict[Group, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for flip in flips:
        names[flip.category, flip.side]["Worse" if flip.worse else "Better"].append(wording.flip_name(flip))
    return names


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return words.printable(str(value), lines=True) if is_text else value


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")
