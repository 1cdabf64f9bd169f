"""Inputs that break other tools."""

import numpy as np
import pytest

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag, Role, Status
from streamfilter.simulation.plant import simulate
from tests.filter.running import clean, replaced, started


@pytest.fixture(params=range(3))
def plant(request):
    """Five related sensors."""
    values = simulate(3000, 4, request.param).values
    noise = np.random.default_rng(request.param).normal(0, 0.1 * values[:, 0].std(), len(values))
    return np.c_[values, (values[:, 0] + noise).round(3)]


def test_a_pump_that_is_off_is_a_regime(plant):
    off = np.arange(len(plant)) % 250 >= 150
    plant[off] = 0.0
    stream = started(5)
    verdicts = stream.process(RowBatch.untimed(plant))
    assert stream.refits["failed"] == 0
    assert not replaced(verdicts).any()
    assert verdicts.anomaly[1500:][off[1500:]].mean() < 0.02
    assert np.mean((verdicts.regime == verdicts.regime[-1])[-250:] == off[-250:]) > 0.98


def test_a_constant_and_exact_copies_change_nothing(plant):
    values = np.c_[plant, np.full(len(plant), 7.0), plant[:, 1]]
    stream = started(7)
    verdicts = stream.process(RowBatch.untimed(values))
    assert stream.refits["failed"] == 0 < stream.refits["accepted"]
    np.testing.assert_array_equal(verdicts.value, values)
    assert np.isfinite(verdicts.p_value[200:]).all()


def test_units_change_no_flag(plant):
    plant[1000, 1] += 8 * plant[:, 1].std()
    plant[2000:2040, 2] -= 6 * plant[:, 2].std()
    plant[2500:2520, 3] = np.nan
    rescaled = plant * [1e-9, 1e9 / 7, 1e-9, 1e9 / 7, 1]
    np.testing.assert_array_equal(clean(rescaled).flag, clean(plant).flag)


@pytest.mark.parametrize("wild", [1e30, -1e300, np.inf, np.nan, 1e20])
def test_a_wild_reading_is_replaced_and_leaves_no_trace(plant, wild):
    values = plant.copy()
    values[1000, 2] = wild
    verdicts = clean(values)
    assert verdicts.flag[1000, 2] in (Flag.REPLACED, Flag.IMPUTED)
    assert abs(verdicts.value[1000, 2] - plant[1000, 2]) < plant[:, 2].std()
    np.testing.assert_array_equal(verdicts.value[1001:], plant[1001:])
    assert not verdicts.flag[1001].any()
    assert np.isfinite(verdicts.p_value[200:]).all()


def test_no_record_is_complete(plant):
    values, rows = plant.copy(), np.arange(len(plant))
    values[rows, rows % 5] = np.nan
    misses = np.abs(clean(values).value - plant)[1000:] / plant.std(axis=0)
    assert misses[np.isnan(values[1000:])].mean() < 0.2


def test_one_step_of_resolution_is_kept(plant):
    coarse = np.where(np.arange(len(plant)) < 2000, 20.0, 20.1)
    for values in np.c_[coarse, plant], coarse[:, None]:
        verdicts = clean(values)
        assert not verdicts.flag[:, 0].any()
        np.testing.assert_array_equal(verdicts.value[:, 0], coarse)


def test_spike_good_spike(plant):
    plant[[1000, 1002], 1] += 8 * plant[:, 1].std()
    verdicts = clean(plant)
    assert np.argwhere(replaced(verdicts)).tolist() == [[1000, 1], [1002, 1]]


@pytest.mark.parametrize("sigmas", [6, 60])
def test_a_lasting_joint_move_is_an_event_and_then_normal(plant, sigmas):
    plant[1500:] += sigmas * plant.std(axis=0)
    verdicts = clean(plant)
    assert not replaced(verdicts).any()
    assert verdicts.status[1500] == Status.EVENT
    assert (verdicts.status[1500:1900] == Status.EVENT).mean() > 0.9
    assert verdicts.anomaly[2400:].mean() < 0.03


