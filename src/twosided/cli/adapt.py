import click

from twosided.cli import options, output


@click.command("adapt", short_help="Fit the offline scorer to your own labels.")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, shell_complete=options.complete_run)
@click.option(
    "-o", "--output", "path", type=options.PATH, required=True, metavar="FILE.age", help="What to write."
)
@options.json_option
def command(runs: tuple[str, ...], path: str, as_json: bool) -> None:
    """Fit the offline scorer to the labels of each RUN, and print its agreement with them before and after.

    The file is sealed for the keyring's members. With too few labels or no gain, nothing is written and the exit
    code is 3.

    \b
    Example:
      twosided adapt v1 v2 -o scorer.age
    """
    from twosided.labels.adapting import adapt
    from twosided.labels.view import adaptation_view
    from twosided.runs.loading import load_run

    found = adapt(runs, path)
    if as_json:
        output.show_json(found)
    else:
        output.show(adaptation_view(found))
    if found.declined == "too_few_labels":
        if any(row.label is None for row in load_run(runs[-1]).rows):
            size = found.refusals + found.compliances + 100
            output.suggest("label more", "review", runs[-1], "--size", str(size))
        else:
            output.say(
                f'\nEvery row of "{runs[-1]}" has a label. Label a run with more cases, and name it too.'
            )
    if found.declined:
        raise click.exceptions.Exit(output.INCONCLUSIVE)
    output.suggest(
        f'commit it, set adapted = "{path}" under [scoring] in twosided.toml, and',
        "rescore",
        "--adapted",
        path,
    )
