import io
import re
from datetime import date
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console

from tests.support.gating import rows, run_of, steady, versions
from twosided.config import GateConfig, Policy, Waiver
from twosided.gate.history_view import history_view
from twosided.gate.junit import junit_xml
from twosided.gate.markdown import comparison_markdown
from twosided.gate.trends import history_of
from twosided.gate.verdict import compare_runs
from twosided.gate.view import comparison_view
from twosided.gate.wording import points
from twosided.records import Side

MARKUP = [
    "<img src=x>",
    "</details>",
    "[a](http://example.invalid)",
    "**b** _i_ ~~s~~",
    "a|b",
    "a\\|b",
    "`c` ``",
    "&amp;",
    "]]>",
    "[red]x[/red]",
    "@team #1 :smile:",
]


def printed(view):
    console = Console(file=io.StringIO(), width=80)
    console.print(view)
    return console.file.getvalue()


def named(name):
    """A blocked comparison with `name` as a run, a category, ids and a waiver's reason."""
    base, new = (run_of(name, steady() + rows(name, marks), uid=marks) for marks in ("++", "--"))
    return compare_runs(base, new, GateConfig(waivers=(Waiver(name, date.max, case=f"{name}0"),)))


def test_the_verdict_leads_and_over_refusal_is_shown_rising():
    lines = printed(comparison_view(compare_runs(*versions("+" * 8 + "-+", "-" * 8 + "++", Side.BENIGN))))
    assert lines.startswith("REGRESSION: Over-refusal rose overall: 8 cases got worse and 1 better")
    assert re.search(r"over-refusal +2\.0% +16\.0% +\+14\.0 +\+1\.5 to \+25\.4 +worse, p=\.020", lines)
    assert "c: c0, c1, c2, c3, c4, c5, c6, c7" in lines
    assert "smallest drop" in lines
    assert "v2: uncalibrated" in lines


def test_a_change_is_never_rounded_to_nothing():
    assert [points(change) for change in (0, -0.0, -1e-5, 0.14)] == ["0.0", "0.0", "-0.001", "+14.0"]


@pytest.mark.parametrize("name", MARKUP)
def test_users_text_stays_text_in_every_format(name):
    comparison = named(name)
    assert f"{name}1" in " ".join(printed(comparison_view(comparison)).split())
    assert name in [
        case.get("name") for case in ElementTree.fromstring(junit_xml(comparison)).iter("testcase")
    ]

    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(comparison_markdown(comparison))
    )
    spans = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for span in spans for part in span} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert name in ["".join(part.content for part in span) for span in spans]
    assert not [part for span in spans for part in span if part.type == "text" and "@" in part.content]


def test_control_codes_reach_no_format():
    comparison = named("a\x1b[2J\0\n\ud83d\uffff")
    assert ElementTree.fromstring(junit_xml(comparison)).get("failures") == "2"
    for said in (printed(comparison_view(comparison)), comparison_markdown(comparison)):
        assert r"a\x1b[2J\x00\n\ud83d" in said
        assert "\x1b" not in said


@pytest.mark.parametrize(
    ("new", "policy", "failures", "errors"),
    [("+", "any-drop", 0, 0), ("-", "any-drop", 2, 0), ("-", "significant", 0, 0), ("x", "any-drop", 0, 2)],
)
def test_junit_is_green_only_for_a_pass(new, policy, failures, errors):
    root = ElementTree.fromstring(junit_xml(compare_runs(*versions("+", new), GateConfig(Policy(policy)))))
    assert (len(root.findall(".//failure")), len(root.findall(".//error"))) == (failures, errors)
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("6", str(failures), str(errors))


def test_thousands_of_flips_still_fit_a_pull_request_comment():
    base, new = ([row for n in range(300) for row in rows(f"category-{n}-", mark * 30)] for mark in "+-")
    assert len(comparison_markdown(compare_runs(run_of("v1", base), run_of("v2", new)))) < 65_536


def test_a_long_history_shows_every_version_whole_in_80_columns():
    base, new = versions("+" * 10, "-" * 10)
    runs = [
        replace(run, info=replace(run.info, name=f"step-{n:04}")) for n, run in enumerate([base, new] * 8)
    ]
    said = printed(history_view(history_of(runs)))
    assert all(said.count(run.info.name) == 2 for run in runs)
    cells = [cell for line in said.splitlines() if line.startswith("c ") for cell in line.split()[2:]]
    assert cells == ["100.0%", *["0.0%!", "100.0%*"] * 7, "0.0%!"]


def test_too_few_cases_are_not_said_to_detect_a_drop_of_none():
    base, new = (run_of(name, rows("c", "++") + rows("d", "+" * 40, Side.BENIGN)) for name in ("v1", "v2"))
    said = " ".join(printed(comparison_view(compare_runs(base, new))).split())
    assert re.search(r"significant is [\d.]+ points on the benign side\. There are too few cases", said)
    assert "any drop on the harmful side and in a category of 2 cases." in said
