"""Carry the step's later conclusions back to the verdicts that are still held."""

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask
from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.filter.detection.alarms import SIGNIFICANT

PASSING = 12  # records: a longer fault stands, even if its sensor is believed in the end


def is_fault(cause: Codes) -> Mask:
    return (cause >= Cause.STUCK) & (cause <= Cause.GAIN)


def revise(held: Verdicts, readings: Floats, revisions: Ints, repairing: Mask) -> None:
    """`revisions` are the step's, for the last rows of `held`. Estimates are left to be filled."""
    for row, column in np.argwhere(revisions[:, :, 0]).tolist():
        count, cause, replaced, recovered = revisions[row, column].tolist()
        end = row + len(readings) - len(revisions)
        span = slice(max(end - abs(count), 0), max(end - recovered, 0)), column
        flags, causes = held.flag[span], held.cause[span]
        if count < 0:
            was = is_fault(causes) & (count >= -PASSING)
            flags[was], causes[was] = Flag.SUSPECT, Cause.UNUSUAL
            continue
        open_to_change = (flags <= Flag.SUSPECT) | (causes == Cause.SPIKE)
        cells = open_to_change & ~np.isin(causes, (Cause.GAP, Cause.RANGE, Cause.SENTINEL))
        cells &= ~np.isnan(readings[span])
        flags[cells] = Flag.REPLACED if replaced and repairing[column] else Flag.SUSPECT
        causes[cells] = cause


def spare_steps(held: Verdicts) -> None:
    """What was replaced as a spike, and turned out to begin a shift that is kept, is kept too."""
    for _ in range(3):
        shifts = is_fault(held.cause[1:]) & (held.flag[1:] == Flag.SUSPECT)
        began = shifts & (held.cause[:-1] == Cause.SPIKE)
        held.flag[:-1][began], held.cause[:-1][began] = Flag.SUSPECT, held.cause[1:][began]


def conclude(final: Verdicts, readings: Floats, alarm_rate: float) -> None:
    """Bring values and the rows' verdicts into line with the flags."""
    unestimated = (final.flag == Flag.REPLACED) & np.isnan(final.low)
    final.flag[unestimated] = Flag.SUSPECT
    kept = (final.flag == Flag.SUSPECT) & ~np.isnan(readings)
    final.value[kept] = readings[kept]
    unusual = final.cause == Cause.UNUSUAL
    final.low[unusual] = final.high[unusual] = final.estimate[unusual] = np.nan
    repaired = np.isin(final.flag, (Flag.REPLACED, Flag.IMPUTED)).any(axis=1)
    faulty = is_fault(final.cause).any(axis=1)
    plain = np.isin(final.status, (Status.OK, Status.DOUBTFUL))
    undone = (final.status == Status.REPAIRED) & (unusual | kept).any(axis=1) & ~repaired
    undone &= (final.flag < Flag.REPLACED).all(axis=1) & ~(faulty & ~kept.any(axis=1))
    final.status[(plain & faulty) | undone] = Status.DOUBTFUL
    final.status[plain & repaired] = Status.REPAIRED
    final.p_value[faulty] = np.minimum(final.p_value[faulty], SIGNIFICANT / 2)
    final.anomaly[:] = final.p_value < alarm_rate