def test_a_long_outage(plant):
    values = np.vstack([plant, plant[::-1]])
    truth = values[:, 0].copy()
    values[2000:4000, 0] = np.nan
    verdicts = clean(values)
    low, high = verdicts.low[2000:4000, 0], verdicts.high[2000:4000, 0]
    assert (verdicts.flag[2000:4000, 0] == Flag.IMPUTED).all()
    assert (high - low)[100:].mean() > (high - low)[0]
    assert truth[:2000].min() <= low[10:].min() and high[10:].max() <= truth[:2000].max()
    assert np.mean((low <= truth[2000:4000]) & (truth[2000:4000] <= high)) > 0.88
    assert not verdicts.flag[4000:4003, 0].any()
    assert not replaced(verdicts).any()


def test_zero_at_night_is_kept_and_zero_in_the_rush_hour_is_a_fault():
    hour = np.arange(30 * 96) % 96
    demand = 200 * np.maximum(np.sin((hour - 24) * np.pi / 68), 0) * (hour >= 24)
    counts = np.random.default_rng(0).poisson(np.outer(demand, [1, 0.8, 1.2, 0.6, 0.9])) * 1.0
    rush = slice(25 * 96 + 52, 25 * 96 + 64)
    counts[rush, 2] = 0
    verdicts = clean(counts)
    assert verdicts.flag[rush, 2].all()
    assert replaced(verdicts).sum() == replaced(verdicts)[rush, 2].sum() >= 11
    assert (verdicts.value == verdicts.value.round()).all() and verdicts.value.min() == 0


def test_the_one_sensor_that_jumps_is_named_and_repaired(plant):
    values, sigma = plant.copy(), plant[:, 3].std()
    values[2000:2080, 3] += 5 * sigma
    verdicts = clean(values, mode="reconcile")
    assert replaced(verdicts)[2000:2080, 3].all() and replaced(verdicts).sum() == 80
    assert (verdicts.status[2000:2080] == Status.REPAIRED).all()
    assert verdicts.cause[2079, 3] == Cause.OFFSET
    assert np.abs(verdicts.value - plant)[2000:2080, 3].mean() < 0.2 * sigma


def test_only_the_rules_apply_while_warming_up(plant):
    plant[20, 0] += 50
    plant[30, 1], plant[40, 2] = -5.0, 123.0
    verdicts = clean(plant[:200], sensors={"s0001": {"min": 0}, "s0002": {"missing": 123}})
    assert (verdicts.status[:100] == Status.WARMING_UP).all() and not verdicts.anomaly[:100].any()
    assert verdicts.status[-1] != Status.WARMING_UP
    assert np.argwhere(verdicts.flag[:100]).tolist() == [[30, 1], [40, 2]]
    assert verdicts.cause[[30, 40], [1, 2]].tolist() == [Cause.RANGE, Cause.SENTINEL]


def test_the_state_stops_growing_once_the_window_is_full():
    values, stream = simulate(5000, 4, 0).values, started(4)
    stream.process(RowBatch.untimed(values))
    size = len(stream.snapshot())
    for _ in range(20):
        stream.process(RowBatch.untimed(values))
    assert len(stream.snapshot()) < size + 100


@pytest.mark.parametrize("code", [-9999, -200, 7999])
def test_a_common_code_is_a_gap_even_in_the_warm_up(plant, code):
    coded = np.zeros(plant.shape, bool)
    coded[:400, 0] = coded[50:120, 1] = coded[1000:2200, 2] = True
    verdicts = clean(np.where(coded, code, plant))
    np.testing.assert_array_equal(verdicts.cause == Cause.SENTINEL, coded)
    assert not (verdicts.value == code).any()


def test_a_code_among_the_other_readings_is_a_reading(plant):
    plant[:, 0] = (-200 + 30 * (plant[:, 0] - plant[:, 0].mean()) / plant[:, 0].std()).round()
    assert (plant[:, 0] == -200).sum() > 10
    assert not (clean(plant).cause == Cause.SENTINEL).any()


def test_counters_and_states_take_no_impossible_value(plant):
    rows = np.arange(len(plant))
    values = np.c_[plant, 3 * rows, 50 * (rows // 70 % 3)]
    values[1000:1100, 5:] = np.nan
    stream = started(7)
    verdicts = stream.process(RowBatch.untimed(values))
    assert list(stream.roles().values())[4:] == [Role.SENSOR, Role.COUNTER, Role.STATE]
    np.testing.assert_array_equal(verdicts.value[:, 5], 3 * rows)
    assert set(verdicts.value[:, 6]) == {0, 50, 100}
