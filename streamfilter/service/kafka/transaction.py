"""Writes that take effect together."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from streamfilter.config.settings.service import KafkaSettings
from streamfilter.service.interfaces import Message, Unavailable
from streamfilter.service.kafka import client
from streamfilter.service.kafka.client import Cluster, Offsets, Refused, Rejected, TopicPartition
from streamfilter.service.kafka.membership import Membership
from streamfilter.service.kafka.topics import Topic
from streamfilter.service.metrics import Metrics

NO_TRANSACTIONS = (
    "if this lasts, the cluster may lack transactions: on fewer than three brokers, lower their "
    "transaction.state.log.replication.factor and .min.isr, or set kafka.guarantee: at_least_once"
)
Rejections = dict[tuple[bytes | None, bytes | None, int | None], str]  # by key, value and stamp


class Context(NamedTuple):
    """What the parts of the transport share, for as long as the topics stay the same."""

    settings: KafkaSettings
    cluster: Cluster
    inputs: list[Topic]
    topics: Mapping[str, Topic]  # the service's own, by role
    membership: Membership
    metrics: Metrics
    rejected: dict[str, Rejections]  # by transaction: what was refused since its last commit
    keyed_by_topic: bool  # whether a stream's name starts with its input topic

    @property
    def partitioned(self) -> Topic:
        """The topic whose partitions the replicas share out."""
        return self.topics["repartition"] if self.settings.several_inputs else self.inputs[0]

    @property
    def every_topic(self) -> list[Topic]:
        return [*self.inputs, *self.topics.values()]


class Transaction:
    """The only producer for one partition: opening it fences the last owner, wherever that runs."""

    def __init__(self, context: Context, name: str) -> None:
        self._context, self._name, self._atomic = context, name, context.settings.exactly_once
        identity = f"{context.settings.group_id}.{name}" if self._atomic else None
        limit = min(topic.limit for topic in context.topics.values())
        try:
            self._producer = context.cluster.producer(identity, limit)
        except Unavailable as error:
            raise Unavailable(f"{error}; {NO_TRANSACTIONS}" if identity else error) from None

    @property
    def rejected(self) -> Rejections:
        return self._context.rejected.get(self._name, {})

    def begin(self) -> None:
        if self._atomic:
            self._producer.begin()

    def send(self, tp: TopicPartition, messages: Sequence[Message]) -> None:
        with self._noting_rejection():
            self._producer.send(tp, messages)

    def send_rejectable(self, tp: TopicPartition, messages: Sequence[Message]) -> None:
        """A broker rejects a whole batch, so the next try goes singly to find the cause."""
        if self._name not in self._context.rejected:
            return self.send(tp, messages)
        for message in messages:
            try:
                self._producer.send(tp, [message])
                self._producer.flush()
            except Rejected as error:
                self.rejected[message[:3]] = str(error)
                raise

    def flush(self) -> None:
        with self._noting_rejection():
            self._producer.flush()

    def confirm_ownership(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Without transactions only the group can fence, by refusing these offsets."""
        if not self._atomic:
            self.flush()
            self._context.membership.commit(self._with_metadata(offsets))

    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        with self._noting_rejection():
            self._producer.commit(self._with_metadata(offsets)) if self._atomic else self.flush()
        self._context.rejected.pop(self._name, None)

    def close(self) -> None:
        self._producer.close()

    def _with_metadata(self, offsets: Mapping[TopicPartition, int]) -> Offsets:
        guarantee, topics = self._context.settings.guarantee, self._context.every_topic
        metadata = {topic.name: f"{guarantee} {topic.id}" for topic in topics}
        return {tp: client.CommittedOffset(at, metadata[tp.topic]) for tp, at in offsets.items()}

    @contextmanager
    def _noting_rejection(self) -> Iterator[None]:
        retried = self._name in self._context.rejected
        try:
            yield
        except Rejected as error:
            if retried:  # so it is no message that could become a dead letter
                raise Refused(
                    f"Kafka refused a write ({error}). Check the settings of the service's "
                    "topics, and that it has the right DescribeConfigs to see them."
                ) from None
            self._context.rejected[self._name] = {}
            raise
