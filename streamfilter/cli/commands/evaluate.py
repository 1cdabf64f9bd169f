"""`streamfilter evaluate`."""

import sys
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import click

from streamfilter.cli.options import INPUT, column_options, config_option, file_options


@click.command(short_help="Lay known faults over your recording, and score the repairs.")
@click.argument("source", metavar="IN", type=INPUT)
@config_option
@click.option("--model", metavar="FILE", help="Start from a model that `fit` wrote.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@column_options
@file_options
def command(source: str, config: str | None, as_json: bool, **overrides: Any) -> None:
    """Measure, for each sensor of IN, the smallest fault that is caught, the repair's error
    beside two simple methods, and how many readings change when no fault is laid.

    IN is any file that `clean` reads, and is left as it is.

    \b
        streamfilter evaluate plant.csv
    """
    from msgspec.structs import replace
    from rich.console import Console
    from rich.progress import track

    from streamfilter.analysis.document import as_json_text, as_text
    from streamfilter.analysis.evaluation import describe, evaluate_streams
    from streamfilter.cli.progress import following
    from streamfilter.config.loading import load_settings
    from streamfilter.files.dead_letters import DeadLetters
    from streamfilter.files.input_file import InputFile
    from streamfilter.files.job import Job
    from streamfilter.report.recording import Recording

    settings = load_settings(config, delay=0, **overrides)  # for any service's file
    if settings.mode == "flag":  # a service in shadow: show what it would change
        settings = replace(settings, mode="repair")
    bar = partial(track, console=Console(stderr=True), transient=True)
    with InputFile(source, settings.file) as opened, TemporaryFile() as spool:
        recording = Recording(spool)
        detect = not (config or overrides["input"]["format"])
        job = Job(opened, settings, DeadLetters(None), recording.add, detect)
        with following(job, "Reading") as step:
            job.read(step)
        found = evaluate_streams(
            recording,
            job.streams,
            partial(bar, description="Trying", disable=not sys.stderr.isatty()),
        )
    click.echo(as_json_text(found) if as_json else as_text(describe(found)))
