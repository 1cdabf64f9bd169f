import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from streamfilter import StudentMixture
from streamfilter.base.errors import UserError
from streamfilter.models.mixture import Mixture

TRUTH = Mixture(
    np.array([0.5, 0.3, 0.2]),
    np.array([[0.0, 0, 0], [9, 9, 0], [18, 0, 9]]),
    np.array([np.eye(3), 0.5 + 0.5 * np.eye(3), np.diag([0.3, 1, 2])]),
    np.array([4.0, 10.0, 6.0]),
)


def drawn(count, missing=0.0):
    rows = TRUTH.sample(count, 0)[0]
    return np.where(np.random.default_rng(1).random(rows.shape) < missing, np.nan, rows)


def test_known_parameters_and_their_number_are_recovered_through_gaps():
    fitted = StudentMixture(n_averaged=0, random_state=0).fit(drawn(15_000, missing=0.15))
    order = fitted.means_[:, 0].argsort()
    assert fitted.n_components_ == 3 and fitted.converged_
    assert fitted.weights_[order] == pytest.approx(TRUTH.weights, abs=0.015)
    assert fitted.means_[order] == pytest.approx(TRUTH.means, abs=0.08)
    assert fitted.scales_[order] == pytest.approx(TRUTH.scales, abs=0.15)
    assert fitted.dof_[order] == pytest.approx(TRUTH.dof, rel=0.25)


def test_the_gaussian_limit_is_scikit_learns_mixture():
    rows = TRUTH._replace(dof=np.full(3, np.inf)).sample(1000, 0)[0]
    ours = StudentMixture(3, dof=np.inf, shrinkage=0, ridge=1e-9, random_state=0).fit(rows)
    theirs = GaussianMixture(3, reg_covar=0, tol=1e-8, random_state=0).fit(rows)
    assert ours.score_samples(rows) == pytest.approx(theirs.score_samples(rows), abs=1e-4)
    assert ours.bic(rows) == pytest.approx(theirs.bic(rows))


def pump_off(rows):
    rows += 10
    rows[:240] = 0


def constant_and_copies(rows):
    rows[:, 0], rows[:, 1] = 7.0, rows[:, 2]


def none_complete(rows):
    rows[np.arange(len(rows)), np.arange(len(rows)) % 3] = np.nan


def wild(rows):
    rows[5, 0], rows[6, 1], rows[7, 2], rows[8] = 1e30, np.inf, -1e300, np.nan


def all_alike(rows):
    rows[:] = 3.0


@pytest.mark.parametrize("spoil", [pump_off, constant_and_copies, none_complete, wild, all_alike])
@pytest.mark.parametrize("size", [None, 4])
def test_awkward_data_fit(spoil, size):
    rows = drawn(600)
    spoil(rows)
    before = rows.copy()
    fitted = StudentMixture(size, n_averaged=1, random_state=0).fit(rows)
    filled, known = fitted.impute(rows), np.isfinite(rows)
    assert (
        np.isfinite(fitted.score_samples(rows)).all()
        and np.abs(filled[~known]).max(initial=0) < 1e99
    )
    assert np.array_equal(filled[known], rows[known])
    assert np.array_equal(rows, before, equal_nan=True)
    if spoil is pump_off:
        labels = fitted.predict(rows)
        assert set(labels[:240]).isdisjoint(labels[240:])
    if spoil is wild:
        assert (fitted.p_value(rows[[5, 7]]) < 1e-9).all()
        assert np.ptp(fitted.means_[fitted.weights_ > 0.05, 0]) == pytest.approx(18, abs=1)


def test_a_component_of_wild_readings_does_not_widen_the_others():
    rows = drawn(2000)
    rows[::60] = np.random.default_rng(0).normal(0, 1e5, rows[::60].shape)
    fitted = StudentMixture(4, random_state=0).fit(rows)
    assert fitted.mixture_.spreads()[fitted.weights_ > 0.1].max() < 2


