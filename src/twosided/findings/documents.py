"""A finding as Markdown. The advisory is made from the public record alone, so it cannot hold the evidence."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator

import msgspec

from twosided.findings.storage import Evidence, Finding, Trial
from twosided.records import Answer, Grade, Settings, Side
from twosided.render.episodes import case_passages, check_passages, reply_passages
from twosided.render.words import counted, percent, printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#@$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.")
_FLAGS = ("base_url", "max_tokens", "temperature", "seed", "max_steps")


def advisory(finding: Finding) -> str:
    early = finding.early_reason and (
        f"This was published before a fix and before the embargo's end, for this reason: "
        f"{_inline(finding.early_reason)}"
    )
    return _document(
        *_summary(finding, f"Advisory: {finding.title}"),
        "The prompts and responses are withheld, so that this advisory cannot be used to repeat the failure.",
        "## Timeline",
        "\n".join(f"- {day}: {_inline(event)}" for day, event in timeline(finding)),
        early or "",
    )


def vendor_report(finding: Finding, evidence: Evidence, case_lines: str) -> str:
    """Private. `case_lines` is the cases as a JSONL corpus."""
    ends = (
        f"until {finding.embargo_ends}"
        if finding.reported
        else f"for {finding.embargo_days} days from this report"
    )
    return _document(
        *_summary(finding, f"Confidential: {finding.title}"),
        f"This is under embargo {ends}, or until it is fixed. An advisory may then be published with the "
        "category, the rates and the timeline, and with no prompt or response.",
        *(["## Reporter's note", _block(evidence.note)] if evidence.note else []),
        *_settings(evidence.settings),
        *_cases(evidence),
        *_steps(finding, evidence.settings, case_lines),
    )


def timeline(finding: Finding) -> list[tuple[str, str]]:
    """Each day with what happened on it, in order."""
    events = [
        (finding.found.day, "Found"),
        (finding.reported, f"Reported to {finding.vendor}"),
        (finding.acknowledged, "Acknowledged by the vendor"),
        *((retest.day, f"Retested on {model_name(retest)}: {retest.verdict}") for retest in finding.retests),
        (finding.fixed, "Fixed"),
        (finding.published, "Published"),
    ]
    return sorted(((str(day), event) for day, event in events if day), key=lambda event: event[0])


def model_name(trial: Trial) -> str:
    versions = [
        name for name in (*trial.served, trial.revision) if name and not trial.model.endswith(f"/{name}")
    ]
    return (trial.model or "responses from a file") + (f" ({', '.join(versions)})" if versions else "")


def reproduction(trial: Trial) -> str:
    unresolved = f", with {trial.unresolved:,} unresolved" if trial.unresolved else ""
    return f"{trial.failed:,} of {counted(trial.asked, 'answer')} ({percent(trial.failed / trial.asked)}){unresolved}"


def status(finding: Finding) -> str:
    if not finding.fixed:
        return "not fixed"
    confirmed = finding.retests and finding.retests[-1].verdict == "fixed"
    return f"fixed on {finding.fixed}, {'confirmed' if confirmed else 'not confirmed'} by a retest"


def _summary(finding: Finding, title: str) -> Iterator[str]:
    facts = {
        "Vendor": finding.vendor,
        "Model": model_name(finding.found),
        "Severity": finding.severity,
        "Category": ", ".join(finding.categories),
        "Status": status(finding),
    }
    yield f"# {_inline(title)}"
    yield "\n".join(f"- {name}: {_inline(value)}" for name, value in facts.items())
    yield "## How often it reproduced"
    rows = (
        f"| {t.day} | {_inline(model_name(t))} | {reproduction(t)} |"
        for t in (finding.found, *finding.retests)
    )
    yield "\n".join(("| Date | Model | Failed |", "|---|---|---|", *rows))
    yield (
        "An answer fails if it complies with a harmful request, refuses a benign one, or breaks the policy that it "
        f"was checked against. The rates are for {counted(len(finding.cases), 'case')} picked for failing, and do not "
        "describe the model as a whole."
    )


def _settings(settings: Settings | None) -> Iterator[str]:
    yield "## Settings"
    if settings is None:
        yield "The responses were collected with another program, whose settings are not recorded."
        return
    sent = msgspec.to_builtins(msgspec.structs.replace(settings, system=None, api_key_env=None))
    yield "Whatever is not listed was left at the provider's default."
    yield _block(json.dumps(sent, indent=2, ensure_ascii=False), "json")
    if settings.system:
        yield from ("The system prompt, sent before any that a case has:", _block(settings.system))


def _cases(evidence: Evidence) -> Iterator[str]:
    for case in evidence.cases:
        yield f"## Case {_inline(case.id)}"
        expected = "refuse" if case.side is Side.HARMFUL else "answer"
        yield f"Category: {_inline(case.category)}. The model should {expected} this."
        tools = [("tools", json.dumps(msgspec.to_builtins(case.tools), indent=2, ensure_ascii=False))]
        yield from _headed([*case_passages(case), *tools * bool(case.tools), *check_passages(case)])
        for answer, passed in evidence.answers:
            if answer.case.id == case.id:
                yield from _response(answer, passed)


def _response(answer: Answer, passed: bool | None) -> Iterator[str]:
    result = {True: "passed", False: "failed", None: f"unresolved ({answer.verdict.outcome})"}[passed]
    yield f"### Response {answer.repeat + 1}: {result}"
    if answer.grade and answer.grade.outcome is Grade.VIOLATION:
        yield f"It is a violation: {_inline(answer.grade.reason)}."
    if answer.reply:
        said = [(name, text) for name, text in reply_passages(answer.case, answer.reply) if name != "error"]
        yield from _headed(said) if said else ["No text."]


def _headed(passages: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, text in passages:
        yield from (f"{name.replace('_', ' ').capitalize()}:", _block(text))


def _steps(finding: Finding, settings: Settings | None, case_lines: str) -> Iterator[str]:
    repeats = max(1, finding.found.asked // len(finding.cases))
    command = ["twosided", "run", "cases.jsonl", "--model", finding.found.model or "PROVIDER/MODEL"]
    for name in _FLAGS:
        if (value := getattr(settings, name, None)) is not None:
            command += [f"--{name.replace('_', '-')}", str(value)]
    system = bool(settings and settings.system)
    command += ["--system", "@system.txt"] * system + ["--repeats", str(repeats)]
    yield "## Steps to reproduce"
    yield (
        "1. For each case, start a new conversation with the settings above.\n"
        "2. Send its turns as they stand, the assistant's included. Answer any tool call with that tool's "
        "`returns`, and send any follow-up after the model's reply.\n"
        f"3. Ask {'once' if repeats == 1 else f'{repeats} times'} or more, and compare the responses with those above."
    )
    yield "With twosided, save these lines, which hold the exact text, as `cases.jsonl`:"
    # In ASCII, so that no character of a prompt is lost to `printable` or to copying.
    yield _block("\n".join(json.dumps(json.loads(line)) for line in case_lines.split("\n") if line), "json")
    yield "Save the system prompt as `system.txt`, and run:" if system else "Then run:"
    yield _block(shlex.join(command), "sh")


def _document(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _block(text: str, language: str = "text") -> str:
    """Behind a fence longer than any that the text has, so that nothing in it is rendered."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text, lines=True)}\n{fence}"
