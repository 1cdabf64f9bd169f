"""What healthy sensors do is kept, however odd it looks."""

import numpy as np
import pytest

from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.filter.state import Kind
from streamfilter.simulation.plant import simulate
from streamfilter.simulation.signals import coloured
from tests.filter.running import called, clean, clean_file, replaced, rows, started

ROWS = np.arange(900)
DAY = np.sin(2 * np.pi * ROWS / 144)


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def test_a_wind_direction_wraps_the_first_time(rng):
    direction = (300 + 0.15 * ROWS + 4 * coloured(900, rng, 10)).round(1) % 360
    values = np.c_[6 + coloured(900, rng, 20), direction].round(1)
    hole = slice(*np.flatnonzero(direction < 100)[30] + np.array([0, 5]))
    values[hole, 1] = np.nan
    stream = started(2)
    verdicts = stream.process(rows(values))
    assert stream.kinds()["s0001"] == Kind.ANGLE
    assert not replaced(verdicts).any()
    filled, low, high = (part[hole, 1] for part in (verdicts.value, verdicts.low, verdicts.high))
    assert (np.abs((filled - direction[hole] + 180) % 360 - 180) < 15).all()
    assert ((low >= 0) & (high < 360) & ((filled - low) % 360 < (high - low) % 360)).all()


def test_a_shower_beyond_any_before_is_kept(rng):
    rain = 0.2 * rng.integers(0, 4, 900) * (ROWS % 110 < 20)
    rain[480:484], rain[600] = (3.2, 7.4, 4.6, 0.8), 2.6
    values = np.c_[14 + 5 * DAY + rng.normal(0, 0.2, 900), rain].round(1)
    for verdicts in clean(values), clean_file(values):
        np.testing.assert_array_equal(verdicts.value[:, 1], values[:, 1])


def test_fog_at_a_ceiling_is_kept(rng):
    humidity = (
        75
        - 12 * DAY
        + rng.normal(0, 0.5, 900)
        + np.interp(ROWS, [500, 530, 640, 670], [0, 45, 45, 0])
    )
    values = np.c_[14 + 5 * DAY + rng.normal(0, 0.2, 900), humidity.clip(max=100)].round(1)
    assert not called(clean(values))[values[:, 1] == 100, 1].any()


def test_the_first_sunrise_is_kept(rng):
    sun = -1.4 + rng.normal(0, 0.01, 900) + 800 * np.sin((ROWS - 400).clip(0) * np.pi / 640)
    assert replaced(clean(sun.round(3))).sum() <= 3
    assert not replaced(clean_file(sun.round(3))).any()


def districts(seed):
    """Flows that share a daily rhythm, and little else."""
    rng, hours = np.random.default_rng(seed), np.arange(1800)
    own = np.array([coloured(1800, rng, 3) for _ in range(6)]).T
    return (70 + 15 * np.sin(2 * np.pi * hours / 24)[:, None] + 4 * own).round(2)


def test_a_burst_pipe_is_flagged_and_kept_unless_asked_to_reconcile():
    values = districts(0)
    values[1500:1548, 4] += 45
    verdicts, burst = clean(values, 3600), (slice(1503, 1548), 4)
    assert (verdicts.flag[burst] == Flag.SUSPECT).all()
    assert np.mean(verdicts.cause[burst] == Cause.OFFSET) > 0.9
    assert np.abs(verdicts.estimate[burst] - districts(0)[burst]).mean() < 6
    assert replaced(clean(values, 3600, mode="reconcile"))[burst].all()
    assert not replaced(clean_file(values, 3600))[1500:1548].any()


def test_a_flow_that_stops_with_its_valve_is_kept_the_first_time():
    values = np.c_[districts(1), np.ones(1800)]
    values[1500:1521, [2, 6]] = 0
    assert not replaced(clean(values, 3600))[1500:1525].any()


def test_related_sensors_that_swing_together_are_an_event():
    values = simulate(3000, 8, 1).values
    swing = np.sin(2 * np.pi * np.arange(200) / 5.3)[:, None]
    values[2000:2200, [0, 2, 4]] += 4 * swing * values[:, [0, 2, 4]].std(axis=0)
    verdicts = clean(values)
    assert replaced(verdicts)[2000:2200].mean() < 0.005
    assert (verdicts.status[2000:2200] == Status.EVENT).mean() > 0.5


def test_minus_99_among_its_like_is_a_reading(rng):
    values = np.r_[-99, (-97 + 1.5 * rng.standard_normal(899)).round()]
    assert not (clean(values).cause == Cause.SENTINEL).any()
