"""The topics that the service needs, made with the right settings."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.kafka.transport import USUAL_LIMIT, Cluster, Place, Refused, Unavailable

STATE = {"cleanup.policy": "compact", "segment.bytes": str(16 << 20)}


class Topic(NamedTuple):
    name: str
    partitions: int
    limit: int  # bytes in one message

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


def tool(settings: KafkaSettings, action: str, topic: str, partitions: int) -> str:
    """The command that does it with Kafka's own tools."""
    return (
        f"kafka-topics.sh --bootstrap-server {settings.servers} --{action} --topic {topic} "
        f"--partitions {partitions}"
    )


def input_partitions(cluster: Cluster, settings: KafkaSettings) -> int:
    try:
        partitions = cluster.partitions(settings.input)
    except Refused as refusal:
        raise Refused(f"cannot read {settings.input!r}: {refusal}") from None
    if not partitions:
        raise Refused(
            f"kafka.input: there is no topic {settings.input!r} on {settings.servers}. "
            f"Correct the name, or create it: {tool(settings, 'create', settings.input, 1)}"
        )
    return partitions


def needs(cluster: Cluster, settings: KafkaSettings, joins_tags: bool) -> Iterator[Need]:
    count = input_partitions(cluster, settings)
    source = cluster.configuration(settings.input)
    roomy = {"cleanup.policy": "delete", "max.message.bytes": str(2 * _limit(source))}
    # The output keeps its input's time stamps, so a shorter retention could delete it at once.
    retention = {name: source[name] for name in source.keys() & {"retention.ms"}}
    yield Need("output", settings.output, count, roomy | retention, False)
    yield Need("dead_letter", settings.topic("dead_letter"), 1, roomy, False)
    yield Need("state", settings.topic("state"), count, STATE, True)
    yield Need("control", settings.topic("control"), count, {"cleanup.policy": "delete"}, True)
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
    """Create or grow what is lacking, and return the topics by role."""
    wanted, commands, cause = list(needs(cluster, settings, joins_tags)), [], None
    for need in wanted:
        try:
            found = cluster.partitions(need.name)
        except Refused as refusal:
            raise Refused(f"kafka.{need.role}: topic {need.name!r}: {refusal}") from None
        try:
            if not found:
                cluster.create(need.name, need.partitions, need.configuration)
            elif found < need.partitions and need.mirrors_input:
                cluster.grow(need.name, need.partitions)
        except Refused as refusal:
            cause = refusal
            command = tool(settings, "alter" if found else "create", need.name, need.partitions)
            options = (f" --config {name}={value}" for name, value in need.configuration.items())
            commands.append(command if found else command + "".join(options))
    if commands:
        raise Refused("\n".join([f"cannot set up the topics: {cause}. Have these run:", *commands]))
    ready = {}
    for need in wanted:
        found = await_partitions(cluster, need.name, need.partitions if need.mirrors_input else 1)
        configuration = cluster.configuration(need.name)
        if need.role == "state":
            require_compaction(settings, configuration)
        ready[need.role] = Topic(need.name, found, _limit(configuration))
    return ready


def await_partitions(cluster: Cluster, topic: str, fewest: int) -> int:
    """A new topic takes a moment to reach every broker."""
    for _ in range(100):
        if (found := cluster.partitions(topic)) >= fewest:
            return found
        time.sleep(0.05)
    raise Unavailable(f"the topic {topic!r} is not ready")
