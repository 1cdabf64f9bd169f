"""What lies behind the page."""

import io
import itertools
import tracemalloc

import numpy as np
import pytest

from streamfilter.base.errors import UserError
from streamfilter.report import open_report, recording
from streamfilter.report.traces import Buckets
from streamfilter.simulation.reactor import SENSORS, run_reactor
from tests.report.recordings import perfect, write


def test_buckets_keep_their_extremes_across_blocks():
    series, edges = (
        np.random.default_rng(0).normal(size=(2, 100)),
        np.array([0, 1, 30, 31, 90, 100]),
    )
    buckets = Buckets(edges, 2)
    for start, stop in itertools.pairwise([0, 30, 40, 50, 99, 100]):
        buckets.add(start, series[:, start:stop])
    expected = [series[:, start:stop].max(axis=1) for start, stop in itertools.pairwise(edges)]
    np.testing.assert_array_equal(buckets.largest.T, expected)


def test_the_page_does_not_depend_on_the_chunks(tmp_path):
    plant = run_reactor(1500)
    judged = perfect(plant.truth, plant.faults)
    small, large = (
        write(tmp_path / "a", SENSORS, *judged, chunk=n).read_bytes() for n in (7, 9999)
    )
    assert small == large


def test_sensors_may_come_go_and_change_places():
    streams = recording.Recording(io.BytesIO())
    streams.add("", ["a", "b"], None, *perfect(np.array([[1.0, 2.0]])))
    streams.add("", ["c", "a"], None, *perfect(np.array([[3.0, 4.0]])))
    np.testing.assert_array_equal(
        streams.streams[""].read(0, 2).raw, [[1, 2, np.nan], [4, np.nan, 3]]
    )


def test_streams_past_the_limit_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_STREAMS", 2)
    page = write(tmp_path / "a", SENSORS, *perfect(run_reactor(50).truth), streams="abcd")
    assert "100 rows of further streams are not on this page" in page.read_text("utf-8")


def test_rows_are_not_held_in_memory(tmp_path):
    plant = run_reactor()
    judged = perfect(plant.truth, plant.faults)
    with open_report(tmp_path / "a", "a") as report:
        tracemalloc.start()
        for _ in range(20):
            report.add("", SENSORS, None, *judged)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < plant.truth.nbytes


def test_a_failed_run_leaves_no_page_and_a_bad_path_fails_first(tmp_path):
    with pytest.raises(KeyError), open_report(tmp_path / "a.html", "a"):
        raise KeyError
    assert not list(tmp_path.iterdir())
    with (
        pytest.raises(UserError, match="cannot write"),
        open_report(tmp_path / "no" / "a.html", "a"),
    ):
        pytest.fail("the block ran")
