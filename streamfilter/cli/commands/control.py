"""`streamfilter control`."""

from collections.abc import Callable
from typing import Any

import click

from streamfilter.base.errors import UserError
from streamfilter.base.words import listed, printable
from streamfilter.cli.connection import connected, service_config

SHOWN = 10  # names in a confirmation


def choosing_streams(command: Callable[..., None]) -> Callable[..., None]:
    stream = click.option("--stream", help="One stream, by name. All of them by default.")
    partition = click.option("--partition", type=click.IntRange(0), help="Only in this partition.")
    return service_config(stream(partition(command)))


def awaiting_reply(command: Callable[..., None]) -> Callable[..., None]:
    wait = click.option("--wait", type=float, default=30, help="Seconds to await an answer (30).")
    return choosing_streams(wait(command))


def shown(name: str) -> str:
    return printable(name) or "(unnamed)"


def send(done: str, config: str, partition: int | None, wait: float, **fields: Any) -> None:
    from streamfilter.config.loading import load_settings
    from streamfilter.service import remote_control
    from streamfilter.service.commands import Command

    settings = load_settings(config)
    with connected(settings) as broker:
        touched = remote_control.send(broker, Command(**fields), partition, wait)
    if not touched:
        raise UserError(
            "no running stream matches, so nothing changed. "
            "`streamfilter control streams --sensors` lists the streams and their sensors."
        )
    click.echo(f"{done} {listed([*map(shown, touched)], SHOWN)}.", err=True)


@click.group()
def command() -> None:
    """Freeze, export, pin or roll back a running service's models, by way of its broker."""


@command.command()
@service_config
@click.option("--sensors", is_flag=True, help="Name each stream's sensors.")
def streams(config: str, sensors: bool) -> None:
    """List the streams, as of the last commit."""
    from streamfilter.analysis.document import Table, as_text
    from streamfilter.config.loading import load_settings
    from streamfilter.service import remote_control

    settings = load_settings(config)
    header, rows = ("stream", "partition", "records", "model age", "refits", "sensors"), []
    with connected(settings) as broker:
        for partition, pipeline in remote_control.pipelines(settings, broker):
            for name, stream in sorted(pipeline.streams.by_name.items()):
                model = stream.filter
                counts = (f"{count:,}" for count in (partition, model.records, model.model_age))
                named = ", ".join(model.sensors) if sensors else str(len(model.sensors))
                rows.append([shown(name), *counts, "frozen" if model.frozen else "on", named])
    click.echo(as_text([Table(header, "<>>><<", rows)]))


@command.command()
@choosing_streams
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), required=True, help="A model file."
)
def export(config: str, stream: str | None, partition: int | None, output: str) -> None:
    """Save the running models, for `inspect`, `pin` and `rollback`."""
    from streamfilter.config.loading import load_settings
    from streamfilter.files.model_file import save_model
    from streamfilter.service import remote_control

    settings = load_settings(config)
    with connected(settings) as broker:
        model = remote_control.export(settings, broker, stream, partition)
    save_model(output, model)
    click.echo(f"Saved to {output}. Streams: {len(model)}.", err=True)


@command.command()
@awaiting_reply
def freeze(**options: Any) -> None:
    """Stop refits: keep the models now in use."""
    send("Froze", action="freeze", **options)


@command.command()
@awaiting_reply
def unfreeze(**options: Any) -> None:
    """Let refits go on, after `freeze` or `pin`."""
    send("Unfroze", action="unfreeze", **options)


@command.command()
@click.argument("sensor")
@awaiting_reply
def trust(sensor: str, **options: Any) -> None:
    """End a wrong repair: take SENSOR's readings as true."""
    send(f"Trusting {sensor!r} in", action="trust", sensor=sensor, **options)


@command.command()
@click.argument("model", type=click.Path(dir_okay=False))
@awaiting_reply
def pin(model: str, **options: Any) -> None:
    """Use MODEL from now on, and freeze it."""
    from streamfilter.files.model_file import load_model

    send("Pinned", action="pin", model=load_model(model), **options)


@command.command()
@click.argument("model", type=click.Path(dir_okay=False))
@awaiting_reply
def rollback(model: str, **options: Any) -> None:
    """Go back to MODEL, and learn on from there."""
    from streamfilter.files.model_file import load_model

    send("Rolled back", action="rollback", model=load_model(model), **options)
