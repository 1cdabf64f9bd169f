from pathlib import Path
from typing import Any

import click

from streamfilter.cli.options import INPUT, OUTPUT, column_options, config_option, file_options


@click.command("report")
@click.argument("source", metavar="CLEANED", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="PAGE", help="An HTML file.")
@config_option
@column_options
@file_options
def command(source: str, output: str, config: str | None, **overrides: Any) -> None:
    """Draw what was done on a page, without cleaning again.

    CLEANED is the output of `clean`, or the service's messages as JSON Lines. Repeat any --stream,
    --format or -c that it was cleaned with.

    \b
        streamfilter report clean.csv -o report.html
    """
    from streamfilter.config.loading import load_settings
    from streamfilter.files.atomic import refuse_overwrite
    from streamfilter.files.input_file import InputFile
    from streamfilter.report import open_report
    from streamfilter.report.cleaned_file import record_file

    settings = load_settings(config, **overrides)
    refuse_overwrite([source, config], [output])
    detect = not (config or overrides["input"]["format"])
    with (
        InputFile(source, settings.file) as opened,
        open_report(output, Path(opened.name).name) as recording,
    ):
        record_file(opened, settings, detect, recording)
    if output != "-":
        click.echo(f"Wrote {output}.", err=True)
