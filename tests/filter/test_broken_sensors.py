"""A broken sensor is caught the first time, stays flagged, and gets plausible estimates."""

import numpy as np
import pytest

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.filter.state import Kind
from streamfilter.simulation.plant import simulate
from streamfilter.simulation.signals import coloured
from tests.filter.running import called, clean, replaced, rows, started


def traffic(days, lanes):
    slot = np.arange(days * 96) % 96
    demand = 120 * np.maximum(np.sin((slot - 24) * np.pi / 68), 0) * (slot >= 24)
    return np.random.default_rng(0).poisson(np.outer(demand, np.linspace(0.6, 1.2, lanes))) * 1.0


def twins(count, seed=3):
    rng, load = np.random.default_rng(seed), simulate(count, 1, seed).values
    return (load + 0.04 * load.std() * rng.standard_normal((count, 5))).round(3)


def sunshine():
    slot, rng = np.arange(700) % 96, np.random.default_rng(0)
    clear = np.maximum(np.sin((slot - 24) * np.pi / 48), 0) * (slot >= 24)
    return (clear * (0.85 + 0.05 * coloured(700, rng, 2))).round(3)


def test_a_lane_that_dies_at_the_peak_is_replaced_and_the_nights_are_kept():
    counts, dead = traffic(8, 4), (slice(626, 638), 1)
    counts[dead] = 0
    verdicts = clean(counts, 900)
    assert replaced(verdicts).sum() == replaced(verdicts)[dead].sum() == 12


@pytest.mark.parametrize("channels", [1, 3])
def test_zeros_that_begin_at_night_are_flagged_once_neighbours_are_busy(channels):
    counts = traffic(20, 8)
    counts[18 * 96 : 19 * 96, :channels] = 0
    assert called(clean(counts, 900))[18 * 96 + 40 : 18 * 96 + 80, :channels].all()


@pytest.mark.parametrize("sensors", [1, 6])
@pytest.mark.parametrize("fault", ["zero", "thousandfold"])
def test_a_sensor_broken_for_good_stays_flagged(sensors, fault):
    values = simulate(9000, sensors, 1).values
    noise = np.random.default_rng(0).normal(0, 0.05, 7000).round(3)
    values[2000:, 0] = noise if fault == "zero" else 1000 * values[2000:, 0]
    verdicts = clean(values)
    assert replaced(verdicts)[2000:5000, 0].all()
    assert (verdicts.flag[5000:, 0] == Flag.MISSING).all()


def test_sensors_that_fail_together_are_all_caught():
    values = simulate(2500, 6, 2).values
    values[2000:2100, :3] = values[:, :3].mean(axis=0) + 40 * values[:, :3].std(axis=0)
    assert replaced(clean(values))[2005:2100, :3].all()


def meter():
    rng = np.random.default_rng(0)
    power = 3 + 2 * np.sin(np.arange(1200) / 11) + rng.normal(0, 0.1, 1200)
    return np.c_[power, 4.3 * power + rng.normal(0, 0.2, 1200), 18_200 + power.cumsum() / 6].round(
        2
    )


def test_a_counter_is_checked_and_filled():
    truth, values = meter(), meter()
    values[250, 2], values[320, 2], values[500:520, 2] = 0, 42949672.95, np.nan
    values[700:760, 2] = values[700, 2]
    stream = started(3)
    verdicts = stream.process(rows(values))
    assert stream.kinds()["s0002"] == Kind.COUNTER
    assert replaced(verdicts)[[250, 320], 2].all() and called(verdicts)[710:760, 2].all()
    assert (verdicts.flag[500:520, 2] == Flag.IMPUTED).all()
    assert np.abs(verdicts.value - truth)[:700, 2].max() < 1
    assert not called(verdicts)[760:, 2].any()


@pytest.mark.parametrize("back", [18_200 + meter()[:, 0][:801].sum() / 6 - 0.2, 18_500])
def test_a_counters_reset_or_wrap_passes(back):
    values = meter()
    values[:, 2] = np.where(values[:, 2] > back, values[:, 2] - back, values[:, 2]).round(2)
    assert not called(clean(values))[:, 2].any()


