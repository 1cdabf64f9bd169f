"""Legal input that no plant should send, and some do."""

import os
import subprocess
import sys

import numpy as np
import pytest

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Flag
from streamfilter.simulation.plant import simulate
from tests.filter.running import called, clean, clean_file, replaced, rows, started


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("way", [clean, clean_file])
@pytest.mark.parametrize("every", [2, 10])
def test_a_meter_that_reports_seldom_is_filled_and_blinds_no_other(way, every, rng):
    values = simulate(3000, 4, 0).values
    total = 1e5 + rng.poisson(10, 3000).cumsum()
    values[:, 0] = np.where(np.arange(3000) % every, np.nan, total)
    values[2000::100, 1] += 8 * values[:, 1].std()
    verdicts = way(values)
    assert replaced(verdicts)[2000::100, 1].all()
    assert np.abs(verdicts.value[1000:, 0] - total[1000:]).max() < 100


def test_a_pump_that_starts_for_the_first_time_is_kept(rng):
    flow = np.r_[rng.normal(0, 0.01, 1500), rng.normal(500, 1, 1500)].round(3)
    assert replaced(clean(flow)).sum() <= 3


def test_wild_noise_is_never_called_good(rng):
    values = simulate(9000, 3, 0).values
    values[1000:, 0] += 10 * values[:, 0].std() * rng.standard_normal(8000)
    assert called(clean(values))[1010:, 0].mean() > 0.97


@pytest.mark.parametrize("course", [(40, -60), (3, 88)])
def test_a_declared_angle_finds_its_circle(course, rng):
    angle = (np.interp(np.arange(2000), [500, 2000], course) + rng.normal(0, 0.3, 2000)).round(1)
    assert replaced(clean(angle, sensors={"s0000": {"kind": "angle"}})).sum() <= 3


@pytest.mark.parametrize(
    ("before", "after"), [(np.arange(200, 1200) / 20, 20), ([70.5] * 1000, 85)]
)
def test_a_set_point_may_step_and_stay(before, after):
    assert replaced(clean(np.r_[before, np.full(30, after)].round(2))).sum() <= 5


def test_removing_a_sensor_leaves_the_others_faults_open():
    values, stream = simulate(2000, 3, 0).values, started(3)
    values[1000:, 0] = values[999, 0]
    stream.process(rows(values[:1200]))
    stream.remove_sensors(["s0002"])
    assert called(stream.process(rows(values[1200:, :2])))[:, 0].all()


def test_a_few_stamps_far_ahead_make_no_later_record_late():
    times, values, *_ = rows(simulate(1500, 3, 0).values, 60)
    times[990:992] += 86_400
    values[1000:, 0] = values[999, 0]
    assert called(started(3).process(RowBatch(times, values)))[1030:, 0].all()


def fuzz(seed):
    rng, count = np.random.default_rng(seed), 260
    columns = [
        simulate(count, 1, seed).values[:, 0] * 10.0 ** rng.integers(-9, 10),
        rng.poisson(3, count).cumsum() % 500 * 1.0,
        rng.normal(0, 15, count).cumsum().round() % 360,
        np.full(count, 7.0),
    ]
    values = np.transpose(columns)
    values[rng.random(values.shape) < rng.choice([0, 0.1, 0.7], 4)] = np.nan
    values[rng.integers(150, count, 4), range(4)] = 1e25, 0, -5, np.inf
    for verdicts in clean(values, 600), clean_file(values, 600):
        estimated = np.isin(verdicts.flag, (Flag.REPLACED, Flag.IMPUTED))
        assert np.isfinite(verdicts.value[estimated]).all()


def test_the_step_indexes_within_bounds():
    """Compiled code checks no index, so this runs as plain Python."""
    script = "from tests.filter.test_odd_input import fuzz; fuzz(0); fuzz(1)"
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], env=plain, check=True)
