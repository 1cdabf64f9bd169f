"""Follow runs of flagged rows: one for each sensor's faults, and three for the whole stream."""

from typing import Any

import numpy as np

from streamfilter.base.jit import inline, kernel
from streamfilter.base.verdicts import Cause, Flag, Status

EVENT, DOUBT, OUTAGE, FIRST_SENSOR = range(4)  # places among the runs
IDLE, BRIEF, OPEN, OPENING, CLOSING, SPLITTING = range(6)  # the last three wait for the tracker
FEWEST = 3  # flagged readings that make an incident, or consecutive rows that make an event
LASTING = 5  # consecutive rows that make a doubt, or set a fault apart from earlier blips
BRIDGE, LONGEST_BRIDGE = 30, 300  # good rows that end a run; it grows with the pauses within it
HEAVIEST = 20  # no one reading outweighs more missing ones than this
HOLE, SHORTEST_HOLE, FEWEST_STEPS = 10, 10.0, 10  # in usual steps; in seconds; to know the usual
SET_BACK = 1000  # rows behind the latest time, after which the clock has been set back
FAST, RECENT, SLOW = 0.3, 0.03, 0.002  # the weights of a new reading in running means


def _record(integers: str, floats: str) -> np.dtype:
    return np.dtype([(n, "i8") for n in integers.split()] + [(n, "f8") for n in floats.split()])


# A burst is a stretch of consecutive marked rows, and `streak` its length so far. `raw`, `low`,
# `high` and `calm` (the count of good sensors) are those of the heaviest reading of `cause`.
RUN = _record(
    "phase start end count bursts streak quiet bridge earlier_end cause votes flags calm",
    "start_time end_time burst_time earlier_time weight peak raw low high hole",
)
# Where a sensor stood, how far the present event has moved it, and its part in the present doubt.
LEVEL = _record("readings doubts", "fast recent slow variance move reached doubted")
CLOCK = _record("rows steps behind brief", "latest usual ahead")


@kernel
def follow(
    first: int,
    times: Any,
    raw: Any,
    status: Any,
    p_value: Any,
    flag: Any,
    cause: Any,
    low: Any,
    high: Any,
    runs: Any,
    levels: Any,
    clocks: Any,
    holes: bool,
    lightest: float,
) -> int:
    """Take rows from `first` on. Stops at one that needs the tracker, and returns it; else -1.

    A brief fault needs it only if it is heavier than `lightest`.
    """
    clock, width = clocks[0], raw.shape[1]
    for i in range(first, len(raw)):
        row, time, news = clock["rows"], times[i], False
        clock["rows"] += 1
        empty, event = status[i] == Status.NO_DATA.value, status[i] == Status.EVENT.value
        if holes and time == time:
            _watch_time(clock, runs[OUTAGE], row, time)
        if empty:
            _mark(runs[OUTAGE], row, time, 0)
            runs[OUTAGE]["votes"] += 1  # here, the count of empty rows
            for s in range(width):
                runs[OUTAGE]["count"] += flag[i, s] != 0
        news |= _advance(runs[OUTAGE], empty, runs[OUTAGE]["votes"] >= FEWEST)
        if empty:  # the others neither go on nor end
            if news:
                return i
            continue
        faulty = unusual = calm = 0
        for s in range(width):
            calm += flag[i, s] == 0 and raw[i, s] == raw[i, s]
        for s in range(width):
            run, level, value = runs[FIRST_SENSOR + s], levels[s], raw[i, s]
            odd = flag[i, s] == Flag.SUSPECT.value and cause[i, s] == Cause.UNUSUAL.value
            bad = flag[i, s] != 0 and not odd
            if bad:
                _mark(run, row, time, 1)
                weigh(run, flag[i, s], cause[i, s], value, low[i, s], high[i, s], calm)
                faulty += 1
            elif abs(value) < 1e100:
                _watch_level(level, value, event, runs[EVENT]["phase"] != IDLE)
            if odd and not event:
                level["doubts"] += 1
                level["doubted"] = value
                unusual += 1
            if run["phase"] != IDLE:
                brief = run["phase"] == BRIEF
                news |= _advance(run, bad, run["count"] >= FEWEST)
                if brief and run["phase"] == IDLE:
                    if run["weight"] > lightest:
                        run["phase"], news = CLOSING, True
                    else:
                        clock["brief"] += 1
        doubt = unusual > 0 or (status[i] == Status.DOUBTFUL.value and not faulty)
        for kind in (EVENT, DOUBT):
            run = runs[kind]
            marked = event if kind == EVENT else doubt and runs[EVENT]["phase"] < OPEN
            if marked:
                _mark(run, row, time, 1)
                p = max(p_value[i], 1e-300) if p_value[i] == p_value[i] else 1.0
                run["weight"] += 1 + np.log1p(-np.log10(p))
                run["peak"] = max(run["peak"], 1 / p)
            news |= _advance(run, marked, run["streak"] >= (FEWEST if kind == EVENT else LASTING))
        if runs[DOUBT]["phase"] == IDLE:
            for s in range(width):
                levels[s]["doubts"] = 0
        if news:
            return i
    return -1


