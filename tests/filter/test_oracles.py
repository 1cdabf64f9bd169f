"""Each numerical part, against an independent way to the same number.

The step's parts are plain Python outside a kernel, so they are called here as they are.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, stats

from streamfilter.filter.detection import classifier, ramps, shapes, weights
from streamfilter.filter.fitting.model import Model, install
from streamfilter.filter.prediction import conditional, weighting
from streamfilter.filter.signals import tails
from streamfilter.filter.smoothing import autoregression
from streamfilter.filter.state import DOF, LAGS, PREDICTORS, TRAIL, Group, Sensor, Tail
from streamfilter.models.mixture import Mixture
from streamfilter.simulation.plant import simulate


def record(kind):
    return np.zeros(1, kind.dtype)[0]


@pytest.mark.parametrize("seed", range(6))
def test_each_sensor_is_predicted_from_the_others_that_are_in(seed):
    rng = np.random.default_rng(seed)
    size, regimes = rng.integers(2, 12), rng.integers(1, 5)
    roots = rng.standard_normal((regimes, size, size))
    scales = roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(size)
    means, dof = rng.standard_normal((regimes, size)), np.full(regimes, float(DOF))
    mixture = Mixture(rng.dirichlet(np.ones(regimes)), means, scales, dof)
    view, group = record(conditional.View), record(Group)
    install(Model(mixture, np.zeros(size), np.zeros((size, LAGS * size)), scales, 0), group)
    point = view.point[:size] = 2 * rng.standard_normal(size)
    dropped = rng.permutation(size)[: rng.integers(size)]

    conditional.begin(view, group.level, size, regimes)
    for sensor in dropped:
        conditional.drop(view, group.level, size, regimes, sensor)
    conditional.expect(view, view, size, regimes, 0.0)

    for sensor in range(size):
        row = point.copy()
        row[[*dropped, sensor]] = np.nan
        expected = mixture.conditional(row)
        place = np.isnan(row[:sensor]).sum()
        assert view.expected[sensor] == pytest.approx(expected.weights @ expected.means[:, place])


def test_a_tail_gives_the_surprisal_of_a_pareto_law_beyond_its_counts():
    tail, law = record(Tail), stats.pareto(4)
    for size in law.ppf((np.arange(4000) + 0.5) / 4000):
        tails.count(tail, size, 1.0)
    tails.refit(tail, 1.0)
    for size in 1.5, 3, 8, 30:
        assert tails.surprisal(tail, size) == pytest.approx(-law.logsf(size), rel=0.15)


def test_the_density_is_students():
    assert shapes.density(1.7, 0.4) == pytest.approx(stats.t(4, scale=0.4).pdf(1.7))


def test_a_ramp_is_the_best_of_all_bent_lines():
    sensor, marks = record(Sensor), np.arange(TRAIL)
    trail = 0.1 * (17 - marks).clip(0) + np.random.default_rng(0).normal(0, 0.1, TRAIL)
    sensor.trail.values[0] = trail
    fits = {n: np.polyfit((n - marks).clip(0), trail, 1, full=True) for n in range(1, 40)}
    best = min(fits, key=lambda n: fits[n][1])
    ramp = ramps.fit(sensor, 0)
    assert (ramp.marks, ramp.height) == (best, pytest.approx(best * fits[best][0][0]))


def test_tuned_weights_are_the_best_on_the_simplex():
    blend, root = (
        record(Sensor).cycle.blend,
        np.random.default_rng(0).normal(0, 1, (PREDICTORS, 20)),
    )
    moments = blend.moments[:] = root @ root.T
    blend.weights[:] = 1 / PREDICTORS
    for _ in range(100):
        weighting.tune(blend, 1.0)
    ridge = weighting.EVENNESS * blend.weights @ moments @ blend.weights
    best = optimize.minimize(
        lambda w: w @ moments @ w + ridge * w @ w,
        np.full(PREDICTORS, 1 / PREDICTORS),
        bounds=[(0, 1)] * PREDICTORS,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    np.testing.assert_allclose(blend.weights, best.x, atol=1e-3)


def test_a_classifier_is_its_stored_network():
    for laid, names in zip(weights.load(), weights.FEATURE_NAMES.values(), strict=True):
        features = (laid.lowest + laid.highest)[: len(names)] / 2
        hidden = (features @ laid.weights[: len(names)] + laid.biases).clip(0)
        expected = hidden @ laid.outputs + laid.intercept
        assert classifier.log_odds(laid, tuple(features)) == pytest.approx(expected)


def test_the_banded_smoother_agrees_with_dense_least_squares(monkeypatch):
    values = simulate(400, 3, 0).values
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    model = autoregression.fit(values, np.ones(values.shape, bool))
    unknown = np.random.default_rng(0).random((60, 3)) < 0.4
    unknown[:2], unknown[20:30], unknown[-1] = False, True, True
    start = np.where(unknown, 0, values[:60])
    monkeypatch.setattr(autoregression, "_weights", lambda errors: np.ones(len(errors)))

    def errors(cells):
        filled = start.copy()
        filled[unknown] = cells
        return model.errors(filled).ravel()

    dense = optimize.least_squares(errors, start[unknown]).x
    np.testing.assert_allclose(
        autoregression.smooth(model, start, unknown)[unknown], dense, atol=1e-5
    )


def test_the_step_runs_the_same_without_the_compiler():
    script = (
        "from tests.filter.running import clean;"
        "from streamfilter.simulation.faults import lay_faults;"
        "from streamfilter.simulation.plant import simulate;"
        "values = lay_faults(simulate(330, 3, 0).values, 1, share=0.3, start=200).values;"
        "verdicts = clean(values, 600);"
        "print(verdicts.flag.tobytes().hex(), verdicts.value.round(5).tolist())"
    )
    compiled, plain = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": off}
        )
        for off in "01"
    )
    assert compiled == plain and b"02" in plain
