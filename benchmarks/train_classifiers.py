"""Rebuild the classifiers' weights from simulated plants: python benchmarks/train_classifiers.py

Training is in closed loop. Each round runs the filter over new plants with faults laid over them,
notes the features of each test with its true answer, and fits the classifiers to recent notes.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.detection import weights
from streamfilter.filter.detection.classifier import DRIFT, FEATURES, FLAT, HIDDEN, JUMP
from streamfilter.filter.detection.weights import FEATURE_NAMES, Feature, Weights
from streamfilter.filter.filter import Filter
from streamfilter.filter.running import scratch
from streamfilter.simulation.faults import LENGTHS, lay_faults
from streamfilter.simulation.plant import random_plant, simulate
from streamfilter.simulation.signals import log_uniform

ROUNDS = (100, 200, 500, 3000)  # plants
EXAMPLES_A_PLANT = 200  # for each classifier, so that no plant outweighs the others
JITTER = 0.1  # on the features, in their own spreads, so that no plant is learned by heart
EASY = 0.15  # the share that is kept of examples which are already answered well
REAL_CHANGE = 0.12  # the cost of calling one a fault, which as a rule only flags it
BATCH = 512


def scenario(seed):
    """A plant, and its readings with faults of some kinds, from rare to rife."""
    rng = np.random.default_rng([seed, 1])
    rows = int(log_uniform(rng, 1500, 6000))
    sensors = int(log_uniform(rng, 1, 6) if rng.random() < 0.25 else log_uniform(rng, 5, 20))
    plant = (simulate if rng.random() < 0.08 else random_plant)(rows, sensors, seed)
    kinds = [kind for kind in LENGTHS if rng.random() < 0.45]
    if rng.random() < 0.45 or not kinds:
        kinds = [list(LENGTHS)[rng.integers(len(LENGTHS))]]
    share = log_uniform(rng, 0.001, 0.02) if rng.random() < 0.4 else rng.uniform(0.01, 0.06)
    start = rng.integers(150, rows // 2)
    return plant, lay_faults(
        plant.values, seed, kinds, share * len(kinds) ** 0.7, start, varied=True
    )


def answers(examples, truth, faulty):
    """Whether each reading was faulty in the way asked about, and what a wrong answer costs."""
    number, row, sensor = examples[:, :3].astype(int).T
    departure, sigma = np.abs(examples[:, 3]), truth.std(axis=0)[sensor] + 1e-12
    error, cause = np.abs(faulty.values - truth)[row, sensor], faulty.cause[row, sensor]
    drifted = np.isin(cause, (Cause.DRIFT, Cause.OFFSET, Cause.GAIN)) & (error > 0.25 * sigma)
    jumped = (cause != Cause.NONE) & (error > 0.4 * departure)
    asked = [number == JUMP, number == DRIFT, number == FLAT]
    wrong = np.select(asked, [jumped, drifted, cause == Cause.STUCK], cause != Cause.NONE)
    return wrong, np.where(number >= DRIFT, 1.0, np.minimum(0.5 + departure / (4 * sigma), 1.5))


def observe(classifiers, values):
    """The filter's examples from these readings."""
    space = np.empty((100_000, 4 + FEATURES))
    scratch.classifiers, scratch.examples = classifiers.view(np.uint8), space
    stream = Filter(FilterSettings())
    stream.add_sensors(f"{n:02}" for n in range(values.shape[1]))
    stream.process(RowBatch.untimed(values))
    return space[: len(space) - len(scratch.examples)]


