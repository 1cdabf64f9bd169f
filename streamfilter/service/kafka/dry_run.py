"""A dry run of a configuration against the live cluster. It writes and commits nothing."""

from contextlib import closing
from itertools import islice

from streamfilter.config.settings import Settings
from streamfilter.pipeline.explain import Explanation, explain
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.interfaces import Message
from streamfilter.service.kafka import client_name, kafka_settings, topics
from streamfilter.service.kafka.client import Cluster, Refused, TopicPartition, read_to_end


def check(settings: Settings, cluster: Cluster, count: int) -> Explanation:
    """The state of each topic, and how the input's latest `count` messages are understood."""
    kafka = kafka_settings(settings)
    partitions = topics.describe_input(cluster, kafka).partitions
    lines = [
        f"Connected to {kafka.servers} ({kafka.security.protocol}) with {client_name(kafka)}.",
        f"  input: {kafka.input}, partitions: {partitions}",
    ]
    problems = []
    for spec in topics.specs(kafka, partitions, {}, MessagePipeline(settings).joins_tags):
        try:
            found = cluster.partitions(spec.name)
            fate = f"partitions: {found}" if found else "to be created by `run`"
            lines.append(f"  {spec.role}: {spec.name}, {fate}")
            if found and spec.role == "state":
                topics.require_compaction(kafka, cluster.configuration(spec.name))
        except Refused as refusal:
            problems.append(f"topic {spec.name!r}: {refusal}")
    if not (sample := _latest(cluster, kafka.input, partitions, count)):
        return Explanation([*lines, "The input holds no message to try yet."], problems)
    understood = explain(settings, [m[0] for m in sample], [m[1] for m in sample])
    return Explanation([*lines, "", *understood.lines], problems + understood.problems)


def _latest(cluster: Cluster, topic: str, partitions: int, count: int) -> list[Message]:
    sample: list[Message] = []
    with closing(cluster.consumer()) as consumer:
        every = (TopicPartition(topic, n) for n in range(partitions))
        ends = {tp: held.stop for tp in every if (held := consumer.offset_range(tp))}
        for tp, end in ends.items():
            share = -(-count // len(ends))
            # One offset more, for the marker that ends a transaction.
            sample += list(islice(read_to_end(consumer, tp, end - share - 1), share + 1))[-share:]
    return sorted(sample, key=lambda message: message[2] or 0)
