"""Estimates from both sides of a gap or a fault, with intervals that narrow towards each end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.base.records import Records
from streamfilter.base.verdicts import Cause, Flag, Verdicts
from streamfilter.filter.fitting.statistics import FARTHEST, standardise
from streamfilter.filter.prediction.blend import CLASSES, NORMAL_SPREAD
from streamfilter.filter.smoothing.autoregression import ORDER, Autoregression, smooth
from streamfilter.filter.smoothing.hindsight import is_fault
from streamfilter.filter.state import LONG_OUTAGE, Kind

LIVE_SHARE = 0.4  # of the live estimate, which knows regimes and cycles, once it is bent to the end
SLOPING = 16  # readings, from which a shift may have a slope
SHIFTS = (Cause.OFFSET, Cause.DRIFT)


class Group(NamedTuple):
    members: Ints
    centre: Floats
    sigma: Floats
    model: Autoregression


def bridge(
    group: Group,
    sensors: Records,
    held: Verdicts,
    readings: Floats,
    before: Floats,
    ages: Ints,
) -> None:
    """Set a group's estimates in `held`. `before` has the final values of the ORDER rows that went
    before, and `ages` how long each sensor had been out by then."""
    members, centre, sigma, model = group
    sensors, flag, cause = (
        sensors[["signal", "declared", "track"]][members],
        held.flag[:, members],
        held.cause[:, members],
    )
    unknown = (flag != Flag.GOOD) & (cause != Cause.UNUSUAL)
    wanted = unknown & np.isin(sensors["signal"]["kind"], (Kind.LEVEL, Kind.BURST))
    if not wanted.any():
        return
    readings, estimate = readings[:, members], held.estimate[:, members]
    live = np.where(flag == Flag.SUSPECT, estimate, held.value[:, members])
    live = np.where(np.isnan(live), estimate, live)
    live[~np.isfinite(held.low[:, members])] = np.nan
    rows = np.vstack([before[:, members], np.where(unknown, live, readings)])
    hidden = np.vstack([np.zeros((ORDER, len(members)), bool), unknown | np.isnan(readings)])
    start = standardise(rows, centre, sigma)
    smoothed = centre + sigma * smooth(model, start, hidden)[ORDER:]

    row, column, left, right = _places(wanted, ages[members])
    blends = sensors["track"]["blends"]
    errors = np.maximum.accumulate(blends["error"], axis=1) + 1e-9 * sigma[:, None]
    onward, widest = errors[column, CLASSES[left.clip(max=LONG_OUTAGE)]], errors[column, -1]
    back = errors[column, CLASSES[right.clip(max=LONG_OUTAGE)]]
    last = row + right - 1
    back = np.where(last == len(flag) - 1, widest, back)  # the far side has not come yet
    narrowing = 1 / np.sqrt(1 + (onward / back) ** 2 - (onward / widest) ** 2)

    # The live estimate is moved by its error at the far end, as far as that error reaches back.
    value, forward = smoothed[row, column], live[row, column]
    at_end = errors[column, CLASSES[(left + right - 1).clip(max=LONG_OUTAGE)]]
    reach = (onward / at_end) ** 2 * np.where(right > 1, np.sqrt(1 - (back / widest) ** 2), 1)
    bent = forward + reach * (smoothed - live)[last, column]
    outside = np.abs(start[ORDER:][row, column]) >= FARTHEST  # beyond what the model has seen
    share = np.where(outside, 1.0, LIVE_SHARE)
    value = np.where(
        np.isnan(bent), value, value + share * (np.where(outside, forward, bent) - value)
    )
    half = (held.high - held.low)[row, members[column]] / 2
    half = np.where(np.isnan(half), 2 * NORMAL_SPREAD * onward, half) * narrowing

    faults = is_fault(cause[row, column])
    for cells in _stretches(np.flatnonzero(faults), row, column):
        at = row[cells], column[cells[0]]
        error = NORMAL_SPREAD * (onward * narrowing)[cells]
        value[cells] += _recovered(readings[at], value[cells], error, cause[at])
    slight = np.abs(value - readings[row, column]) < 1.2 * sensors["signal"]["resolution"][column]
    slight &= faults & (flag[row, column] == Flag.REPLACED)
    held.flag[row[slight], members[column[slight]]] = Flag.SUSPECT
    _write(
        held,
        row,
        members[column],
        sensors["signal"][column],
        sensors["declared"][column],
        value,
        half,
    )


def _places(cells: Mask, ages: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each cell, column by column, and its distances from the known ones before and after it."""
    rows = np.arange(len(cells))[:, None]
    left = rows - np.maximum.accumulate(np.where(cells, -1 - ages, rows))
    right = np.minimum.accumulate(np.where(cells, len(cells), rows)[::-1])[::-1] - rows
    column, row = np.nonzero(cells.T)
    return row, column, left[row, column], right[row, column]


def _stretches(cells: Ints, row: Ints, column: Ints) -> Iterator[Ints]:
    """The faults that outlast a spike. A few gaps do not end one."""
    breaks = (np.diff(row[cells]) > 3) | (np.diff(column[cells]) != 0)
    return (part for part in np.split(cells, np.flatnonzero(breaks) + 1) if len(part) > 3)


def _recovered(readings: Floats, bridged: Floats, error: Floats, causes: np.ndarray) -> Floats:
    """What faulty readings say of the bridge's error, once a line or a factor is taken off."""
    cause = np.bincount(causes).argmax()
    if cause == Cause.GAIN:
        ratio = np.median(np.abs(readings) / (np.abs(bridged) + error)) + 1e-30
        rest = readings / 10 ** np.round(np.log10(ratio)) - bridged
    elif cause in SHIFTS:
        rows, departure = np.arange(len(readings)), readings - bridged
        line = np.polyfit(rows, departure, int(len(rows) > SLOPING), w=error**-1.5)
        rest = departure - np.polyval(line, rows)
    else:
        return np.zeros(len(readings))
    noise = np.maximum(np.median(np.abs(np.diff(rest))) ** 2 - 2 * error.min() ** 2, 0)
    return (rest * error**2 / (error**2 + noise)).clip(-3 * error, 3 * error)


def _write(
    held: Verdicts,
    row: Ints,
    column: Ints,
    signal: Records,
    declared: Records,
    value: Floats,
    half: Floats,
) -> None:
    """As values that the sensor could read. An estimate that had no basis stays empty."""

    def readable(values: Floats, margin: Floats | float) -> Floats:
        floor = np.where(
            signal["low"] >= 0, np.maximum(signal["low"] - margin, 0), signal["low"] - margin
        )
        values = values.clip(floor, signal["high"] + margin)
        values = np.where(signal["fractional"], values, values.round())
        return values.clip(declared["floor"], declared["ceiling"])

    flag, value = held.flag[row, column], readable(value, 0.0)
    changed = (flag == Flag.REPLACED) | (flag == Flag.IMPUTED)
    based = changed | (flag == Flag.SUSPECT) | np.isfinite(held.estimate[row, column])
    held.value[row[changed], column[changed]] = value[changed]
    held.estimate[row, column] = np.where(based & ~changed, value, np.nan)
    held.low[row, column] = np.where(based, readable(value - half, half / 2), np.nan)
    held.high[row, column] = np.where(based, readable(value + half, half / 2), np.nan)
