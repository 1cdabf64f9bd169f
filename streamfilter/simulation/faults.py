"""Sensor faults laid over healthy readings, so that the right answer is known."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from streamfilter.base.arrays import Codes, Floats
from streamfilter.base.verdicts import Cause
from streamfilter.simulation.signals import log_uniform

LENGTHS = {  # the shortest and longest fault of each kind, in records
    Cause.SPIKE: (1, 3),
    Cause.OFFSET: (8, 250),
    Cause.NOISE: (8, 150),
    Cause.GAIN: (8, 250),
    Cause.STUCK: (15, 250),
    Cause.DRIFT: (80, 400),
    Cause.GAP: (1, 150),
}
NEGLECTED = 0.015  # the share of faults that last far longer
STRETCHED = 0.2  # the share of varied plants whose faults are long
RAILED = 0.25  # the share of their stuck and noisy sensors that go to a rail


class Fault(NamedTuple):
    """`size` is in the sensor's units: the offset, the noise's deviation or the drift's end.

    For a gain it is the factor. A stuck sensor freezes, or reads `size` if that is not NaN.
    """

    kind: Cause
    sensor: int
    start: int
    stop: int
    size: float = np.nan


class Faulty(NamedTuple):
    values: Floats
    cause: Codes  # Cause.NONE where the reading is true


def apply_faults(truth: Floats, faults: Iterable[Fault], seed: int = 0) -> Faulty:
    """Spoil a copy of `truth`. Faulty readings keep the sensor's number of decimals."""
    rng = np.random.default_rng(seed)
    values, cause = truth.astype(float), np.zeros(truth.shape, np.uint8)
    decimals = [_decimals(column) for column in values.T]
    for fault in faults:
        cells = slice(fault.start, fault.stop), fault.sensor
        values[cells] = _spoil(values[cells], fault, rng).round(decimals[fault.sensor])
        cause[cells] = fault.kind
    values[np.isnan(truth)] = np.nan
    return Faulty(values, cause)


def lay_faults(
    truth: Floats,
    seed: int,
    kinds: Iterable[Cause] = tuple(LENGTHS),
    share: float = 0.05,
    start: int = 0,
    varied: bool = False,
) -> Faulty:
    """Spoil about `share` of the readings from row `start` on, shared evenly among `kinds`.

    If `varied`, some faults are far longer, and some are large only beside the sensor's own steps.
    """
    rng, kinds = np.random.default_rng(seed), tuple(kinds)
    rows, faults, stretched = len(truth), [], varied and rng.random() < STRETCHED
    small = rng.choice([0.0, 0.1, 0.9], p=[0.5, 0.3, 0.2]) if varied else 0.0
    for sensor, column in enumerate(truth.T):
        known = column[np.isfinite(column)]
        sigma = _calm_sigma(known) if len(known) else 0.0
        step = np.quantile(np.abs(np.diff(known)), 0.98) if len(known) > 1 else 0.0
        for kind in kinds if sigma else ():
            shortest, longest = LENGTHS[kind]
            if stretched and kind != Cause.SPIKE:
                shortest, longest = max(shortest // 2, 4), 5 * longest
            mean_length = (longest - shortest) / np.log(longest / shortest)
            for _ in range(rng.poisson(share / len(kinds) * (rows - start) / mean_length)):
                first = int(rng.integers(start, rows))
                length = log_uniform(rng, shortest, longest)
                if kind != Cause.SPIKE and rng.random() < NEGLECTED:
                    length = log_uniform(rng, longest, 6 * longest)
                stop = min(rows, first + int(length))
                fine = small and kind in (Cause.SPIKE, Cause.OFFSET) and rng.random() < small
                scale = min(step * log_uniform(rng, 1, 5), sigma) if fine and step else sigma
                fault = Fault(kind, sensor, first, stop)
                if varied and kind in (Cause.STUCK, Cause.NOISE) and rng.random() < RAILED:
                    faults += _railed(fault, known, sigma, rng)
                else:
                    faults += _draw(fault, scale, rng)
    return apply_faults(truth, faults, seed)


def _calm_sigma(known: Floats) -> float:
    """The standard deviation, unless an event has inflated it."""
    sigma = float(known.std())
    return min(sigma, 2 * float(np.subtract(*np.quantile(known, [0.75, 0.25]))) or sigma)


def _draw(fault: Fault, sigma: float, rng: Generator) -> list[Fault]:
    """Give a fault a random size. Some offsets come with noise."""
    sigmas = log_uniform(rng, 10, 100) if rng.random() < 0.05 else rng.uniform(1.5, 9)
    size = rng.choice([-1, 1]) * sigmas * sigma
    if fault.kind == Cause.GAIN:
        size = rng.choice([0.001, 0.1, 0.5, 1.8, 2, 3.6, 10, 1000])
    elif fault.kind == Cause.STUCK:
        size = 0.0 if rng.random() < 0.25 else np.nan
    elif fault.kind == Cause.NOISE:
        size *= 0.7
    elif fault.kind == Cause.OFFSET and rng.random() < 0.4:
        noise = fault._replace(kind=Cause.NOISE, size=sigma * log_uniform(rng, 0.1, 1.5))
        return [noise, fault._replace(size=size)]
    return [fault._replace(size=size)]


def _railed(fault: Fault, known: Floats, sigma: float, rng: Generator) -> list[Fault]:
    """A broken loop holds the reading at a rail. A loose contact does so now and then."""
    rail = rng.choice([0.0, known.min() - sigma * log_uniform(rng, 0.3, 30)])
    rail = rng.choice([rail, known.max() + sigma * log_uniform(rng, 0.3, 30)])
    dead = fault._replace(kind=Cause.STUCK, size=rail)
    if fault.kind == Cause.NOISE:
        rows = fault.start + np.flatnonzero(rng.random(fault.stop - fault.start) < rng.random() / 2)
        return [dead._replace(start=row, stop=row + 1) for row in rows.tolist()]
    hiss = fault._replace(kind=Cause.NOISE, size=sigma * log_uniform(rng, 0.001, 0.05))
    return [dead, hiss][: rng.integers(1, 3)]


def _spoil(readings: Floats, fault: Fault, rng: Generator) -> Floats:
    count = len(readings)
    match fault.kind:
        case Cause.SPIKE | Cause.OFFSET:
            return readings + fault.size
        case Cause.NOISE:
            return readings + fault.size * rng.standard_normal(count)
        case Cause.GAIN:
            return readings * fault.size
        case Cause.DRIFT:
            return readings + fault.size * np.arange(1, count + 1) / count
        case Cause.STUCK:
            return np.full(count, readings[0] if np.isnan(fault.size) else fault.size)
        case Cause.GAP:
            return np.full(count, np.nan)
    raise ValueError(f"{fault.kind.name.lower()} is not a kind of fault that can be laid")


def _decimals(column: Floats) -> int:
    known = column[np.isfinite(column)][:1000]
    return next((n for n in range(15) if np.array_equal(known.round(n), known)), 30)
