"""Writes that take effect together."""

from collections.abc import Iterable, Mapping

from streamfilter.service.kafka.transport import Bookmark, Message, Place, Unavailable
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
        limit = min(topic.limit for topic in context.topics.values())
        try:
            self._writer = context.cluster.writer(identity, limit)
        except Unavailable as error:
            raise Unavailable(f"{error}; {NO_TRANSACTIONS}" if identity else error) from None

    def commit(
        self,
        output: Mapping[Place, list[Message]],
        offsets: Mapping[Place, int],
        state: Iterable[tuple[Place, Message]] = (),
    ) -> int:
        """Write all three, and return the state's size in bytes.

        Without transactions the order keeps every record: the state is where the next owner
        starts, so it comes last, and only once the group has shown that we are still the owner.
        """
        writer, transacts = self._writer, self._settings.exactly_once
        bookmarks = {place: Bookmark(at, self._settings.guarantee) for place, at in offsets.items()}
        if transacts:
            writer.begin()
        for place, messages in output.items():
            writer.send(place, messages)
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

    def close(self) -> None:
        self._writer.close()
