"""Long lists of options, under headings."""

from fnmatch import fnmatchcase

import click

_SECTIONS = {
    "Asking the model": "--system --max-tokens --temperature --seed --revision --max-steps --repeats --limit "
    "--category",
    "Gating the release": "--baseline --reuse --confirm* --old-* --policy --margin --pair-by-id --accept-* "
    "--junit --markdown",
    "Scoring refusals": "--judge* --threshold --adapted --partial",
    "Grading against your policy": "--grader* --guideline",
    "Reading files": "--map --harmful --side --sheet --encoding --preset --skip-bad-rows --ignore-labels",
    "Speed and cost": "--concurrency --rpm --timeout --retries --max-requests --max-cost --batch --no-wait --dask",
    "Output": "--by --where --tag --rows --json",
}


class Sectioned(click.Command):
    """The options that no section claims are the ones that a beginner needs, and come first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_SECTIONS)}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections[_section_of(param.opts[0])].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _section_of(flag: str) -> str:
    claiming = (
        title for title, globs in _SECTIONS.items() if any(fnmatchcase(flag, g) for g in globs.split())
    )
    return next(claiming, "Options")
