"""Cycles, pauses and late records."""

import numpy as np

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Flag
from streamfilter.simulation.plant import simulate
from streamfilter.simulation.signals import coloured
from tests.filter.running import assert_same, called, clean, replaced, rows, started

HOURS = np.arange(24 * 7 * 22)


def demand(hours=HOURS):
    rush = 100 * np.exp(-((hours % 24 - 8) ** 2) / 6) * np.where(hours // 24 % 7 < 5, 1, 0.3)
    return np.outer(20 + rush, [1, 0.7, 1.4])


def counts(hours=HOURS):
    return np.random.default_rng(0).poisson(demand(hours)) * 1.0


def outage_error(values, expected, day):
    lost = slice(24 * day, 24 * day + 24)
    values[lost] = np.nan
    return np.abs(clean(values, 3600, refit={"window": 200}).value - expected)[lost].mean()


def test_a_lost_day_is_filled_from_weeks_beyond_the_window():
    for day in 7 * 20 + 2, 7 * 20 + 5:  # a weekday, and a Saturday
        assert outage_error(counts(), demand(), day) < 4


def test_a_change_of_the_clock_moves_the_cycle():
    summer = HOURS + (HOURS >= 24 * 7 * 20)
    assert outage_error(counts(summer), demand(summer), 7 * 20 + 3) < 4


def test_the_first_reading_after_a_pause_is_no_jump():
    rng = np.random.default_rng(0)
    values = (50 + 5 * np.c_[coloured(3000, rng, 300), coloured(3000, rng, 300)]).round(3)
    kept = np.r_[:1500, 2400:3000]
    assert np.abs(values[2400] - values[1499]).max() > 3
    verdicts = started(2).process(RowBatch(kept * 1.0, values[kept]))
    assert not called(verdicts)[1500:1510].any()


def test_late_records_are_judged_and_leave_no_trace():
    values = simulate(2000, 4, 0).values
    live = rows(values, 60)
    backfill = values[:40].copy()
    backfill[3, 0], backfill[5, 1], backfill[9, 2] = -9999, np.nan, 100 * values[9, 2]
    stream = started(4)
    stream.process(RowBatch(live.times[:1500], values[:1500]))
    late = stream.process(RowBatch(live.times[:40] - 86_400, backfill))
    assert np.argwhere(called(late)).tolist() == [[3, 0], [5, 1], [9, 2]]
    assert late.flag[5, 1] == Flag.IMPUTED and replaced(late)[9, 2]
    assert (np.abs(late.value - values[:40]) < values.std(axis=0)).all()
    after = stream.process(RowBatch(live.times[1500:], values[1500:]))
    assert_same(after, [part[1500:] for part in clean(values, 60)])
