"""Small networks that weigh the evidence. They are trained on simulated plants alone."""

import math

import numpy as np

from streamfilter.base.jit import part
from streamfilter.filter.step.state import CLUES, HIDDEN, INNER, Record

ZERO, ONE, LIMIT = np.float32(0), np.float32(1), np.float32(200)


@part
def weigh(gate: Record, work: Record) -> None:
    """Set the log odds that the sensor is faulty `now`, and that it was just `before`."""
    for n in range(CLUES):  # nearly a logarithm, which vectorises
        size = min(abs(work.clues[n]), LIMIT)
        work.clues[n] = math.copysign(math.sqrt(math.sqrt(ONE + size)) - ONE, work.clues[n])
    for n in range(HIDDEN):
        total = gate.first_bias[n]
        for m in range(CLUES):
            total += gate.first[n, m] * work.clues[m]
        work.hidden[n] = max(total, ZERO)
    for n in range(INNER):
        total = gate.second_bias[n]
        for m in range(HIDDEN):
            total += gate.second[n, m] * work.hidden[m]
        work.inner[n] = max(total, ZERO)
    now, before = gate.last_bias[0], gate.last_bias[1]
    for m in range(INNER):
        now += gate.last[0, m] * work.inner[m]
        before += gate.last[1, m] * work.inner[m]
    work.now, work.before = now, before


@part
def chance(odds: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(odds, -30.0), 30.0)))
