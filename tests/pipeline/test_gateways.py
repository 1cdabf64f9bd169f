"""What gateways really send. Three sensors report 320 rows, and `s0` is at fault in row 300."""

import json

import pytest

from streamfilter import Cleaner
from streamfilter.codecs.gateways.grades import Grade, grade, regraded
from streamfilter.pipeline.explain import suggest_format
from tests.pipeline.formats import plant, rewrite
from tests.pipeline.running import clean, feed, pipeline

TRUTH = plant(700, 3, share=0).drop(columns="time").to_dict("records")
START, AT, BAD, SUBSTITUTE = 1_772_438_400, 300, 0x80310000, 0x40910000
TRUE = pytest.approx(TRUTH[AT]["s0"], rel=0.1)


def pubsub(field=lambda value: value, at_fault=None, **entry_at_fault):
    """A network message for each row."""
    messages = []
    for row, cells in enumerate(TRUTH[:320]):
        payload = {tag: field(value) for tag, value in cells.items()}
        entry = {"DataSetWriterId": 1, "Timestamp": START + row, "Payload": payload}
        if row == AT:
            entry |= entry_at_fault
            payload |= {} if at_fault is None else {"s0": at_fault}
        messages.append({"MessageType": "ua-data", "Messages": [entry]})
    return messages


def faulty_entry(messages, **given):
    entry = clean(messages, "opcua", **given)[AT]["Messages"][0]
    return entry, entry["quality"]["sensors"]


@pytest.mark.parametrize("field", [lambda v: v, lambda v: {"Value": v}])
def test_a_bad_data_set_has_gaps(field):
    entry, found = faulty_entry(pubsub(field, Status=BAD))
    assert [(f["flag"], f["cause"], f["source"]) for f in found.values()] == [
        ("replaced", "source", BAD)
    ] * 3
    assert entry["Status"] == SUBSTITUTE


def test_an_uncertain_data_set_doubts_its_bare_values():
    entry, found = faulty_entry(pubsub(Status=0x40950000))
    assert [f["flag"] for f in found.values()] == ["suspect"] * 3
    assert entry["Payload"] == TRUTH[AT]


@pytest.mark.parametrize(
    ("field", "at_fault"),
    [
        (lambda v: {"Type": 11, "Body": v}, {"Type": 19, "Body": BAD}),
        (lambda v: {"UaType": 11, "Value": v}, {"UaType": 19, "Value": {"Code": BAD}}),
        (lambda v: {"UaType": 11, "Value": v}, {"Status": {"Code": BAD}}),
        (lambda v: {"Value": {"Type": 11, "Body": v}}, {"Status": BAD}),
        (lambda v: {"Value": {"Type": 11, "Body": v}}, {"Value": {"Type": 19, "Body": BAD}}),
    ],
)
def test_a_status_in_place_of_a_value_gives_way_to_an_estimate_of_the_fields_type(field, at_fault):
    entry, found = faulty_entry(pubsub(field, at_fault))
    status = entry["Payload"]["s0"].pop("Status", None) or entry["Status"]
    assert entry["Payload"]["s0"] == field(TRUE)
    assert grade(status, "opcua") is Grade.UNCERTAIN
    assert (found["1.s0"]["flag"], found["1.s0"]["cause"]) == ("imputed", "source")


@pytest.mark.parametrize("at_fault", [{"UaType": 8, "Value": "9" * 15}, {"Status": BAD}])
def test_an_int64_stays_a_whole_number_in_quotes(at_fault):
    messages = pubsub(lambda v: {"UaType": 8, "Value": str(round(v * 100))}, at_fault)
    field = faulty_entry(messages, sensors={"1.s0": {"max": 1e9}})[0]["Payload"]["s0"]
    assert (field["UaType"], type(field["Value"]), int(field["Value"]) / 100) == (8, str, TRUE)


def test_writers_are_told_apart_by_name():
    messages, pipe = pubsub()[:20], pipeline("opcua")
    for message in messages:
        entry = message["Messages"].pop()
        del entry["DataSetWriterId"]
        message["Messages"] += [entry | {"DataSetWriterName": name} for name in "AB"]
    feed(pipe, messages)
    assert set(pipe.streams.columns()) == {f"{name}.s{n}" for name in "AB" for n in range(3)}


def stamped(value, row):
    return {"Value": value, "SourceTimestamp": START + row}


@pytest.mark.parametrize(
    ("message", "field"),
    [
        (
            lambda row, c: {"Messages": {"Payload": {t: stamped(v, row) for t, v in c.items()}}},
            lambda out: out["Messages"]["Payload"]["s0"],
        ),
        (
            lambda row, c: [{"NodeId": t, "Value": stamped(v, row)} for t, v in c.items()],
            lambda out: out[0]["Value"],
        ),
    ],
    ids=["one object", "Azure's samples"],
)
def test_other_opcua_layouts(message, field):
    sent = [message(r, c | ({"s0": 1e9} if r == AT else {})) for r, c in enumerate(TRUTH[:320])]
    assert suggest_format(json.dumps(each).encode() for each in sent) == "opcua"
    repaired = field(clean(sent, "opcua", sensors={"s0": {"max": 1e6}})[AT])
    assert repaired["Value"] == TRUE
    assert (repaired.get("Status") or repaired["StatusCode"])["Code"] == SUBSTITUTE


