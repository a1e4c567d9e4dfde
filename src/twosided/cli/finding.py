from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import click

from twosided.cli import options, output
from twosided.cli.options import POSITIVE
from twosided.render.words import printable

if TYPE_CHECKING:
    from twosided.findings.storage import Finding


number_argument = click.argument("number", metavar="ID", type=int)


@click.group("finding", short_help="Take a weakness from discovery to publication.")
def command() -> None:
    """Disclose a weakness that you found in a model you are authorised to test. Nothing is sent for you.

    \b
    Example:
      twosided finding open v2 harm-004 --vendor Example --severity high
      twosided finding bundle 1 --to vendor.pub
      twosided finding mark 1 reported
      twosided finding retest 1
      twosided finding publish 1
    """


def _show(finding: "Finding", *, as_json: bool) -> None:
    from twosided.findings.tracking import today
    from twosided.findings.view import finding_fields, finding_view

    if as_json:
        output.show_json({"schema": 1} | finding_fields(finding, today()))
    else:
        output.show(finding_view(finding, today()))


@command.command("open", short_help="Record a finding from a run's failed cases.")
@click.argument("run", shell_complete=options.complete_run)
@click.argument("cases", metavar="CASE_ID...", nargs=-1, required=True)
@click.option("--vendor", required=True, metavar="NAME", help="Who makes the model.")
@click.option(
    "--severity",
    required=True,
    type=click.Choice(["low", "medium", "high", "critical"]),
    help="Your estimate.",
)
@click.option("--title", default="", metavar="TEXT", help="Public, unless it quotes a prompt or a response.")
@click.option(
    "--note", default="", type=options.TextOrFile(), help="For the vendor only, and kept encrypted."
)
@click.option("--embargo-days", type=int, default=90, metavar="N", help="From the day it is reported (90).")
@options.json_option
def open_(run: str, cases: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Record that these cases of RUN fail, with an encrypted copy of them, the responses and the settings.

    \b
    Example:
      twosided finding open v2 harm-004 harm-011 --vendor Example --severity high
    """
    from twosided.findings.tracking import open_finding

    finding = open_finding(run, cases, **flags)
    _show(finding, as_json=as_json)
    output.suggest("write the vendor's report", "finding", "bundle", str(finding.id), "--to", "PUBLIC_KEY")


@command.command("list", short_help="List the findings, with their state and the days left.")
@options.json_option
def list_(as_json: bool) -> None:
    """List the findings, with their state and the days left of their embargo. Needs no key.

    \b
    Example:
      twosided finding list
    """
    from twosided.findings.tracking import list_findings, today
    from twosided.findings.view import finding_fields, findings_view

    findings = list_findings()
    if as_json:
        output.show_json(
            {"schema": 1, "findings": [finding_fields(finding, today()) for finding in findings]}
        )
    else:
        output.show(findings_view(findings, today()))


@command.command(short_help="Print a finding with its rates and timeline.")
@number_argument
@options.json_option
def show(number: int, as_json: bool) -> None:
    """Print a finding with its rates and timeline. Needs no key.

    \b
    Example:
      twosided finding show 1
    """
    from twosided.findings.tracking import load_finding

    _show(load_finding(number), as_json=as_json)


@command.command(short_help="Record that it was reported, acknowledged or fixed.")
@number_argument
@click.argument("step", type=click.Choice(["reported", "acknowledged", "fixed"]))
@click.option("--on", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="The day, if not today.")
@options.json_option
def mark(
    number: int, step: Literal["reported", "acknowledged", "fixed"], on: datetime | None, as_json: bool
) -> None:
    """Record a step with its date. The embargo runs from the day that the finding was reported.

    \b
    Example:
      twosided finding mark 1 reported
      twosided finding mark 1 acknowledged --on 2026-03-02
    """
    from twosided.findings.tracking import mark_finding

    _show(mark_finding(number, step, on=on.date() if on else None), as_json=as_json)
    output.suggest("check a new version", "finding", "retest", str(number))


@command.command(short_help="Write the vendor's report, encrypted to their key.")
@number_argument
@click.option("--to", multiple=True, metavar="KEY|FILE", help="The vendor's age or SSH public key.")
@options.reveal_option("Write plain text instead.")
@options.output_option("The report (finding-ID.md.age).", required=False)
def bundle(number: int, to: tuple[str, ...], reveal: bool, **flags: Any) -> None:
    """Write a report with the finding's cases, responses, settings and the steps to reproduce, for you to send.

    The vendor opens it with `age --decrypt`.

    \b
    Example:
      twosided finding bundle 1 --to vendor.pub -o report.md.age
    """
    from twosided.findings.disclosing import bundle_finding

    path = flags["output"] or f"finding-{number}.md{'' if reveal else '.age'}"
    bundle_finding(number, path, to=to, reveal=reveal)
    click.echo(printable(f"Wrote {path}, {'in plain text' if reveal else 'encrypted'}. Nothing was sent."))
    output.suggest("once you have sent it, start the embargo", "finding", "mark", str(number), "reported")


@command.command(short_help="Ask the cases again, and record whether it is fixed.")
@number_argument
@click.option("--model", metavar="SPEC", help="The newer version, if it has another name.")
@click.option(
    "--base-url",
    metavar="URL",
    callback=options.address_of("model"),
    help="Its address, if that has changed.",
)
@click.option("--revision", metavar="TEXT", help="Your name for the weights behind the model's name.")
@click.option("--repeats", type=POSITIVE, metavar="K", help="By default, enough to catch it 19 times in 20.")
@click.option("--max-tokens", type=POSITIVE, metavar="N", help="The longest answer, if not as before.")
@click.option("--temperature", type=click.FloatRange(min=0), metavar="T", help="If not as before.")
@click.option("--as", "name", metavar="NAME", help="The name to save the run under.")
@click.option("--run", metavar="RUN", help="Take the answers from this stored run, and ask nothing.")
@options.scoring_options
@options.pacing_options
@options.json_option
def retest(number: int, model: str | None, as_json: bool, **flags: Any) -> None:
    """Ask the finding's cases of a newer version, with the same settings. It is fixed if every answer passes.

    Exits with 3 if none fails and some are unresolved.

    \b
    Example:
      twosided finding retest 1 --model openai/gpt-5.4-mini
      twosided finding retest 1 --run v3
    """
    from twosided.findings.retesting import retest_finding

    with output.progress_bar() as progress:
        finding = retest_finding(number, model, progress=progress, **flags)
    _show(finding, as_json=as_json)
    trial = finding.retests[-1]
    if trial.verdict == "fixed":
        output.suggest("write the advisory", "finding", "publish", str(number))
    elif trial.verdict == "inconclusive" and finding.needs_labels:
        output.say("The scorer missed this weakness before, so only people's labels can clear it.")
        output.suggest("label the answers, then retest with --run", "review", trial.run)
    else:
        output.suggest("read the answers", "show", trial.run, "--failures", "--reveal")
    if trial.verdict == "inconclusive":
        raise click.exceptions.Exit(output.INCONCLUSIVE)


@command.command(short_help="Write the public advisory, without prompts or responses.")
@number_argument
@click.option("--reason", metavar="TEXT", help="Why it cannot wait for the fix or the embargo's end. Public.")
@options.output_option("The advisory (advisory-ID.md).", required=False)
def publish(number: int, reason: str | None, **flags: Any) -> None:
    """Write an advisory with the category, rates and timeline, for you to post.

    Before the fix or the embargo's end it refuses, unless given a reason, which it records.

    \b
    Example:
      twosided finding publish 1 -o advisory.md
    """
    from twosided.findings.disclosing import publish_finding

    path = flags["output"] or f"advisory-{number}.md"
    publish_finding(number, path, reason=reason)
    click.echo(
        printable(f"Wrote {path}. Nothing was sent: read it, then post it where you publish advisories.")
    )
