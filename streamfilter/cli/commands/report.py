from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfilter.cli.connection import connected
from streamfilter.cli.options import (
    DURATION,
    INPUT,
    OUTPUT,
    column_options,
    config_option,
    file_options,
)

if TYPE_CHECKING:
    from streamfilter.config.settings import Settings

REFRESH = 15.0  # seconds


@click.command("report")
@click.argument("source", metavar="[CLEANED]", type=INPUT, required=False)
@click.option(
    "-o", "--output", type=OUTPUT, default="report.html", show_default=True, metavar="PAGE"
)
@config_option
@click.option("--since", type=DURATION, help="Of a service: how far back.  [default: 1h]")
@click.option("--watch", is_flag=True, help="Of a service: keep the page fresh, until Ctrl-C.")
@column_options
@file_options
def command(
    source: str | None,
    output: str,
    config: str | None,
    since: float | None,
    watch: bool,
    **overrides: Any,
) -> None:
    """Draw what was done on a page, without cleaning again.

    CLEANED is the output of `clean`, or the service's messages as JSON Lines. Repeat any --stream,
    --format or -c that it was cleaned with. Without it, the output of the service of -c is read.

    \b
        streamfilter report clean.csv -o report.html
        streamfilter report -c service.yaml --since 6h --watch
    """
    from streamfilter.config.loading import load_settings
    from streamfilter.files.atomic import refuse_overwrite
    from streamfilter.files.input_file import InputFile
    from streamfilter.report import open_report
    from streamfilter.report.cleaned_file import record_file

    settings = load_settings(config, **overrides)
    refuse_overwrite([source, config], [output])
    if source is None:
        if not config:
            raise click.UsageError("give a cleaned file, or a service's configuration with -c.")
        return _of_service(settings, output, since or 3600, watch)
    if since or watch:
        raise click.UsageError("--since and --watch read a service. Leave out the file.")
    detect = not (config or overrides["input"]["format"])
    with (
        InputFile(source, settings.file) as opened,
        open_report(output, Path(opened.name).name) as recording,
    ):
        record_file(opened, settings, detect, recording)
    if output != "-":
        click.echo(f"Wrote {output}.", err=True)


def _of_service(settings: "Settings", output: str, since: float, watch: bool) -> None:
    from streamfilter.service.live_report import draw

    if watch and output == "-":
        raise click.UsageError("--watch rewrites a file. Name one with -o.")
    with connected(settings) as broker, suppress(KeyboardInterrupt):
        if watch:
            click.echo(f"Drawing {broker.output} every {REFRESH:g} s. Ctrl-C stops.", err=True)
        for turn, _ in enumerate(draw(settings, broker, output, since, REFRESH if watch else None)):
            if not turn and output != "-":
                click.echo(f"Wrote {output}.", err=True)
