"""`output.fill`: estimates for the periods that a whole stream of tags missed."""

import json
from datetime import datetime
from itertools import chain

import pandas as pd
import pytest

from streamfilter import Cleaner
from streamfilter.codecs.stamps import StampReader, restamped
from streamfilter.pipeline.tags import outages
from tests.pipeline.formats import plant, read_back, rewrite
from tests.pipeline.running import clean, feed, pipeline
from tests.pipeline.test_delay import with_restarts

WHOLE = plant(400, share=0)
CUT = WHOLE.drop(index=range(300, 320))
FILL = {"fill": True}


@pytest.mark.parametrize("format", ["tags", "telegraf"])
@pytest.mark.parametrize("delay", [0, 7])
def test_missed_periods_get_estimates_in_time_order(format, delay):
    messages = rewrite(CUT, format)
    out = feed(pipeline(format, output=FILL, delay=delay), messages)
    values = read_back(format, out)
    assert len(values) == 400
    assert values[300:303].notna().all(axis=None)
    bodies = [json.loads(value) for _, value in out]
    times = [body.get("time") or body["timestamp"] for body in bodies]
    assert times == sorted(times)
    assert sum("added" in body["quality"] for body in bodies) == len(out) - len(messages)
    assert [*chain(*with_restarts(messages, 21, format, output=FILL, delay=delay))] == out


def test_whole_rows_and_long_tables_are_filled_only_on_request():
    messages, long = rewrite(CUT, "tags"), CUT.melt("time", var_name="tag")
    rows = clean(messages, "tags", output={"shape": "rows"} | FILL)
    assert [row["time"] for row in rows] == [*WHOLE["time"]]
    assert rows[300]["quality"]["sensors"]["s0"]["flag"] == "imputed"
    assert len(clean(messages, "tags", output={"shape": "rows"})) == len(CUT)
    assert len(clean(messages, "tags", output=FILL, mode="flag")) == len(messages)
    typed = long.assign(time=pd.to_datetime(long["time"]))
    assert [*Cleaner(output=FILL).clean(long)["time"].unique()] == [*WHOLE["time"]]
    assert Cleaner(output=FILL).clean(typed)["time"].nunique() == 400


def test_a_long_outage_and_wild_stamps_add_few_rows(monkeypatch):
    monkeypatch.setattr(outages, "MOST_ROWS", 50)
    times = [1.8e9 + 10 * row + 1e6 * (row >= 100) for row in range(200)]
    times[150] += 1e9
    messages = [{"tag": t, "value": 1.5, "time": time} for time in times for t in "abc"]
    rows = clean(messages, "tags", output={"shape": "rows"} | FILL)
    filled = [row["time"] for row in rows if row["time"] not in times]
    assert filled == [times[99] + 10 * n for n in range(1, 51)] + [times[149] + 10]


@pytest.mark.parametrize(
    ("like", "earlier"),
    [
        (1_800_000_090_000, 1_800_000_000_000),
        ("1800000090", "1800000000"),
        (1_800_000_090.5, 1_800_000_000.5),
        ("2026-03-01T08:01:30Z", "2026-03-01T08:00:00Z"),
        ("2026-03-01 08:01:30+02:00", "2026-03-01 08:00:00+02:00"),
        ("13.03.2026 08:01:30", "2026-03-13T08:00:00"),
        (datetime(2026, 3, 1, 8, 1, 30), datetime(2026, 3, 1, 8)),
    ],
)
def test_a_filled_stamp_is_written_like_the_sources(like, earlier):
    then = StampReader().seconds(like)
    assert repr(restamped(like, then, then - 90)) == repr(earlier)
