"""A partition of the compacted state topic, as a store of keys and values."""

from collections.abc import Iterable
from contextlib import closing

from streamfilter.service.kafka.client import Cluster, TopicPartition, read_to_end
from streamfilter.service.kafka.source import KafkaSource
from streamfilter.service.kafka.transaction import Context, Transaction
from streamfilter.service.state_log import is_whole

FIRST_READ = 128  # offsets
IN_FLIGHT = 16 << 20  # bytes that may await acknowledgement


class KafkaStateStore:
    def __init__(self, context: Context, transaction: Transaction, source: KafkaSource) -> None:
        self._cluster, self._transaction, self._source = context.cluster, transaction, source
        topic = context.topics["state"]
        self._tp, self.limit = topic.at(source.tp.partition), topic.limit
        self.name = f"partition {self._tp.partition} of {topic.name!r} (kafka.state)"

    def read(self) -> dict[bytes, bytes]:
        return read_state(self._cluster, self._tp)

    def write(self, changes: Iterable[tuple[bytes, bytes | None]]) -> int:
        self._transaction.confirm_ownership(self._source.reached)
        written = acknowledged = 0
        for key, value in changes:
            self._transaction.send(self._tp, [(key, value, None, None)])
            written += len(key) + len(value or b"")
            if written > acknowledged + IN_FLIGHT:
                self._transaction.flush()
                acknowledged = written
        return written


def read_state(cluster: Cluster, tp: TopicPartition) -> dict[bytes, bytes]:
    """It reads back from the end, so that the time does not depend on when compaction last ran."""
    with closing(cluster.consumer()) as consumer:
        held, step = consumer.offset_range(tp), FIRST_READ
        latest: dict[bytes, bytes | None] = {}
        start, stop = held.stop - step, None
        while True:
            latest = {m[0] or b"": m[1] for m in read_to_end(consumer, tp, start, stop)} | latest
            stored = {key: value for key, value in latest.items() if value is not None}
            if start <= held.start or is_whole(stored):
                return stored
            start, stop, step = start - step, start, 2 * step
