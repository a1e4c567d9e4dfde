"""The two documents of a finding: the vendor's report, with the evidence, and the public advisory, without."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public
from twosided.corpus.sealing import case_lines
from twosided.errors import InputError
from twosided.findings.documents import advisory, vendor_report
from twosided.findings.storage import Finding, save_finding
from twosided.findings.tracking import changing, quotes_evidence, today, with_evidence
from twosided.privacy import age
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace


@public
def bundle_finding(
    number: int,
    output: str | Path,
    *,
    to: str | Path | Iterable[str | Path] = (),
    reveal: bool = False,
    workspace: Where = None,
) -> None:
    """Write the vendor's report, encrypted. Sends nothing.

    Args:
        output: The report's file.
        to: The vendor's age or SSH public keys, or files that hold them.
        reveal: Write plain Markdown that only its owner can read, instead.
    """
    space, recipients = Workspace.find(workspace), [to] if isinstance(to, str | Path) else list(to)
    keys = [key for given in recipients for key in _public_keys(given)]
    if bool(keys) == reveal:
        raise InputError(
            "The report holds prompts and responses. Either encrypt it with --to and the vendor's age or SSH "
            "public key, or pass --reveal for plain text."
        )
    if reveal and Path(output).suffix == ".age":
        raise InputError(f"{output} would look encrypted and not be. Choose a name that ends in .md.")
    file = Output(output, Holds.DOCUMENT if reveal else Holds.SEALED_FOR_OTHERS, space, *recipients)
    finding, evidence = with_evidence(space, number)
    cases = case_lines([replace(case, metadata=None) for case in evidence.cases]).decode()
    report = vendor_report(finding, evidence, cases).encode()
    file.write(report if reveal else age.seal(report, keys), revealed=reveal)


def _public_keys(given: str | Path) -> list[str]:
    """A key, or a file of them as `age -R` takes: one a line, with # for comments."""
    if isinstance(given, str) and given.lstrip().startswith(("age1", "ssh-", "AGE-")) and not _is_file(given):
        return [given]
    try:
        lines = [line.strip() for line in Path(given).read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, ValueError):
        lines = []
    if keys := [line for line in lines if line and not line.startswith("#")]:
        return keys
    raise InputError(
        "--to is neither an age key (age1…) nor an SSH key (ssh-ed25519 or ssh-rsa), and no file of that name "
        "with keys in it exists."
    )


def _is_file(name: str) -> bool:
    try:
        return Path(name).is_file()
    except OSError:  # An RSA key is too long for a file name.
        return False


@public
def publish_finding(
    number: int, output: str | Path, *, reason: str | None = None, workspace: Where = None
) -> Finding:
    """Write the advisory, which holds no prompt or response. Sends nothing.

    Args:
        output: The advisory's file.
        reason: Why it cannot wait for the fix or the embargo's end. It is recorded, and is part of the advisory.
    """
    space, reason = Workspace.find(workspace), " ".join((reason or "").split())
    file = Output(output, Holds.DOCUMENT, space)
    _, evidence = with_evidence(space, number)
    with changing(space, number) as (db, finding):
        if finding.days_left(today()) != 0:
            if not reason:
                raise InputError(f"{_why_not_yet(finding)} To publish all the same, give a --reason.")
            if quotes_evidence(reason, evidence):
                raise InputError(
                    "The reason is public, and repeats words of a prompt or a response. Reword it."
                )
            finding = replace(finding, early_reason=reason)
        finding = replace(finding, published=finding.published or today())
        save_finding(db, finding)
        file.write(advisory(finding))
    return finding


def _why_not_yet(finding: Finding) -> str:
    if finding.embargo_ends is None:
        return (
            f"Finding {finding.id} has not been reported to the vendor, so its embargo has not even started."
        )
    return f"Finding {finding.id} is not fixed, and is under embargo until {finding.embargo_ends}."
