"""`streamfilter health`."""

from typing import Any

import click

from streamfilter.cli.options import INPUT, config_option, file_options


@click.command("health")
@click.argument("source", metavar="CLEANED", type=INPUT)
@click.option(
    "--period",
    metavar="LENGTH",
    help="How far to forecast: records, or a time such as 8h or 7d. Default: a 12th of the file.",
)
@click.option(
    "--lasting",
    type=click.IntRange(1),
    metavar="N",
    help="The bad readings in a row that make a failure. Default: 5.",
)
@click.option("--stream", metavar="COLUMN", help="The column that names each record's stream.")
@click.option(
    "--format", "preset", metavar="NAME", help="The shape of the messages, as in `clean`."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@config_option
@file_options
def command(
    source: str,
    period: str | None,
    lasting: int | None,
    stream: str | None,
    preset: str | None,
    as_json: bool,
    config: str | None,
    file: dict[str, Any],
) -> None:
    """Count each sensor's failures, and forecast its downtime.

    CLEANED is the output of `clean`, or the service's messages as JSON Lines. Repeat any --stream,
    --format or -c that it was cleaned with.

    \b
        streamfilter health cleaned.csv --period 7d
    """
    from streamfilter.analysis.document import as_json_text, as_text
    from streamfilter.analysis.health import assess
    from streamfilter.analysis.health.description import describe
    from streamfilter.analysis.health.history import Period
    from streamfilter.config.loading import load_settings
    from streamfilter.models.health import LASTING

    settings = load_settings(config, file=file, input={"stream": stream, "format": preset})
    detect = not (config or preset)
    found = assess(source, settings, lasting or LASTING, Period.read(period), detect)
    click.echo(as_json_text(found) if as_json else as_text(describe(found)))
