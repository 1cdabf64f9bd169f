"""The cleaning of one partition."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing

from streamfilter.pipeline.messages import Cleaned
from streamfilter.service import letters, recovery
from streamfilter.service.commands import CommandAssembler
from streamfilter.service.kafka.client import Consumer, Message, MessageBatch, TopicPartition
from streamfilter.service.letters import Mail, Origin
from streamfilter.service.logs import REPEAT
from streamfilter.service.outbox import Outbox
from streamfilter.service.recovery import Ticket
from streamfilter.service.state_log import Checkpoint, Entry, StateLog, stored_size
from streamfilter.service.takeover import Takeover, topic_ids
from streamfilter.service.task import Context

log = logging.getLogger(__name__)
OVERHEAD = 3e-4  # seconds for each stream in a step, which a replay saves by joining steps
LONGEST_LOOK = 1.0  # seconds of silence that one step can attest: a stall is no silence


class Partition:
    """A task: it steps its pipeline, and commits the output together with the state."""

    def __init__(self, context: Context, number: int, earlier: "Partition | None") -> None:
        """`earlier` is the task that this replica last had for the partition, if it failed."""
        self._context, self._number, self._earlier = context, number, earlier
        self._committed: int | None = None  # the offset
        topics = context.topics
        source = topics["repartition"].name if "repartition" in topics else context.kafka.input
        self._source, self._control = TopicPartition(source, number), topics["control"].at(number)
        self.positions: dict[TopicPartition, int] = {}
        self._inbox = CommandAssembler()
        self._noted: set[str] = set()
        self._held = ExitStack()
        self._silence = self._warn_at = 0.0
        self._stepped = time.monotonic()
        self._start_commit()

    @property
    def streams(self) -> int:
        return len(self._pipeline.streams.by_name)

    @property
    def latest(self) -> "Partition":
        """The task that has the newest state in memory."""
        return self._earlier or self

    def _start_commit(self) -> None:
        self._mail = Mail(self._context.kafka.input, self._context.topics["dead_letter"])
        self._entry = Entry(0, [], [])
        self._offsets: Sequence[int] = []  # of the entry's messages, in the input
        self._must_checkpoint = self._must_rewrite = False
        self._skipped = 0

    def fetch(self) -> None:
        self._outbox = self._held.enter_context(closing(Outbox(self._context, str(self._number))))
        self._takeover = Takeover(self._context, self._source, self._control)

    def restore(self) -> bool:
        earlier, self._earlier, offset = self._earlier, None, self._takeover.lost_state_at()
        if earlier and offset is not None and earlier.can_go_on(self._context, offset):
            self._inherit(earlier, offset)
        else:
            del earlier
            self._resume()
        del self._takeover
        watching = self._context.metrics.streams.watching(self._number, self._pipeline.streams)
        self._watched = self._held.enter_context(watching)
        return self._must_checkpoint

    def _resume(self) -> None:
        resumed = self._takeover.resume()
        self._log, self._pipeline, self.positions = resumed.log, resumed.pipeline, resumed.positions
        self._must_checkpoint, self._must_rewrite = resumed.moved, resumed.reconfigured
        self._committed, self._skipped = self.positions[self._source], resumed.skipped
        if resumed.leftover:
            self._post(resumed.leftover, [])

    def can_go_on(self, context: Context, offset: int) -> bool:
        """Whether what it has in memory follows on from the group's offset."""
        now, then = (topic_ids(each).get(self._source.topic) for each in (context, self._context))
        known = self._committed is not None and now == then
        return known and offset in (self._committed, self.positions[self._source])

    def _inherit(self, earlier: "Partition", offset: int) -> None:
        """Write the state again from memory, with any output that failed to be committed."""
        log.warning("the state is gone: writing it again", extra={"partition": self._number})
        self._log = StateLog({}, self._context.topics["state"].limit)
        self._pipeline, self.positions = earlier._pipeline, earlier.positions
        if self._context.topics["control"].id != earlier._context.topics["control"].id:
            self.positions[self._control] = 0
        if offset == earlier._committed:
            self._mail, self._entry = earlier._mail, earlier._entry
        self._pipeline.streams.reset_counts()
        self._committed, self._must_checkpoint, self._must_rewrite = offset, True, True

    def step(self, batches: Mapping[TopicPartition, MessageBatch], consumer: Consumer) -> bool:
        pipeline, entry = self._pipeline, self._entry
        self._silence += min(time.monotonic() - self._stepped, LONGEST_LOOK)
        self._stepped = time.monotonic()
        if batch := batches.get(self._source):
            self._receive(batch)
        elif (patience := pipeline.patience) and self._silence > patience:
            entry.flushed = consumer.lag(self._source) == 0
        if stepping := bool(batch) or entry.flushed:
            self._post(*self._process(entry))
        elif self._silence > LONGEST_LOOK:  # or a transaction's marker would count as unread
            self.positions[self._source] = consumer.position(self._source)
            stepping = self.positions[self._source] != self._committed
        if orders := batches.get(self._control):
            self._run(orders)
        for topic in pipeline.streams.notes.keys() - self._noted:
            self._noted.add(topic)
            log.warning(pipeline.streams.notes[topic], extra={"partition": self._number})
        return stepping or self._must_checkpoint

    def _process(self, entry: Entry) -> tuple[Cleaned, list[Ticket]]:
        """Take a step, and note how long it would take in a replay."""
        refits, started = self._refits(), time.monotonic()
        done = recovery.process(self._pipeline, entry)
        seconds = time.monotonic() - started
        if self._refits() == refits:
            seconds -= OVERHEAD * (1 + min(len(entry.messages), self.streams))
        self._log.work += max(seconds, 0)
        return done

    def _refits(self) -> int:
        streams = self._pipeline.streams.by_name.values()
        return sum(sum(stream.filter.refits.values()) for stream in streams)

    def finish(self) -> bool:
        """Leave no journal: the next owner starts sooner, and may run another release."""
        self._must_checkpoint |= self._log.journalled > 0
        return self._must_checkpoint

    def _receive(self, batch: MessageBatch) -> None:
        entry, (messages, offsets, _) = self._entry, batch
        self.positions[self._source] = batch.end
        self._mail.set_aside_unreadable(batch, self._number)
        self._silence, self._watched.heard_at = 0.0, time.time()
        if self._source.topic == self._context.kafka.input or not messages:
            entry.messages, entry.partitions = messages, [self._number] * len(messages)
            self._offsets = offsets
            return
        first = [
            letters.as_first_sent(m, self._number, at)
            for m, at in zip(messages, offsets, strict=True)
        ]
        entry.messages, entry.partitions, self._offsets = map(list, zip(*first, strict=True))

    def _post(self, cleaned: Cleaned, tickets: list[Ticket]) -> None:
        """Address the pipeline's output, which may hold messages of earlier batches."""
        output, mail = self._context.topics["output"], self._mail
        rows = self._context.settings.output.shape == "rows"  # they stay together, in order
        refused: list[tuple[Ticket, Message, str, str]] = [
            (ticket, (key, value, ticket[0], ticket[1]), reason, detail)
            for key, value, ticket, reason, detail in cleaned.dead
        ]
        now, rejected = int(1000 * time.time()), self._context.rejected.get(self._number, {})
        by_partition: dict[int, list[Message]] = defaultdict(list)
        for key, value, ticket in zip(cleaned.keys, cleaned.values, cleaned.tickets, strict=True):
            stamp, headers, partition = ticket
            message = (key, value, stamp, headers and [(name, text) for name, text in headers])
            if objection := letters.objection(output, message, now, rejected):
                refused.append((ticket, message, *objection))
            else:
                by_partition[partition].append(message)
        for partition, messages in by_partition.items():
            mail.messages[output.at(self._number if rows else partition)] += messages
        index = {id(ticket): n for n, ticket in enumerate(tickets)} if refused else {}
        for ticket, written, reason, detail in refused:
            n = index.get(id(ticket))  # None for a message that waited: its input is gone
            message, offset = (
                (written, None) if n is None else (self._entry.messages[n], self._offsets[n])
            )
            mail.set_aside(message, Origin(ticket[2], offset), reason, detail)

    def _run(self, orders: MessageBatch) -> None:
        self.positions[self._control] = orders.end
        for identity, reply in self._inbox.run(orders.messages, self._pipeline).items():
            self._mail.messages[self._control].append(reply.message(identity))
            self._must_checkpoint = True
            facts = {"action": reply.action, "streams": len(reply.streams), "error": reply.error}
            log.info("took an order", extra={"partition": self._number, **facts})

    def commit(self) -> None:
        offset = self._entry.offset = self.positions[self._source]
        input_bytes = stored_size(self._entry.messages)
        tp = self._context.topics["state"].at(self._number)
        state = ((tp, message) for message in self._state(offset, input_bytes))
        singly = self._number in self._context.rejected
        state_bytes = self._outbox.commit(
            self._mail.messages, {self._source: offset}, state, singly
        )
        self._committed = offset
        self._count(input_bytes, state_bytes)
        self._start_commit()

    def _state(self, offset: int, input_bytes: int) -> Iterable[Message]:
        if not (self._must_checkpoint or self._log.checkpoint_due):
            return self._log.journal(self._entry, input_bytes)
        kafka, whole = self._context.kafka, self._must_rewrite
        checkpoint = Checkpoint(
            group=kafka.group_id,
            input=kafka.input,
            source=self._source.topic,
            offset=offset,
            control_offset=self.positions[self._control],
            settings=recovery.cleaning_settings(self._context.settings),
            topic_ids=topic_ids(self._context),
        )
        changes = self._pipeline.snapshot(changed_only=not whole)
        return self._log.checkpoint(checkpoint, changes, whole)

    def _count(self, input_bytes: int, state_bytes: int) -> None:
        metrics, output = self._context.metrics, self._context.kafka.output
        sent = sum(len(each) for tp, each in self._mail.messages.items() if tp.topic == output)
        metrics.messages_in.inc(len(self._entry.messages) + self._mail.dead[letters.BAD_HEADER])
        metrics.skipped.inc(self._skipped)
        metrics.messages_out.inc(sent)
        metrics.input_bytes.inc(input_bytes)
        metrics.state_bytes.inc(state_bytes)
        metrics.commits.inc()
        metrics.last_commit.set_to_current_time()
        metrics.latency.observe([message[2] for message in self._entry.messages if message[2]])
        metrics.count_dead(self._mail.dead)
        if self._mail.dead and time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + REPEAT
            facts = {"topic": self._context.topics["dead_letter"].name, "reasons": self._mail.dead}
            log.warning("set messages aside", extra={"partition": self._number, **facts})

    def close(self) -> None:
        self._held.close()
