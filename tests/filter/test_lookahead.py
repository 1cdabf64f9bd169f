"""Verdicts in the light of later rows."""

import numpy as np
import pytest

from streamfilter.base import archive
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Flag, Status
from streamfilter.filter.filter import Filter
from streamfilter.filter.lookahead import LookAhead
from streamfilter.simulation.faults import lay_faults
from streamfilter.simulation.plant import simulate
from streamfilter.simulation.signals import coloured
from tests.filter.running import (
    assert_same,
    called,
    clean,
    clean_file,
    joined,
    rows,
    settings,
    started,
)

TRUTH = simulate(3500, 5, 2).values


@pytest.mark.parametrize("delay", [(None,), (3,), (300,), (None, 2000.0)])
def test_batches_and_restarts_change_nothing(delay):
    times, values, *_ = rows(lay_faults(TRUTH[: 700 if delay == (3,) else None], 1).values, 60)
    whole = LookAhead(started(5), *delay)
    expected = joined([whole.process(RowBatch(times, values)), whole.flush()])
    ahead, parts = LookAhead(started(5), *delay), []
    cuts = np.sort(np.random.default_rng(0).integers(len(values), size=12))
    for part in np.split(np.arange(len(values)), cuts):
        parts.append(ahead.process(RowBatch(times[part], values[part])))
        state = archive.unpack("held", 1, archive.pack("held", 1, ahead.state()))
        ahead = LookAhead(Filter.restore(ahead.filter.snapshot(), settings()), *delay)
        ahead.restore(state)
    assert_same(joined([*parts, ahead.flush()]), expected)


def test_a_gap_is_bridged_from_both_sides_and_its_interval_narrows_at_both_ends():
    truth = 50 + coloured(4000, np.random.default_rng(0), 200)
    values, place = truth.copy(), np.arange(4000) % 200
    holes = (place >= 150) & (place < 190)
    values[holes] = np.nan
    live, file = clean(values), clean_file(values)
    errors = [np.abs(verdicts.value[:, 0] - truth)[holes].mean() for verdicts in (live, file)]
    assert errors[1] < 0.75 * errors[0]
    widths = (file.high - file.low)[holes].reshape(-1, 40).mean(axis=0)
    assert max(widths[0], widths[-1]) < 0.5 * widths[20]
    assert 0.85 < ((file.low[:, 0] <= truth) & (truth <= file.high[:, 0]))[holes].mean() < 0.995


def test_a_drift_is_traced_back_from_its_end():
    errors = []
    for seed in range(5):
        truth = simulate(3500, 5, seed).values
        values = truth.copy()
        values[2500:2750, 1] += np.linspace(0, 6 * truth[:, 1].std(), 250)
        cleaned = (way(values, mode="reconcile").value for way in (clean, clean_file))
        errors.append([np.abs(v - truth)[2500:2750, 1].sum() / truth[:, 1].std() for v in cleaned])
    live, file = np.transpose(errors)
    assert (file < 0.6 * live).any() and np.median(file / live) < 1


def test_the_first_rows_are_judged_like_the_rest():
    values = TRUTH.copy()
    values[20, 0] += 8 * TRUTH[:, 0].std()
    values[40, 1] = np.nan
    verdicts = clean_file(values)
    assert Status.WARMING_UP not in verdicts.status
    assert np.argwhere(called(verdicts)[:150]).tolist() == [[20, 0], [40, 1]]
    assert verdicts.flag[40, 1] == Flag.IMPUTED
