"""Brings the tags of a stream together, from all input partitions, in the repartition topic."""

import time
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, closing

import numpy as np

from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service import letters
from streamfilter.service.kafka import offsets
from streamfilter.service.kafka.client import Consumer, Message, MessageBatch, TopicPartition
from streamfilter.service.kafka.merge import WAIT, Merge
from streamfilter.service.outbox import Outbox
from streamfilter.service.task import Context

NUMBER = -1  # among the tasks; the owner of partition 0 runs it
FULL = 20_000  # messages of one partition that may wait for the others
Routed = tuple[
    TopicPartition, int, str | None, Message
]  # its origin, offset and stream, if readable


class Router:
    """One replica runs it for the whole group, since only one consumer can merge by event time."""

    streams = 0

    def __init__(self, context: Context, partitions: int) -> None:
        self._context = context
        self._route = MessagePipeline(context.settings).route
        self.positions = {TopicPartition(context.kafka.input, p): 0 for p in range(partitions)}
        self._merge: Merge[TopicPartition, Routed] = Merge(self.positions, time.monotonic())
        self._committed: dict[TopicPartition, int] = {}
        self._committed_at, self._skipped = 0.0, 0
        self._mail = self._new_mail()
        self._held = ExitStack()

    def fetch(self) -> None:
        self._outbox = self._held.enter_context(closing(Outbox(self._context, "router")))
        with closing(self._context.cluster.consumer()) as consumer:
            for tp in self.positions:
                found = offsets.committed(consumer, self._context.topics["input"], tp.partition)
                start = offsets.start(
                    tp, consumer.offset_range(tp), found.offset if found else None
                )
                self.positions[tp] = start.offset
                self._skipped += start.skipped
        self._committed = {} if self._skipped else dict(self.positions)

    def _new_mail(self) -> letters.Mail:
        return letters.Mail(self._context.kafka.input, self._context.topics["dead_letter"])

    def restore(self) -> bool:
        return self._skipped > 0

    def step(self, batches: Mapping[TopicPartition, MessageBatch], consumer: Consumer) -> bool:
        now = time.monotonic()
        for tp in self.positions:
            if batch := batches.get(tp):
                self._receive(tp, batch, now)
            else:  # or a transaction's marker would count as unread
                self.positions[tp] = max(self.positions[tp], consumer.position(tp))
        released = self._merge.release([p for p in self.positions if consumer.lag(p) != 0], now)
        self._post(released)
        full = {tp for tp in self.positions if len(self._merge.waiting(tp)) > FULL}
        consumer.pause(full, True)
        consumer.pause(self.positions.keys() - full, False)
        idle = now > self._committed_at + WAIT
        return bool(released) or (idle and self._offsets() != self._committed)

    def _receive(self, tp: TopicPartition, batch: MessageBatch, now: float) -> None:
        """Unreadable messages wait in their turn, so that one offset says what is done."""
        routed: list[tuple[Routed, float | None]] = []
        for message, offset in zip(batch.messages, batch.offsets, strict=True):
            stream, event_time = self._route(message[0], message[1])
            routed.append(((tp, offset, stream, message), event_time))
        if batch.unreadable:
            routed += [((tp, at, None, message), None) for at, message in batch.unreadable]
            routed.sort(key=lambda each: each[0][1])
        items, times = zip(*routed, strict=True)
        self._merge.add(tp, items, np.array(times, float), now)
        self.positions[tp] = batch.end

    def _post(self, released: list[Routed]) -> None:
        meeting, partitions = self._context.topics["repartition"], {}
        rejected = self._context.rejected.get(NUMBER, {})
        for source, offset, stream, message in released:
            onward = letters.forwarded(message, source.partition, offset)
            unfit = letters.UNREADABLE if stream is None else None
            if objection := unfit or letters.objection(meeting, onward, 0, rejected):
                self._mail.set_aside(message, letters.Origin(source.partition, offset), *objection)
                continue
            if stream not in partitions:
                name = str(stream).encode(errors="backslashreplace")
                partitions[stream] = meeting.at(zlib.crc32(name))
            self._mail.messages[partitions[stream]].append(onward)

    def _offsets(self) -> dict[TopicPartition, int]:
        """Of each partition's first message that is not yet passed on."""
        waiting = {tp: self._merge.waiting(tp) for tp in self.positions}
        return {p: waiting[p][0][1] if waiting[p] else at for p, at in self.positions.items()}

    def finish(self) -> bool:
        return False

    def commit(self) -> None:
        reached, singly = self._offsets(), NUMBER in self._context.rejected
        self._outbox.commit(self._mail.messages, reached, singly=singly)
        self._context.metrics.count_dead(self._mail.dead)
        self._context.metrics.skipped.inc(self._skipped)
        self._committed, self._committed_at = reached, time.monotonic()
        self._mail, self._skipped = self._new_mail(), 0

    def close(self) -> None:
        self._held.close()
