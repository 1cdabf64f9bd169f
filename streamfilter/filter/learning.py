"""A refit, in two moves: `propose` changes nothing, so a failure leaves the model in use alone."""

from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from streamfilter.base.arrays import Codes, Floats, Ints, Mask
from streamfilter.base.verdicts import Role
from streamfilter.filter import groups, model, profile
from streamfilter.filter.memory import Memory
from streamfilter.filter.model import Model, Sample
from streamfilter.filter.profile import Profile
from streamfilter.filter.schedule import YOUNG_EVENT
from streamfilter.filter.step.state import ABSENT, AGES, GOOD, Records
from streamfilter.filter.step.track import RATE_MEMORY
from streamfilter.models.quasi_bayes import screen

FIRST_WEIGHTS = np.linspace([0.9, 0, 0.05, 0, 0.05], [0.4, 0.1, 0.15, 0.15, 0.2], AGES)
FIRST_REACHES = np.geomspace(2.5, 5, AGES)
LEAD_IN = 100  # rows that let the moving averages settle


class Proposal(NamedTuple):
    """From `used` on, arrays have an entry for each sensor that the models cover."""

    roles: Codes
    models: list[tuple[Ints, Model]]
    gain: float  # how much better the new models forecast recent rows, in nats a reading
    better: bool  # with the density of their levels counted too
    outliers: Mask  # in the window, among readings that no model has judged
    used: Ints
    profile: Profile
    misses: Floats


def propose(memory: Memory) -> Proposal | None:
    """Fit the window. None if no sensor has readings enough."""
    rows, states = memory.recent()
    good, sensors = states == GOOD, memory.sensors
    roles = profile.roles(sensors, good)
    if not roles.any():
        return None
    by_name = np.array(sorted(range(len(roles)), key=memory.names.__getitem__), np.int64)
    used = by_name[_modelled(roles[by_name])]
    new = used[~_modelled(sensors["role"][used])]
    outliers = np.zeros(rows.shape, bool)
    outliers[:, new] = screen(rows[:, new]) & (roles[new] == Role.SENSOR)
    rows[outliers], good[outliers] = np.nan, False

    with _blas().limit(limits=1), np.errstate(all="raise", under="ignore"):
        before = _losses_in_use(memory, rows, good)[:, used]
        measured = profile.measure(sensors[used], rows[:, used], good[:, used])
        models, after = _fit_groups(memory, used, measured, good[:, used])
        misses, gain, overall = after[0] / measured.scaling.sigma, 1.0, 1.0
        if len(used) and np.array_equal(_modelled(roles), _modelled(sensors["role"])):
            missed = before[0] / measured.scaling.sigma
            gain = float(np.log((missed.mean() + 1e-3) / (misses.mean() + 1e-3)))
            overall = gain + 0.5 * float((before[1] - after[1]).mean())
    return Proposal(roles, models, gain, overall >= 0, outliers, used, measured, misses)


def _fit_groups(
    memory: Memory, used: Ints, measured: Profile, good: Mask
) -> tuple[list[tuple[Ints, Model]], Floats]:
    """Each group's members and model, and their `model.recent_losses`."""
    models, losses = [], np.empty((2, len(used)))
    for number, part in enumerate(groups.split(measured.scaled)):
        sample = Sample.of(measured.scaled[:, part], good[:, part])
        fitted = model.fit(sample)
        if number == 0 and memory.models and np.array_equal(used[part], memory.models[0][0]):
            fitted = model.renumbered(fitted, memory.models[0][1])
        losses[:, part] = model.recent_losses(fitted, sample, measured.scaling.sigma[part])
        models.append((used[part], fitted))
    return models, losses


def take(memory: Memory, proposal: Proposal, with_models: bool) -> None:
    """The ground that raises alarms is kept through a young event, and else taken in any case."""
    sensors, used = memory.sensors, proposal.used
    scaling, ranges, ground, scaled = proposal.profile
    new = ~_modelled(sensors["role"][used])
    sensors["role"] = proposal.roles
    _set(sensors, used, ranges)
    if 0 < memory.event_age < YOUNG_EVENT:
        _set(sensors, used[new], profile.Ground(*(part[new] for part in ground)))
    else:
        _set(sensors, used, ground)
        memory.stream["event_age"] = memory.stream["unrest"] = 0
    if not with_models:
        return
    _set(sensors, used, scaling)
    memory.use(proposal.models)
    memory.stream["model"] += 1
    memory.stream["modelled"] = len(used)
    memory.stream["fault_unit"] = 1000 / RATE_MEMORY / (len(used) + 2)
    if new.any():
        latest = scaling.centre + scaling.sigma * scaled[-1]
        sensors[used[new]] = _started(sensors[used[new]], latest[new], proposal.misses[new])
        ring = np.roll(proposal.outliers, memory.rows - len(proposal.outliers), axis=0)
        memory.window.values[: len(ring)][ring] = np.nan
        memory.window.states[: len(ring)][ring] = ABSENT


def _modelled(roles: Codes) -> Mask:
    return (roles == Role.SENSOR) | (roles == Role.STATE)


def _losses_in_use(memory: Memory, rows: Floats, good: Mask) -> Floats:
    """`model.recent_losses` of the models in use."""
    losses, recent = np.zeros((2, rows.shape[1])), slice(-model.RECENT - LEAD_IN, None)
    for members, fitted in memory.models:
        centre, sigma = memory.sensors["centre"][members], memory.sensors["sigma"][members]
        scaled = profile.standardise(rows[recent, members], centre, sigma)
        losses[:, members] = model.recent_losses(
            fitted, Sample.of(scaled, good[recent, members]), sigma
        )
    return losses


def _set(
    sensors: Records, used: Ints, fields: profile.Scaling | profile.Ranges | profile.Ground
) -> None:
    for name, values in fields._asdict().items():
        sensors[name][used] = values


def _started(sensors: Records, latest: Floats, misses: Floats) -> Records:
    """First guesses at what the step will track, for sensors that a model newly covers."""
    sigma, misses = sensors["sigma"], 1.2 * misses + 1e-3
    sensors["past"] = sensors["smooth_value"] = sensors["smooth_level"] = latest
    sensors["trail"] = latest[:, None, None]
    sensors["anchor"] = sensors["ghosts"] = sensors["episode"] = sensors["blends"] = 0
    sensors["anchor"]["value"], sensors["watched"] = latest, sensors["watch_centre"]
    sensors["age"], sensors["volatility"] = sensors["silence"], sigma * misses
    sensors["level_miss"] = sensors["excursion"] = sensors["usual_scale"] = sigma / 2
    blends = sensors["blends"]
    blends["weights"], blends["reach"], blends["count"] = FIRST_WEIGHTS, FIRST_REACHES, 8
    blends["miss"] = (sigma * np.geomspace(misses, np.maximum(misses, 0.6), AGES)).T
    return sensors


@cache
def _blas() -> ThreadpoolController:
    """Threads slow products this small, and could change their rounding."""
    return ThreadpoolController()