def sample(classifiers, seed):
    """For each classifier: some of a plant's features, with their answers and weights."""
    plant, faulty = scenario(seed)
    rng, classifiers = np.random.default_rng([seed, 2]), classifiers.copy()
    # A test that opens an episode is no longer made. Hold it back at random, to see drifts grow.
    classifiers["intercept"][[DRIFT, FLAT]] -= rng.uniform(-0.5, 2.5, 2)
    examples = observe(classifiers, faulty.values)
    wrong, costs = answers(examples, plant.values, faulty)
    costs[plant.event[examples[:, 1].astype(int)] & ~wrong] *= REAL_CHANGE
    taken = []
    for number in range(len(classifiers)):
        asked = np.flatnonzero((examples[:, 0] == number) & np.isfinite(examples).all(axis=1))
        laid, features = classifiers[number], examples[asked, 4:]
        hidden = features.clip(laid.lowest, laid.highest) @ laid.weights + laid.biases
        odds = hidden.clip(min=0) @ laid.outputs + laid.intercept
        chances = (4 * np.abs(wrong[asked] - expit(odds))).clip(EASY, 1)
        drawn = rng.random(len(asked)) < chances * min(EXAMPLES_A_PLANT / (chances.sum() + 1), 1)
        kept = asked[drawn]
        weight = costs[kept] / chances[drawn] * max(chances.sum() / EXAMPLES_A_PLANT, 1) ** 0.5
        taken.append((examples[kept, 4:].astype("f4"), wrong[kept], weight.astype("f4")))
    return taken


def train(names, features, wrong, costs, steps):
    """One classifier, with the standardising of its features folded into the weights."""
    rng, features = np.random.default_rng(0), features[:, : len(names)]
    lowest, highest = np.quantile(features, [0.0005, 0.9995], axis=0).astype("f4")
    features = features.clip(lowest, highest)
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.05
    network = MLPClassifier((HIDDEN,), batch_size=BATCH, alpha=0.1, warm_start=True, max_iter=1)
    for rate in np.geomspace(1e-2, 2e-4, 8):
        chosen = rng.integers(len(features), size=steps * BATCH // 8)
        inputs = (features[chosen] - mean) / spread
        inputs += JITTER * rng.standard_normal(inputs.shape, "f4")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate, shuffle=False, random_state=0)
            network.fit(inputs, wrong[chosen], costs[chosen])
    first = network.coefs_[0] / spread[:, None]
    return Weights(
        {
            name: Feature(*_short([lowest[n], highest[n]]), _short(first[n]))
            for n, name in enumerate(names)
        },
        _short(network.intercepts_[0] - mean @ first),
        _short(network.coefs_[1][:, 0]),
        *_short(network.intercepts_[1]),
    )


def _short(numbers):
    return [round(float(number), 4) for number in numbers]


def untrained():
    """Weights that are just enough to open episodes, and to close them soon."""
    zeros = [0.0] * HIDDEN
    return {
        test: Weights(dict.fromkeys(names, Feature(0, 0, zeros)), zeros, zeros, odds)
        for (test, names), odds in zip(FEATURE_NAMES.items(), (-2.5, -2.0, -1.0, -1.0), strict=True)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, nargs="+", default=ROUNDS, help="plants in each")
    parser.add_argument("--output", type=Path, default=weights.PATH)
    parser.add_argument("--resume", action="store_true", help="start from the present weights")
    options = parser.parse_args()
    classifiers = weights.load() if options.resume else weights.lay_out(untrained())
    sample(classifiers, 0)  # compiles, once for all workers
    rounds, first = [], 0
    with threadpool_limits(1), ProcessPoolExecutor(2) as pool:
        for plants in options.rounds:
            seeds, first = range(first, first + plants), first + plants
            rounds.append(list(pool.map(partial(sample, classifiers), seeds, chunksize=10)))
            recent = [plant for each in rounds[-2:] for plant in each]
            by_test = [zip(*taken, strict=True) for taken in zip(*recent, strict=True)]
            columns = zip(*([np.concatenate(p) for p in taken] for taken in by_test), strict=True)
            trainer = partial(train, steps=3000 + 3 * len(recent))
            fitted = pool.map(trainer, FEATURE_NAMES.values(), *columns)
            trained = dict(zip(FEATURE_NAMES, fitted, strict=True))
            text = (
                msgspec.json.encode(trained).replace(b'},"', b'},\n"').replace(b':{"f', b':\n{"f')
            )
            options.output.write_bytes(text + b"\n")
            classifiers = weights.lay_out(trained)
            print(f"{first} plants", flush=True)


if __name__ == "__main__":
    main()
