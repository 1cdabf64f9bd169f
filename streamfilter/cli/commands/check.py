"""`streamfilter check`."""

import click

from streamfilter.base.errors import UserError
from streamfilter.cli.connection import connected, service_config


@click.command()
@service_config
@click.option(
    "--messages",
    type=click.IntRange(1),
    default=500,
    show_default=True,
    help="How many of the latest messages to try.",
)
@click.option("--offline", is_flag=True, help="Check the file alone, without Kafka.")
def command(config: str, messages: int, offline: bool) -> None:
    """Check a configuration, and try it on live messages, writing nothing."""
    from streamfilter.config.loading import load_settings
    from streamfilter.files.model_file import load_model

    settings = load_settings(config)
    if settings.model:
        load_model(settings.model)
    click.echo(f"{config}: the settings are valid.")
    if offline or not settings.kafka:
        return
    from streamfilter.service.kafka.dry_run import check

    with connected(settings) as cluster:
        found = check(settings, cluster, messages)
    click.echo("\n".join(found.lines))
    if found.problems:
        raise UserError("\n".join(found.problems))
