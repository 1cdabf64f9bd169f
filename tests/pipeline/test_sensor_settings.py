"""Entries under `sensors` may be patterns, and give a sensor a mode of its own."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from streamfilter import Cleaner
from streamfilter.cli import main
from tests.pipeline.formats import plant
from tests.pipeline.running import clean, feed, pipeline, records

FRAME = plant(400, 4, share=0).astype({"s0": object, "s1": object})
FRAME.loc[300, ["s0", "s1"]] = 1e7
FRAME.loc[320, ["s0", "s1"]] = "Bad Input"
START = 1_772_438_400
TAGS = [
    {"tag": tag, "value": value, "time": START + 10 * row}
    for row, cells in enumerate(records(FRAME.drop(columns="time")))
    for tag, value in cells.items()
]
LIMIT = {"s?": {"max": 1e6}}

# Either way s0 is only flagged, and s1 is repaired.
each_mix = pytest.mark.parametrize(
    "given",
    [
        {"sensors": LIMIT | {"*0": {"mode": "flag"}}},
        {"mode": "flag", "sensors": LIMIT | {"*1": {"mode": "repair"}}},
    ],
    ids=["flag in repair", "repair in flag"],
)


def check(s0, s1):
    assert (float(s0[300]), s0[320]) == (1e7, "Bad Input")
    assert [float(s1[300]), float(s1[320])] == pytest.approx(
        [FRAME["s1"][299], FRAME["s1"][319]], rel=0.2
    )


@each_mix
def test_in_wide_and_long_frames(given):
    wide = Cleaner(**given).clean(FRAME)
    check(wide["s0"], wide["s1"])
    assert list(wide.loc[300, ["s0.flag", "s1.flag"]]) == ["suspect", "replaced"]
    long = Cleaner(**given).clean(FRAME.melt("time").sort_values("time", kind="stable"))
    check(*(list(long["value"][long["variable"] == tag]) for tag in ("s0", "s1")))


@each_mix
@pytest.mark.parametrize("batch", [1, 20])
def test_in_records(given, batch):
    out = [json.loads(value) for _, value in feed(pipeline(**given), records(FRAME), batch)]
    check(*([record[name] for record in out] for name in ("s0", "s1")))


@each_mix
def test_in_tags(given):
    out = clean(TAGS, "tags", **given)
    check(*([m["value"] for m in out if m["tag"] == tag] for tag in ("s0", "s1")))


@each_mix
def test_only_a_repaired_tag_gets_an_added_message(given):
    sent = [m for m in TAGS if m["time"] != 3500 + START or m["tag"] not in ("s0", "s1")]
    assert [m["tag"] for m in clean(sent, "tags", **given) if "added" in m["quality"]] == ["s1"]


@each_mix
def test_in_late_tags(given):
    out = clean(TAGS + [message | {"value": 1e8} for message in TAGS[:2]], "tags", **given)
    assert [message["value"] for message in out[-2:]] == [1e8, None]


def test_a_pattern_overrules_a_name_only_by_spelling_its_end():
    cleaner = Cleaner(sensors={"*": {"max_repair": "1h"}, "*_code": {"kind": "state"}})
    cleaner.clean_one({"time": 1_772_438_400, "id": 7, "flow": 1.5, "valve_code": 2})
    sensors = [name for name, kind in cleaner.columns.items() if kind not in ("time", "identifier")]
    assert sensors == ["flow", "valve_code"]


@pytest.mark.parametrize(("pattern", "kept"), [("s[01]", True), ("x*", False)])
def test_a_declared_sensor_is_not_retired(pattern, kept, monkeypatch):
    pipe = pipeline(sensors={pattern: {"min": 0}})
    feed(pipe, records(FRAME[:10]))
    [stream] = pipe.streams.by_name.values()
    monkeypatch.setattr(stream.presence, "review", lambda: ([True] * 4, None))
    assert ("s0" not in stream.review()) == kept


def test_the_command_takes_a_mode_and_names_a_pattern_that_fits_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("in.csv", index=False)
    (tmp_path / "c.yaml").write_text("sensors: {'s?': {max: 1e6}, 'TT*': {min: 0}}")
    result = CliRunner().invoke(main, "clean in.csv -o out.csv -c c.yaml --mode reconcile")
    assert "'TT*'" in result.stderr and "'s?'" not in result.stderr
    assert pd.read_csv("out.csv")["s1.cause"][300] == "range"