@pytest.mark.parametrize(
    ("text", "honoured"), [("No link. StatusBadNoCommunication (0x80310000)", True), ("bad", False)]
)
def test_telegrafs_quality_field(text, honoured):
    sent = [
        {"fields": {"s0": cells["s0"], "Quality": "StatusGood (0x0)"}, "timestamp": START + row}
        for row, cells in enumerate(TRUTH[:320])
    ]
    sent[AT]["fields"]["Quality"] = text
    out = clean(sent, "telegraf")[AT]
    assert (out["quality"]["sensors"].get("s0", {}).get("cause") == "source") == honoured
    assert out["fields"]["Quality"].endswith("(0x40910000)") == honoured


@pytest.mark.parametrize(("period", "rows"), [(600, 144), (3600, 100)])
def test_added_messages_stop_after_a_day_or_100_periods(period, rows):
    sent = [
        {"tags": {"host": "ab"[row >= AT]}, "fields": cells, "timestamp": START + row * period}
        for row, cells in enumerate(TRUTH)
    ]
    added = [m for m in clean(sent, "telegraf") if "added" in m["quality"] and "s0" in m["fields"]]
    assert added[-1]["timestamp"] <= START + (AT - 1 + rows) * period
    assert added[-1]["fields"] == {"s0": None}
    assert all(message["fields"]["s0"] for message in added[:-1])


def kepware(row, cells):
    return {"values": [{"id": t, "v": v, "q": True, "t": START + 60 * row} for t, v in cells]}


def test_a_tag_that_rests_all_night_is_held_and_no_estimate_is_good():
    rows = [list(cells.items())[r > 200 :] for r, cells in enumerate(TRUTH)]
    rows[200][0] = ("s0", 0)
    sent = [kepware(row, cells) for row, cells in enumerate(rows)]
    assert len(clean(sent, "kepware")) == len(sent)
    sent[AT]["values"][0]["v"] = 1e9
    out = clean(sent, "kepware", input={"hold": "1h"}, sensors={"s1": {"max": 1e6}})
    entries = [entry for message in out for entry in message["values"] if "quality" in entry]
    flags = {(e["quality"]["sensors"][e["id"]]["flag"], e["q"]) for e in entries}
    assert {("imputed", False), ("replaced", False)} <= flags
    assert not {("imputed", True), ("replaced", True), ("missing", True)} & flags


@pytest.mark.parametrize(
    ("code", "convention"),
    [(True, "plain"), ("true", "plain"), ("Good", "plain"), ("192", "opcda"), (1, "qartod")],
)
def test_no_code_stays_good(code, convention):
    for estimated in (True, False):
        new = regraded(code, convention, estimated)
        assert type(new) is type(code)
        assert grade(new, convention) >= (Grade.UNCERTAIN if estimated else Grade.BAD)


def test_an_added_row_of_a_long_table_is_not_good():
    long = plant(320, 3, share=0).melt("time").assign(quality="Good").drop(AT)
    out = Cleaner().clean(long.sort_values("time", kind="stable"))
    assert out["quality"].isna().tolist() == (out["value.cause"] == "gap").tolist()
    assert out["quality"].isna().sum() == 1


def tags(rows, period):
    cells = ((row, *cell) for row in range(rows) for cell in TRUTH[row].items())
    return [{"tag": tag, "value": v, "time": START + row * period} for row, tag, v in cells]


@pytest.mark.parametrize("mode", ["repair", "flag"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [({"value": 1e9}, "range"), ({"value": -5}, "sentinel"), ({"quality": "Bad"}, "source")],
)
def test_rules_apply_to_a_late_tag(change, cause, mode):
    sent = tags(50, 10)
    sent.append(sent[60] | change)
    late = clean(sent, "tags", mode=mode, sensors={"s0": {"max": 1e6, "missing": -5}})[-1]
    found = late.get("quality_2", late["quality"])["sensors"]["s0"]
    assert (found["cause"], found["raw"]) == (cause, sent[-1]["value"])
    assert late["value"] == (None if mode == "repair" else sent[-1]["value"])


def test_a_tag_that_is_bad_from_the_start_is_flagged():
    out = clean([m | {"quality": m["tag"] != "s1"} for m in tags(20, 10)], "tags")
    assert {m["quality_2"]["sensors"]["s1"]["cause"] for m in out[1::3]} == {"source"}


def test_a_slow_row_goes_out_once_its_tags_are_in_also_across_restarts():
    sent, pipe = tags(60, 900), pipeline("tags")
    out = feed(pipe, sent[:45], flush=False)
    for count, message in enumerate(sent[45:], 46):
        parts, pipe = dict(pipe.snapshot()), pipeline("tags")
        pipe.restore(parts)
        out += feed(pipe, [message], flush=False)
        assert len(out) == count - count % 3
    assert out == feed(pipeline("tags", input={"wait": "1h"}), sent)


@pytest.mark.parametrize("format", ["tags", "kepware", "telegraf", "opcua"])
def test_closing_early_changes_no_output_where_tags_are_slow_or_missed(format):
    frame = plant(300, 4)
    frame["time"] = [f"2026-03-{1 + r // 24:02}T{r % 24:02}:00:00Z" for r in range(300)]
    frame.loc[frame.index % 24 > 0, "s3"] = None
    sent = rewrite(frame, format)
    assert feed(pipeline(format), sent) == feed(pipeline(format, input={"wait": "3h"}), sent)


def test_a_duplicate_of_a_row_that_went_out_early_shares_its_verdict():
    sent = tags(30, 900)
    out = clean([*sent, sent[-1]], "tags")
    assert out[-1] == out[-2]