@pytest.mark.parametrize("code", [65535, 6553.5, 655.35, 3276.7, -32768, -127, 85])
def test_a_devices_code_is_a_gap_in_the_warm_up_and_on_all_sensors(code):
    values = 20 + simulate(600, 3, 0).values % 3
    coded = np.zeros(values.shape, bool)
    coded[20:120:20, 0] = coded[300:305] = coded[10:, 2] = True
    verdicts = clean(np.where(coded, code, values))
    np.testing.assert_array_equal(verdicts.cause == Cause.SENTINEL, coded)
    assert Status.EVENT not in verdicts.status[300:305]


def test_a_lone_series_has_its_outlier_and_its_frozen_night_replaced():
    values = sunshine()
    values[340], values[545:620] = 2.0, values[545]
    verdicts = clean(values, 900)
    assert replaced(verdicts)[340] and replaced(verdicts)[560:620].mean() > 0.8


def test_an_offset_among_twins_is_replaced_in_a_young_stream():
    values = twins(400)
    values[250:300, 2] += 0.8 * values[:, 2].std()
    assert replaced(clean(values))[250:300, 2].all()


def test_a_slow_drift_among_twins_is_flagged():
    values = twins(10_000)
    values[5000:, 1] += np.linspace(0, 6 * values[:, 1].std(), 5000)
    assert called(clean(values))[5800:, 1].all()


def test_a_stop_does_not_blunt_it_over_100_000_rows():
    values = simulate(104_000, 6, 1).values
    sigma, spikes = values.std(axis=0), np.arange(5000, 104_000, 2250)
    values[3000:3300] -= 60 * sigma
    values[spikes, 1] += 4 * sigma[1]
    verdicts = clean(values)
    assert replaced(verdicts)[spikes, 1].all()
    assert not replaced(verdicts)[3000:3400].any()
    assert replaced(verdicts).sum() < len(spikes) + 20


def test_a_sensor_that_joins_an_old_stream_is_judged_within_300_rows():
    values = simulate(70_400, 4, 1).values
    values[70_299, 1] += 8 * values[:, 1].std()
    values[:70_000, 1] = np.nan
    assert replaced(clean(values))[70_299, 1]


def test_a_stream_without_readings_says_so():
    values = simulate(5000, 3, 0).values
    values[1000:] = np.nan
    assert (clean(values).status[4100:] == Status.NO_DATA).all()


def test_an_absurd_reading_predicts_no_other():
    truth = simulate(2500, 4, 0).values
    values = truth.copy()
    values[2000:2300, 0] *= 10.3
    values[2000:2300, 1] = np.nan
    verdicts = clean(values)
    assert replaced(verdicts)[2000:2300, 0].all()
    assert (
        truth[:, 1].min()
        <= verdicts.value[:, 1].min()
        <= verdicts.value[:, 1].max()
        <= truth[:, 1].max()
    )


def test_nothing_is_estimated_for_a_state_in_which_the_sensor_was_never_seen():
    sun, rng = sunshine(), np.random.default_rng(1)
    values = np.c_[900 * sun + rng.normal(0, 0.4, 700), 4000 * sun + rng.normal(0, 20, 700)].round(
        1
    )
    values[sun == 0, 1] = values[[430, 431], 1] = np.nan
    flags = clean(values, 900).flag[200:, 1]
    assert (flags[sun[200:] == 0] == Flag.MISSING).all() and (flags[230:232] == Flag.IMPUTED).all()


def test_a_bound_is_kept_and_is_neither_stuck_nor_broken_by_estimates():
    values = simulate(1500, 3, 0).values
    limit = np.quantile(values[:, 0], 0.3)
    censored = np.zeros(values.shape, np.int8)
    censored[values[:, 0] < limit, 0] = -1
    values[:, 0] = values[:, 0].clip(limit)
    stream = started(3)
    verdicts = stream.process(RowBatch(np.full(1500, np.nan), values, censored=censored))
    assert not verdicts.flag[censored < 0].any()
    assert (stream.history()[censored < 0] <= limit).all()


def test_the_alarm_rate_changes_no_p_value():
    values = simulate(1500, 4, 0).values
    values[1000, 1] += 8 * values[:, 1].std()
    first, *others = (clean(values, alarm_rate=rate).p_value for rate in (0.0005, 0.005, 0.05))
    for other in others:
        np.testing.assert_array_equal(first, other)
