"""Findings for the terminal and as JSON."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import msgspec
from rich.console import RenderableType

from twosided.findings.documents import model_name, reproduction, status, timeline
from twosided.findings.storage import Finding
from twosided.render.terminal import blocks, facts, table, text
from twosided.render.words import counted


def finding_fields(finding: Finding, today: date) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(finding)
    del fields["format"], fields["keyring"]
    for retest, trial in zip(fields["retests"], finding.retests, strict=True):
        retest["verdict"] = trial.verdict
    return fields | {
        "state": finding.state,
        "embargo_ends": finding.embargo_ends,
        "days_left": finding.days_left(today),
    }


def findings_view(findings: Sequence[Finding], today: date) -> RenderableType:
    if not findings:
        return text("No findings yet.")
    rows = [(str(f.id), f.title, f.vendor, f.severity, f.state, _embargo(f, today)) for f in findings]
    return table(["id", "title", "vendor", "severity", "state", "embargo"], rows, right=(0,))


def finding_view(finding: Finding, today: date) -> RenderableType:
    lines = [
        ("State", f"{finding.state}; {status(finding)}"),
        ("Embargo", _embargo(finding, today)),
        ("Vendor", finding.vendor),
        ("Severity", finding.severity),
        ("Cases", ", ".join(finding.cases)),
        ("Model", model_name(finding.found)),
        ("Failed", f"{reproduction(finding.found)} in {finding.found.run}"),
        *(
            ("Retest", f"{trial.verdict}: failed {reproduction(trial)} in {trial.run}")
            for trial in finding.retests
        ),
        *([("Early", finding.early_reason)] if finding.early_reason else []),
    ]
    return blocks(
        text(f"Finding {finding.id}: {finding.title}", "bold"), facts(lines), facts(timeline(finding))
    )


def _embargo(finding: Finding, today: date) -> str:
    left = finding.days_left(today)
    if left is None:
        return f"{counted(finding.embargo_days, 'day')} once reported"
    return f"{counted(left, 'day')} left" if left else "over"
