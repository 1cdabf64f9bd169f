"""Tag messages of all streams, on their way into rows and out again."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from streamfilter.codecs.editing import Codec
from streamfilter.codecs.gateways.mapping import TagMapping, TagReader
from streamfilter.codecs.gateways.writer import TagWriter
from streamfilter.codecs.quality import unjudged
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams
from streamfilter.pipeline.tags.joiner import AddedTicket, Joiner
from streamfilter.pipeline.tags.queue import Message

__all__ = ["AddedTicket", "Message", "TagPipeline"]

LEAST_PATIENCE, FIRST_PATIENCE = 2.0, 10.0  # seconds; the second holds until a period is known


class TagPipeline:
    def __init__(
        self,
        streams: Streams,
        mapping: TagMapping,
        codec: Codec,
        added_ticket: AddedTicket,
        live: bool = True,
    ) -> None:
        """Where the input is not `live`, nothing is gained by closing a row early."""
        self.live = live
        self.streams, self.codec, self.added_ticket = streams, codec, added_ticket
        self.reader = TagReader(mapping, streams.settings)
        self.writer = TagWriter(mapping, codec, streams.settings)
        self.joiners: dict[str, Joiner] = {}
        self._silence = max(streams.settings.limits.idle // 10, 1)  # records
        # In their order, and each with the clock: a queue's releases, or a lone message.
        self.ready: deque[tuple[int, Joiner | None, Any]] = deque()
        self._closing: dict[Joiner, None] = {}  # those that may have rows to judge
        self._format_1 = False
        streams.evict = self._evict

    def process(self, messages: Iterable[Message], contents: Iterable[Any]) -> list[Message]:
        """Take messages, and return those that are now ready."""
        for message, content in zip(messages, contents, strict=True):
            if content is None:
                self._add_tombstone(message)
            else:
                self._add(message, content)
        return self._judge()

    def _judge(self, flush: bool = False) -> list[Message]:
        """Rows are judged together, but messages leave in the order in which they were released."""
        closing, self._closing, out = self._closing, {}, list[Message]()
        for closer in closing:
            closer.judge()
        if flush:
            self.streams.flush()
        held = self.streams.release(self.streams.clock)
        waiting = any(rows.batches for rows in self.streams.holding.values())
        while self.ready and not (waiting and self.ready[0][0] >= held):
            _, joiner, released = self.ready.popleft()
            if joiner:
                joiner.stream.changed = True
            out += joiner.queue.take(released) if joiner else [released]
        return out

    def _note_progress(self, joiner: Joiner) -> None:
        self._closing[joiner] = None
        if joiner.queue.released > joiner.noted:
            joiner.noted = joiner.queue.released
            self.ready.append((self.streams.clock, joiner, joiner.noted))

    def _add(self, message: Message, content: Any) -> None:
        key = message[0]
        stream = self.streams.admit(self.reader.stream_of(key, content))
        if stream is None:
            self.ready.append((self.streams.clock, None, self._marked(message, content, "streams")))
        else:
            readings = self.reader.readings(key, content)
            if not readings:
                self.streams.tally.passed["no_readings"] += 1
                self._note_format()
                message = self._marked(message, content, "no_readings")
            elif readings[0].grade is None:
                self.streams.note(
                    "codes",
                    "The source's quality codes are not understood, so its readings count as good."
                    " Name their convention in input.codes: 0 is good in opcua, but bad in opcda.",
                )
            joiner = self.joiner(stream)
            joiner.add(message, readings)
            self._note_progress(joiner)
        if self.streams.clock % self._silence == 0:
            self._flush_silent()

    def _add_tombstone(self, message: Message) -> None:
        """It must not overtake its key's earlier messages, so it queues behind them."""
        for joiner in self._waiting():
            if message[0] in joiner.queue.keys:
                joiner.stream.changed = True
                joiner.add(message, [])
                return self._note_progress(joiner)
        self.ready.append((self.streams.clock, None, message))

    def locate(self, key: Any, content: Any) -> tuple[str, float | None]:
        times = (r.time for r in self.reader.readings(key, content) if r.time is not None)
        return self.reader.stream_of(key, content), min(times, default=None)

    def flush(self) -> list[Message]:
        for joiner in self._waiting():
            joiner.flush()
            self._note_progress(joiner)
        return self._judge(flush=True)

    def patience(self) -> float | None:
        """Long enough that the slowest stream's next row would have come."""
        spans = [
            FIRST_PATIENCE if rows.period is None else rows.period + rows.wait
            for rows in (joiner.assembler for joiner in self._waiting())
        ]
        return max(*spans, LEAST_PATIENCE) if spans else None

    def state(self, name: str) -> dict[str, Any] | None:
        return self.joiners[name].state() if name in self.joiners else None

    def restore(self, stream: Stream, state: dict[str, Any]) -> None:
        self.joiner(stream).restore(state)

    def held(self) -> list[Any]:
        return [(clock, j and j.stream.name, released) for clock, j, released in self.ready]

    def restore_held(self, held: list[Any]) -> None:
        self.ready = deque(
            (clock, None, tuple(what)) if name is None else (clock, self.joiners[name], what)
            for clock, name, what in held
        )

    def replay_format_1(self, replaying: bool) -> None:
        """Close rows when the release that stored format 1 did, until the next snapshot.

        A replay of its journal must hold back the same messages, or some would be lost.
        """
        self._format_1 = replaying
        for joiner in self.joiners.values():
            joiner.assembler.format_1 = replaying

    def joiner(self, stream: Stream) -> Joiner:
        if stream.name not in self.joiners:
            self.joiners[stream.name] = Joiner(self.streams, stream, self.writer, self.added_ticket)
            assembler = self.joiners[stream.name].assembler
            assembler.format_1 = self._format_1
            assembler.closes_early &= self.live
        return self.joiners[stream.name]

    def _waiting(self) -> list[Joiner]:
        return [joiner for _, joiner in sorted(self.joiners.items()) if joiner.queue]

    def _evict(self, name: str) -> bool:
        if name in self.joiners and self.joiners[name].queue:
            return False
        self.joiners.pop(name, None)
        return True

    def _flush_silent(self) -> None:
        for joiner in self._waiting():
            if self.streams.clock - joiner.stream.seen >= self._silence:
                name = joiner.stream.name[:80]
                self.streams.note(
                    "silent", f"The stream {name!r} fell silent while others went on."
                )
                joiner.flush()
                self._note_progress(joiner)

    def _marked(self, message: Message, content: Any, reason: str) -> Message:
        key, body, ticket = message
        if type(content) is list:  # it has no place for a mark
            return message
        return key, self.codec.write(body, None, unjudged(reason)), ticket

    def _note_format(self) -> None:
        if self.streams.tally.passed["no_readings"] == min(self.streams.clock, 10):
            self.streams.note(
                "format",
                "Messages in which input.format finds no reading pass through unjudged. "
                "`streamfilter check` shows how they are understood, and suggests a format.",
            )