def test_units_change_nothing():
    rows, units = drawn(600, missing=0.1), np.array([1e-9, 1.0, 1e9])
    plain = StudentMixture(3, random_state=0).fit(rows)
    scaled = StudentMixture(3, random_state=0).fit(rows * units)
    assert scaled.impute(rows * units) / units == pytest.approx(plain.impute(rows))
    given = np.array([1.0, np.nan, 2.0])
    assert scaled.conditional(given * units).mean() == pytest.approx(
        plain.conditional(given).mean()
    )


def test_a_warm_start_carries_on():
    rows = drawn(1000)
    fitted = StudentMixture(3, warm_start=True, random_state=0).fit(rows)
    means = fitted.means_
    assert fitted.fit(rows).n_iter_ == 2
    assert fitted.means_ == pytest.approx(means, abs=0.02)


def test_averaging_predicts_a_curve_better_than_one_fit():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1400)
    rows = np.column_stack([x, np.sin(2 * x) + 0.1 * rng.normal(size=len(x))])
    asked = np.column_stack([x[400:], np.full(1000, np.nan)])
    errors = [
        np.abs(
            StudentMixture(n_averaged=n, random_state=0).fit(rows[:400]).impute(asked) - rows[400:]
        )
        for n in (None, 0)
    ]
    assert errors[0].mean() < errors[1].mean()


def test_data_frames_go_by_name():
    frame = pd.DataFrame(drawn(500, 0.1), columns=["a", "b", "c"], index=range(5, 505))
    fitted = StudentMixture(3, random_state=0).fit(frame.astype("Float64"))
    pd.testing.assert_frame_equal(fitted.impute(frame[["c", "a", "b"]]), fitted.impute(frame))
    assert fitted.impute(frame).index.equals(frame.index)
    assert fitted.conditional({"a": 18, "b": 0}).mean() == pytest.approx([9], abs=0.5)
    assert fitted.marginal("c").means == pytest.approx(fitted.means_[:, 2:])
    with pytest.raises(UserError, match="no column 'z'"):
        fitted.marginal(["z"])


def test_it_works_in_pipelines_and_searches():
    rows = drawn(600, missing=0.1)
    target = drawn(600).sum(axis=1)
    steps = StandardScaler(), StudentMixture(3, random_state=0), LinearRegression()
    pipeline = make_pipeline(*steps).set_output(transform="pandas")
    assert pipeline.fit(rows, target).score(rows, target) > 0.95
    assert clone(pipeline)[:2].fit_transform(rows).columns.tolist() == ["x0", "x1", "x2"]
    search = GridSearchCV(StudentMixture(random_state=0), {"n_components": [1, 3]}, cv=2)
    assert search.fit(rows).best_params_ == {"n_components": 3}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(StudentMixture(2, n_init=1, max_iter=10), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # These want scikit-learn's own exception classes or its very words.
    excused = {"estimators_unfitted", "dtype_object", "estimators_empty_data_messages"}
    assert len(results) > 30 and failed <= {f"check_{name}" for name in excused}


@pytest.mark.parametrize(
    ("settings", "table", "cause"),
    [
        ({}, pd.DataFrame({"x": [1, 2], "unit": ["a", "b"]}), "column 'unit' must hold numbers"),
        ({}, pd.DataFrame({"x": [1, 2], "y": np.nan}), "column 'y' has no values"),
        ({}, pd.DataFrame({"t": pd.date_range("2026", periods=3)}), "column 't' must hold numbers"),
        ({}, [1.0, 2.0], "Reshape"),
        ({}, [[1.0, 2.0], [1.0]], "differ in length"),
        ({"n_components": 5}, np.eye(3), "too few rows"),
        ({"n_components": 0, "dof": -1}, np.eye(3), "n_components must.*dof must"),
    ],
)
def test_bad_input_is_named(settings, table, cause):
    with pytest.raises(UserError, match=cause):
        StudentMixture(**settings).fit(table)


def test_use_before_fit_is_named():
    with pytest.raises(UserError, match="not fitted"):
        StudentMixture().predict([[1.0]])


def test_masked_cells_are_missing():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    mixture, gappy = StudentMixture(1).fit(rows), np.where(rows > 1, np.nan, rows)
    assert np.array_equal(mixture.impute(np.ma.masked_greater(rows, 1)), mixture.impute(gappy))
