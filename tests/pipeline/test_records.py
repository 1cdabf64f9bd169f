"""Flat and nested JSON records."""

import json

import pytest

from tests.pipeline.formats import plant
from tests.pipeline.running import clean, feed, pipeline, records

WARM = records(plant(300, share=0))
NEXT = WARM[-1]


def after_warm_up(message, **given):
    return feed(pipeline(**given), [*WARM, message])[-1][1]


def test_a_number_as_text_is_read_and_stays_text():
    as_text = [row | {"s0": f" {row['s0']}"} for row in WARM]
    for got, plain, sent in zip(clean(as_text), clean(WARM), as_text, strict=True):
        assert got["quality"]["p_value"] == plain["quality"]["p_value"]
        assert got["s0"] == sent["s0"] or "s0" in got["quality"]["sensors"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("Bad Input", "unreadable"),
        ({"Name": "I/O Timeout", "Value": 246}, "unreadable"),
        ([1.5], "unreadable"),
        (True, "unreadable"),
        ("1_000", "unreadable"),
        ("", "gap"),
        (None, "gap"),
    ],
)
def test_other_cells_of_a_sensor_are_gaps_that_keep_their_raw_text(cell, cause):
    out = json.loads(after_warm_up(NEXT | {"s0": cell}))
    entry = out["quality"]["sensors"]["s0"]
    assert (entry["flag"], entry["cause"], entry["raw"]) == ("imputed", cause, cell)
    assert out["s0"] == pytest.approx(NEXT["s0"], rel=0.1)
    assert entry["low"] <= out["s0"] <= entry["high"]


@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity", "1e999", "1" + "0" * 400])
def test_numbers_that_are_not_finite_give_valid_json(word):
    message = json.dumps(NEXT | {"s0": "?", "note": "NaN"}).replace('"?"', word).encode()
    out = json.loads(after_warm_up(message), parse_constant=pytest.fail)
    assert out["s0"] == pytest.approx(NEXT["s0"], rel=0.1)
    assert str(out["quality"]["sensors"]["s0"]["raw"]) == word
    assert out["note"] == "NaN"


def test_other_fields_keep_their_spelling_when_one_is_repaired():
    kept = [b'"ts":1772438400.123456789123', b'"id":18446744073709551617', b'"x":{"a": "\\u00e9"}']
    for s0 in (NEXT["s0"], None):
        message = b"{%b,%b" % (b",".join(kept), json.dumps(NEXT | {"s0": s0}).encode()[1:])
        assert all(field in after_warm_up(message) for field in kept)


def test_an_existing_quality_field_is_not_overwritten():
    for s0 in (NEXT["s0"], None):
        out = json.loads(after_warm_up(NEXT | {"quality": 192, "quality_2": "x", "s0": s0}))
        assert (out["quality"], out["quality_2"]) == (192, "x")
        assert "status" in out["quality_3"]


def test_nested_fields_go_by_their_full_path():
    rows = [
        {"ts": i, "values": {"a": r["s0"], "b": r["s1"]}, "errors": {}} for i, r in enumerate(WARM)
    ]
    rows += [{"ts": 300, "values": {"b": NEXT["s1"]}, "errors": {"a": 2014}}]
    rows += [{"ts": 301, "values": None, "errors": {}}, {"ts": 302, "values": "offline"}]
    absent, null, text = clean(rows)[-3:]
    assert absent["values"]["a"] == pytest.approx(NEXT["s0"], rel=0.1)
    assert absent["errors"] == {"a": 2014}
    assert list(absent["quality"]["sensors"]) == ["values.a"]
    assert (set(null["values"]), null["errors"]) == ({"a", "b"}, {})
    assert text["values"] == "offline"


def test_a_sensor_that_appears_late_passes_through_and_one_that_goes_is_flagged():
    rows = records(plant(600, share=0))
    for row in rows[:300]:
        del row["s0"]
    for row in rows[400:]:
        del row["s1"]
    out = clean(rows)
    assert not any("s0" in row or "s0" in row["quality"]["sensors"] for row in out[:300])
    assert [row["s0"] for row in out[300:330]] == [row["s0"] for row in rows[300:330]]
    assert all(row["quality"]["sensors"]["s1"]["cause"] == "gap" for row in out[400:])
    assert sum(a["s2"] != b["s2"] for a, b in zip(out, rows, strict=True)) < 6


