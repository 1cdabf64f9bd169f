from itertools import groupby

import numpy as np
import pytest

from streamfilter.base.verdicts import Cause, Flag
from streamfilter.models.health import DowntimeHistory, Indicators, bad_readings, forecast


def bursts(rng, rows, sensors):
    return np.cumsum(rng.random((rows, sensors)) < 0.15, axis=0) % 3 == 0


@pytest.mark.parametrize("batch", [1, 3, 64, 500])
def test_indicators_match_a_naive_count_at_any_batch_size(batch):
    bad = bursts(np.random.default_rng(0), 500, 4)
    tally = Indicators()
    for first in range(0, len(bad), batch):
        tally.add(bad[first : first + batch])
        tally.add(bad[:0])
    for s, column in enumerate(bad.T):
        runs = [len(list(run)) for is_bad, run in groupby(column) if is_bad]
        failures = [length for length in runs if length >= 5]
        assert (tally.incidents[s], tally.downtime[s]) == (len(runs), sum(runs))
        assert tally.failures[s] == len(failures)
        assert tally.mttr[s] == pytest.approx(np.mean(failures))
        assert tally.mtbf[s] == pytest.approx((500 - sum(failures)) / len(failures))
        assert tally.down_for[s] == (runs[-1] if column[-1] else 0)


def test_a_late_sensor_is_counted_from_its_arrival():
    history = DowntimeHistory()
    history.add(np.zeros((100, 1), bool))
    history.add(np.tile([False, True], (20, 1)))
    assert history.records.tolist() == [120, 20]
    assert np.isnan(history.mttr[0]) and history.mttr[1] == 20
    assert history.downtimes(30).tolist() == [[0, 0], [0, 0], [0, 0], [0, 20]]


def test_a_reading_kept_as_merely_unusual_is_not_downtime():
    flag = np.array([Flag.GOOD, Flag.SUSPECT, Flag.SUSPECT, Flag.IMPUTED], np.uint8)
    cause = np.array([Cause.NONE, Cause.UNUSUAL, Cause.STUCK, Cause.GAP], np.uint8)
    assert bad_readings(flag, cause).tolist() == [False, False, True, True]


@pytest.mark.parametrize("period", [None, 20])
def test_the_history_stays_small_and_close_to_the_true_periods(period):
    bad = bursts(np.random.default_rng(1), 60_000, 2)
    history = DowntimeHistory(period=period)
    for batch in np.array_split(bad, 47):
        history.add(batch)
    length = period or 5000
    periods = history.downtimes(length)
    exact = bad.reshape(-1, length, 2).sum(axis=1)[-len(periods) :]
    assert len(history._marks) <= DowntimeHistory.MARKS + 2
    assert np.abs(periods - exact).max() <= length / 100


@pytest.mark.parametrize("rate", [0.2, 1, 5])
def test_the_forecast_interval_covers(rate):
    rng = np.random.default_rng(2)
    covered = []
    for _ in range(400):
        series = np.array([rng.geometric(1 / 20, n).sum() for n in rng.poisson(rate, 13)], float)
        _, low, high = forecast(series[:-1])
        covered.append(low <= series[-1] <= high)
    assert 0.92 <= np.mean(covered) <= 0.985


def test_an_open_failure_raises_the_forecast():
    bad = np.zeros((1200, 2), bool)
    bad[-40:, 1] = True
    history = DowntimeHistory()
    assert history.forecast() is None
    history.add(bad)
    ahead = history.forecast()
    assert ahead.period == 100
    assert ahead.expected.tolist() == [0, 40]
    assert ahead.high[0] <= 2 and ahead.high[1] == 100
