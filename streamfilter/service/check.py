"""A dry run of a configuration against the live cluster. It writes and commits nothing."""

from contextlib import closing
from itertools import islice

from streamfilter.config.settings import Settings
from streamfilter.pipeline.explain import Explanation, explain
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.kafka import client_name, kafka_settings, topics
from streamfilter.service.kafka.transport import Cluster, Message, Place, Refused, read_to_end


def check(settings: Settings, cluster: Cluster, count: int) -> Explanation:
    """The state of each topic, and how the input's latest `count` messages are understood."""
    kafka = kafka_settings(settings)
    partitions = topics.describe_input(cluster, kafka).partitions
    lines = [
        f"Connected to {kafka.servers} ({kafka.security.protocol}) with {client_name(kafka)}.",
        f"  input: {kafka.input}, partitions: {partitions}",
    ]
    problems = []
    for need in topics.needs(kafka, partitions, {}, MessagePipeline(settings).joins_tags):
        try:
            found = cluster.partitions(need.name)
            fate = f"partitions: {found}" if found else "to be created by `run`"
            lines.append(f"  {need.role}: {need.name}, {fate}")
            if found and need.role == "state":
                topics.require_compaction(kafka, cluster.configuration(need.name))
        except Refused as refusal:
            problems.append(f"topic {need.name!r}: {refusal}")
    if not (sample := _latest(cluster, kafka.input, partitions, count)):
        return Explanation([*lines, "The input holds no message to try yet."], problems)
    understood = explain(settings, [m[0] for m in sample], [m[1] for m in sample])
    return Explanation([*lines, "", *understood.lines], problems + understood.problems)


def _latest(cluster: Cluster, topic: str, partitions: int, count: int) -> list[Message]:
    sample: list[Message] = []
    with closing(cluster.reader()) as reader:
        spans = {Place(topic, n): reader.span(Place(topic, n)) for n in range(partitions)}
        ends = {place: span.stop for place, span in spans.items() if span}
        for place, end in ends.items():
            share = -(-count // len(ends))
            # One offset more, for the marker that ends a transaction.
            sample += list(islice(read_to_end(reader, place, end - share - 1), share + 1))[-share:]
    return sorted(sample, key=lambda message: message[2] or 0)
