"""The streams of one partition or file: bounded in number, counted and controlled together."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import groupby
from typing import Any

from streamfilter.base.arrays import Floats
from streamfilter.base.errors import UserError
from streamfilter.base.verdicts import Role, Verdicts
from streamfilter.codecs.cells import LONGEST_NAME
from streamfilter.config.settings import WHOLE_FILE, Settings
from streamfilter.config.settings.input import ONE_STREAM
from streamfilter.pipeline.batch import Batch, Encode
from streamfilter.pipeline.delay import HeldRows, Judged, is_set
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.tally import Tally

Observer = Callable[[str, Sequence[str], Any, Floats, Verdicts], object]
StoredModel = Mapping[str, bytes]  # filters' snapshots, by the name of their stream

FEW_RECORDS = 10  # streams that reach their limit with no more than this are not warming up


class Streams:
    """Idleness is counted in records, so that neither the clock nor the batch size matters."""

    def __init__(
        self, settings: Settings, model: StoredModel | None = None, observer: Observer | None = None
    ) -> None:
        self.settings, self.model, self.observer = settings, model or {}, observer
        self.by_name: OrderedDict[str, Stream] = OrderedDict()  # the longest idle first
        self.clock = 0  # records so far
        self.tally = Tally()
        self.counting, self.tracking = True, False  # of verdicts, and of incidents
        self._news: list[Incident] = []
        self._evicted: list[Stream] = []  # whose incidents are still to close
        self.notes: dict[str, str] = {}  # warnings for the user, by topic
        self.headings: dict[str, str] = {}  # what the columns of a long table are
        self.evict: Callable[[str], bool] = lambda name: True  # False: it cannot give way now
        self.delayed = is_set(settings.delay)
        self.holding: dict[Stream, HeldRows] = {}  # the streams that may have rows held
        # Live, a stream's rows must be out before it can be evicted, as its state goes with it.
        self.longest_wait = settings.limits.idle // (1 if settings.delay == WHOLE_FILE else 2)

    def admit(self, name: str, records: int = 1) -> Stream | None:
        """The stream of the next record, or None past the limit. Further records may follow it."""
        if len(name) > LONGEST_NAME:
            name = f"{name[:100]}~{sha256(name.encode(errors='replace')).hexdigest()}"
        stream = self.by_name.get(name) or self._open(name)
        self.clock += records
        if stream is None:
            self.tally.passed["streams"] += records
            return None
        self.by_name.move_to_end(name)
        stream.seen, stream.changed = self.clock, True
        return stream

    def group(self, names: Iterable[str | None]) -> dict[Stream | None, list[int]]:
        """The places of a batch's records, by stream. Those named None are left out."""
        groups: dict[Stream | None, list[int]] = {}
        start = 0
        for name, run in groupby(names):
            stop = start + len(list(run))
            while name is not None and start < stop:
                size = stop - start if name in self.by_name else 1  # room may come within a run
                groups.setdefault(self.admit(name, size), []).extend(range(start, start + size))
                start += size
            start = stop
        return groups

    def _open(self, name: str) -> Stream | None:
        if len(self.by_name) >= self.settings.limits.streams and not self._make_room():
            return None
        stream = self.by_name[name] = Stream(name, self.settings)
        if snapshot := _snapshot_for(name, self.model):
            stream.adopt(snapshot)
        elif self.model:
            self.note("model", f"The model has no stream {name[:80]!r}, which learns afresh.")
        return stream

    def _make_room(self) -> bool:
        limits = self.settings.limits
        if "streams" not in self.notes:
            cold = self.clock <= FEW_RECORDS * limits.streams
            self.notes["streams"] = (
                f"There are over {limits.streams:,} streams"
                + (", with so few records each that nothing warms up. " if cold else ". ")
                + "Records of further ones pass through unjudged. Set input.stream to the field "
                f"that groups the records, or to {ONE_STREAM}; or raise limits.streams."
            )
        idlest = next(iter(self.by_name.values()))
        if self.clock - idlest.seen < limits.idle or not self.evict(idlest.name):
            return False
        self.tally.add(idlest.count())
        self.tally.evicted += 1
        del self.by_name[idlest.name]
        self._evicted += [idlest] * self.tracking
        return True

    def note(self, topic: str, sentence: str) -> None:
        self.notes.setdefault(topic, sentence)

    def note_overflow(self) -> None:
        self.tally.passed["sensors"] += 1
        limit = self.settings.limits.sensors
        self.note(
            "sensors",
            f"A stream has over {limit:,} sensors, and the rest pass through unjudged. "
            "Choose among them with input.sensors or input.ignore, or split it with input.stream.",
        )

    def clean(self, stream: Stream, rows: Any, decode: Callable[..., Batch], *source: Any) -> None:
        """The one way. `decode(stream, some of the rows, *source)` makes each batch."""
        start, presence = 0, stream.presence
        while start < len(rows):
            stop = start + presence.review_at - presence.rows
            batch, start = decode(stream, rows[start:stop], *source), stop
            if not len(batch.raw):  # such as tags that all came late
                batch.encode(stream, batch, Verdicts.empty(*batch.raw.shape))
            elif self.delayed:
                held = stream.held or HeldRows(stream.filter, self.settings.delay)
                self.holding[stream] = stream.held = held
                self._finish_all(stream, held.add(batch, self.longest_wait))
            else:
                self._finish(stream, batch, stream.filter.process(batch.rows))
            if presence.rows == presence.review_at and (gone := stream.review()):
                self.retire(stream, gone)

    def retire(self, stream: Stream, sensors: list[str]) -> None:
        self.flush([stream])
        self.tally.add(stream.count())
        self._news += stream.retire(sensors)

    def _finish(self, stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
        """Pass on final verdicts."""
        batch.amend(verdicts)
        if self.counting:
            if stream.backlog.sensors != batch.sensors:
                self.tally.add(stream.count())
                stream.backlog.sensors = batch.sensors
            if stream.backlog.add(verdicts) or self.by_name.get(stream.name) is not stream:
                self.tally.add(stream.count())
        if self.tracking:
            self._news += stream.tracker.add(batch.sensors, batch.rows.times, batch.raw, verdicts)
        if self.observer:
            self.observer(stream.name, batch.sensors, batch.stamps, batch.raw, verdicts)
        batch.encode(stream, batch, verdicts)

    def _finish_all(self, stream: Stream, judged: Judged) -> None:
        stream.changed = True
        for batch, verdicts in judged:
            self._finish(stream, batch, verdicts)

    def flush(self, streams: Iterable[Stream] | None = None) -> None:
        """Give held rows their verdicts now."""
        for stream in list(self.holding if streams is None else streams):
            if held := self.holding.pop(stream, None):
                self._finish_all(stream, held.flush())

    def release(self, now: int) -> int:
        """Flush the streams that keep others waiting. Returns the first place still held, or `now`.

        `now` is the least place that a further row can have.
        """
        if not self.holding:
            return now
        self.flush(s for s, held in self.holding.items() if held.is_overdue(now, self.longest_wait))
        return min((held.oldest for held in self.holding.values() if held.batches), default=now)

    def restore(self, stream: Stream, state: dict[str, Any], encode: Encode) -> None:
        """Take back a stream's held rows. Under another delay they wait no longer."""
        self.holding[stream] = stream.held = HeldRows.restore(state, stream.filter, encode)
        if stream.held.delay != self.settings.delay:
            self.flush([stream])
            stream.held = None

    def take_incidents(self) -> list[Incident]:
        """Those that have opened or closed since the last call, each stream's in their order."""
        for stream in self._evicted:
            self._news += stream.tracker.finish(all_over=True)
        news, self._news, self._evicted = self._news, [], []
        return news

    def open_incidents(self) -> list[Incident]:
        return [found for stream in self.by_name.values() for found in stream.tracker.open.values()]

    def settle(self) -> None:
        """Bring every tally up to date."""
        for stream in self.by_name.values():
            if stream.backlog:
                self.tally.add(stream.count())

    def reset_counts(self) -> None:
        self.tally = Tally()
        for stream in self.by_name.values():
            stream.reset_counts()

    def columns(self) -> dict[str, str]:
        """What each field is taken for. Being judged in any one stream counts."""
        others, judged = dict(self.headings), {}
        for stream in self.by_name.values():
            others.update(stream.fields.others())
            roles = stream.filter.roles()
            for name in stream.fields.sensors:
                judged[name] = roles.get(name, Role.LEARNING).name.lower()
        return others | judged

    def export(self, stream: str | None = None) -> dict[str, bytes]:
        return {found.name: found.filter.snapshot() for found in self._select(stream)}

    def freeze(self, frozen: bool, stream: str | None = None) -> list[str]:
        """Stop or resume refits."""
        return self._change(self._select(stream), lambda s: setattr(s.filter, "frozen", frozen))

    def trust(self, sensor: str, stream: str | None = None) -> list[str]:
        """End a sensor's repair."""
        having = [found for found in self._select(stream) if sensor in found.columns]
        return self._change(having, lambda found: found.filter.trust(sensor))

    def refit(self, stream: str | None = None) -> list[str]:
        """Fit now. A stream with too few rows is left out, and is an error if all are."""
        done, refusal = [], None
        for found in self._select(stream):
            try:
                done += self._change([found], lambda found: found.filter.refit())
            except UserError as error:
                refusal = error
        if refusal and not done:
            raise refusal
        return done

    def adopt(self, model: StoredModel, stream: str | None = None) -> list[str]:
        """Swap stored models into running streams."""
        snapshots = {found: _snapshot_for(found.name, model) for found in self._select(stream)}
        having = [found for found, snapshot in snapshots.items() if snapshot]
        return self._change(having, lambda found: found.adopt(snapshots[found]))

    def _select(self, name: str | None) -> list[Stream]:
        return [stream for stream in self.by_name.values() if name in (None, stream.name)]

    def _change(self, streams: list[Stream], change: Callable[[Stream], object]) -> list[str]:
        for stream in streams:
            change(stream)
            stream.changed = True
        return [stream.name for stream in streams]


def _snapshot_for(name: str, model: StoredModel) -> bytes:
    """A stream's own snapshot, else the model's unnamed or only one. Empty with none."""
    only = next(iter(model.values())) if len(model) == 1 else b""
    return model.get(name) or model.get("") or only
