"""`streamfilter control`."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from streamfilter.base.errors import UserError
from streamfilter.base.words import listed, printable
from streamfilter.cli.connection import connected, service_config
from streamfilter.cli.options import DURATION

SHOWN = 10  # names in a confirmation
LACKING = {"confirm": "suspects a fault of that sensor", "resume": "has such a thing to resume"}


def choosing_streams(command: Callable[..., None]) -> Callable[..., None]:
    stream = click.option("--stream", help="One stream, by name. All of them by default.")
    partition = click.option("--partition", type=click.IntRange(0), help="Only in this partition.")
    return service_config(stream(partition(command)))


def awaiting_reply(command: Callable[..., None]) -> Callable[..., None]:
    wait = click.option("--wait", type=float, default=30, help="Seconds to await an answer (30).")
    note = click.option(
        "--note", default="", help="Who or why, for the record among the incidents."
    )
    return choosing_streams(wait(note(command)))


def shown(name: str) -> str:
    return printable(name) or "(unnamed)"


def _of(sensor: str, done: str) -> str:
    return f"{done} {sensor!r} in" if sensor else done


def send(done: str, config: str, partition: int | None, wait: float, **fields: Any) -> None:
    from streamfilter.config.loading import load_settings
    from streamfilter.service import remote_control
    from streamfilter.service.commands import Command

    settings = load_settings(config)
    with connected(settings) as broker:
        touched = remote_control.send(broker, Command(**fields), partition, wait)
    if not touched:
        raise UserError(
            f"no running stream {LACKING.get(fields['action'], 'matches')}, so nothing changed. "
            "`streamfilter control streams --sensors` lists the streams and their sensors."
        )
    click.echo(f"{done} {listed([*map(shown, touched)], SHOWN)}.", err=True)


@click.group()
def command() -> None:
    """Look after a running service's sensors and models, by way of its broker."""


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
@service_config
@click.option("--since", type=DURATION, default="1d", show_default=True, help="How far back.")
@click.option("--watch", is_flag=True, help="Go on printing, until Ctrl-C.")
def incidents(config: str, since: float, watch: bool) -> None:
    """Print the incidents topic, as JSON Lines."""
    from streamfilter.config.loading import load_settings

    with connected(load_settings(config)) as broker, suppress(KeyboardInterrupt):
        for messages, caught_up in broker.follow("incidents", time.time() - since, watch):
            for message in messages:
                click.echo(message[1])
            if caught_up and not watch:
                break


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
@click.argument("sensor", default="")
@click.option("--for", "seconds", type=DURATION, help="For this long, such as 30min or 2h.")
@click.option("--while", "field", metavar="FIELD", help="Whenever this field of the data is true.")
@awaiting_reply
def maintenance(sensor: str, seconds: float | None, field: str | None, **options: Any) -> None:
    """Leave SENSOR, or a whole stream, alone: no repair, alarm or learning."""
    if bool(seconds) == bool(field):
        raise click.UsageError("give either --for or --while.")
    options |= {"seconds": seconds or 0, "field": field or ""}
    send(_of(sensor, "Maintenance of"), action="maintenance", sensor=sensor, **options)


@command.command()
@click.argument("sensor", default="")
@awaiting_reply
def resume(sensor: str, **options: Any) -> None:
    """End maintenance, or judge a retired SENSOR again."""
    send(_of(sensor, "Resumed"), action="resume", sensor=sensor, **options)


@command.command()
@click.argument("sensor")
@awaiting_reply
def trust(sensor: str, **options: Any) -> None:
    """Accept SENSOR's new level, as after a recalibration."""
    send(_of(sensor, "Trusting"), action="trust", sensor=sensor, **options)


@command.command()
@click.argument("sensor")
@awaiting_reply
def confirm(sensor: str, **options: Any) -> None:
    """Confirm SENSOR's suspected fault, so that it is repaired from now on."""
    send(_of(sensor, "Confirmed the fault of"), action="confirm", sensor=sensor, **options)


@command.command()
@click.argument("sensor")
@awaiting_reply
def retire(sensor: str, **options: Any) -> None:
    """Forget SENSOR, and pass on whatever it still sends."""
    send(_of(sensor, "Retired"), action="retire", sensor=sensor, **options)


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
