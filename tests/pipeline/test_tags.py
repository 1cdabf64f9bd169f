"""Joining tags into rows."""

import json
import random

import pytest

from tests.pipeline.formats import plant
from tests.pipeline.running import clean, feed, pipeline

TRUTH = plant(400, sensors=4, share=0).drop(columns="time").to_dict("records")
START = 1_772_438_400


def tags(when=lambda row, tag: 10 * row):
    """A message for each reading for which `when` gives a time."""
    times = (
        (when(row, tag), tag, value)
        for row, cells in enumerate(TRUTH)
        for tag, value in cells.items()
    )
    return [{"tag": g, "value": v, "time": START + t} for t, g, v in times if t is not None]


def rows_of(messages, **given):
    out = clean(messages, "tags", output={"shape": "rows"}, **given)
    return [{name: cell for name, cell in row.items() if name != "time"} for row in out]


def as_sent(row):
    raw = {tag: entry["raw"] for tag, entry in row["quality"]["sensors"].items()}
    return {tag: cell for tag, cell in row.items() if tag != "quality"} | raw


def added(out):
    return [(m["tag"], (m["time"] - START) // 10) for m in out if "added" in m["quality"]]


def skipped(out):
    return [message for message in out if "skipped" in message["quality"]]


def test_messages_keep_their_shape_and_order():
    sent = [message | {"unit": "bar"} for message in tags()]
    out = clean(sent, "tags")
    for got, message in zip(out, sent, strict=True):
        entry = got.pop("quality")["sensors"].get(got["tag"])
        assert got | ({"value": entry["raw"]} if entry else {}) == message


@pytest.mark.parametrize("jitter", [0.05, 4, 9])
def test_each_tag_may_have_its_own_stamp_within_the_period(jitter):
    rng = random.Random(1)
    phases = {"s0": 0, "s1": jitter / 3, "s2": jitter * 2 / 3, "s3": jitter}
    assert rows_of(tags(lambda row, tag: 10 * row + phases[tag] + rng.random() / 2)) == rows_of(
        tags()
    )


def test_irregular_periods_and_outages_add_no_rows():
    uneven = tags(lambda row, tag: 10 * row + (row % 3) * 3 + (row > 250) * 10**6)
    rows, even = rows_of(uneven), rows_of(tags())
    assert rows[:251] == even[:251]  # the filter knows of the outage, and judges otherwise after it
    assert list(map(as_sent, rows)) == TRUTH


def test_disorder_within_the_wait_changes_nothing():
    rng = random.Random(2)
    assert rows_of(sorted(tags(), key=lambda m: m["time"] + rng.uniform(0, 25))) == rows_of(tags())


def test_a_tag_that_misses_its_period_is_imputed_in_an_added_message():
    sent = [(m["tag"].encode(), m | {"unit": m["tag"]}) for m in tags()]
    del sent[300 * 4 + 1]
    out = feed(pipeline("tags"), sent)
    key, message = out[300 * 4 + 3][0], json.loads(out[300 * 4 + 3][1])
    assert (key, message["unit"], message["time"]) == (b"s1", "s1", START + 3000)
    assert message["value"] == pytest.approx(TRUTH[300]["s1"], rel=0.1)
    assert message["quality"]["added"]
    assert message["quality"]["sensors"]["s1"]["flag"] == "imputed"
    assert len(out) == len(sent) + 1


def test_a_slow_tag_is_imputed_only_when_it_is_due():
    sent = tags(
        lambda row, tag: None if tag == "s0" and (row % 5 or row in (350, 355)) else 10 * row
    )
    assert added(clean(sent, "tags")) == [("s0", 350), ("s0", 355)]
    rows = rows_of(sent)
    assert rows[303]["s0"] == rows[300]["s0"]
    assert "s0" not in rows[303]["quality"]["sensors"]


def test_report_by_exception_holds_up_to_the_stated_age():
    sent = tags(lambda row, tag: None if tag == "s0" and 300 < row < 310 else 10 * row)
    assert added(clean(sent, "tags", input={"on_change": True})) == []
    out = clean(sent, "tags", input={"on_change": True, "hold": "1min"})
    assert added(out) == [("s0", 307), ("s0", 308), ("s0", 309)]
    assert rows_of(sent, input={"on_change": True})[301]["s0"] == TRUTH[300]["s0"]


def test_tags_come_and_go():
    out = clean(
        tags(lambda r, tag: None if (tag, r < 390) in [("s0", True), ("s1", False)] else 10 * r),
        "tags",
    )
    assert added(out) == [("s1", row) for row in range(390, 400)]
    assert [m["value"] for m in out if m["tag"] == "s0"] == [row["s0"] for row in TRUTH[390:]]


def test_a_duplicate_shares_its_verdict_and_changes_no_other():
    sent = tags()
    sent[1200]["value"] = 1e30
    out = clean([*sent[:1202], sent[1200], *sent[1202:]], "tags")
    assert out.pop(1202) == out[1200]
    assert out == clean(sent, "tags")


def test_fast_samples_that_share_a_stamp_are_successive_rows():
    assert rows_of(tags(lambda row, tag: row // 4)) == rows_of(tags())


def test_a_late_reading_passes_through_marked():
    sent = tags()
    sent.insert(1300, sent.pop(1200))
    pipe = pipeline("tags")
    (late,) = skipped(json.loads(value) for _, value in feed(pipe, sent))
    assert late["value"] == TRUTH[300]["s0"]
    assert late["quality"]["sensors"]["s0"]["cause"] == "late"
    assert pipe.streams.tally.passed["late"] == 1


def test_the_wait_grows_for_a_source_that_is_always_behind():
    sent = sorted(tags(), key=lambda m: m["time"] + 70 * (m["tag"] == "s3"))
    assert len(skipped(clean(sent, "tags"))) < 10
    assert len(skipped(clean(sent, "tags", input={"wait": "20s"}))) > 380
    assert len(skipped(clean(sent, "tags", input={"wait": "2min", "period": 10}))) == 0


@pytest.mark.parametrize("wrong", [10**9, -(10**9)])
@pytest.mark.parametrize("which", [["s0"], ["s0", "s1", "s2", "s3"]])
@pytest.mark.parametrize("at", [0, 300])
def test_a_wrong_stamp_does_not_derail_the_stream(wrong, which, at):
    sent = tags(lambda row, tag: wrong if row == at and tag in which else 10 * row)
    out = [json.loads(value) for _, value in feed(pipeline("tags"), sent, flush=False)]
    assert len(out) - len(added(out)) >= len(sent) - 5 * 4
    assert len(skipped(out)) <= len(which)


def test_a_clock_that_is_set_back_loses_nothing():
    out = clean(tags(lambda row, tag: 10 * row - 3600 * (row >= 300)), "tags")
    assert (len(out), added(out)) == (1600, [])
    assert len(skipped(out)) <= 32
    assert out[-1]["quality"]["p_value"] is not None


def test_half_built_rows_wait_until_a_flush():
    pipe = pipeline("tags")
    assert pipe.patience is None
    early = feed(pipe, tags()[:42], flush=False)
    assert (len(early) < 42, pipe.patience) == (True, 30)
    assert sum(b"added" not in value for _, value in early + feed(pipe, [])) == 42
    assert pipe.patience is None


def test_a_silent_stream_is_reported_and_its_messages_released():
    pipe = pipeline("tags", input={"stream": "line"}, limits={"idle": 1000})
    sent = [m | {"line": 1} for m in tags()[:40]] + [m | {"line": 2} for m in tags()[:400]]
    out = [json.loads(value)["line"] for _, value in feed(pipe, sent, flush=False)]
    assert out.count(1) == 40
    assert "'1'" in pipe.streams.notes["silent"]
    assert pipe.route(None, json.dumps(sent[-1]).encode()) == ("2", START + 990)


def test_a_tombstone_stays_behind_its_keys_messages():
    sent = [(message["tag"].encode(), message) for message in tags()[:40]]
    assert feed(pipeline("tags"), [*sent, (b"s0", None)])[-1] == (b"s0", None)


def test_text_tags_and_readings_without_a_time_pass_through():
    sent = [
        *tags()[:40],
        {"tag": "mode", "value": "auto", "time": START + 90},
        {"tag": "s0", "value": 1},
    ]
    text, untimed = clean(sent, "tags")[-2:]
    assert (text["value"], text["quality"]["sensors"]) == ("auto", {})
    assert (untimed["value"], untimed["quality"]["skipped"]) == (1, "no_time")


def test_a_wrong_stamp_that_an_idle_flush_closes_does_not_derail_the_stream():
    pipe = pipeline("tags")
    feed(pipe, [{"tag": "s0", "value": 45.0, "time": "2099-01-01"}])
    assert len(skipped(json.loads(value) for _, value in feed(pipe, tags()))) <= 32


def test_a_tag_with_no_steady_interval_is_seldom_imputed():
    rng = random.Random(3)
    sent = tags(lambda row, tag: None if tag == "s0" and rng.random() > 0.06 else 10 * row)
    assert len(added(clean(sent, "tags"))) < sum(m["tag"] == "s0" for m in sent)
