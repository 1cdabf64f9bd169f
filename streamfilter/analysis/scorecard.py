"""The demo's result: each known fault beside what the filter made of it."""

from collections.abc import Iterator

import numpy as np

from streamfilter.analysis.document import Block, Table
from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.base.words import counted, number, percent
from streamfilter.simulation.faults import Fault
from streamfilter.simulation.reactor import INSTRUMENTS, SENSORS, Reactor
from streamfilter.simulation.scoring import WRITTEN, errors, estimates

HEADER = "fault", "sensor", "rows", "found", "called", "replaced", "raw", "held", "estimate", ""


def scorecard(plant: Reactor, verdicts: Verdicts) -> Iterator[Block]:
    yield Table(HEADER, "<<><<>>>><", [_fault(fault, plant, verdicts) for fault in plant.faults])
    yield (
        "replaced: the rows whose value was replaced or filled. raw, held, estimate: the mean "
        "error of the reading as it came, of the last good value, and of the estimate, or of the "
        "reading where there is none."
    )
    yield (
        "A live signal that has shifted may be right, so it is flagged and kept, with its estimate "
        "beside it, unless near twins contradict it. `mode: reconcile` replaces it."
    )
    faulty = plant.readings != plant.truth
    changed = (verdicts.value != plant.readings) & ~faulty
    estimated = np.isfinite(estimates(verdicts)) & faulty
    kept = faulty & (verdicts.flag == Flag.SUSPECT)
    missed = faulty & (verdicts.flag == Flag.GOOD)
    covered = (verdicts.low <= plant.truth) & (plant.truth <= verdicts.high)
    called = verdicts.status[plant.event] == Status.EVENT
    facts = {
        "The real event": f"a coolant valve stuck for {len(called)} rows; {called.sum()} were "
        f"flagged as an event, and {counted(changed[plant.event].sum(), 'reading')} changed",
        "Faulty readings": f"{(estimated & ~kept).sum():,} of {faulty.sum():,} replaced or filled, "
        f"{kept.sum():,} flagged and kept, {missed.sum():,} missed",
        "Good readings": f"{changed.sum():,} of {(~faulty).sum():,} changed",
        "95% intervals": f"hold the true value for {percent(covered[estimated].mean())} "
        "of the faults' estimates",
    }
    first, *rest = facts.items()
    yield Table(first, "<<", rest)


def _fault(fault: Fault, plant: Reactor, verdicts: Verdicts) -> list[str]:
    rows, column, name = slice(fault.start, fault.stop), fault.sensor, SENSORS[fault.sensor]
    truth, cause = plant.truth[rows, column], verdicts.cause[rows, column]
    flagged = np.flatnonzero(verdicts.flag[rows, column])
    found, called = "missed", ""
    if len(flagged):
        found = f"after {counted(flagged[0], 'row')}" if flagged[0] else "at once"
        called = Cause(int(np.bincount(cause[flagged]).argmax())).name.lower()
    estimate, value = estimates(verdicts)[rows, column], verdicts.value[rows, column]
    best = np.where(np.isnan(estimate), value, estimate)
    score = errors(plant.truth[: fault.start, column], truth, best)
    replaced = str(np.isin(verdicts.flag[rows, column], WRITTEN).sum())
    raw = abs(plant.readings[rows, column] - truth).mean()
    sizes = ["" if np.isnan(e) else number(e, 2) for e in (raw, score.last_value, score.repair)]
    kind = fault.kind.name.lower()
    return [kind, name, str(len(truth)), found, called, replaced, *sizes, INSTRUMENTS[name].unit]
