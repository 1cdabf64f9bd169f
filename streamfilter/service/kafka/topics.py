"""The topics that the service needs, made with the right settings."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.interfaces import Unavailable
from streamfilter.service.kafka import client
from streamfilter.service.kafka.client import Cluster, Refused, TopicDescription, TopicPartition
from streamfilter.service.kafka.client_support import request_limit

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

    def at(self, partition: int) -> TopicPartition:
        return TopicPartition(self.name, partition % self.partitions)


class TopicSpec(NamedTuple):
    role: str
    name: str
    partitions: int
    configuration: dict[str, str]
    mirrors_input: bool  # it needs a partition for each of the input's


def _limit(configuration: dict[str, str]) -> int:
    return int(configuration.get("max.message.bytes", client.DEFAULT_LIMIT))


def _topic(
    settings: KafkaSettings, name: str, found: TopicDescription, configuration: dict[str, str]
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


def shell_command(settings: KafkaSettings, action: str, topic: str, partitions: int) -> str:
    """The command that does it with Kafka's own tools."""
    return (
        f"kafka-topics.sh --bootstrap-server {settings.servers} --{action} --topic {topic} "
        f"--partitions {partitions}"
    )


def describe_inputs(cluster: Cluster, settings: KafkaSettings) -> dict[str, TopicDescription]:
    named = [each for each in settings.inputs if each not in settings.patterns]
    try:
        matched = filter(settings.matches, cluster.topics() if settings.patterns else [])
        wanted = sorted({*named, *matched})
        found = cluster.describe(wanted) if wanted else {}
    except Refused as refusal:
        raise Refused(f"cannot read {settings.input!r}: {refusal}") from None
    for name in named:
        if name not in found:
            raise Refused(
                f"kafka.input: there is no topic {name!r} on {settings.servers}. "
                f"Correct the name, or create it: {shell_command(settings, 'create', name, 1)}"
            )
    if not found:
        raise Refused(f"kafka.input: no topic on {settings.servers} matches {settings.input!r}.")
    return dict(sorted(found.items()))


def partition_count(
    cluster: Cluster, settings: KafkaSettings, inputs: dict[str, TopicDescription]
) -> int:
    """How many the replicas share out. It does not fall when one of several inputs goes."""
    earlier = cluster.partitions(settings.topic("repartition")) if settings.several_inputs else 0
    return max(earlier, *(each.partitions for each in inputs.values()))


def specs(
    settings: KafkaSettings, count: int, source: dict[str, str], joins_tags: bool
) -> Iterator[TopicSpec]:
    """For an input with `count` partitions and the configuration `source`."""

    def inherited(*names: str) -> dict[str, str]:
        return {name: source[name] for name in names if name in source}

    durable = inherited("min.insync.replicas")
    plain = durable | {"cleanup.policy": "delete"}
    large = plain | {"max.message.bytes": str(min(2 * _limit(source), 2**31 - 1))}
    # The output keeps its input's time stamps, so it must take them, and not delete them at once.
    timed = inherited("retention.ms", "message.timestamp.after.max.ms")
    yield TopicSpec("output", settings.output, count, large | timed, False)
    yield TopicSpec("dead_letter", settings.topic("dead_letter"), 1, large, False)
    yield TopicSpec("incidents", settings.topic("incidents"), 1, plain, False)
    yield TopicSpec("state", settings.topic("state"), count, durable | STATE, True)
    yield TopicSpec("control", settings.topic("control"), count, plain, True)
    if settings.several_inputs or (joins_tags and settings.join_partitions and count > 1):
        yield TopicSpec("repartition", settings.topic("repartition"), count, large, True)


def require_compaction(settings: KafkaSettings, configuration: dict[str, str]) -> None:
    if configuration.get("cleanup.policy", "compact") != "compact":
        raise Refused(
            f"kafka.state: retention would delete the state in {settings.topic('state')!r}. Run: "
            f"kafka-configs.sh --bootstrap-server {settings.servers} --alter "
            f"--topic {settings.topic('state')} --add-config cleanup.policy=compact"
        )


def prepare(
    cluster: Cluster,
    settings: KafkaSettings,
    sources: dict[str, TopicDescription],
    joins_tags: bool,
) -> tuple[list[Topic], dict[str, Topic]]:
    """Create or grow what is lacking. Returns the inputs, and the service's topics by role."""
    configurations = {name: cluster.configuration(name) for name in sources}
    inputs = [_topic(settings, name, sources[name], configurations[name]) for name in sources]
    given = dict(max(configurations.values(), key=_limit))
    in_sync = [each.get("min.insync.replicas", "") for each in configurations.values()]
    if in_sync := list(filter(None, in_sync)):
        given["min.insync.replicas"] = max(in_sync, key=int)
    replicas = max(each.replicas for each in sources.values())
    wanted = list(specs(settings, partition_count(cluster, settings, sources), given, joins_tags))
    found, fewest, commands, cause = {}, {}, [], None
    for spec in wanted:
        try:
            found[spec.role] = cluster.partitions(spec.name)
        except Refused as refusal:
            raise Refused(f"kafka.{spec.role}: topic {spec.name!r}: {refusal}") from None
    for spec in wanted:
        count = found[spec.role]
        # The state shows what the input had. An output that was given fewer is left alone.
        grows = spec.mirrors_input or (spec.role == "output" and count == found["state"])
        fewest[spec.role] = spec.partitions if grows else 1
        try:
            if not count:
                _create(cluster, spec, replicas, given)
            elif count < fewest[spec.role]:
                cluster.grow(spec.name, spec.partitions)
        except Refused as refusal:
            cause = refusal
            command = shell_command(
                settings, "alter" if count else "create", spec.name, spec.partitions
            )
            options = [f"--config {name}={value}" for name, value in spec.configuration.items()]
            options = [] if count else [f"--replication-factor {replicas}", *options]
            commands.append(" ".join([command, *options]))
    if commands:
        raise Refused("\n".join([f"cannot set up the topics: {cause} Have these run:", *commands]))
    ready = {}
    for spec in wanted:
        described = await_partitions(cluster, spec.name, fewest[spec.role])
        configuration = cluster.configuration(spec.name)
        if spec.role == "state":
            require_compaction(settings, configuration)
        ready[spec.role] = _topic(settings, spec.name, described, configuration)
    return inputs, ready


def _create(cluster: Cluster, spec: TopicSpec, replicas: int, source: dict[str, str]) -> None:
    """Managed clusters cap or forbid some settings: then ask for no more than the input has."""
    modest = spec.configuration | {
        name: source[name] for name in spec.configuration.keys() & source.keys() & SIZES
    }
    least = {name: value for name, value in modest.items() if name in ESSENTIAL}
    for configuration in (spec.configuration, modest):
        with suppress(Refused):
            return cluster.create(spec.name, spec.partitions, configuration, replicas)
    cluster.create(spec.name, spec.partitions, least, replicas)


def await_partitions(cluster: Cluster, topic: str, fewest: int) -> TopicDescription:
    """A new topic takes a moment to reach every broker."""
    for _ in range(100):
        if (found := cluster.describe([topic]).get(topic)) and found.partitions >= fewest:
            return found
        time.sleep(0.05)
    raise Unavailable(f"the topic {topic!r} is not ready")