@inline
def _mark(run: Any, row: int, time: float, readings: int) -> None:
    if run["phase"] == IDLE:
        run["phase"], run["start"], run["start_time"], run["bridge"] = BRIEF, row, time, BRIDGE
        run["count"] = run["bursts"] = run["streak"] = run["quiet"] = 0
        run["votes"] = run["flags"] = run["cause"] = 0
        run["weight"] = run["peak"] = run["hole"] = 0.0
    if not run["streak"]:
        run["bursts"] += 1
        run["earlier_end"], run["earlier_time"] = run["end"], run["end_time"]
        run["burst_time"] = time
        run["bridge"] = min(max(run["bridge"], 4 * run["quiet"]), LONGEST_BRIDGE)
    run["end"], run["end_time"], run["quiet"] = row, time, 0
    run["count"] += readings
    run["streak"] += 1


@inline
def _advance(run: Any, marked: bool, enough: bool) -> bool:
    """End a row. Returns whether the run now needs the tracker."""
    if run["phase"] == BRIEF and enough:
        run["phase"] = OPENING
    if run["phase"] != IDLE and not marked:
        run["streak"] = 0
        run["quiet"] += 1
        if run["quiet"] > run["bridge"]:
            run["phase"] = CLOSING if run["phase"] == OPEN else IDLE
    return run["phase"] > OPEN


@kernel
def weigh(run: Any, flag: int, cause: int, raw: float, low: float, high: float, calm: int) -> None:
    """A reading weighs more the further it lies from its interval. The cause is by majority."""
    widths = abs(raw - (low + high) / 2) / (high - low) if high > low else 0.0
    weight = min(1 + np.log1p(widths), HEAVIEST) if widths == widths else 1.0
    run["weight"] += weight
    run["flags"] |= 1 << flag
    if cause == run["cause"]:
        run["votes"] += 1
    elif run["bursts"] == 1 or run["streak"] > LASTING:
        run["votes"] -= 1
        if run["votes"] <= 0:
            run["cause"], run["votes"], run["peak"] = cause, 1, 0.0
    elif run["streak"] == LASTING and run["count"] - LASTING < 2 * run["bursts"] - 1:
        run["phase"] = SPLITTING
    if cause == run["cause"] and weight > run["peak"]:
        run["peak"], run["calm"] = weight, calm
        run["raw"], run["low"], run["high"] = raw, low, high


@inline
def _watch_level(level: Any, value: float, event: bool, unsettled: bool) -> None:
    if not level["readings"]:
        level["fast"], level["readings"] = value, 1
        level["recent"] = level["slow"] = value
    level["fast"] += FAST * (value - level["fast"])
    if event:
        move = abs(level["fast"] - level["recent"]) / (np.sqrt(level["variance"]) + 1e-100)
        if move > level["move"]:
            level["move"], level["reached"] = move, value
    elif not unsettled:
        level["readings"] += 1
        least, error = 1 / level["readings"], value - level["slow"]
        level["recent"] += max(RECENT, least) * (value - level["recent"])
        level["slow"] += max(SLOW, least) * error
        level["variance"] += max(SLOW, least) * (error * error - level["variance"])
        level["move"] = 0.0


@inline
def _watch_time(clock: Any, outage: Any, row: int, time: float) -> None:
    """A hole counts once the next row bears it out, so that one wrong stamp makes none."""
    latest, ahead = clock["latest"], clock["ahead"]
    if ahead == ahead:
        clock["ahead"] = np.nan
        if time >= ahead:
            _mark(outage, row - 2, latest, 0)
            _mark(outage, row - 1, ahead, 0)
            outage["hole"] += ahead - latest
            outage["phase"] = OPENING if outage["phase"] == BRIEF else outage["phase"]
            clock["latest"] = latest = ahead
            clock["usual"] *= 2
    step = time - latest
    clock["behind"] = clock["behind"] + 1 if step < 0 else 0
    if clock["steps"] >= FEWEST_STEPS and step > max(HOLE * clock["usual"], SHORTEST_HOLE):
        clock["ahead"] = time
    elif step > 0:  # `usual` settles where 9 steps in 10 are shorter
        if clock["steps"] < FEWEST_STEPS:
            clock["usual"] = max(clock["usual"], step)
        else:
            clock["usual"] *= 1.2 if step > clock["usual"] else 0.98
        clock["steps"] += 1
        clock["latest"] = time
    elif latest != latest or clock["behind"] > SET_BACK:
        clock["latest"] = time
