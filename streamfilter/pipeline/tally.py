"""Counts for summaries and metrics."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamfilter.base.arrays import Codes, Mask
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.quality import CAUSES, FLAGS, STATUSES

MOST_SENSORS = 2000  # the flags of further sensors are counted as "other"


class Tally:
    def __init__(self) -> None:
        self.rows: Counter[str] = Counter()  # by status
        self.anomalies = 0
        self.flags: Counter[tuple[str, str, str]] = Counter()  # by sensor, flag and cause
        self.dead: Counter[str] = Counter()  # by reason
        self.passed: Counter[str] = Counter()  # unjudged, by reason
        self.added = 0  # messages for tags that did not come
        self.evicted = 0
        self._sensors: set[str] = set()

    def add(self, other: "Tally") -> None:
        """Take in another tally's rows and flags."""
        self.rows.update(other.rows)
        self.anomalies += other.anomalies
        for (sensor, flag, cause), count in other.flags.items():
            if len(self._sensors) < MOST_SENSORS:
                self._sensors.add(sensor)
            self.flags[sensor if sensor in self._sensors else "other", flag, cause] += count

    @classmethod
    def of(
        cls, sensors: Sequence[str], status: Codes, anomaly: Mask, flag: Codes, cause: Codes
    ) -> "Tally":
        self = cls()
        counts = np.bincount(status).tolist()
        self.rows.update({word: n for word, n in zip(STATUSES, counts, strict=False) if n})
        self.anomalies = int(np.count_nonzero(anomaly))
        at = np.flatnonzero(flag != 0)
        shape = (len(sensors), len(FLAGS), len(CAUSES))
        kinds = ((at % max(len(sensors), 1)) * shape[1] + flag.flat[at]) * shape[2] + cause.flat[at]
        for kind, count in zip(*np.unique(kinds, return_counts=True), strict=True):
            rest, why = divmod(int(kind), shape[2])
            sensor, what = divmod(rest, shape[1])
            self.flags[sensors[sensor], FLAGS[what], CAUSES[why]] = int(count)
        return self


class Backlog:
    """Verdicts not yet counted. Counting has a fixed cost that a row or two would not repay."""

    FULL = 16_384  # readings

    def __init__(self) -> None:
        self._parts = [bytearray() for _ in range(4)]
        self.sensors: tuple[str, ...] = ()  # the same for all its rows

    def __bool__(self) -> bool:
        return bool(self._parts[0])

    def add(self, verdicts: Verdicts) -> bool:
        """True once there is enough to count."""
        status, anomaly, flag, cause = self._parts
        status += verdicts.status.tobytes()
        anomaly += verdicts.anomaly.tobytes()
        flag += verdicts.flag.tobytes()
        cause += verdicts.cause.tobytes()
        return len(flag) + len(status) >= self.FULL

    def take(self) -> tuple[Codes, Mask, Codes, Codes]:
        status, anomaly, flag, cause = (np.frombuffer(part, np.uint8) for part in self._parts)
        self._parts = [bytearray() for _ in range(4)]
        shape = (len(status), len(flag) // len(status))
        return status, anomaly.view(bool), flag.reshape(shape), cause.reshape(shape)
