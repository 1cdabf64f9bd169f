"""The step's swept predictions, against the mixture's own conditionals."""

import numba
import numpy as np
import pytest

from streamfilter.filter.model import Model, install
from streamfilter.filter.step import predict
from streamfilter.filter.step.state import DOF, GROUP, LAGS, VIEW
from streamfilter.models.mixture import Mixture


@numba.njit
def predictions(views, groups, dropped):
    view, group = views[0], groups[0]
    predict.look(view, group.level, group.size, group.regimes)
    for sensor in dropped:
        predict.drop(view, group.level, group.size, group.regimes, sensor)
    predict.expect(view, view, group.size, group.regimes, 0.0)


@pytest.mark.parametrize("seed", range(8))
def test_each_sensor_is_predicted_from_the_others_that_are_in(seed):
    rng = np.random.default_rng(seed)
    size, regimes = rng.integers(2, 12), rng.integers(1, 5)
    roots = rng.standard_normal((regimes, size, size))
    scales = roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(size)
    means, dof = rng.standard_normal((regimes, size)), np.full(regimes, float(DOF))
    mixture = Mixture(rng.dirichlet(np.ones(regimes)), means, scales, dof)
    views, groups = np.zeros(1, VIEW), np.zeros(1, GROUP)
    install(Model(mixture, np.zeros(size), np.zeros((size, LAGS * size)), scales), groups[0])
    point = views["point"][0, :size] = 2 * rng.standard_normal(size)
    dropped = rng.permutation(size)[: rng.integers(size)]

    predictions(views, groups, dropped)

    for sensor in range(size):
        row = point.copy()
        row[[*dropped, sensor]] = np.nan
        expected = mixture.conditional(row)
        place = np.isnan(row[:sensor]).sum()
        assert views["mean"][0, sensor] == pytest.approx(
            expected.weights @ expected.means[:, place]
        )
