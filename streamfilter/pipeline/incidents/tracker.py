"""One stream's incidents, from its final verdicts. The size of a batch changes none."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.quality import CAUSES
from streamfilter.pipeline.incidents import reasons
from streamfilter.pipeline.incidents.incident import Incident, identify
from streamfilter.pipeline.incidents.runs import (
    BRIDGE,
    BRIEF,
    CLOCK,
    CLOSING,
    DOUBT,
    EVENT,
    FIRST_SENSOR,
    IDLE,
    LASTING,
    LEVEL,
    OPEN,
    OPENING,
    OUTAGE,
    RUN,
    SPLITTING,
    follow,
    weigh,
)

KINDS = {EVENT: "event", DOUBT: "doubt", OUTAGE: "outage"}


class Tracker:
    """Gives an incident once as it opens and once as it closes.

    Sensors whose gaps start together share one, which closes with the last of them.
    """

    def __init__(self, stream: str, holes: bool = True) -> None:
        """`holes` is whether a long step in time is an outage."""
        self.stream, self.holes = stream, holes
        self.lightest = np.inf  # a fault too brief to open is given as it closes, if heavier
        self.sensors: Sequence[str] = ()
        self.open: dict[str, Incident] = {}  # by id; their sizes are counted as they close
        self._ids: dict[int, str] = {}  # of the open runs, by place
        self._runs, self._levels = np.zeros(FIRST_SENSOR, RUN), np.zeros(0, LEVEL)
        self._clock = np.zeros(1, CLOCK)
        self._clock["latest"] = self._clock["ahead"] = np.nan

    @property
    def left_out(self) -> int:
        """The count of brief faults that were not given."""
        return int(self._clock["brief"][0])

    def add(
        self, sensors: Sequence[str], times: Floats, raw: Floats, verdicts: Verdicts
    ) -> list[Incident]:
        """Later batches may have more sensors, at the end."""
        if new := len(sensors) - len(self._levels):
            self._runs = np.append(self._runs, np.zeros(new, RUN))
            self._levels = np.append(self._levels, np.zeros(new, LEVEL))
        self.sensors, news, row = sensors, list[Incident](), -1
        status, _, p_value, _, _, _, flag, cause, low, high, *_ = verdicts
        rows = times.copy(), np.ascontiguousarray(raw), status, p_value, flag, cause, low, high
        state = self._runs, self._levels, self._clock, self.holes, self.lightest
        while (row := follow(row + 1, *rows, *state)) >= 0:
            for place in self._in_phase(SPLITTING):
                news += self._split(place)
                at = row, place - FIRST_SENSOR
                calm = int(((flag[row] == 0) & ~np.isnan(raw[row])).sum())
                weigh(self._runs[place], flag[at], cause[at], raw[at], low[at], high[at], calm)
            if closing := self._in_phase(CLOSING):
                news += self._close(closing)
            if opening := self._in_phase(OPENING):
                news += self._open(opening)
        return news

    def causes(self) -> dict[str, str]:
        """Of the open faults, by id, as they now seem: an offset may have opened as a spike."""
        faults = (place for place in self._ids if place >= FIRST_SENSOR)
        return {self._ids[place]: CAUSES[self._runs["cause"][place]] for place in faults}

    def _in_phase(self, phase: int) -> list[int]:
        return (self._runs["phase"] == phase).nonzero()[0].tolist()

    def keep(self, kept: Mask) -> list[Incident]:
        """Drop the other sensors, and close their faults."""
        kept = kept[: len(self._levels)]
        stays = np.append([True] * FIRST_SENSOR, kept)
        closed = self._close([place for place in self._in_phase(OPEN) if not stays[place]])
        self._ids = {int(stays[:place].sum()): found for place, found in self._ids.items()}
        self._runs, self._levels = self._runs[stays], self._levels[kept]
        self.sensors = [name for name, stay in zip(self.sensors, kept, strict=True) if stay]
        return closed

    def finish(self, all_over: bool = False) -> list[Incident]:
        """End the stream. Unless `all_over`, an incident that reaches its last row stays open."""
        runs = self._runs
        brief = (runs["phase"] == BRIEF) & (np.arange(len(runs)) >= FIRST_SENSOR)
        listed = brief & (runs["weight"] > self.lightest)
        self._clock["brief"] += (brief & ~listed).sum()
        ending = np.flatnonzero(listed | (runs["phase"] == OPEN)).tolist()
        return self._close(ending, going=(runs["quiet"] == 0) & (not all_over))

    def _open(self, places: list[int]) -> list[Incident]:
        opened: dict[str, Incident] = {}
        for place in places:
            found = self._describe(place)
            self._runs["phase"][place], self._ids[place] = OPEN, found.id
            if found.id not in self.open:
                opened[found.id] = found
                self.open[found.id] = replace(found, sensors=[], readings=0, weight=0.0)
            elif found.id in opened:
                opened[found.id].readings += found.readings
                opened[found.id].sensors += found.sensors
            self.open[found.id].sensors += found.sensors
        return list(opened.values())

    def _close(self, places: list[int], going: Mask | None = None) -> list[Incident]:
        closed: dict[str, Incident] = {}
        for place in places:
            found = self._describe(place)
            self._runs["phase"][place] = IDLE
            self._ids.pop(place, None)
            found.open = going is not None and bool(going[place])
            earlier = closed.get(found.id) or self.open.get(found.id)
            if earlier and found.kind == "fault":
                _join(found, earlier)
            closed[found.id] = found
        going_on = set(self._ids.values())
        for identity, found in closed.items():
            if identity in going_on:
                self.open[identity] = found
            else:
                self.open.pop(identity, None)
        return [found for identity, found in closed.items() if identity not in going_on]

    def _split(self, place: int) -> list[Incident]:
        """End a run of blips before the lasting fault that has followed them."""
        run = self._runs[place]
        end, end_time = run["end"], run["end_time"]
        run["end"], run["end_time"] = run["earlier_end"], run["earlier_time"]
        run["count"] -= LASTING
        run["bursts"] -= 1
        listed = place in self._ids or run["weight"] > self.lightest
        closed = self._close([place]) if listed else []
        run["start"], run["start_time"] = end + 1 - LASTING, run["burst_time"]
        run["end"], run["end_time"], run["count"], run["weight"] = end, end_time, LASTING, LASTING
        run["phase"], run["bridge"], run["bursts"] = OPENING, BRIDGE, 1
        run["cause"] = run["votes"] = run["flags"] = 0
        return closed

    def _describe(self, place: int) -> Incident:
        run: dict[str, Any] = dict(zip(RUN.names or (), self._runs.item(place), strict=True))
        kind, cause = KINDS.get(place, "fault"), None
        count, weight, subject = run["count"], run["weight"], ""
        if place == OUTAGE:
            sensors, reason = list[str](), reasons.of_outage(run)
            missed = run["hole"] / (self._clock["usual"][0] or 1)
            weight = float(count + missed * np.count_nonzero(self._levels["readings"]))
        elif kind == "fault":
            sensors, reason = [self.sensors[place - FIRST_SENSOR]], reasons.of_fault(run)
            cause = CAUSES[run["cause"]]
            subject = "" if (cause, run["bursts"]) == ("gap", 1) else sensors[0]
        else:
            explain = reasons.of_event if place == EVENT else reasons.of_doubt
            sensors, reason = explain(run, self._levels, self.sensors)
            count *= len(sensors)
        rows, times = (run["start"], run["end"]), (run["start_time"], run["end_time"])
        identity = self._ids.get(place) or identify(self.stream, kind, subject, rows[0], times[0])
        facts = kind, sensors, cause, rows, times, count, reason
        return Incident(identity, self.stream, *facts, open=True, weight=weight)

    def state(self) -> dict[str, Any]:
        arrays = {"runs": self._runs, "levels": self._levels, "clock": self._clock}
        opened = list(self.open.values())
        return arrays | {"sensors": self.sensors, "open": opened, "ids": self._ids}

    def restore(self, state: dict[str, Any]) -> None:
        self._runs, self._levels = _by_name(state["runs"], RUN), _by_name(state["levels"], LEVEL)
        self._clock, self._ids = _by_name(state["clock"], CLOCK), state["ids"]
        self.sensors = state["sensors"]
        self.open = {found.id: found for found in msgspec.convert(state["open"], list[Incident])}


def _join(found: Incident, earlier: Incident) -> None:
    """Add what is known of the other sensors that share a fault."""
    found.sensors = list(dict.fromkeys(earlier.sensors + found.sensors))
    found.readings += earlier.readings
    found.weight += earlier.weight
    if earlier.readings:  # else none of them has ended
        found.open |= earlier.open
        if earlier.rows[1] > found.rows[1]:
            found.rows, found.times = earlier.rows, earlier.times


def _by_name(stored: np.ndarray, kind: np.dtype) -> np.ndarray:
    array = np.zeros(len(stored), kind)
    for name in {*(kind.names or ())} & {*(stored.dtype.names or ())}:
        array[name] = stored[name]
    return array
