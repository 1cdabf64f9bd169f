"""Rebuild the gates' weights from simulated plants: python benchmarks/train_gates.py

Training is in closed loop. Each round runs the filter over new plants with faults laid over them,
notes the questions put to each gate with their true answers, and fits the gates to recent notes.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.filter import Filter
from streamfilter.filter.gates import PATH
from streamfilter.filter.step import state
from streamfilter.filter.step.state import CLUES, CREEP, DRIFTING, FLAT, JUMP, ONGOING, QUESTIONS
from streamfilter.simulation.faults import LENGTHS, lay_faults
from streamfilter.simulation.plant import random_plant, simulate
from streamfilter.simulation.signals import log_uniform

ROUNDS = (100, 200, 600, 1500, 2500)  # plants
NOTES_A_PLANT = 300  # for each gate, beside the turning points
EVENT_WEIGHT = 1.5  # erasing an event is worse than missing a fault
JITTER = 0.2  # on the clues, in their own spreads, so that no plant is learned by heart
SPACE = np.empty((60_000, 5 + CLUES))


def scenario(seed):
    """A plant, and its readings with faults of some kinds, from rare to rife."""
    rng = np.random.default_rng([seed, 1])
    rows = int(log_uniform(rng, 1000, 6000))
    sensors = int(log_uniform(rng, 1, 6) if rng.random() < 0.12 else log_uniform(rng, 5, 28))
    plant = (simulate if rng.random() < 0.08 else random_plant)(rows, sensors, seed)
    kinds = [kind for kind in LENGTHS if rng.random() < 0.45]
    if rng.random() < 0.45 or not kinds:
        kinds = [list(LENGTHS)[rng.integers(len(LENGTHS))]]
    share = log_uniform(rng, 0.001, 0.01) if rng.random() < 0.25 else rng.uniform(0.01, 0.06)
    start = rng.integers(150, rows // 2)
    return plant, lay_faults(plant.values, seed, kinds, share * len(kinds) ** 0.7, start)


def answers(lessons, plant, faulty):
    """Whether each sensor asked about was faulty then and before, and what the question weighs."""
    question, row, sensor, _, length = lessons[:, :5].astype(int).T
    gap, cause = np.abs(lessons[:, 3]), faulty.cause
    offsets, calm = faulty.values - plant.values, plant.values[~plant.event].std(axis=0)
    errors = np.abs(offsets)
    drifted = (cause == Cause.DRIFT) & (errors > 0.2 * calm)
    broken = (cause != Cause.NONE) & (cause != Cause.DRIFT)
    read = np.arange(len(errors))[:, None] * ~np.isnan(faulty.values)
    here, previous = (row, sensor), (np.maximum.accumulate(read)[row - 1, sensor], sensor)
    start = np.maximum(row - length, 0)

    slipped = np.abs(offsets[here] - offsets[previous]) > 0.3 * gap
    truths = {
        JUMP: (slipped | broken[here]) & (errors[here] > 0.3 * gap),
        ONGOING: broken[here] | drifted[here],
        CREEP: drifted[here],
        FLAT: cause[here] == Cause.STUCK,
        DRIFTING: drifted[here] | (broken[here] & (cause[start, sensor] == Cause.DRIFT)),
    }
    now = np.choose(question, [truths[n] for n in range(QUESTIONS)])

    # Of an episode, "before" asks whether it was a fault at all.
    tally = np.cumsum((cause != Cause.NONE) & (cause != Cause.GAP), axis=0)
    mostly = tally[row - 1, sensor] - tally[start - 1, sensor] > 0.4 * (row - start)
    whole = mostly | (errors[start, sensor] > 0.4 * calm[sensor])
    continued = np.isin(question, (ONGOING, DRIFTING))
    before = np.where(continued, whole, broken[previous] | drifted[previous])

    stake = np.minimum(0.3 + gap / (4 * calm[sensor] + 1e-12), 1.5)
    weights = np.where(plant.event[row] & ~now, EVENT_WEIGHT, 1.0)
    return now, before, weights * np.where(question == ONGOING, stake, 1)


def notes(gates, seed):
    """For each gate: a sample of the clues, their answers and weights, with the turning points."""
    plant, faulty = scenario(seed)
    rng = np.random.default_rng([seed, 2])
    stream = Filter(FilterSettings())
    stream.gates, stream.lessons = gates.copy(), SPACE
    # A gate that acts is no longer asked. Hold it back by a random amount, to see faults grow.
    stream.gates["last_bias"][[CREEP, FLAT], 0] -= rng.uniform(-1, 3, 2)
    stream.add_sensors(f"{n:02}" for n in range(plant.values.shape[1]))
    stream.process(RowBatch.untimed(faulty.values))
    lessons = SPACE[: stream._memory.stream["asked"][0]]
    now, before, weights = answers(lessons, plant, faulty)

    taken = []
    for gate in range(QUESTIONS):
        asked = np.flatnonzero(lessons[:, 0] == gate)
        dull = now[asked] == before[asked]
        thinning = min(NOTES_A_PLANT / max(dull.sum(), 1), 1)
        chances = np.where(dull, thinning, thinning**0.5)
        kept = rng.random(len(asked)) < chances
        asked, weight = asked[kept], thinning**0.7 / chances[kept]
        truths = np.c_[now[asked], before[asked]]
        taken.append(
            (lessons[asked, 5:].astype("f2"), truths, (weights[asked] * weight).astype("f4"))
        )
    return taken


def teach(clues, truths, weights, steps):
    """One gate, with the standardising of its clues folded into the first layer."""
    rng = np.random.default_rng(0)
    sample = clues[:: 1 + len(clues) // 50_000].astype("f4")
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 0.05
    network = MLPClassifier(
        (state.HIDDEN, state.INNER), alpha=1.2, batch_size=512, shuffle=False, random_state=0
    )
    jitter = JITTER * rng.standard_normal((51_200, CLUES), "f4")
    for rate in np.geomspace(5e-3, 1e-4, steps // 100):
        chosen = rng.integers(len(clues), size=len(jitter))
        inputs = (clues[chosen].astype("f4") - mean) / spread + jitter
        network.partial_fit(inputs, truths[chosen], weights[chosen], classes=[0, 1])
        network._optimizer.learning_rate_init = rate
    gate = np.zeros((), state.GATE)
    for name, matrix, bias in zip(
        ("first", "second", "last"), network.coefs_, network.intercepts_, strict=True
    ):
        gate[name], gate[f"{name}_bias"] = matrix.T, bias
    gate["first"] *= (spread > 0.05) / spread
    gate["first_bias"] -= gate["first"] @ mean
    return gate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, nargs="+", default=ROUNDS, help="plants in each")
    parser.add_argument("--output", type=Path, default=PATH)
    options = parser.parse_args()
    gates = np.zeros(QUESTIONS, state.GATE)
    gates["last_bias"][:, 0] = -2.4, -2, -1.5, -2, -2  # just enough to open episodes
    notes(gates, 0)  # compiles, once for all workers
    rounds, first = [], 0
    with threadpool_limits(1), ProcessPoolExecutor(2) as pool:
        for plants in options.rounds:
            seeds, first = range(first, first + plants), first + plants
            rounds.append(list(pool.map(partial(notes, gates), seeds, chunksize=10)))
            recent = [plant for each in rounds[-3:] for plant in each]
            by_gate = [zip(*taken, strict=True) for taken in zip(*recent, strict=True)]
            lessons = [[np.concatenate(part) for part in taken] for taken in by_gate]
            teacher = partial(teach, steps=600 + 2 * len(recent))
            gates = np.array(list(pool.map(teacher, *zip(*lessons, strict=True))), state.GATE)
            np.savez(options.output, **{name: gates[name] for name in state.GATE.names})
            print(f"{first} plants; notes by gate: {[len(n[0]) for n in lessons]}", flush=True)


if __name__ == "__main__":
    main()
