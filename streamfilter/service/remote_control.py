"""The operator's side of commands, and a look at the state of a running service."""

from collections.abc import Iterator

import msgspec

from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.files.model_file import load_model
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.broker import Broker
from streamfilter.service.commands import Command, Reply
from streamfilter.service.recovery import recover
from streamfilter.service.state_log import StateLog


def pipelines(settings: Settings, broker: Broker) -> Iterator[tuple[int, MessagePipeline]]:
    """Each partition as of its last commit."""
    model = load_model(settings.model) if settings.model else None
    for partition, stored in broker.states():
        yield partition, recover(StateLog(stored, 0), stored, settings, model)[0]


def export(
    settings: Settings, broker: Broker, stream: str | None, partition: int | None
) -> dict[str, bytes]:
    """The snapshots of running streams, by name."""
    model: dict[str, bytes] = {}
    for number, pipeline in pipelines(settings, broker):
        found = pipeline.streams.export(stream) if partition in (None, number) else {}
        if twice := found.keys() & model.keys():
            raise UserError(
                f"several partitions have a stream named {min(twice)!r}. Choose with --partition."
            )
        model |= found
    if not model:
        raise UserError("no stream matches. `streamfilter control streams` lists them.")
    return model


def send(broker: Broker, command: Command, partition: int | None, wait: float) -> list[str]:
    """Send a command and await the replies. Returns the streams that it touched."""
    answers = broker.deliver(command, partition, wait)
    replies = [msgspec.json.decode(answer, type=Reply) for answer in answers]
    if errors := {reply.error for reply in replies if reply.error}:
        raise UserError("\n".join(sorted(errors)))
    return [name for reply in replies for name in reply.streams]
