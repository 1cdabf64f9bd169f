from typing import Any

import click

from streamfilter.cli.options import INPUT, OUTPUT, column_options, config_option, file_options


@click.command("fit")
@click.argument("source", metavar="IN", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, metavar="MODEL", required=True, help="The model file.")
@config_option
@column_options
@file_options
def command(source: str, output: str, config: str | None, **overrides: Any) -> None:
    """Fit a model on history, to clean from the first record.

    IN is any file that `clean` reads, faults and gaps included. Give the model to
    `clean --model`, or name it as `model` in the service's configuration.

    \b
        streamfilter fit plant.csv -o plant.model
    """
    from msgspec.structs import replace

    from streamfilter.cli.progress import following
    from streamfilter.cli.summary import summary
    from streamfilter.config.loading import load_settings
    from streamfilter.files.dead_letters import DeadLetters, beside
    from streamfilter.files.job import Job
    from streamfilter.files.model_file import save_model
    from streamfilter.files.source import Source
    from streamfilter.files.whole import keep_apart

    # The service's own file will do, though it names the model to be made, and freezes it.
    settings = replace(load_settings(config, refit={"frozen": False}, **overrides), model=None)
    keep_apart([source, config], [output, beside(output)])
    with Source(source, settings.file) as opened, DeadLetters(beside(output)) as dead:
        job = Job(opened, settings, dead, detect=not (config or overrides["input"]["format"]))
        with following(job, "Fitting") as step:
            save_model(output, job.learn(step))
    click.echo(summary(job), err=True)
    if output != "-":
        click.echo(f"Wrote {output}. `streamfilter inspect` shows what it learned.", err=True)
