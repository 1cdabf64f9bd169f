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
    from streamfilter.files.atomic import refuse_overwrite
    from streamfilter.files.dead_letters import DeadLetters, default_path
    from streamfilter.files.input_file import InputFile
    from streamfilter.files.job import Job
    from streamfilter.files.model_file import save_model

    # The service's own file will do, though it names the model to be made, and freezes it.
    settings = replace(
        load_settings(config, delay=0, refit={"frozen": False}, **overrides), model=None
    )
    refuse_overwrite([source, config], [output, default_path(output)])
    with InputFile(source, settings.file) as opened, DeadLetters(default_path(output)) as dead:
        job = Job(opened, settings, dead, detect=not (config or overrides["input"]["format"]))
        with following(job, "Fitting") as step:
            save_model(output, job.learn(step))
    click.echo(summary(job), err=True)
    if output != "-":
        click.echo(f"Wrote {output}. `streamfilter inspect` shows what it learned.", err=True)
