"""A refit, in two moves: `propose` changes nothing, so a failure leaves the model in use alone."""

from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from streamfilter.base.arrays import Floats, Ints, Mask
from streamfilter.base.records import Records
from streamfilter.filter.fitting import groups, kinds, model, priors, statistics
from streamfilter.filter.fitting.kinds import FEWEST_READINGS, Kinds
from streamfilter.filter.fitting.model import Model, Sample
from streamfilter.filter.fitting.schedule import YOUNG_EVENT
from streamfilter.filter.fitting.statistics import Baseline, Cues, Habits, Scaling, Statistics
from streamfilter.filter.memory import Memory
from streamfilter.filter.prediction import cycles
from streamfilter.filter.state import Kind, Origin
from streamfilter.models.quasi_bayes import screen

LEAD_IN = 100  # rows that let the moving averages settle


class Proposal(NamedTuple):
    """From `used` on, arrays have an entry for each sensor that the models cover."""

    kinds: Kinds
    models: list[tuple[Ints, Model]]
    gain: float  # how much better the new models forecast recent rows, in nats a reading
    better: bool  # with the density of their levels counted too
    outliers: Mask  # in the window, among readings that no model has judged
    used: Ints
    new: Mask  # its signal is one that the step has not tracked
    good: Mask  # in the window
    statistics: Statistics
    cues: Cues
    errors: Floats  # of the forecast


def propose(memory: Memory) -> Proposal | None:
    """Fit the window. None if no sensor has readings enough."""
    rows, origins = memory.recent()
    sensors, signal = memory.sensors, memory.sensors["signal"]
    outliers = (rows == signal["code"]) & (signal["code"] != 0) & (sensors["fit"]["modelled"] == 0)
    good = (origins == Origin.READ) & ~outliers
    learned = kinds.learn(sensors, rows, good)
    by_name = np.array(sorted(range(len(sensors)), key=memory.names.__getitem__), np.int64)
    used = by_name[learned.kind[by_name] != Kind.UNKNOWN]
    if not len(used):
        return None
    new = _is_new(sensors, learned.kind)
    latest = np.where(new, signal["reading"], sensors["track"]["past"]["last"])
    latest[new & (learned.kind == Kind.COUNTER)] = 0.0
    kinds.to_signals(learned, rows, good, latest)
    screened = used[new[used] & np.isin(learned.kind[used], (Kind.LEVEL, Kind.COUNTER))]
    outliers[:, screened] |= screen(rows[:, screened])
    rows[outliers], good[outliers] = np.nan, False

    # A sensor that has long been out keeps its place, and its last estimates stand in for it.
    scarce = good.sum(axis=0) < FEWEST_READINGS
    rows[:, scarce] = np.where(np.isnan(rows[:, scarce]), latest[scarce], rows[:, scarce])
    with one_thread(), np.errstate(all="raise", under="ignore"):
        before = _losses_in_use(memory, rows, good)[:, used]
        rows, good, new, scarce = rows[:, used], good[:, used], new[used], scarce[used]
        measured = statistics.measure(rows, good | scarce, signal["resolution"][used])
        _keep_scaling(measured, rows, sensors["fit"][used], scarce & ~new)
        models, after, cues = _fit_groups(memory, used, learned, measured, rows, good, origins)
        gain = overall = 1.0
        if not new.any():
            missed, misses = (losses[0] / measured.scaling.sigma for losses in (before, after))
            gain = float(np.log((missed.mean() + 1e-3) / (misses.mean() + 1e-3)))
            overall = gain + 0.5 * float((before[1] - after[1]).mean())
    better = overall >= 0
    return Proposal(
        learned, models, gain, better, outliers, used, new, good, measured, cues, after[0]
    )


def _is_new(sensors: Records, kind: Ints) -> Mask:
    was = sensors["signal"]["kind"]
    alike = np.isin(was, (Kind.LEVEL, Kind.BURST)) & np.isin(kind, (Kind.LEVEL, Kind.BURST))
    return (sensors["fit"]["modelled"] == 0) | ((was != kind) & ~alike)


def _keep_scaling(measured: Statistics, rows: Floats, fits: Records, kept: Mask) -> None:
    centre, sigma = measured.scaling
    centre[kept], sigma[kept] = fits["centre"][kept], fits["sigma"][kept]
    measured.scaled[:, kept] = statistics.standardise(rows[:, kept], centre[kept], sigma[kept])


