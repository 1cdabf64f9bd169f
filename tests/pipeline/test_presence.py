"""Names that do not recur, and sensors that are gone."""

import json

import numpy as np
import pandas as pd
import pytest

from streamfilter import Cleaner
from streamfilter.pipeline import presence
from tests.pipeline.formats import plant, read_back, rewrite
from tests.pipeline.running import clean, feed, pipeline, records

SENSORS = ("s0", "s1", "s2")
STRAYS = {f"x{n}": n + 0.5 for n in range(3000)}


def sensors(pipe):
    return tuple(sorted(pipe.streams.by_name[""].filter.sensors))


@pytest.mark.parametrize("at", [[0], [1], [200], [200, 201]], ids=str)
def test_stray_fields_change_no_other_record(at):
    rows, pipe = records(plant(300, 3)), pipeline()
    out = feed(pipe, [row | STRAYS if n in at else row for n, row in enumerate(rows)])
    for n, (got, expected) in enumerate(zip(out, feed(pipeline(), rows), strict=True)):
        assert got == expected or (n in at and STRAYS.items() < json.loads(got[1]).items())
    assert sensors(pipe) == SENSORS


@pytest.mark.parametrize("at", [0, 200])
def test_one_off_tags_hold_nothing_back(at):
    frame, pipe = plant(at + 30, 3, share=0), pipeline("telegraf")
    sent = [
        {"timestamp": row.pop("time"), "fields": row | (STRAYS if n == at else {})}
        for n, row in enumerate(records(frame))
    ]
    out = [json.loads(value) for _, value in feed(pipe, sent, flush=False)]
    assert len(sent) - 5 <= len(out) <= len(sent)
    assert not any("x0" in message["quality"]["sensors"] for message in out)
    assert sensors(pipe) == SENSORS


def test_rare_names_are_forgotten():
    cleaner = Cleaner(refit={"frozen": True})
    cleaner.clean(pd.DataFrame({"a": [1.5, 2.5], "stray": [None, 1.5]}))
    assert cleaner.columns["stray"] == "rare"
    cleaner.clean(pd.DataFrame({"a": np.sin(np.arange(12_000))}))
    assert "stray" not in cleaner.columns


def leaving():
    """s1 reports for 50 rows, and returns after its retirement."""
    frame = plant(1300, 3, share=0)
    frame.loc[50:1199, "s1"] = np.nan
    return frame


def test_a_sensor_that_is_gone_is_retired_alike_everywhere():
    expected = Cleaner().clean(leaving())
    assert (expected["s1.cause"][50:1024] == "gap").all()
    assert expected["s1.flag"][1024:1202].isna().all()
    values = expected[list(SENSORS)].to_numpy()
    for format in ("json", "tags", "telegraf"):
        sent, pipe, restarted = rewrite(leaving(), format), pipeline(format), []
        out = feed(pipe, sent)
        np.testing.assert_array_equal(read_back(format, out), values)
        assert len(sensors(pipe)) == 3
        pipe = pipeline(format)
        for start in range(0, len(sent), 171):
            restarted += feed(pipe, sent[start : start + 171], batch=7, flush=False)
            parts, pipe = dict(pipe.snapshot()), pipeline(format)
            pipe.restore(parts)
        assert restarted + feed(pipe, []) == out
    cleaner = Cleaner()
    assert [cleaner.clean_one(row) for row in records(leaving())] == clean(records(leaving()))


@pytest.mark.parametrize(
    ("given", "change"),
    [
        ({"sensors": {"s1": {"min": 0}}}, {}),
        ({"refit": {"frozen": True}}, {}),
        ({}, {"s1": "Bad Input"}),
        ({}, {"s0": None, "s2": None}),
    ],
    ids=["declared", "frozen", "broken", "all absent"],
)
def test_those_that_are_not_retired(given, change):
    rows, pipe = records(leaving())[:1100], pipeline(**given)
    last = json.loads(feed(pipe, rows[:50] + [row | change for row in rows[50:]])[-1][1])
    assert "s1" in last["quality"]["sensors"]
    assert sensors(pipe) == SENSORS


@pytest.mark.parametrize(("step", "kept"), [(1, True), (900, False), (None, False)])
def test_a_long_outage_must_last_a_week_too(step, kept, monkeypatch):
    monkeypatch.setattr(presence, "LONG_ROWS", 700)
    frame, cleaner = plant(1100, 3, share=0), Cleaner()
    frame.loc[300:, "s1"] = np.nan
    cleaner.clean(frame.assign(time=step and frame.index * step))
    assert (cleaner.columns["s1"] != "empty") == kept


def test_a_slow_field_becomes_a_sensor_and_stays_one():
    frame, cleaner = pd.DataFrame({"a": np.sin(np.arange(9000))}), Cleaner()
    out = cleaner.clean(frame.assign(lab=np.where(frame.index % 1500 == 1, 7.5, np.nan)))
    assert out["lab.flag"][:4501].isna().all()
    assert out["lab.flag"][8000:].notna().all()


def test_the_counts_follow_their_sensors():
    pipe = pipeline()
    feed(pipe, records(leaving())[:1100])
    pipe.streams.settle()
    health = pipe.streams.by_name[""].health
    assert list(health.records) == [1100, 1100]
    assert health.downtime.max() < 500
