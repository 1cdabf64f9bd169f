"""Brings several inputs, or a stream's tags from all partitions, into the repartition topic."""

import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing

import numpy as np

from streamfilter.codecs.registry.framing import with_id_in_front
from streamfilter.service.interfaces import DeadMessage, Message, Output
from streamfilter.service.kafka import offsets
from streamfilter.service.kafka.client import Consumer, MessageBatch, TopicPartition
from streamfilter.service.kafka.merge import FULL, WAIT, Merge
from streamfilter.service.kafka.origin import forwarded, with_topic
from streamfilter.service.kafka.sink import KafkaSink
from streamfilter.service.kafka.transaction import Context, Transaction

UNREADABLE = "bad_header", "The name of a header is not UTF-8."
Route = Callable[[bytes | None, bytes | None], tuple[str, float | None]]  # stream and event time
Routed = tuple[int, int, str | None, Message]  # its partition, offset, and stream if it is readable


class Router:
    """One replica runs it for the whole group, since only one consumer can merge by event time."""

    def __init__(self, context: Context, transaction: Transaction, route: Route | None) -> None:
        """Without `route`, a message keeps the number of its partition."""
        self._context, self._transaction, self._route = context, transaction, route
        self._sink = KafkaSink(context, transaction, "repartition", 0)
        self.positions: dict[TopicPartition, int] = {}
        self._skipped, self._committed_at = 0, 0.0
        with closing(context.cluster.consumer()) as consumer:
            for topic, tp in ((t, t.at(n)) for t in context.inputs for n in range(t.partitions)):
                found = offsets.committed(consumer, topic, tp.partition)
                held, offset = consumer.offset_range(tp), found.offset if found else None
                self.positions[tp], skipped = offsets.start(tp, held, offset)
                self._skipped += skipped
        self._committed = {} if self._skipped else dict(self.positions)
        self._merge: Merge[TopicPartition, Routed] = Merge(self.positions, time.monotonic())
        self._released: list[Routed] = []

    def receive(self, polled: Mapping[TopicPartition, MessageBatch], consumer: Consumer) -> bool:
        """Returns whether there is anything to commit."""
        now = time.monotonic()
        for tp in self.positions:
            if tp in polled:
                self._add(tp, polled[tp], now)
            else:  # or a deleted marker of a transaction would count as unread input
                self.positions[tp] = max(self.positions[tp], consumer.position(tp))
        behind = [tp for tp in self.positions if consumer.lag(tp) != 0]
        self._released = self._merge.release(behind, now)
        full = {tp for tp in self.positions if len(self._merge.waiting(tp)) > FULL}
        consumer.pause(full, True)
        consumer.pause(self.positions.keys() - full, False)
        idle = now > self._committed_at + WAIT
        return bool(self._released) or (idle and self._reached() != self._committed)

    def _add(self, tp: TopicPartition, batch: MessageBatch, now: float) -> None:
        """Unreadable messages wait their turn, so that one offset says what is done."""
        routed: list[tuple[Routed, float | None]] = []
        for message, offset in zip(batch.messages, batch.offsets, strict=True):
            key, value, _, _ = with_id_in_front(message)
            stream, event_time = self._route(key, value) if self._route else ("", None)
            routed.append(((tp.partition, offset, stream, message), event_time))
        if batch.unreadable:
            routed += [
                ((tp.partition, at, None, message), None) for at, message in batch.unreadable
            ]
            routed.sort(key=lambda each: each[0][1])
        if self._context.settings.several_inputs:
            routed = [((*each[:3], with_topic(each[3], tp.topic)), at) for each, at in routed]
        items, times = zip(*routed, strict=True)
        self._merge.add(tp, items, np.array(times, float), now)
        self.positions[tp] = batch.end

    def _reached(self) -> dict[TopicPartition, int]:
        """The offset of each partition's first message that is not yet released."""
        waiting = {tp: self._merge.waiting(tp) for tp in self.positions}
        return {tp: waiting[tp][0][1] if waiting[tp] else at for tp, at in self.positions.items()}

    def commit(self) -> None:
        onward = [forwarded(message, n, at) for n, at, _, message in self._released]
        output, objections = Output(), self._sink.objections(onward)
        count = self._context.topics["repartition"].partitions
        for n, (partition, offset, stream, message) in enumerate(self._released):
            if stream is None or n in objections:
                objection = objections.get(n, UNREADABLE)
                output.dead.append(DeadMessage(message, partition, offset, objection))
            else:
                target = zlib.crc32(stream.encode(errors="backslashreplace")) % count
                output.messages.setdefault(target if self._route else partition, []).append(
                    onward[n]
                )
        self._sink.send(output)
        self._transaction.confirm_ownership(reached := self._reached())
        self._transaction.commit(reached)
        self._context.metrics.count_dead(output.dead)
        self._context.metrics.skipped.inc(self._skipped)
        self._committed, self._committed_at, self._skipped = reached, time.monotonic(), 0
