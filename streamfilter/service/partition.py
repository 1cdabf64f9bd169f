"""The cleaning of one partition."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from streamfilter.base.errors import UserError
from streamfilter.config.settings import Settings
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.messages import Cleaned
from streamfilter.service import commands, interfaces, recovery
from streamfilter.service.incidents import incident_message
from streamfilter.service.interfaces import DeadMessage, Input, Message, Objection, Output, Position
from streamfilter.service.logs import REPEAT
from streamfilter.service.metrics import Metrics
from streamfilter.service.recovery import Ticket
from streamfilter.service.state_log import Change, Checkpoint, Entry, StateLog, stored_size

log = logging.getLogger(__name__)
OVERHEAD = 3e-4  # seconds for each stream in a step, which a replay saves by joining steps
LONGEST_GAP = 1.0  # seconds between two steps that count as silence: a stall is no silence


class Partition:
    """Steps its pipeline, and commits the output together with the state.

    After any failure it is closed, and a new one starts from the last commit.
    """

    def __init__(
        self,
        number: int,
        settings: Settings,
        model: Mapping[str, bytes] | None,
        transport: interfaces.Transport,
        metrics: Metrics,
        earlier: "Partition | None",  # the one that failed
    ) -> None:
        self._number, self._settings, self._model = number, settings, model
        self._transport, self._metrics, self._earlier = transport, metrics, earlier
        self._committed: Position | None = None
        self._commands, self._resources = commands.CommandAssembler(), ExitStack()
        self._noted: set[str] = set()
        self._silence = self._warn_at = 0.0
        self._stepped = time.monotonic()
        self._start_commit()

    @property
    def streams(self) -> int:
        return len(self._pipeline.streams.by_name)

    @property
    def latest(self) -> "Partition":
        """Whichever has the newest state in memory."""
        return self._earlier or self

    def _start_commit(self) -> None:
        self._input, self._output = Input([], [], [], [], []), Output()
        self._entry = Entry([], [])
        self._must_checkpoint = self._must_rewrite = False

    def fetch(self) -> None:
        opened = self._resources.enter_context(self._transport.open(self._number))
        self._source, self._sink, self._store = opened
        self._stored = self._store.read()

    def restore(self) -> bool:
        """Get ready to step. Returns whether there is anything to commit first."""
        self._log = StateLog(self._stored, self._store.limit)
        try:
            if not self._take_from_memory():
                self._take_from_store()
        except UserError as error:
            if self._store.read() != self._stored:
                raise interfaces.Unavailable("another replica is writing this state") from None
            raise UserError(f"cannot use the state in {self._store.name}: {error}") from None
        self._stored, streams = {}, self._pipeline.streams
        streams.reset_counts()
        self._maintenance_ends = commands.next_end(streams)
        watching = self._metrics.streams.watching(self._number, streams)
        self._watched = self._resources.enter_context(watching)
        return self._must_checkpoint

    def _take_from_store(self) -> None:
        settings = self._settings
        self._pipeline, position = recovery.recover(self._log, self._stored, settings, self._model)
        self._source.resume(position)
        self._committed, self._must_rewrite = position, self._pipeline.settings is not settings
        self._must_checkpoint = self._must_rewrite or self._source.position != position
        if self._must_rewrite:
            log.info("the settings have changed", extra={"partition": self._number})
            self._pipeline, released = recovery.reconfigure(self._pipeline, settings, self._model)
            self._post(released, [])

    def _take_from_memory(self) -> bool:
        """If the stored state is gone, go on from the earlier partition's, and write it again."""
        earlier, self._earlier = self._earlier, None
        if self._stored or not earlier or not earlier._committed:
            return False
        if self._source.is_committed(earlier._committed):  # its last step is still to be written
            self._input, self._output = earlier._input, earlier._output
        elif not self._source.is_committed(earlier._source.position):
            return False
        log.warning("the state is gone: writing it again", extra={"partition": self._number})
        self._source.resume(earlier._source.position)
        self._pipeline, self._committed = earlier._pipeline, earlier._committed
        self._must_checkpoint = self._must_rewrite = True
        return True

    def step(self) -> bool:
        """Work on what was polled. Returns whether there is anything to commit."""
        pipeline, taken = self._pipeline, self._source.take()
        self._input, self._output.dead = taken, list(taken.unreadable)
        entry = self._entry = Entry(taken.messages, taken.partitions)
        self._silence += min(time.monotonic() - self._stepped, LONGEST_GAP)
        self._stepped = time.monotonic()
        if taken.messages:
            self._silence, self._watched.heard_at = 0.0, time.time()
        elif (patience := pipeline.patience) and self._silence > patience:
            entry.flushed = taken.drained
        if stepping := bool(taken.messages) or entry.flushed:
            self._post(*self._process(entry))
        self._run_commands(taken)
        for topic in pipeline.streams.notes.keys() - self._noted:
            self._noted.add(topic)
            log.warning(pipeline.streams.notes[topic], extra={"partition": self._number})
        changed = self._output.dead or self._source.position != self._committed
        return stepping or self._must_checkpoint or bool(changed)

    def _run_commands(self, taken: Input) -> None:
        streams, now, records = self._pipeline.streams, time.time(), list[Incident]()
        # Behind a backlog, maintenance lasts until the messages of its time are through.
        reached = now if taken.drained else ((taken.messages and taken.messages[-1][2]) or 0) / 1000
        if changed := min(reached, now) >= self._maintenance_ends:
            records += commands.end_maintenance(streams, min(reached, now))
        for identity, packed in self._commands.complete(taken.commands):
            reply, done = commands.run(packed, streams, now)
            self._output.replies.append(reply.message(identity))
            records, changed = records + done, True
            facts = {"action": reply.action, "streams": len(reply.streams), "error": reply.error}
            log.info("ran a command", extra={"partition": self._number, **facts})
        if changed:
            self._tell(records + streams.take_incidents())
            self._must_checkpoint, self._maintenance_ends = True, commands.next_end(streams)

    def _tell(self, incidents: Iterable[Incident]) -> None:
        limit = self._sink.incident_limit
        self._output.incidents += [incident_message(each, limit) for each in incidents]

    def finish(self) -> bool:
        """Leave no journal: the next owner starts sooner, and may run another release."""
        self._must_checkpoint |= self._log.journalled > 0
        return self._must_checkpoint

    def _process(self, entry: Entry) -> tuple[Cleaned, list[Ticket]]:
        """Take a step, and note how long it would take in a replay."""
        refits, started = self._refits(), time.monotonic()
        committed, self._committed = self._committed, None  # if it fails, memory is of no use
        done = recovery.process(self._pipeline, entry)
        self._committed = committed
        seconds = time.monotonic() - started
        if self._refits() == refits:
            seconds -= OVERHEAD * (1 + min(len(entry.messages), self.streams))
        self._log.work += max(seconds, 0)
        return done

    def _refits(self) -> int:
        streams = self._pipeline.streams.by_name.values()
        return sum(sum(stream.filter.refits.values()) for stream in streams)

    def _post(self, cleaned: Cleaned, tickets: list[Ticket]) -> None:
        """Address the pipeline's output, which may hold messages of earlier steps."""
        messages: list[Message] = [
            (key, value, stamp, headers and [(name, text) for name, text in headers])
            for key, value, (stamp, headers, _) in zip(*cleaned[:3], strict=True)
        ]
        dead: list[tuple[Ticket, Message, Objection]] = [
            (ticket, (key, value, ticket[0], ticket[1]), (reason, detail))
            for key, value, ticket, reason, detail in cleaned.dead
        ]
        self._tell(cleaned.incidents)
        objections, by_partition = self._sink.objections(messages), self._output.messages
        rows = self._settings.output.shape == "rows"  # they stay together, in order
        for n, (message, ticket) in enumerate(zip(messages, cleaned.tickets, strict=True)):
            if n in objections:
                dead.append((ticket, message, objections[n]))
            else:
                by_partition.setdefault(self._number if rows else ticket[2], []).append(message)
        index = {id(ticket): n for n, ticket in enumerate(tickets)} if dead else {}
        for ticket, written, objection in dead:
            at = index.get(id(ticket))  # None for a message that waited: its input is gone
            message = written if at is None else self._input.messages[at]
            offset = None if at is None else self._input.offsets[at]
            self._output.dead.append(DeadMessage(message, ticket[2], offset, objection))

    def commit(self) -> None:
        position, input_bytes = self._source.position, stored_size(self._input.messages)
        self._sink.send(self._output)
        state_bytes = self._store.write(self._state(position, input_bytes))
        self._source.commit()
        self._committed = position
        self._count(input_bytes, state_bytes)
        self._start_commit()

    def _state(self, position: Position, input_bytes: int) -> Iterable[Change]:
        if not (self._must_checkpoint or self._log.checkpoint_due):
            self._entry.offsets = position.offsets
            return self._log.journal(self._entry, input_bytes)
        checkpoint = Checkpoint(position, recovery.cleaning_settings(self._settings))
        changes = self._pipeline.snapshot(changed_only=not self._must_rewrite)
        return self._log.checkpoint(checkpoint, changes, self._must_rewrite)

    def _count(self, input_bytes: int, state_bytes: int) -> None:
        metrics, taken, dead = self._metrics, self._input, self._output.dead
        metrics.messages_in.inc(len(taken.messages) + len(taken.unreadable))
        metrics.messages_out.inc(sum(map(len, self._output.messages.values())))
        metrics.input_bytes.inc(input_bytes)
        metrics.state_bytes.inc(state_bytes)
        metrics.commits.inc()
        metrics.last_commit.set_to_current_time()
        metrics.latency.observe([message[2] for message in taken.messages if message[2]])
        metrics.count_dead(dead)
        if dead and time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + REPEAT
            reasons = Counter(each.objection[0] for each in dead)
            log.warning("wrote dead letters", extra={"partition": self._number, "reasons": reasons})

    def close(self) -> None:
        self._resources.close()
