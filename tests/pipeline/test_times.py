"""Every interface gives the filter its rows' times, and tags reach it many rows at a time."""

import numpy as np
import pandas as pd
import pytest

from streamfilter import Cleaner
from streamfilter.filter.filter import Filter
from tests.pipeline.formats import plant, rewrite
from tests.pipeline.running import feed, pipeline, records

MOMENTS = pd.Series(pd.date_range("2026-03-13 10:00", periods=60, freq="1010s"))
SECONDS = (MOMENTS - pd.Timestamp(0)).dt.total_seconds().to_numpy()
READINGS = plant(60, share=0).drop(columns="time")
WRITTEN = ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.0000000+00:00"]
WRITTEN += ["%Y-%m-%dT%H:%M:%S.000000000Z", "%d.%m.%Y %H:%M:%S"]
WRITTEN += ["%d.%m.%Y %H.%M.%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%Y%m%dT%H%M%S"]
STAMPS = [{"time": MOMENTS.dt.strftime(form)} for form in WRITTEN] + [
    {"ts": (SECONDS * 1000).astype(int)},
    {"ts": SECONDS.astype(str)},
    {"Time": MOMENTS.dt.strftime("%H:%M:%S"), "Date": MOMENTS.dt.strftime("%d/%m/%Y")},
    {"time": MOMENTS.astype(str), "received_at": "2030-01-01 00:00"},
]


@pytest.fixture
def batches(monkeypatch):
    seen, process = [], Filter.process
    monkeypatch.setattr(Filter, "process", lambda f, rows: seen.append(rows) or process(f, rows))
    return seen


def times(batches):
    found = np.concatenate([rows.times for rows in batches])
    batches.clear()
    return found


def through_each_interface(frame, batches):
    Cleaner().clean(frame)
    yield times(batches)
    for batch in (1, 20):
        feed(pipeline(), records(frame), batch)
        yield times(batches)


@pytest.mark.parametrize("stamps", STAMPS, ids=lambda s: str(pd.DataFrame(s).iloc[0].tolist()))
def test_stamps_in_any_form(stamps, batches):
    for found in through_each_interface(READINGS.assign(**stamps), batches):
        np.testing.assert_array_equal(found, SECONDS)


def test_an_index_of_times(batches):
    Cleaner().clean(READINGS.set_index(MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")))
    np.testing.assert_array_equal(times(batches), SECONDS)


@pytest.mark.parametrize("odd", [None, "soon", "02/03/2026 08:00", "9" * 99, "2026-13-45 25:61:00"])
def test_an_unusable_stamp_is_nan_and_no_error(odd, batches):
    frame = READINGS.assign(time=MOMENTS.astype(str).where(MOMENTS.index != 50, odd))
    for found in through_each_interface(frame, batches):
        np.testing.assert_array_equal(found, np.where(MOMENTS.index != 50, SECONDS, np.nan))


def test_tags_are_filtered_many_rows_a_call(batches):
    feed(pipeline("tags"), rewrite(READINGS.assign(time=MOMENTS.astype(str)), "tags"))
    assert len(batches) < 6
    np.testing.assert_array_equal(times(batches), SECONDS)
