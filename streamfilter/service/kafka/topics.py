"""The topics that the service needs, made with the right settings."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.kafka.common import request_limit
from streamfilter.service.kafka.transport import (
    USUAL_LIMIT,
    Cluster,
    Description,
    Place,
    Refused,
    Unavailable,
)

STATE = {"cleanup.policy": "compact", "segment.bytes": str(50 << 20)}  # Confluent Cloud's least
SIZES = {"max.message.bytes", "segment.bytes"}
ESSENTIAL = {"cleanup.policy", "min.insync.replicas", "retention.ms"}
UNLIMITED = 2**63 - 1
ENVELOPE = 2048  # bytes that a request adds to a batch, at the most


class Topic(NamedTuple):
    name: str
    id: str
    partitions: int
    limit: int  # bytes in one message
    compacted: bool
    stamps: range  # the milliseconds by which a time stamp may be ahead of the clock

    def at(self, partition: int) -> Place:
        return Place(self.name, partition % self.partitions)


class Need(NamedTuple):
    role: str
    name: str
    partitions: int
    configuration: dict[str, str]
    mirrors_input: bool  # it needs a partition for each of the input's


def _limit(configuration: dict[str, str]) -> int:
    return int(configuration.get("max.message.bytes", USUAL_LIMIT))


def _topic(
    settings: KafkaSettings, name: str, found: Description, configuration: dict[str, str]
) -> Topic:
    limit = min(_limit(configuration), request_limit(settings) - ENVELOPE)
    compacted = "compact" in configuration.get("cleanup.policy", "")
    checked = configuration if configuration.get("message.timestamp.type") == "CreateTime" else {}
    before, after, either = (
        int(checked.get(f"message.timestamp.{side}.max.ms", UNLIMITED))
        for side in ("before", "after", "difference")  # the last is gone since Kafka 4
    )
    stamps = range(-min(before, either), min(after, either))
    return Topic(name, found.id, found.partitions, limit, compacted, stamps)


def tool(settings: KafkaSettings, action: str, topic: str, partitions: int) -> str:
    """The command that does it with Kafka's own tools."""
    return (
        f"kafka-topics.sh --bootstrap-server {settings.servers} --{action} --topic {topic} "
        f"--partitions {partitions}"
    )


def describe_input(cluster: Cluster, settings: KafkaSettings) -> Description:
    try:
        found = cluster.describe([settings.input])
    except Refused as refusal:
        raise Refused(f"cannot read {settings.input!r}: {refusal}") from None
    if not found:
        raise Refused(
            f"kafka.input: there is no topic {settings.input!r} on {settings.servers}. "
            f"Correct the name, or create it: {tool(settings, 'create', settings.input, 1)}"
        )
    return found[settings.input]


def needs(
    settings: KafkaSettings, count: int, source: dict[str, str], joins_tags: bool
) -> Iterator[Need]:
    """For an input with `count` partitions and the configuration `source`."""

    def inherited(*names: str) -> dict[str, str]:
        return {name: source[name] for name in names if name in source}

    durable = inherited("min.insync.replicas")
    plain = durable | {"cleanup.policy": "delete"}
    roomy = plain | {"max.message.bytes": str(min(2 * _limit(source), 2**31 - 1))}
    # The output keeps its input's time stamps, so it must take them, and not delete them at once.
    timed = inherited("retention.ms", "message.timestamp.after.max.ms")
    yield Need("output", settings.output, count, roomy | timed, False)
    yield Need("dead_letter", settings.topic("dead_letter"), 1, roomy, False)
    yield Need("state", settings.topic("state"), count, durable | STATE, True)
    yield Need("control", settings.topic("control"), count, plain, True)
    if joins_tags and settings.join_partitions and count > 1:
        yield Need("repartition", settings.topic("repartition"), count, roomy, True)


def require_compaction(settings: KafkaSettings, configuration: dict[str, str]) -> None:
    if configuration.get("cleanup.policy", "compact") != "compact":
        raise Refused(
            f"kafka.state: retention would delete the state in {settings.topic('state')!r}. Run: "
            f"kafka-configs.sh --bootstrap-server {settings.servers} --alter "
            f"--topic {settings.topic('state')} --add-config cleanup.policy=compact"
        )


def prepare(cluster: Cluster, settings: KafkaSettings, joins_tags: bool) -> dict[str, Topic]:
    """Create or grow what is lacking, and return the topics by role, the input included."""
    source, given = describe_input(cluster, settings), cluster.configuration(settings.input)
    wanted = list(needs(settings, source.partitions, given, joins_tags))
    found, fewest, commands, cause = {}, {}, [], None
    for need in wanted:
        try:
            found[need.role] = cluster.partitions(need.name)
        except Refused as refusal:
            raise Refused(f"kafka.{need.role}: topic {need.name!r}: {refusal}") from None
    for need in wanted:
        count = found[need.role]
        # The state shows what the input had. An output that was given fewer is left alone.
        grows = need.mirrors_input or (need.role == "output" and count == found["state"])
        fewest[need.role] = need.partitions if grows else 1
        try:
            if not count:
                _create(cluster, need, source.replicas, given)
            elif count < fewest[need.role]:
                cluster.grow(need.name, need.partitions)
        except Refused as refusal:
            cause = refusal
            command = tool(settings, "alter" if count else "create", need.name, need.partitions)
            options = [f"--config {name}={value}" for name, value in need.configuration.items()]
            options = [] if count else [f"--replication-factor {source.replicas}", *options]
            commands.append(" ".join([command, *options]))
    if commands:
        raise Refused("\n".join([f"cannot set up the topics: {cause} Have these run:", *commands]))
    ready = {"input": _topic(settings, settings.input, source, given)}
    for need in wanted:
        described = await_partitions(cluster, need.name, fewest[need.role])
        configuration = cluster.configuration(need.name)
        if need.role == "state":
            require_compaction(settings, configuration)
        ready[need.role] = _topic(settings, need.name, described, configuration)
    return ready


def _create(cluster: Cluster, need: Need, replicas: int, source: dict[str, str]) -> None:
    """Managed clusters cap or forbid some settings: then ask for no more than the input has."""
    modest = need.configuration | {
        name: source[name] for name in need.configuration.keys() & source.keys() & SIZES
    }
    least = {name: value for name, value in modest.items() if name in ESSENTIAL}
    for configuration in (need.configuration, modest):
        with suppress(Refused):
            return cluster.create(need.name, need.partitions, configuration, replicas)
    cluster.create(need.name, need.partitions, least, replicas)


def await_partitions(cluster: Cluster, topic: str, fewest: int) -> Description:
    """A new topic takes a moment to reach every broker."""
    for _ in range(100):
        if (found := cluster.describe([topic]).get(topic)) and found.partitions >= fewest:
            return found
        time.sleep(0.05)
    raise Unavailable(f"the topic {topic!r} is not ready")
