"""Brings the tags of a stream together, from all input partitions, in the repartition topic."""

import time
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, closing

import numpy as np

from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service import letters
from streamfilter.service.kafka.transport import Batch, Message, Place, Reader
from streamfilter.service.merge import Merge
from streamfilter.service.outbox import Outbox
from streamfilter.service.task import Context

FULL = 20_000  # messages of one partition that may wait for the others
Routed = tuple[Place, int, str, Message]  # where it came from, its offset, and its stream


class Router:
    """One replica runs it for the whole group, since only one reader can merge by event time."""

    streams = 0

    def __init__(self, context: Context, partitions: int) -> None:
        self._context = context
        self._route = MessagePipeline(context.settings).route
        self.positions = {Place(context.kafka.input, p): 0 for p in range(partitions)}
        self._merge: Merge[Place, Routed] = Merge(self.positions, time.monotonic())
        self._released: list[Routed] = []
        self._held = ExitStack()

    def fetch(self) -> None:
        self._outbox = self._held.enter_context(closing(Outbox(self._context, "router")))
        with closing(self._context.cluster.reader()) as reader:
            for place in self.positions:
                bookmark = reader.bookmark(place)
                self.positions[place] = bookmark.offset if bookmark else reader.span(place).start

    def restore(self) -> bool:
        return False

    def step(self, batches: Mapping[Place, Batch], reader: Reader) -> bool:
        now = time.monotonic()
        for place in self.positions.keys() & batches.keys():
            messages, offsets = batches[place]
            streams, times = zip(*[self._route(m[0], m[1]) for m in messages], strict=True)
            routed = zip([place] * len(offsets), offsets, streams, messages, strict=True)
            self._merge.add(place, routed, np.array(times, float), now)
            self.positions[place] = offsets[-1] + 1
        self._released = self._merge.release([p for p in self.positions if reader.lag(p) != 0], now)
        full = {place for place in self.positions if len(self._merge.waiting(place)) > FULL}
        reader.pause(full, True)
        reader.pause(self.positions.keys() - full, False)
        return bool(self._released)

    def finish(self) -> bool:
        return False

    def commit(self) -> None:
        context = self._context
        meeting = context.topics["repartition"]
        mail = letters.Mail(context.kafka.input, context.topics["dead_letter"])
        offsets, places = {}, {}
        for source, offset, stream, message in self._released:
            offsets[source] = offset + 1
            onward = letters.forwarded(message, source.partition, offset)
            if stream not in places:
                places[stream] = meeting.at(zlib.crc32(stream.encode(errors="backslashreplace")))
            if letters.size(onward) <= meeting.limit:
                mail.messages[places[stream]].append(onward)
            else:
                origin = letters.Origin(source.partition, offset)
                mail.set_aside(message, origin, *letters.too_large_for(meeting))
        self._outbox.commit(mail.messages, offsets)
        context.metrics.count_dead(mail.dead)

    def close(self) -> None:
        self._held.close()
