"""Writes that take effect together."""

from collections.abc import Iterable, Mapping, Sequence

from streamfilter.service.kafka.transport import Bookmark, Message, Place, Rejected, Unavailable
from streamfilter.service.task import Context

IN_FLIGHT = 16 << 20  # bytes of state that may await acknowledgement
NO_TRANSACTIONS = (
    "if this lasts, the cluster may lack transactions: on fewer than three brokers, lower their "
    "transaction.state.log.replication.factor and .min.isr, or set kafka.guarantee: at_least_once"
)


class Outbox:
    """The only writer for one partition: opening it fences the last owner, wherever that runs."""

    def __init__(self, context: Context, name: str) -> None:
        self._settings, self._membership = context.kafka, context.membership
        identity = f"{context.kafka.group_id}.{name}" if context.kafka.exactly_once else None
        self._notes = {t.name: f"{context.kafka.guarantee} {t.id}" for t in context.topics.values()}
        limit = min(topic.limit for role, topic in context.topics.items() if role != "input")
        try:
            self._writer = context.cluster.writer(identity, limit)
        except Unavailable as error:
            raise Unavailable(f"{error}; {NO_TRANSACTIONS}" if identity else error) from None

    def commit(
        self,
        output: Mapping[Place, list[Message]],
        offsets: Mapping[Place, int],
        state: Iterable[tuple[Place, Message]] = (),
        singly: bool = False,
    ) -> int:
        """Write all three, and return the state's size in bytes.

        Without transactions the order keeps every record: the state is where the next owner
        starts, so it comes last, and only once the group has shown that we are still the owner.
        """
        writer, transacts = self._writer, self._settings.exactly_once
        bookmarks = {place: Bookmark(at, self._notes[place.topic]) for place, at in offsets.items()}
        if transacts:
            writer.begin()
        for place, messages in output.items():
            (self._send_singly if singly else writer.send)(place, messages)
        if not transacts:
            writer.flush()
            self._membership.commit(bookmarks)
        written = acknowledged = 0
        for place, message in state:
            writer.send(place, [message])
            written += len(message[0] or b"") + len(message[1] or b"")
            if written > acknowledged + IN_FLIGHT:
                writer.flush()
                acknowledged = written
        if transacts:
            writer.commit(bookmarks)
        else:
            writer.flush()
        return written

    def _send_singly(self, place: Place, messages: Sequence[Message]) -> None:
        """A broker rejects a whole batch, so only this finds the message that it objects to."""
        for message in messages:
            try:
                self._writer.send(place, [message])
                self._writer.flush()
            except Rejected as error:
                raise Rejected(str(error), {(place.topic, *message[:3]): str(error)}) from None

    def close(self) -> None:
        self._writer.close()
