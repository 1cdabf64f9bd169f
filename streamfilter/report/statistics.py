"""The first pass over a recording: counts, health, regimes, and the largest incidents."""

from collections import Counter
from heapq import heappush, heappushpop
from typing import Any

import numpy as np

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.models.health import DowntimeHistory, Forecast, Indicators, bad_readings
from streamfilter.pipeline.incidents.incident import Incident
from streamfilter.pipeline.incidents.tracker import Tracker
from streamfilter.report.jumps import JumpFinder
from streamfilter.report.recording import RecordedRows, Recording, StreamRecording

LISTED = {"fault": 700, "event": 150, "doubt": 75, "outage": 75}  # the most incidents of a kind
MAX_REGIMES = 12
MAX_TRAITS = 4  # the sensors named as setting a regime apart


class StreamStatistics:
    """What is known of one stream. Arrays have an entry for each sensor."""

    def __init__(self, recording: StreamRecording) -> None:
        self.recording = recording
        self.sensors = list(recording.sensors)
        width = len(self.sensors)
        self.statuses = np.zeros(len(Status), np.int64)
        self.readings = np.zeros(width, np.int64)
        self.flags = np.zeros((width, len(Flag)), np.int64)
        self.causes = np.zeros((width, len(Cause)), np.int64)
        self.health = Indicators()
        self.jumps = JumpFinder()
        self.forecast: Forecast | None = None
        self._origin = np.full(width, np.nan)  # a typical value, so that sums keep their digits
        self._moments = np.zeros((3, MAX_REGIMES + 1, width))  # count, sum and sum of squares
        self._regime_rows = np.zeros(MAX_REGIMES + 1, np.int64)  # the last is for no regime

    def add(self, block: RecordedRows, bad: Mask) -> None:
        verdicts = block.verdicts
        self.statuses += np.bincount(verdicts.status, minlength=len(self.statuses))[: len(Status)]
        self.readings += (~np.isnan(block.raw) | (verdicts.flag > 0)).sum(axis=0)
        rows, columns = np.nonzero(verdicts.flag)
        np.add.at(self.flags, (columns, verdicts.flag[rows, columns]), 1)
        np.add.at(self.causes, (columns, verdicts.cause[rows, columns]), bad[rows, columns])
        self.health.add(bad)
        self.jumps.add(block.start, block.times)

        good = np.isfinite(verdicts.value) & ~bad
        for column in np.flatnonzero(np.isnan(self._origin) & good.any(axis=0)):
            self._origin[column] = np.median(verdicts.value[good[:, column], column])
        centred = np.where(good, verdicts.value - self._origin, 0).clip(-1e100, 1e100)
        regime = np.where(verdicts.regime < MAX_REGIMES, verdicts.regime, -1)
        member = np.eye(MAX_REGIMES + 1)[regime].T
        self._moments += [member @ good, member @ centred, member @ centred**2]
        self._regime_rows += member.sum(axis=1).astype(np.int64)

    @property
    def bad_share(self) -> Floats:
        """The share of each sensor's readings that were bad."""
        return self.health.downtime / np.maximum(self.readings, 1)

    def level(self) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each sensor's good readings."""
        count, total, squares = self._moments.sum(axis=1)
        mean = total / np.maximum(count, 1)
        return self._origin + mean, np.sqrt((squares / np.maximum(count, 1) - mean**2).clip(0))

    def regimes(self) -> list[dict[str, Any]]:
        """Each regime's rows, and the sensors whose mean in it is furthest from their own."""
        mean, spread = self.level()
        described = []
        for regime in np.flatnonzero(self._regime_rows[:-1]):
            count, total, _ = self._moments[:, regime]
            here = self._origin + total / np.maximum(count, 1)
            apart = np.where(
                (count > 0) & (spread > 0), (here - mean) / (spread + (spread == 0)), 0
            )
            traits = [
                {"sensor": self.sensors[c], "mean": float(here[c]), "usual": float(mean[c])}
                for c in np.argsort(-abs(apart))[:MAX_TRAITS]
                if abs(apart[c]) > 0.3
            ]
            rows = int(self._regime_rows[regime])
            described.append({"number": int(regime), "rows": rows, "traits": traits})
        return described


class Statistics:
    """All streams, with the heaviest incidents of each kind."""

    def __init__(self, recording: Recording) -> None:
        self.rows_left_out = recording.rows_left_out
        self.counts: Counter[str] = Counter()  # of incidents, by kind
        self._heaps: dict[str, list[tuple[float, int, Incident]]] = {kind: [] for kind in LISTED}
        self.streams = [
            self._scan(rows, recording.on_change) for rows in recording.streams.values()
        ]
        kept = sorted((entry for heap in self._heaps.values() for entry in heap), reverse=True)
        self.incidents = [incident for _, _, incident in kept]
        self.unlisted = {kind: self.counts[kind] - len(self._heaps[kind]) for kind in LISTED}

    def total(self, flag: Flag) -> int:
        return sum(int(stream.flags[:, flag].sum()) for stream in self.streams)

    def ranking(self) -> list[tuple[int, int]]:
        """Every (stream, column), the most troubled first."""
        keys = [
            (-bad_share, -suspect, s, column)
            for s, stream in enumerate(self.streams)
            for column, (bad_share, suspect) in enumerate(
                zip(stream.bad_share.tolist(), stream.flags[:, Flag.SUSPECT].tolist(), strict=True)
            )
        ]
        return [key[2:] for key in sorted(keys)]

    def _scan(self, recording: StreamRecording, on_change: bool) -> StreamStatistics:
        stream, history = StreamStatistics(recording), DowntimeHistory()
        tracker, faults = Tracker(recording.name, holes=not on_change), self._heaps["fault"]
        for block in recording.blocks():
            bad = bad_readings(block.verdicts.flag, block.verdicts.cause)
            stream.add(block, bad)
            history.add(bad)
            tracker.lightest = faults[0][0] if len(faults) == LISTED["fault"] else 0.0
            news = tracker.add(stream.sensors, block.times, block.raw, block.verdicts)
            self._keep([incident for incident in news if not incident.open])
        self._keep(tracker.finish())
        self.counts["fault"] += tracker.left_out
        stream.forecast = history.forecast() if history.downtime.any() else None
        return stream

    def _keep(self, incidents: list[Incident]) -> None:
        for incident in incidents:
            self.counts[incident.kind] += 1
            heap, entry = (
                self._heaps[incident.kind],
                (incident.weight, -self.counts.total(), incident),
            )
            (heappush if len(heap) < LISTED[incident.kind] else heappushpop)(heap, entry)
