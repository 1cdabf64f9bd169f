"""Each kind of fault, and the figures that must stay honest, on simulated plants."""

import numpy as np
import pytest

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag
from streamfilter.simulation.faults import Fault, apply_faults, lay_faults
from streamfilter.simulation.plant import random_plant, simulate
from tests.filter.running import called, clean, replaced, rows, started

TRUTH = simulate(4000, 8, 5).values
SIGMA = TRUTH[:, 2].std()


@pytest.mark.parametrize(
    ("kind", "size", "length"),
    [
        (Cause.OFFSET, -6 * SIGMA, 200),
        (Cause.NOISE, 5 * SIGMA, 100),
        (Cause.GAIN, 1000, 200),
        (Cause.GAIN, 0.1, 100),
        (Cause.STUCK, np.nan, 800),
        (Cause.STUCK, 0.0, 100),
        (Cause.DRIFT, 6 * SIGMA, 250),
    ],
)
def test_a_fault_is_repaired_named_and_ended(kind, size, length):
    span = slice(2000, 2000 + length)
    values = apply_faults(TRUTH, [Fault(kind, 2, span.start, span.stop, size)]).values
    stream = started(8, mode="reconcile")
    verdicts = stream.process(RowBatch.untimed(values))
    before, after = (np.abs(v - TRUTH)[span, 2].mean() for v in (values, verdicts.value))
    assert after < 0.25 * before and after < 0.6 * SIGMA
    assert np.bincount(verdicts.cause[span, 2][replaced(verdicts)[span, 2]]).argmax() == kind
    assert replaced(verdicts).sum() - replaced(verdicts)[span, 2].sum() <= 2
    learned = np.abs(stream.history() - TRUTH[1000:])[1000 : 1000 + length, 2]
    assert learned.mean() < 0.6 * SIGMA


def test_a_single_sensor_works():
    truth = TRUTH[:, 2:3]
    values = truth.copy()
    values[1000::250] += 8 * SIGMA
    values[1100::250] = np.nan
    verdicts = clean(values)
    assert replaced(verdicts)[1000::250].all() and replaced(verdicts).sum() == 12
    assert np.abs(verdicts.value - truth).max() < 1.5 * SIGMA


def test_a_lasting_offset_is_adopted_in_the_end():
    values = simulate(6000, 8, 5).values
    values[1500:, 2] += 5 * SIGMA
    verdicts = clean(values)
    assert called(verdicts)[1500:1700, 2].all()
    assert not called(verdicts)[4000:].any()


def test_a_sensor_frozen_for_good_stays_flagged():
    values = simulate(8000, 8, 5).values
    values[1000:, 2] = values[1000, 2]
    assert (clean(values).cause[1010:, 2] == Cause.STUCK).all()


def test_the_last_sensor_left_is_believed():
    values = TRUTH.copy()
    values[2000:, 1:] = np.nan
    assert not replaced(clean(values)).any()


def test_trusting_a_sensor_ends_its_repair():
    values = TRUTH.copy()
    values[2000:, 2] += 6 * SIGMA
    stream = started(8)
    assert called(stream.process(rows(values[:2050])))[-1, 2]
    stream.trust("s0002")
    values[2100, 2] = np.nan
    after = stream.process(rows(values[2050:]))
    assert called(after)[:, 2].sum() == 1 and after.flag[:, 2].astype(bool).mean() < 0.02
    assert after.value[50, 2] == pytest.approx(TRUTH[2100, 2] + 6 * SIGMA, abs=SIGMA)


def test_a_confirmed_fault_is_repaired_from_then_on():
    values = TRUTH.copy()
    values[2000:, 2] += 6 * SIGMA
    stream = started(8)
    assert stream.process(rows(values[:2050])).flag[-1, 2] == Flag.SUSPECT
    stream.confirm("s0002")
    assert replaced(stream.process(rows(values[2050:])))[:, 2].all()


