"""Readings in maintenance go out untouched and unflagged, and the filter learns nothing of them."""

import json

import numpy as np
import pandas as pd
import pytest

from streamfilter import Cleaner
from tests.pipeline.formats import plant
from tests.pipeline.running import clean, feed, pipeline, records

SENSORS = [f"s{i}" for i in range(5)]
WORK = range(400, 450)


def serviced(sensors, on=True, off=False):
    frame = plant(520)
    frame.loc[WORK, sensors] = 1e30
    frame.loc[420, sensors] = np.nan
    return frame.assign(service=[on if row in WORK else off for row in frame.index])


@pytest.mark.parametrize(("on", "off"), [(True, False), (1, 0), ("ON", None)])
@pytest.mark.parametrize("delay", [0, 5])
def test_one_sensor_while_a_field_is_true(on, off, delay):
    frame = serviced(["s1"], on, off)
    frame.loc[430, "s2"] = frame.loc[470, "s1"] = 1e30
    rows = records(frame)
    out = clean(rows, maintenance={"service": ["s1"]}, delay=delay)
    for row in WORK:
        assert out[row]["s1"] == rows[row]["s1"]
        assert not {"s1", "service"} & out[row]["quality"]["sensors"].keys()
    assert out[430]["quality"]["sensors"]["s2"]["flag"] == "replaced"
    assert out[470]["quality"]["sensors"]["s1"]["flag"] == "replaced"


def test_the_filter_sees_only_gaps():
    frame = serviced(["s1"])
    gaps = frame.assign(s1=frame["s1"].mask(frame["service"]))
    assert (
        clean(records(frame), maintenance={"service": ["s1"]})[450:] == clean(records(gaps))[450:]
    )


def test_a_whole_stream_raises_no_incident_in_any_interface():
    frame, given = serviced(SENSORS), {"maintenance": {"service": []}}
    pipe, bodies = pipeline(**given), [json.dumps(row).encode() for row in records(frame)]
    done = pipe.process([None] * len(bodies), bodies, bodies)
    assert not [found for found in done.incidents if found.rows[0] in WORK]
    out = [json.loads(value) for value in done.values]
    assert {out[row]["quality"]["status"] for row in WORK} == {"warming_up"}
    assert not any(out[row]["quality"]["anomaly"] for row in WORK)
    cleaner = Cleaner(**given)
    assert [cleaner.clean_one(row) for row in records(frame)] == out
    table = Cleaner(**given).clean(frame)
    pd.testing.assert_frame_equal(table[SENSORS], pd.DataFrame(out)[SENSORS])
    pd.testing.assert_frame_equal(table.loc[WORK, SENSORS], frame.loc[WORK, SENSORS])


def test_a_tag_holds_until_it_changes_even_across_a_restart():
    frame, given, sent = serviced(["s1"]), {"maintenance": {"service": ["s1"]}}, []
    for row, record in enumerate(records(frame)):
        tags = SENSORS + ["service"] * (row in (WORK.start, WORK.stop))
        cells = [(tag, record[tag]) for tag in tags if record[tag] is not None]
        sent += [{"tag": tag, "time": record["time"], "value": cell} for tag, cell in cells]
    first, second = pipeline("tags", **given), pipeline("tags", **given)
    out = feed(first, sent[:2100], flush=False)
    second.restore(dict(first.snapshot()))
    out = [json.loads(value) for _, value in out + feed(second, sent[2100:])]
    during = {*frame.loc[WORK, "time"]}
    values = [each["value"] for each in out if each["tag"] == "s1" and each["time"] in during]
    assert values == [1e30] * (len(WORK) - 1)
