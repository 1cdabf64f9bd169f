"""The distribution and its E-step, against SciPy and against sampling."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from streamfilter.base.errors import UserError
from streamfilter.models import em
from streamfilter.models.expectation import impute, score
from streamfilter.models.mixture import Mixture


def made(d, dof=(3.0, 9.0, np.inf), seed=0):
    rng = np.random.default_rng(seed)
    k = len(dof)
    roots = rng.normal(size=(k, d, d)) / np.sqrt(d)
    scales = roots @ roots.swapaxes(1, 2) + 0.2 * np.eye(d)
    return Mixture(rng.dirichlet([9] * k), 2 * rng.normal(size=(k, d)), scales, np.array(dof))


def holed(rows, share, seed=1):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def naive(mixture, row):
    """For each component: log joint density, distance, completed row, scale of the holes."""
    seen = ~np.isnan(row)
    for weight, mean, scale, dof in zip(*mixture, strict=True):
        own, offset = scale[np.ix_(seen, seen)], (row - mean)[seen]
        gain = scale[:, seen] @ np.linalg.inv(own)
        density = stats.multivariate_t(shape=own, df=dof).logpdf(offset) if seen.any() else 0.0
        distance = offset @ np.linalg.solve(own, offset)
        yield np.log(weight) + density, distance, mean + gain @ offset, scale - gain @ scale[seen]


@pytest.mark.parametrize(("d", "share"), [(1, 0.2), (2, 0.3), (7, 0.0), (7, 0.4), (21, 0.6)])
def test_scores_and_imputation_match_scipy(d, share):
    mixture = made(d)
    rows = holed(mixture.sample(90, 0)[0], share)
    scores, filled = score(mixture, rows), impute([mixture], rows)
    for i, row in enumerate(rows):
        joint, distances, completed, _ = map(np.array, zip(*naive(mixture, row), strict=True))
        shares = np.exp(joint - logsumexp(joint))
        assert scores.log_density[i] == pytest.approx(logsumexp(joint), abs=1e-9)
        assert scores.responsibilities[i] == pytest.approx(shares, abs=1e-9)
        assert scores.distances[i] == pytest.approx(distances, abs=1e-9)
        assert filled[i] == pytest.approx(shares @ completed, abs=1e-9)


def test_an_iteration_matches_the_textbook():
    mixture = made(5, dof=(4.0, 12.0))
    rows = holed(mixture.sample(200, 0)[0], 0.25)
    mass, trusted, first, second = np.zeros(2), np.zeros(2), np.zeros((2, 5)), np.zeros((2, 5, 5))
    for row in rows:
        parts = list(naive(mixture, row))
        total = logsumexp([part[0] for part in parts])
        for j, (joint, distance, completed, unknown) in enumerate(parts):
            w, dof = np.exp(joint - total), mixture.dof[j]
            u = (dof + np.isfinite(row).sum()) / (dof + distance)
            mass[j] += w
            trusted[j] += w * u
            first[j] += w * u * completed
            second[j] += w * (u * np.outer(completed, completed) + unknown)
    means = first / trusted[:, None]
    scales = second / trusted[:, None, None] - means[:, :, None] * means[:, None]
    after = em.improve(mixture, rows, 1, learn_dof=False, ridge=0.0, shrinkage=0.0)
    for ours, theirs in zip(after, (mass / 200, means, scales, mixture.dof), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-8)


def test_the_likelihood_rises_and_weights_count_rows():
    rows = holed(made(4).sample(400, 0)[0], 0.2)
    first = em.start(rows, 3)
    path = [em.improve(first, rows, n, shrinkage=0.0).log_density(rows).sum() for n in range(12)]
    assert (np.diff(path) > 0).all()
    weights = np.random.default_rng(0).integers(0, 3, len(rows))
    weighted = em.improve(first, rows, 5, weights=weights)
    repeated = em.improve(first, rows.repeat(weights, axis=0), 5)
    assert weighted.scales == pytest.approx(repeated.scales)


def test_a_conditional_is_the_joint_over_the_marginal():
    mixture = made(4)
    given = np.array([0.5, np.nan, -4.0, np.nan])
    guesses = np.random.default_rng(0).normal(size=(9, 2))
    rows = np.tile(given, (9, 1))
    rows[:, [1, 3]] = guesses
    ratio = mixture.log_density(rows) - mixture.marginal([0, 2]).log_density([0.5, -4.0])
    conditional = mixture.conditional(given)
    assert conditional.log_density(guesses) == pytest.approx(ratio)
    assert conditional.mean() == pytest.approx(impute([mixture], given[None])[0, [1, 3]])


def test_moments_and_quantiles_match_samples():
    mixture = made(3, dof=(7.0, 12.0, np.inf))
    rows, labels = mixture.sample(200_000, 0)
    assert np.bincount(labels) / len(rows) == pytest.approx(mixture.weights, abs=0.005)
    assert mixture.mean() == pytest.approx(rows.mean(axis=0), abs=0.02)
    assert mixture.covariance() == pytest.approx(np.cov(rows.T), abs=0.06)
    shares = [0.025, 0.3, 0.975]
    assert mixture.quantile(shares) == pytest.approx(np.quantile(rows, shares, axis=0), abs=0.05)
    assert np.isinf(made(2, dof=(2.0,)).variance()).all()


@pytest.mark.parametrize("dof", [4.0, np.inf])
def test_one_component_has_the_known_p_value_far_into_the_tail(dof):
    mixture = made(3, dof=(dof,))
    rows = mixture.means + np.outer([0.1, 1, 3, 5], [1, 0, 0])
    distances = score(mixture, rows).distances[:, 0]
    exact = stats.chi2(3).sf(distances) if np.isinf(dof) else stats.f(3, dof).sf(distances / 3)
    assert mixture.p_value(rows) == pytest.approx(exact, rel=1e-3)


def test_p_values_are_uniform_with_gaps_too_and_levels_hold_their_mass():
    mixture = made(3)
    rows = mixture.sample(20_000, 0)[0]
    some = holed(rows, 0.2)
    some = some[np.isfinite(some).any(axis=1)]
    assert stats.kstest(mixture.p_value(some), "uniform").statistic < 0.015
    assert np.mean(mixture.log_density(rows) > mixture.level(0.9)) == pytest.approx(0.9, abs=0.01)


def test_highest_density_sets_split_between_modes():
    apart = Mixture(np.ones(2) / 2, np.array([[-50.0], [50]]), np.ones((2, 1, 1)), np.full(2, 9.0))
    reach = stats.t(9).ppf(0.95)
    expected = np.array([[-50 - reach, -50 + reach], [50 - reach, 50 + reach]])
    assert apart.highest_density(0.9) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(UserError, match="between 0 and 1"):
        apart.highest_density(95)
