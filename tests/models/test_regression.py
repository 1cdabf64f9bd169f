"""Regression against statsmodels, against SciPy's optimiser and against simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, optimize, stats

from streamfilter.base.errors import UserError
from streamfilter.models import influence
from streamfilter.models.bayes import NormalGamma
from streamfilter.models.regression import METHODS, regress

TRUTH = np.array([1.0, 2.0, -1.0])
NORMS = {"huber": "HuberT", "hampel": "Hampel", "andrews": "AndrewWave", "tukey": "TukeyBiweight"}


def drawn(rows, bad=0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 2))
    y = TRUTH[0] + x @ TRUTH[1:] + rng.standard_normal(rows)
    y[:bad] += rng.uniform(4, 12, bad)
    return x, y


@pytest.mark.parametrize("method", NORMS)
@pytest.mark.parametrize("rows", [30, 501])
def test_m_estimators_agree_with_statsmodels(method, rows):
    x, y = drawn(rows, rows // 10)
    theirs = sm.RLM(y, sm.add_constant(x), M=getattr(sm.robust.norms, NORMS[method])()).fit()
    ours = regress(x, y, method)
    assert ours.estimate.value == pytest.approx(theirs.params, abs=1e-4)
    assert ours.estimate.error == pytest.approx(theirs.bse, abs=1e-4)
    assert ours.scale == pytest.approx(theirs.scale, abs=1e-4)


@pytest.mark.parametrize("method", ["ols", "bayes"])
def test_least_squares_and_a_flat_prior_agree_with_statsmodels(method):
    x, y = drawn(12)
    theirs, ours = sm.OLS(y, sm.add_constant(x)).fit(), regress(x, y, method)
    assert np.transpose(ours.estimate.interval()) == pytest.approx(theirs.conf_int())
    for noise in True, False:
        expected = theirs.get_prediction().conf_int(obs=noise)
        assert np.transpose(ours.predict(x, noise).interval()) == pytest.approx(expected)


def test_mm_is_yohais_two_minimisations():
    x, y = drawn(80, 16)
    design, ours = sm.add_constant(x), regress(x, y, "mm")

    def rho(coefficients, width):
        return (1 - (1 - ((y - design @ coefficients) / width) ** 2).clip(0) ** 3).sum()

    def s_scale(coefficients):
        return optimize.brentq(lambda s: rho(coefficients, 1.547645 * s) - 77 / 2, 0.01, 100)

    exact = {"method": "Nelder-Mead", "options": {"xatol": 1e-7, "fatol": 1e-12}}
    s = optimize.minimize(s_scale, TRUTH, **exact)
    m = optimize.minimize(rho, s.x, args=(4.685 * s.fun,), **exact)
    assert ours.scale == pytest.approx(s.fun, rel=1e-4)
    assert ours.estimate.value == pytest.approx(m.x, abs=1e-4)


def test_only_mm_withstands_leverage_points():
    x, y = drawn(400)
    x[:100, 0] += 30
    assert regress(x, y, "mm").estimate.value == pytest.approx(TRUTH, abs=0.25)
    assert regress(x, y, "mm").outliers.tolist() == [True] * 100 + [False] * 300
    assert abs(regress(x, y, "tukey").coefficients["x0"]) < 0.5


@pytest.mark.parametrize("name", ["huber", "andrews", "tukey", "minimax"])
def test_the_constants_keep_95_percent_efficiency(name):
    t = np.linspace(0, 9, 9001)
    psi, density = t * getattr(influence, name)(t), 2 * stats.norm.pdf(t)
    slope, square = (integrate.trapezoid(f * density, t) for f in (t * psi, psi**2))
    assert slope**2 / square == pytest.approx(0.95, abs=0.003)
    assert np.abs(np.diff(psi)).max() < 0.002


@pytest.mark.parametrize("method", ["minimax", "mm", "bayes"])
def test_intervals_cover(method):
    fits = [regress(*drawn(50, seed=seed), method) for seed in range(120)]
    low, high = np.array([fit.estimate.interval() for fit in fits]).swapaxes(0, 1)
    assert np.mean((low < TRUTH) & (high > TRUTH)) == pytest.approx(0.95, abs=0.03)


def test_the_posterior_is_the_papers_in_any_batches():
    x, y = drawn(20)
    mean, root = np.array([0.5, -0.5]), np.array([[2.0, 1.0], [0.0, 3.0]])
    posterior = NormalGamma(mean, root, 1.0, 2.0).update(x[:7], y[:7]).update(x[7:], y[7:])
    precision = root.T @ root + x.T @ x
    assert posterior.root.T @ posterior.root == pytest.approx(precision)
    assert precision @ posterior.mean == pytest.approx(root.T @ root @ mean + x.T @ y)


def test_a_firm_prior_holds_its_term():
    fit = regress(*drawn(20), "bayes", prior={"x0": (2.1, 1e-3)})
    assert fit.coefficients["x0"] == pytest.approx(2.1, abs=1e-4)
    assert fit.standard_errors["x0"] == pytest.approx(1e-3, rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_units_gaps_and_exact_lines(method):
    x, y = drawn(100, 10)
    units = np.array([1e-9, 1e9])
    gappy = np.vstack([x * units, [np.nan, 1.0]]), np.append(y, 1.0)
    expected = regress(x, y, method).estimate.value
    assert regress(*gappy, method).estimate.value * [1, *units] == pytest.approx(expected, abs=1e-4)
    exact = regress(x, 3 + x @ [2.0, 0.0], method)
    assert exact.estimate.value == pytest.approx([3, 2, 0], abs=1e-9)
    assert exact.estimate.error.max() < 1e-9 and not exact.outliers.any()


def test_mm_fits_columns_that_are_nearly_always_zero():
    x, y = drawn(200)
    rare = np.eye(200)[:, :3]
    fit = regress(np.hstack([x, rare]), y + 20 * rare.sum(axis=1))
    assert fit.estimate.value[3:] == pytest.approx([20] * 3, abs=3)


@pytest.mark.parametrize("wild", [1e6, 1e30, -1e308])
def test_mm_shrugs_off_a_wild_reading_in_any_column(wild):
    x, y = drawn(200)
    x[0, 0] = y[1] = x[2:20] = wild
    fit, without = regress(x, y), regress(x[20:], y[20:])
    assert fit.estimate.value == pytest.approx(without.estimate.value, abs=0.03)
    assert fit.estimate.error == pytest.approx(without.estimate.error, rel=0.1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.assign(c=f.a - 2 * f.b), "collinear: 'c' can be computed from 'a' and 'b'"),
        (lambda f: f.assign(c=7.0), "'c' is constant"),
        (lambda f: f.assign(c="on"), "'c' must hold numbers"),
        (lambda f: f.assign(b=np.nan), "too few rows.*in 'b'"),
        (lambda f: f[:3], "too few rows: 3 coefficients need at least 4"),
    ],
)
def test_bad_input_is_named(change, cause):
    x, y = drawn(20)
    frame = change(pd.DataFrame(x, columns=["a", "b"]))
    with pytest.raises(UserError, match=cause):
        regress(frame, y[: len(frame)])
