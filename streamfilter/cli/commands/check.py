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
@click.option("--wait", type=float, default=10, help="Seconds to listen on MQTT (10).")
@click.option("--offline", is_flag=True, help="Check the file alone, without the broker.")
def command(config: str, messages: int, wait: float, offline: bool) -> None:
    """Check a configuration, and try it on live messages, writing nothing."""
    from streamfilter.config.loading import load_settings
    from streamfilter.files.model_file import load_model

    settings = load_settings(config)
    if settings.model:
        load_model(settings.model)
    click.echo(f"{config}: the settings are valid.")
    if offline or not (settings.kafka or settings.mqtt):
        return
    from streamfilter.codecs.registry.framing import with_id_in_front
    from streamfilter.pipeline.explain import explain

    with connected(settings) as broker:
        lines, problems, sample = broker.sample(messages, wait)
    click.echo("\n".join(lines))
    if sample := list(map(with_id_in_front, sample)):
        understood = explain(settings, [m[0] for m in sample], [m[1] for m in sample])
        click.echo("\n".join(["", *understood.lines]))
        problems += understood.problems
    if problems:
        raise UserError("\n".join(problems))
