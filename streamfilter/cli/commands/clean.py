import atexit
import gc
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from streamfilter.cli.options import INPUT, OUTPUT, column_options, config_option, file_options


@click.command("clean")
@click.argument("source", metavar="IN", type=INPUT)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    help="A .csv, .tsv, .jsonl, .parquet or .xlsx file, with .gz to compress; - is a pipe.",
)
@config_option
@click.option("--model", metavar="FILE", help="Start from a model that `fit` wrote.")
@click.option("--report", type=OUTPUT, metavar="FILE.html", help="Draw what was done, on a page.")
@click.option(
    "--incidents", type=OUTPUT, metavar="FILE", help="List them in a .csv or .jsonl file."
)
@click.option("--live", is_flag=True, help="Do not look ahead: give what the service would.")
@click.option(
    "--mode",
    type=click.Choice(["flag", "repair", "reconcile"]),
    help="`flag` changes no value. `repair`, the default, replaces broken signals. "
    "`reconcile` also replaces live ones that have shifted.",
)
@click.option(
    "--dead-letters",
    type=OUTPUT,
    help="Where bad JSON lines go. By default beside the output, or to standard error.",
)
@column_options
@file_options
def command(
    source: str,
    output: str | None,
    config: str | None,
    report: str | None,
    incidents: str | None,
    dead_letters: str | None,
    live: bool,
    **overrides: Any,
) -> None:
    """Clean a file or a pipe.

    IN is CSV, JSON Lines, Parquet or Excel, gzipped or not, or - for standard input.
    In a file, each row is judged by the later ones too. A pipe is cleaned live.

    \b
        streamfilter clean plant.csv -o clean.csv --report report.html
    """
    printed = output in (None, "-") and sys.stdout.isatty()
    if printed and output is None:
        raise click.UsageError("Name the output: -o FILE, or -o - to print it.")
    output = output or "-"
    gc.set_threshold(20_000)  # searching the imports for garbage is a quarter of a short run
    atexit.register(gc.freeze)

    from streamfilter.base.words import listed
    from streamfilter.cli.progress import following
    from streamfilter.cli.summary import summary
    from streamfilter.config.loading import load_settings
    from streamfilter.files.atomic import refuse_overwrite
    from streamfilter.files.dead_letters import DeadLetters, default_path
    from streamfilter.files.incident_file import open_incidents
    from streamfilter.files.input_file import InputFile
    from streamfilter.files.job import Job

    settings = load_settings(config, **overrides)
    letters = dead_letters or default_path(output)
    refuse_overwrite([source, config, settings.model], [output, report, incidents, letters])
    with ExitStack() as stack:
        opened = stack.enter_context(InputFile(source, settings.file))
        dead = stack.enter_context(DeadLetters(letters))
        log = stack.enter_context(open_incidents(incidents)) if incidents else None
        recording = None
        if report:
            from streamfilter.report import open_report

            recording = stack.enter_context(open_report(report, Path(opened.name).name))
        detect = not (config or overrides["input"]["format"])
        observer = recording.add if recording else None
        job = Job(opened, settings, dead, observer, detect, output, not live, log)
        if recording:
            recording.expect(job.streams.settings)
        with following(job, "Cleaning", bar=not printed) as step:
            job.write(step)
    click.echo(summary(job), err=True)
    if written := [path for path in (output, report, incidents) if path and path != "-"]:
        click.echo(f"Wrote {listed(written)}.", err=True)