def test_time_stamps_never_drop_or_change_a_record():
    stamps = ["2026-10-25 02:30", "2026-10-25 02:30", "2099-01-01", "soon", None, 0]
    rows = [row | {"time": stamps[i % 6]} for i, row in enumerate(WARM)]
    assert clean(rows) == [a | {"time": b["time"]} for a, b in zip(clean(WARM), rows, strict=True)]


def test_silence_holds_a_value_up_to_the_stated_age():
    rows = [dict(row) for row in WARM]
    for row in rows[290:]:
        del row["s0"]
    out = clean(rows, input={"on_change": True, "hold": "30s"})
    gaps = [row["quality"]["sensors"].get("s0", {}).get("cause") == "gap" for row in out[290:]]
    assert gaps == [False] * 3 + [True] * 7


def test_flag_mode_changes_nothing():
    sent = NEXT | {"s0": "Bad Input", "s1": 1e30, "s2": None}
    out = json.loads(after_warm_up(sent, mode="flag"))
    assert set(out.pop("quality")["sensors"]) >= {"s0", "s1", "s2"}
    assert out == sent


@pytest.mark.parametrize(("codes", "code"), [("qartod", 9), ("opcua", 0x40910000)])
def test_flags_in_other_conventions(codes, code):
    out = json.loads(after_warm_up(NEXT | {"s0": None}, output={"codes": codes}))
    assert out["quality"]["sensors"]["s0"]["code"] == code


def test_fields_are_told_apart():
    extra = {"deviceId": 7, "ts": 1, "unit": "P-101", "on": True, "part": "007", "ID_fan": 1.5}
    pipe = pipeline(input={"ignore": ["s[34]"]})
    feed(pipe, [WARM[0] | extra | {"spare": None}])
    assert pipe.streams.columns() == {
        **dict.fromkeys(["s0", "s1", "s2", "ID_fan"], "learning"),
        **dict.fromkeys(["s3", "s4"], "ignored"),
        **dict.fromkeys(["time", "ts"], "time"),
        **dict.fromkeys(["deviceId", "unit"], "identifier"),
        **dict.fromkeys(["on", "part"], "text"),
        "spare": "empty",
    }


def test_patterns_choose_sensors_whatever_their_names():
    pipe = pipeline(input={"sensors": ["s0", "I?"]})
    feed(pipe, [{"s0": 1, "s1": 2, "Id": 3}])
    assert pipe.streams.columns() == {"s0": "learning", "s1": "ignored", "Id": "learning"}


def test_text_with_an_odd_number_stays_text_but_a_sensor_may_start_with_text():
    rows = [
        row | {"remark": "5" if i % 7 == 3 else "fine", "s0": row["s0"] if i > 9 else "Bad Input"}
        for i, row in enumerate(WARM)
    ]
    out = clean([*rows, rows[-1] | {"s0": "Bad Input"}])
    assert [row["remark"] for row in out[:-1]] == [row["remark"] for row in rows]
    assert out[0]["s0"] == "Bad Input"
    assert out[-1]["quality"]["sensors"]["s0"]["flag"] == "imputed"


def test_tags_under_the_default_format_are_not_merged_into_one_sensor():
    pipe = pipeline()
    feed(pipe, [{"tag": tag, "value": 1.5, "time": 0} for tag in "ab"])
    assert list(pipe.streams.by_name) == ["a", "b"]
    assert "input.format" in pipe.streams.notes["format"]


def test_a_sensor_that_is_gone_for_good_ends_as_missing():
    rows = records(plant(4800, share=0))
    for row in rows[600:]:
        del row["s1"]
    last = clean(rows)[-1]
    assert "s1" not in last
    assert last["quality"]["sensors"]["s1"]["flag"] == "missing"


def test_a_held_value_is_not_a_stuck_sensor():
    rows = records(plant(700, share=0))
    silent = [{k: v for k, v in row.items() if k != "s0"} for row in rows[600:]]
    frozen = [row | {"s0": rows[599]["s0"]} for row in silent]

    def causes(tail):
        out = clean(rows[:600] + tail, input={"on_change": True})[600:]
        return {row["quality"]["sensors"].get("s0", {}).get("cause") for row in out}

    assert "stuck" in causes(frozen)
    assert not causes(silent) & {"stuck", "gap"}
