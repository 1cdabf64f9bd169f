"""Each format's traps, and what `check` says of them."""

import json

import pytest

from streamfilter.codecs.gateways.grades import Grade, grade
from streamfilter.codecs.gateways.mapping import TagReader, mapping_of
from streamfilter.codecs.stamps import StampReader
from streamfilter.pipeline.explain import explain, suggest_format
from tests.pipeline.formats import FORMATS, plant, rewrite
from tests.pipeline.running import clean, settings

ISO, EPOCH = "2026-03-02T08:00:00Z", 1_772_438_400
GOOD, UNCERTAIN, BAD = Grade


def readings(format, content, key=None, **mapping):
    given = settings(input={"format": format, **mapping})
    found = TagReader(mapping_of(given), given).readings(key, content)
    return [(r.tag, r.cell, r.time and r.time - EPOCH, r.grade) for r in found]


def test_kepware_uses_each_entrys_time_and_quality():
    entries = [
        {"id": "K.TT", "v": 61.5, "q": True, "t": EPOCH * 1000},
        {"id": "K.TT", "v": 0, "q": False, "t": EPOCH * 1000 + 250},
    ]
    found = readings("kepware", {"timestamp": EPOCH * 1000 + 900, "values": entries})
    assert found == [("K.TT", 61.5, 0, GOOD), ("K.TT", 0, 0.25, BAD)]


def test_telegraf_series_are_name_tags_and_field():
    one = {"name": "kiln", "tags": {"line": "2"}, "fields": {"TT": 61.5}, "timestamp": EPOCH}
    batch = {"metrics": [one, one | {"tags": {"line": "3"}, "timestamp": EPOCH * 10**9}]}
    assert [found[::2] for found in readings("telegraf", batch)] == [
        ("kiln.line=2.TT", 0),
        ("kiln.line=3.TT", 0),
    ]


def test_opcua_status_under_either_key_and_values_in_any_wrapping():
    payload = {
        "a": {"Value": 1.5, "SourceTimestamp": ISO, "StatusCode": {"Code": 0x40900000}},
        "b": {"Status": 0x80000400},
        "c": {"Value": {"Type": 11, "Body": 2.5}},
        "d": 3.5,
    }
    frame = {"Payload": payload, "Timestamp": "2026-03-02T09:00:01.0000000+01:00"}
    assert readings("opcua", {"Messages": [frame, {"MessageType": "ua-keepalive"}]}) == [
        ("a", 1.5, 0, UNCERTAIN),
        ("b", None, 1, BAD),
        ("c", 2.5, 1, GOOD),
        ("d", 3.5, 1, GOOD),
    ]


def test_pi_flags_states_and_stream_sets():
    value = {"Timestamp": ISO, "Value": 61.5, "Good": True, "Substituted": True}
    state = {"Timestamp": ISO, "Value": {"Name": "E/A", "Value": 246}, "Good": False}
    assert readings("pi", value, b"TT") == [("TT", 61.5, 0, UNCERTAIN)]
    assert readings("pi", state, b"TT") == [("TT", state["Value"], 0, BAD)]
    sets = {"Items": [{"Name": "a", "Items": [value]}, {"Name": "b", "Value": value}]}
    assert [found[:2] for found in readings("pi", sets)] == [("a", 61.5), ("b", 61.5)]


def test_a_mapping_of_ones_own():
    mapping = {"tag": "$key", "value": "d", "time": "at.ts", "quality": "q", "codes": "opcda"}
    content = {"d": 1480, "at": {"ts": ISO}, "q": 0}
    assert readings("json", content, b"ST120", **mapping) == [("ST120", 1480, 0, BAD)]


@pytest.mark.parametrize(
    ("convention", "grades"),
    [
        ("opcua", {0: GOOD, 0x400: GOOD, 0x40900000: UNCERTAIN, 0x809B0000: BAD}),
        ("opcda", {0: BAD, 192: GOOD, 195: GOOD, 0x1C0: GOOD, 216: UNCERTAIN, 68: UNCERTAIN}),
        ("qartod", {1: GOOD, 2: GOOD, 3: UNCERTAIN, 4: BAD, 9: BAD}),
        ("plain", {True: GOOD, "Good": GOOD, "BadNoData": BAD, "false": BAD, 192: None}),
    ],
)
def test_quality_codes(convention, grades):
    assert {code: grade(code, convention) for code in grades} == grades


@pytest.mark.parametrize(
    "cell",
    [ISO, EPOCH, str(EPOCH), EPOCH * 1e3, EPOCH * 10**6, "02.03.2026 08.00.00", "2 Mar 2026 8:00"],
)
def test_time_stamps(cell):
    assert StampReader().seconds(cell) == EPOCH


def test_an_ambiguous_date_is_not_guessed():
    assert StampReader().seconds("02/03/2026 08:00") is None
    assert StampReader("day-first").seconds("02/03/2026 08:00") == EPOCH


def last_with(format, change, **given):
    messages = [(key, json.loads(value)) for key, value in rewrite(plant(300, share=0), format)]
    change(messages[-1][1])
    return clean(messages, format, **given)[-1]


def test_a_believable_value_of_bad_quality_is_replaced():
    out = last_with("kepware", lambda message: message["values"][0].update(q=False))
    entry = out["values"][0]
    found = entry["quality"]["sensors"][entry["id"]]
    assert (found["flag"], found["cause"]) == ("replaced", "source")
    assert entry["v"] == pytest.approx(found["raw"], rel=0.1)
    assert out["quality"]["sensors"][entry["id"]] == found


def test_an_uncertain_value_is_kept_and_flagged():
    out = last_with("pi", lambda message: message.update(Questionable=True))
    (found,) = out["quality"]["sensors"].values()
    assert (found["flag"], found["cause"], found["raw"]) == ("suspect", "source", out["Value"])


def test_an_estimate_is_never_sent_as_opcua_bad():
    def spoil(message):
        field = next(iter(message["Messages"][0]["Payload"].values()))
        del field["Value"]
        field["Status"] = 0x80000000

    out = last_with("opcua", spoil)
    tag, field = next(iter(out["Messages"][0]["Payload"].items()))
    assert (field["Status"], field["Value"] > 0) == (0x40910000, True)
    assert out["quality"]["sensors"][f"4.{tag}"]["source"] == 0x80000000


@pytest.mark.parametrize("format", FORMATS)
def test_check_explains_each_format_and_suggests_it_in_place_of_another(format):
    keys, values = zip(*rewrite(plant(20, share=0), format), strict=True)
    assert suggest_format(values, keys) == format
    lines, problems = explain(settings(input={"format": format}), keys, values)
    assert problems == []
    assert any(line.startswith("Taken for sensor") and "s3" in line for line in lines)
    wrong = settings(input={"format": "kepware" if format == "json" else "json"})
    assert f"input.format: {format}." in explain(wrong, keys, values).problems[-1]


def test_check_names_the_cause_of_dead_letters_and_of_unread_codes():
    assert "Schema Registry" in explain(settings(), [None], [b"\0\0\0\0*\0\0"]).problems[0]
    message = json.dumps({"tag": "a", "value": 1, "time": ISO, "quality": 0}).encode()
    assert (
        "input.codes" in explain(settings(input={"format": "tags"}), [None], [message]).problems[0]
    )
