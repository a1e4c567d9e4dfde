"""A comparison as JUnit XML: a test for the verdict, and one for each side, category and tested slice."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree

from twosided.gate import wording
from twosided.gate.changes import Change, Group
from twosided.gate.comparison import Comparison, GateVerdict, Reason, ViolationChanges
from twosided.records import Question
from twosided.render.words import printable


def junit_xml(comparison: Comparison) -> bytes:
    """A drop is a failure and a doubt is an error, so the file is green only if the gate passed."""
    suite = ElementTree.Element("testsuite", name=_text(wording.title(comparison)))
    lines = [f"{wording.verdict_word(comparison.verdict)}: {comparison.reason}"]
    lines += [wording.ACCEPTED] * comparison.corpus_change_accepted
    lines += [
        f"Not compared: {category} ({side}, {why}) passed {rate}, {share}"
        for category, side, why, rate, share in wording.uncompared_rows(comparison)
    ]
    lines += [f"{heading}: {content}" for heading, content in wording.accounts(comparison)]
    _add(suite, "twosided.gate", "verdict", comparison.reasons, [*lines, *comparison.remedies])

    for question, part in zip(Question, comparison.by_question, strict=False):
        gated = [change for change in comparison.gated if change.question is question]
        _add_groups(suite, question, part, gated, comparison.reasons)

    counts = {
        "tests": len(suite),
        **{f"{tag}s": len(suite.findall(f"*/{tag}")) for tag in ("failure", "error")},
    }
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    root = ElementTree.Element("testsuites", suite.attrib | {"name": "twosided"})
    root.append(suite)
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _add_groups(
    suite: ElementTree.Element,
    question: Question,
    part: Comparison | ViolationChanges,
    gated: Sequence[Change],
    against: Sequence[Reason],
) -> None:
    reasons: dict[Group, list[Reason]] = defaultdict(list)
    for reason in against:
        if reason.side and reason.question is question:
            reasons[reason.category, reason.side].append(reason)
    flips: dict[Group, list[str]] = defaultdict(list)
    for flip in (flip for flip in part.flips if flip.question is question):
        flips[flip.category, flip.side].append(
            f"{'worse' if flip.worse else 'better'}: {wording.flip_name(flip)}"
        )
    paired = [change.group for change in (*part.sides, *gated) if change.n]
    for category, side in dict.fromkeys([*paired, *reasons]):
        group = f"twosided.{side}" + ".violations" * (question is Question.VIOLATION)
        name = "(whole side)" if category is None else category
        _add(suite, group, name, reasons[category, side], flips[category, side])


def _add(
    suite: ElementTree.Element, group: str, name: str, reasons: Sequence[Reason], output: Sequence[str]
) -> None:
    case = ElementTree.SubElement(suite, "testcase", classname=group, name=_text(name))
    if reasons:
        tag = "error" if reasons[0].verdict is GateVerdict.INCONCLUSIVE else "failure"
        found = ElementTree.SubElement(case, tag, type=reasons[0].verdict, message=_text(reasons[0].text))
        found.text = "\n".join(_text(reason.text) for reason in reasons)
    if output:
        ElementTree.SubElement(case, "system-out").text = "\n".join(map(_text, output))


def _text(words: str) -> str:
    """XML cannot hold control codes, lone surrogates or these two, even escaped."""
    return printable(words).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
