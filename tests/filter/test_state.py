"""The same input gives the same output, and what is stored opens whole.

`python -m tests.filter.test_state` writes the sample of a new format. Never rewrite an old one.
"""

import gzip
from pathlib import Path

import numpy as np
import pytest

from streamfilter.base.errors import UserError
from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag, Status
from streamfilter.filter import filter as filter_module
from streamfilter.filter.filter import Filter
from streamfilter.filter.fitting import model
from streamfilter.simulation.faults import lay_faults
from streamfilter.simulation.plant import random_plant, simulate
from tests.filter.running import assert_same, clean, joined, replaced, settings, started

VALUES = lay_faults(random_plant(4000, 6, 3).values, 3, start=100).values
TAME = simulate(2000, 3, 0).values
SAMPLES = Path(__file__).parent


def test_batches_and_restarts_change_nothing():
    cuts = np.sort(np.random.default_rng(0).integers(len(VALUES), size=80))
    stream, batches = started(6), []
    for batch in np.split(VALUES, cuts):
        batches.append(stream.process(RowBatch.untimed(batch)))
        stream = Filter.restore(stream.snapshot(), settings())
    assert_same(joined(batches), clean(VALUES))


def test_the_order_of_sensors_changes_nothing():
    order = [4, 0, 5, 2, 1, 3]
    stream = Filter(settings())
    stream.add_sensors(f"s{n:04}" for n in order)
    expected = [part[:, order] if part.ndim > 1 else part for part in clean(VALUES)]
    assert_same(stream.process(RowBatch.untimed(VALUES[:, order])), expected)


def test_it_does_not_matter_how_early_a_silent_sensor_is_added():
    values = VALUES.copy()
    values[:3200, 5] = np.nan
    stream = started(5)
    stream.process(RowBatch.untimed(values[:3200, :5]))
    stream.add_sensors(["s0005"])
    assert_same(
        stream.process(RowBatch.untimed(values[3200:])), [part[3200:] for part in clean(values)]
    )


def test_a_failed_refit_keeps_the_model(monkeypatch):
    stream = started(3)
    number = stream.process(RowBatch.untimed(TAME[:1000])).model[-1]
    monkeypatch.setattr(model, "fit", lambda *_: np.linalg.inv(np.zeros((2, 2))))
    values = TAME[1000:].copy()
    values[-1, 0] += 10 * TAME[:, 0].std()
    verdicts = stream.process(RowBatch.untimed(values))
    assert stream.refits["failed"] > 0
    assert verdicts.model[-1] == number and replaced(verdicts)[-1, 0]


def test_a_worse_refit_is_rejected(monkeypatch):
    stream, fit = started(3), model.fit
    number = stream.process(RowBatch.untimed(TAME[:1000])).model[-1]
    monkeypatch.setattr(model, "fit", lambda *given: fit(*given)._replace(intercepts=np.ones(3)))
    assert stream.process(RowBatch.untimed(TAME[1000:])).model[-1] == number
    assert stream.refits["rejected"] > 0


def test_refits_follow_the_settings():
    assert clean(TAME, refit={"frozen": True}).model.max() == 1
    stream = started(3, refit={"every": 100, "window": 500})
    stream.process(RowBatch.untimed(TAME))
    assert sum(stream.refits.values()) == 19
    assert len(stream.history()) == 500


def test_changed_settings_keep_what_was_learned():
    stream = started(3)
    stream.process(RowBatch.untimed(TAME[:1000]))
    changed = settings(refit={"window": 400}, sensors={"s0000": {"max": 0}})
    stream = Filter.restore(stream.snapshot(), changed)
    np.testing.assert_array_equal(stream.history(), TAME[600:1000])
    verdicts = stream.process(RowBatch.untimed(TAME[1000:1001]))
    assert verdicts.cause[0, 0] == Cause.RANGE and verdicts.value[0, 0] <= 0


def test_an_adopted_model_cleans_from_the_first_record():
    teacher, pupil = started(3), Filter(settings())
    teacher.process(RowBatch.untimed(TAME[:1500]))
    pupil.add_sensors(["s0002", "s0001"])
    pupil.adopt(teacher.snapshot())
    truth = TAME[1700:, ::-1]
    values = truth.copy()
    values[0, 0] = np.nan
    values[5, 1] += 10 * truth[:, 1].std()
    verdicts = pupil.process(RowBatch.untimed(values))
    assert np.argwhere(verdicts.flag > Flag.SUSPECT).tolist() == [[0, 0], [5, 1]]
    assert (np.abs(verdicts.value - truth) < truth.std(axis=0)).all()


def test_a_damaged_snapshot_is_refused():
    snapshot = started(3).snapshot()
    for damaged in snapshot[:-5], snapshot[:10], snapshot[:12] + b"\x63" + snapshot[13:]:
        with pytest.raises(UserError):
            Filter.restore(damaged, settings())


@pytest.mark.parametrize("version", range(1, filter_module.VERSION + 1))
def test_every_stored_format_opens_whole(version):
    stored = gzip.decompress((SAMPLES / f"filter-{version}.gz").read_bytes())
    stream = Filter.restore(stored, settings())
    assert stream.records == 300
    np.testing.assert_allclose(stream.history(), TAME[:300], atol=1e-3)
    values = TAME[300:400].copy()
    values[50, 1] += 10 * TAME[:, 1].std()
    verdicts = stream.process(RowBatch.untimed(values))
    assert Status.WARMING_UP not in verdicts.status
    assert np.argwhere(replaced(verdicts)).tolist() == [[50, 1]]


if __name__ == "__main__":
    sample = started(3)
    sample.process(RowBatch.untimed(TAME[:300]))
    path = SAMPLES / f"filter-{filter_module.VERSION}.gz"
    path.write_bytes(gzip.compress(sample.snapshot(), mtime=0))


def test_a_removed_sensor_leaves_the_others_modelled():
    stream = started(TAME.shape[1])
    stream.process(RowBatch.untimed(TAME[:1000]))
    names = stream.sensors
    stream.remove_sensors(names[:1])
    values = TAME[1000:1010, 1:].copy()
    values[5, 0] = np.nan
    assert stream.sensors == names[1:]
    assert stream.process(RowBatch.untimed(values)).flag[5, 0] == Flag.IMPUTED
