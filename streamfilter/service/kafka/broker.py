"""A Kafka cluster, as the commands use it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from streamfilter.base.errors import StreamfilterError, UserError
from streamfilter.config.settings import Settings
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.commands import Command, reply_key
from streamfilter.service.interfaces import Message, Role, Sample, Transport
from streamfilter.service.kafka import (
    client_name,
    connect,
    is_keyed_by_topic,
    kafka_settings,
    topics,
)
from streamfilter.service.kafka.client import DEFAULT_LIMIT, Refused, TopicPartition, read_to_end
from streamfilter.service.kafka.merge import FULL, Merge
from streamfilter.service.kafka.origin import keyed_by_topic, with_topic
from streamfilter.service.kafka.store import read_state
from streamfilter.service.kafka.transport import KafkaTransport
from streamfilter.service.metrics import Metrics


class KafkaBroker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kafka = kafka = kafka_settings(settings)
        self.input: str | tuple[str, ...] = kafka.input
        self.guarantee: str = kafka.guarantee
        self.output, self.client, self.cluster = kafka.output, client_name(kafka), connect(kafka)
        self.silence = f"Kafka does not answer at {kafka.servers}"
        self.advice = (
            "Check kafka.bootstrap_servers and kafka.security, and that the brokers are up."
        )

    def transport(self, metrics: Metrics) -> Transport:
        return KafkaTransport(self._settings, self.cluster, metrics)

    def sample(self, count: int, wait: float) -> Sample:
        kafka, cluster = self._kafka, self.cluster
        inputs = topics.describe_inputs(cluster, kafka)
        partitions = topics.partition_count(cluster, kafka, inputs)
        lines = [
            f"Connected to {kafka.servers} ({kafka.security.protocol}) with {self.client}.",
            *(f"  input: {name}, partitions: {each.partitions}" for name, each in inputs.items()),
        ]
        problems = []
        for spec in topics.specs(kafka, partitions, {}, MessagePipeline(self._settings).joins_tags):
            try:
                found = cluster.partitions(spec.name)
                fate = f"partitions: {found}" if found else "to be created by `run`"
                lines.append(f"  {spec.role}: {spec.name}, {fate}")
                if found and spec.role == "state":
                    topics.require_compaction(kafka, cluster.configuration(spec.name))
            except Refused as refusal:
                problems.append(f"topic {spec.name!r}: {refusal}")
        every = [TopicPartition(name, n) for name in inputs for n in range(inputs[name].partitions)]
        if not (messages := self._latest(every, count)):
            lines.append("The input holds no message to try yet.")
        return Sample(lines, problems, messages)

    def states(self) -> Iterator[tuple[int, dict[bytes, bytes]]]:
        return ((tp.partition, read_state(self.cluster, tp)) for tp in self._partitions("state"))

    def deliver(self, command: Command, partition: int | None, wait: float) -> list[bytes]:
        identity, cluster = secrets.token_hex(8).encode(), self.cluster
        partitions = [tp for tp in self._partitions("control") if partition in (None, tp.partition)]
        replies: dict[TopicPartition, bytes] = {}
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
                            replies[tp] = value
        if silent := [str(tp.partition) for tp in partitions if tp not in replies]:
            raise StreamfilterError(
                f"no replica answered for partition {', '.join(silent)} within {wait:g} s. "
                "The command stays in the control topic, and takes effect once one runs."
            )
        return [replies[tp] for tp in partitions]

    def follow(self, role: Role, since: float, watch: bool) -> Iterator[tuple[list[Message], bool]]:
        topic, pipeline = self._kafka.topic(role), MessagePipeline(self._settings)
        partitions = [TopicPartition(topic, n) for n in range(self._count(topic))]
        joins = role == "output" and pipeline.joins_tags and len(partitions) > 1
        merge: Merge[TopicPartition, Message] = Merge(partitions, 0)
        with closing(self.cluster.consumer()) as consumer:
            ends = {tp: consumer.offset_range(tp).stop for tp in partitions}
            starts = {tp: consumer.offset_at(tp, max(int(1000 * since), 0)) for tp in partitions}
            consumer.assign({tp: ends[tp] if at is None else at for tp, at in starts.items()})
            while True:
                for tp, (messages, _, _) in consumer.read(FULL, 0.2).items():
                    times = [pipeline.route(*m[:2])[1] if joins else m[2] for m in messages]
                    merge.add(tp, messages, np.array(times, float), 0)
                behind = [tp for tp in partitions if consumer.position(tp) < ends[tp]]
                released = merge.release(behind, np.inf)
                full = {tp for tp in partitions if len(merge.waiting(tp)) > FULL}
                consumer.pause(full, True)
                consumer.pause(ends.keys() - full, False)
                named = role == "output" and is_keyed_by_topic(self._settings)
                yield [*map(keyed_by_topic, released)] if named else released, not behind

    def close(self) -> None:
        self.cluster.close()

    def _partitions(self, role: str) -> list[TopicPartition]:
        """The partitions of one of its own topics that the service works on."""
        topic, shared = self._kafka.topic(role), self._kafka.partitioned_topic
        count = min(self._count(topic), self.cluster.partitions(shared))
        return [TopicPartition(topic, n) for n in range(count)]

    def _count(self, topic: str) -> int:
        if not (count := self.cluster.partitions(topic)):
            raise UserError(f"there is no topic {topic!r}. Start the service with this file first.")
        return count

    def _latest(self, partitions: list[TopicPartition], count: int) -> list[Message]:
        sample: list[Message] = []
        with closing(self.cluster.consumer()) as consumer:
            ends = {tp: held.stop for tp in partitions if (held := consumer.offset_range(tp))}
            for tp, end in ends.items():
                share = -(-count // len(ends))
                # One offset more, for the marker that ends a transaction.
                latest = [*islice(read_to_end(consumer, tp, end - share - 1), share + 1)][-share:]
                if is_keyed_by_topic(self._settings):
                    latest = [keyed_by_topic(with_topic(each, tp.topic)) for each in latest]
                sample += latest
        return sorted(sample, key=lambda message: message[2] or 0)
