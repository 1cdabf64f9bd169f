"""The operator's side of the control topic, and a look at the state of a running service."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing

import msgspec

from streamfilter.base.errors import StreamfilterError, UserError
from streamfilter.config.settings import Settings
from streamfilter.files.model_file import load_model
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.commands import Command, Reply, reply_key
from streamfilter.service.kafka import kafka_settings
from streamfilter.service.kafka.client import DEFAULT_LIMIT, Cluster, TopicPartition
from streamfilter.service.kafka.store import read_state
from streamfilter.service.recovery import recover
from streamfilter.service.state_log import StateLog


def _partitions(settings: Settings, cluster: Cluster, role: str) -> list[TopicPartition]:
    """The partitions of the state or control topic that the service works on."""
    kafka = kafka_settings(settings)
    if not (count := cluster.partitions(topic := kafka.topic(role))):
        raise UserError(f"there is no topic {topic!r}. Start the service with this file first.")
    return [TopicPartition(topic, n) for n in range(min(count, cluster.partitions(kafka.input)))]


def pipelines(settings: Settings, cluster: Cluster) -> Iterator[tuple[int, MessagePipeline]]:
    """Each partition as of its last commit. This only reads, and needs no replica to be up."""
    model = load_model(settings.model) if settings.model else None
    for tp in _partitions(settings, cluster, "state"):
        stored = read_state(cluster, tp)
        yield tp.partition, recover(StateLog(stored, DEFAULT_LIMIT), stored, settings, model)[0]


def export(
    settings: Settings, cluster: Cluster, stream: str | None, partition: int | None
) -> dict[str, bytes]:
    """The snapshots of running streams, by name."""
    model: dict[str, bytes] = {}
    for number, pipeline in pipelines(settings, cluster):
        found = pipeline.streams.export(stream) if partition in (None, number) else {}
        if twice := found.keys() & model.keys():
            raise UserError(
                f"several partitions have a stream named {min(twice)!r}. Choose with --partition."
            )
        model |= found
    if not model:
        raise UserError("no stream matches. `streamfilter control streams` lists them.")
    return model


def send(
    settings: Settings, cluster: Cluster, command: Command, partition: int | None, wait: float
) -> list[str]:
    """Send a command and await the replies. Returns the streams that it touched."""
    identity = secrets.token_hex(8).encode()
    partitions = [
        p for p in _partitions(settings, cluster, "control") if partition in (None, p.partition)
    ]
    replies: dict[TopicPartition, Reply] = {}
    with closing(cluster.consumer()) as consumer, closing(cluster.producer()) as producer:
        consumer.assign({tp: consumer.offset_range(tp).stop for tp in partitions})
        for tp in partitions:
            producer.send(tp, list(command.messages(identity, DEFAULT_LIMIT)))
        producer.flush()
        deadline = time.monotonic() + wait
        while len(replies) < len(partitions) and time.monotonic() < deadline:
            for tp, batch in consumer.read(100, 0.05).items():
                for key, value, _, _ in batch.messages:
                    if key == reply_key(identity) and value:
                        replies[tp] = msgspec.json.decode(value, type=Reply)
    if silent := [str(tp.partition) for tp in partitions if tp not in replies]:
        raise StreamfilterError(
            f"no replica answered for partition {', '.join(silent)} within {wait:g} s. "
            "The command stays in the control topic, and takes effect once one runs."
        )
    if errors := {reply.error for reply in replies.values() if reply.error}:
        raise UserError("\n".join(sorted(errors)))
    return [name for tp in partitions for name in replies[tp].streams]