def test_a_sensor_or_a_pattern_has_its_own_mode_kind_and_limit():
    values = TRUTH.copy()
    values[2000:2100, 1] += 6 * TRUTH[:, 1].std()
    values[2500:2600, 2:5] = values[3000, 3] = np.nan
    own = {
        "s000[12]": {"mode": "reconcile"},
        "s0002": {"max_repair": 10},
        "s0003": {"mode": "flag"},
    }
    stream = started(
        8, sensors=own | {"s0004": {"max_repair": "20min"}, "s0007": {"kind": "state"}}
    )
    verdicts = stream.process(rows(values, 60))
    assert replaced(verdicts)[2000:2100, 1].all()
    assert (verdicts.flag[2500:2600, 2:5] == Flag.IMPUTED).sum(axis=0).tolist() == [10, 0, 20]
    assert verdicts.estimate[3000, 3] == pytest.approx(TRUTH[3000, 3], abs=TRUTH[:, 3].std())
    assert stream.kinds()["s0007"].name == "STATE"


def test_held_values_are_not_stuck():
    values, held = TRUTH.copy(), np.zeros(TRUTH.shape, bool)
    values[2000:2010, 2], held[2001:2010, 2] = values[2000, 2], True
    assert (clean(values).cause == Cause.STUCK).any()
    assert not (started(8).process(RowBatch.untimed(values, held)).cause == Cause.STUCK).any()


def test_flag_mode_changes_nothing_and_flags_the_same():
    values = lay_faults(TRUTH, 1, start=500).values
    shadow = clean(values, mode="flag")
    np.testing.assert_array_equal(shadow.value, values)
    np.testing.assert_array_equal(shadow.cause, clean(values).cause)
    assert set(shadow.flag.flat) == {Flag.GOOD, Flag.SUSPECT, Flag.MISSING}


@pytest.mark.parametrize("rate", [0.005, 0.05])
def test_the_alarm_rate_holds_on_normal_data(rate):
    alarms = [clean(simulate(8000, 8, n).values, alarm_rate=rate).anomaly[500:] for n in range(3)]
    assert 0.6 * rate < np.mean(alarms) < 1.6 * rate


def test_intervals_cover_what_they_claim():
    covered = []
    for seed in range(12):
        truth = random_plant(4000, 8, 10**6 + seed).values
        values = lay_faults(truth, seed, [Cause.GAP], start=1000).values
        verdicts = clean(values)
        inside = (verdicts.low <= truth) & (truth <= verdicts.high)
        covered.append(inside[verdicts.flag == Flag.IMPUTED].mean())
    assert 0.9 < np.mean(covered) < 0.98


def test_wild_plants_are_mended_and_seldom_harmed():
    """Eager classifiers lock in and reject good readings. These plants were not trained on."""
    left, harmed = [], []
    for seed in range(10**6, 10**6 + 20):
        truth = random_plant(4000, 10, seed).values
        values = lay_faults(
            truth, seed, (Cause.SPIKE, Cause.OFFSET, Cause.NOISE), start=1000
        ).values
        misses = [
            (np.abs(v - truth) / (truth.std(axis=0) + 1e-9)).clip(max=10).mean()
            for v in (values, clean(values, mode="reconcile").value)
        ]
        left.append(misses[1] / misses[0])
        harmed.append(replaced(clean(truth)).mean())
    assert np.mean(left) < 0.4
    assert np.mean(harmed) < 0.002


def test_a_wide_stream_is_grouped_by_how_sensors_move():
    truth = np.hstack([simulate(1500, 4, seed).values for seed in range(30)])
    truth = truth[:, np.random.default_rng(0).permutation(120)]
    values = truth.copy()
    values[1200:1300, ::12] = np.nan
    stream = started(120)
    misses = np.abs(stream.process(RowBatch.untimed(values)).value - truth) / truth.std(axis=0)
    assert all(len(names) <= 20 for names, _ in stream.regimes())
    assert np.median(misses[np.isnan(values)]) < 0.2
