"""Rows that wait while the filter looks ahead.

Output keeps the input's order, so one stream's held rows keep back the later rows of all others.
The rules that cut such a wait short count records, so that the size of a batch changes nothing.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Verdicts
from streamfilter.config.settings import WHOLE_FILE
from streamfilter.config.settings.input import seconds
from streamfilter.filter.filter import Filter
from streamfilter.filter.lookahead import LookAhead
from streamfilter.pipeline.batch import Batch, Encode

Judged = Iterator[tuple[Batch, Verdicts]]

FIRST_SILENCE = 20  # records without one of its own, after which a stream is flushed
BACKOFF = 4  # a stream that comes back is waited for this many times as long


def is_set(delay: int | str) -> bool:
    return seconds(delay) != 0


class HeldRows:
    """One stream's batches, from their decoding until their final verdicts."""

    def __init__(self, filter: Filter, delay: int | str) -> None:
        self.delay = delay
        limits = (delay, None) if isinstance(delay, int) else (None, seconds(delay))
        self.look_ahead = LookAhead(filter, *limits)
        self.batches: deque[Batch] = deque()
        self.last: int | None = None  # the place of the latest row
        self.silence = np.inf if delay == WHOLE_FILE else FIRST_SILENCE
        self._times = np.empty(0)  # of the latest rows

    @property
    def oldest(self) -> int:
        return int(self.batches[0].places[0])

    @property
    def period(self) -> float:
        """The usual seconds between rows, or 0."""
        steps = np.diff(self._times)
        return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0

    def is_overdue(self, now: int, longest: int) -> bool:
        """Whether the stream is silent, or its oldest row has waited for `longest` records."""
        if not self.batches or self.last is None:
            return False
        old = now - now % _stride(longest) - self.oldest >= longest
        return old or now - self.last >= self.silence

    def add(self, batch: Batch, longest: int) -> Judged:
        """Flushes between two rows wherever it would have, had the batch ended there."""
        places, stride, start = batch.places, _stride(longest), 0
        before = np.append(places[0] if self.last is None else self.last, places[:-1])
        doubtful = (places - before >= self.silence) | (places // stride > before // stride)
        for row in np.flatnonzero(doubtful).tolist():
            silent = places[row] - before[row] >= self.silence
            if silent or places[row] // stride > before[row] // stride:
                yield from self._hold(batch[start:row])
                if self.is_overdue(int(places[row]), longest):
                    yield from self.flush()
                start = row
                self.silence *= BACKOFF if silent else 1
        yield from self._hold(batch[start:] if start else batch)

    def flush(self) -> Judged:
        return self._paired(self.look_ahead.flush())

    def _hold(self, batch: Batch) -> Judged:
        if len(batch.raw):
            self.batches.append(batch)
            self.last = int(batch.places[-1])
            self._times = np.append(self._times, batch.rows.times[-6:])[-6:]
            yield from self._paired(self.look_ahead.process(batch.rows))

    def _paired(self, verdicts: Verdicts) -> Judged:
        """The oldest rows with their verdicts, in the columns that they came with."""
        start, count = 0, len(verdicts.status)
        while start < count:
            batch = self.batches.popleft()
            if len(batch.raw) > count - start:
                self.batches.appendleft(batch[count - start :])
                batch = batch[: count - start]
            cells = slice(start, start + len(batch.raw)), slice(len(batch.sensors))
            yield batch, Verdicts._make(np.ascontiguousarray(f[cells[: f.ndim]]) for f in verdicts)
            start += len(batch.raw)

    def state(self) -> dict[str, Any]:
        names: dict[tuple[str, ...], int] = {}
        batches = [
            {name: getattr(batch, name) for name in Batch.ARRAYS}
            | {"rows": batch.rows._asdict(), "sensors": names.setdefault(batch.sensors, len(names))}
            for batch in self.batches
        ]
        return {
            "delay": self.delay,
            "look_ahead": self.look_ahead.state(),
            "batches": batches,
            "sensors": list(names),
            "last": self.last,
            "silence": self.silence,
            "times": self._times,
        }

    @classmethod
    def restore(cls, state: dict[str, Any], filter: Filter, encode: Encode) -> "HeldRows":
        self, names = cls(filter, state["delay"]), list(map(tuple, state["sensors"]))
        self.look_ahead.restore(state["look_ahead"])
        self.last, self.silence, self._times = state["last"], state["silence"], state["times"]
        for stored in state["batches"]:
            rows, sensors = RowBatch(**stored.pop("rows")), names[stored.pop("sensors")]
            self.batches.append(Batch(rows, sensors, encode, None, **stored))
        return self


def _stride(longest: int) -> int:
    """The records from one look at the rows' age to the next."""
    return max(longest // 5, 1)