def _fit_groups(
    memory: Memory,
    used: Ints,
    learned: Kinds,
    measured: Statistics,
    rows: Floats,
    good: Mask,
    origins: np.ndarray,
) -> tuple[list[tuple[Ints, Model]], Floats, Cues]:
    """Each group's members and model, their `model.recent_losses`, and their cues."""
    models, losses = [], np.empty((2, len(used)))
    cues = Cues(np.zeros(len(used), np.int64), *np.zeros((2, len(used))))
    for number, part in enumerate(groups.split(measured.scaled, learned.kind[used] == Kind.ANGLE)):
        members, sample = used[part], Sample.of(measured.scaled[:, part], good[:, part])
        fitted = model.fit(sample)
        if number < len(memory.models) and np.array_equal(members, memory.models[number][0]):
            doubted = memory.sensors["episode"]["open"][members] > 0  # they keep their twins
            fitted.redundant[:] |= memory.models[number][1].redundant & (doubted | doubted[:, None])
        if number == 0 and memory.models and np.array_equal(members, memory.models[0][0]):
            fitted = model.renumbered(fitted, memory.models[0][1])
        losses[:, part] = model.recent_losses(fitted, sample, measured.scaling.sigma[part])
        models.append((members, fitted))
        found = statistics.cues(rows[:, part], sample.good, origins[:, members] == Origin.ABSENT)
        cues.cue[part] = np.append(0, 1 + members)[found.cue]
        cues.cue_low[part], cues.cue_high[part] = found.cue_low, found.cue_high
    return models, losses, cues


def take(memory: Memory, proposal: Proposal, with_models: bool) -> None:
    """The baseline for alarms is kept through a young event, and else taken in any case."""
    sensors, used, new = memory.sensors, proposal.used, proposal.new
    fits, signal = sensors["fit"], sensors["signal"]
    scaling, habits, baseline, ends, scaled = proposal.statistics
    recast = (signal["kind"] != proposal.kinds.kind) & (
        (signal["kind"] == Kind.COUNTER) | (proposal.kinds.kind == Kind.COUNTER)
    )
    for n in np.flatnonzero(recast):
        cycles.forget(sensors["cycle"][n : n + 1])
    for name, values in proposal.kinds._asdict().items():
        signal[name] = values
    measured = new | (proposal.good.sum(axis=0) >= FEWEST_READINGS)
    in_event = 0 < memory.event_age < YOUNG_EVENT
    _set(fits, used, habits, measured)
    _set(fits, used, baseline, new if in_event else measured)
    _set(fits, used, proposal.cues, measured)
    known = measured & ~new
    ends[:, known] = ends[:, known].clip(signal["low"][used[known]], signal["high"][used[known]])
    signal["low"][used[measured]], signal["high"][used[measured]] = ends[:, measured]
    if not in_event:
        memory.stream["event_age"] = memory.stream["unrest"] = 0
    if not with_models:
        return
    _set(fits, used, scaling, measured)
    memory.use(proposal.models)
    memory.stream["model"] += 1
    memory.stream["modelled"] = len(used)
    if new.any():
        signals = (scaling.centre + scaling.sigma * scaled)[:, new]
        started = sensors[used[new]]
        sensors[used[new]] = priors.start(
            started, signals, proposal.good[:, new], proposal.errors[new]
        )
        memory.blank(proposal.outliers)


def _losses_in_use(memory: Memory, rows: Floats, good: Mask) -> Floats:
    """`model.recent_losses` of the models in use."""
    losses, recent = np.zeros((2, rows.shape[1])), slice(-model.RECENT - LEAD_IN, None)
    for members, fitted in memory.models:
        fits = memory.sensors["fit"][members]
        scaled = statistics.standardise(rows[recent, members], fits["centre"], fits["sigma"])
        sample = Sample.of(scaled, good[recent, members])
        losses[:, members] = model.recent_losses(fitted, sample, fits["sigma"])
    return losses


def _set(fits: Records, used: Ints, fields: Scaling | Habits | Baseline | Cues, some: Mask) -> None:
    for name, values in fields._asdict().items():
        fits[name][used[some]] = values[some]


def one_thread() -> AbstractContextManager:
    """Threads slow products this small, and could change their rounding."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
