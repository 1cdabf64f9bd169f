"""Writes that take effect together."""

from collections.abc import Iterable, Mapping, Sequence

from streamfilter.service.kafka.client import (
    CommittedOffset,
    Message,
    Rejected,
    TopicPartition,
    Unavailable,
)
from streamfilter.service.task import Context

IN_FLIGHT = 16 << 20  # bytes of state that may await acknowledgement
NO_TRANSACTIONS = (
    "if this lasts, the cluster may lack transactions: on fewer than three brokers, lower their "
    "transaction.state.log.replication.factor and .min.isr, or set kafka.guarantee: at_least_once"
)


class Outbox:
    """The only producer for one partition: opening it fences the last owner, wherever that runs."""

    def __init__(self, context: Context, name: str) -> None:
        self._settings, self._membership = context.kafka, context.membership
        identity = f"{context.kafka.group_id}.{name}" if context.kafka.exactly_once else None
        self._notes = {t.name: f"{context.kafka.guarantee} {t.id}" for t in context.topics.values()}
        limit = min(topic.limit for role, topic in context.topics.items() if role != "input")
        try:
            self._producer = context.cluster.producer(identity, limit)
        except Unavailable as error:
            raise Unavailable(f"{error}; {NO_TRANSACTIONS}" if identity else error) from None

    def commit(
        self,
        output: Mapping[TopicPartition, list[Message]],
        offsets: Mapping[TopicPartition, int],
        state: Iterable[tuple[TopicPartition, Message]] = (),
        singly: bool = False,
    ) -> int:
        """Write all three, and return the state's size in bytes.

        Without transactions the order keeps every record: the state is where the next owner
        starts, so it comes last, and only once the group has shown that we are still the owner.
        """
        producer, transacts = self._producer, self._settings.exactly_once
        noted = {tp: CommittedOffset(at, self._notes[tp.topic]) for tp, at in offsets.items()}
        if transacts:
            producer.begin()
        for tp, messages in output.items():
            (self._send_singly if singly else producer.send)(tp, messages)
        if not transacts:
            producer.flush()
            self._membership.commit(noted)
        written = acknowledged = 0
        for tp, message in state:
            producer.send(tp, [message])
            written += len(message[0] or b"") + len(message[1] or b"")
            if written > acknowledged + IN_FLIGHT:
                producer.flush()
                acknowledged = written
        if transacts:
            producer.commit(noted)
        else:
            producer.flush()
        return written

    def _send_singly(self, tp: TopicPartition, messages: Sequence[Message]) -> None:
        """A broker rejects a whole batch, so only this finds the message that it objects to."""
        for message in messages:
            try:
                self._producer.send(tp, [message])
                self._producer.flush()
            except Rejected as error:
                raise Rejected(str(error), {(tp.topic, *message[:3]): str(error)}) from None

    def close(self) -> None:
        self._producer.close()
