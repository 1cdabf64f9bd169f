"""Rows that wait for later ones: all come out, in order, whatever the batches and restarts."""

import json
import random
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import streamfilter
from streamfilter.base.errors import UserError
from streamfilter.base.rows import RowBatch
from streamfilter.cli import main
from streamfilter.config.loading import load_settings
from streamfilter.filter.filter import Filter
from streamfilter.filter.lookahead import LookAhead
from streamfilter.pipeline.tables import TablePipeline
from tests.pipeline.formats import FORMATS, plant, read_back, rewrite
from tests.pipeline.running import clean, feed, pipeline, records, settings

SENSORS = [f"s{i}" for i in range(5)]


@cache
def faulty():
    frame = plant(450)
    frame.loc[[250, 251, 300], "s1"] = np.nan
    frame.loc[320, "s2"] = 1e30
    return frame


@cache
def expected(*delay):
    """Straight from the filter."""
    alone = Filter(settings())
    alone.add_sensors(SENSORS)
    ahead, times = LookAhead(alone, *delay), 1_772_323_200 + 10.0 * np.arange(450)
    first = ahead.process(RowBatch(times, faulty()[SENSORS].to_numpy()))
    return np.concatenate([first.value, ahead.flush().value])


def with_restarts(messages, size, format="json", **given):
    """What comes out at each step, and at the last flush."""
    pipe, parts, steps = pipeline(format, **given), {}, []
    for start in range(0, len(messages), size):
        steps.append(feed(pipe, messages[start : start + size], flush=False))
        parts.update(pipe.snapshot(changed_only=True))
        pipe = pipeline(format, **given)
        pipe.restore({name: part for name, part in parts.items() if part})
    return [*steps, feed(pipe, [])]


@pytest.mark.parametrize("format", FORMATS)
def test_a_delay_gives_the_filters_values_at_any_batch_size_and_across_restarts(format):
    messages = rewrite(faulty(), format)
    whole = feed(pipeline(format, delay=30), messages)
    np.testing.assert_array_equal(read_back(format, whole), expected(30))
    pipe = pipeline(format, delay=30)
    singly = [feed(pipe, messages[at : at + 97], 1, False) for at in range(0, len(messages), 97)]
    assert [*singly, feed(pipe, [])] == (steps := with_restarts(messages, 97, format, delay=30))
    assert [*chain(*steps)] == whole


@pytest.mark.parametrize(("delay", "held"), [(0, 0), (3, 3), ("1min", 6)])
def test_a_record_waits_for_its_delay_or_for_silence(delay, held):
    pipe = pipeline(delay=delay)
    assert len(feed(pipe, records(faulty()), flush=False)) == 450 - held
    assert bool(pipe.patience) == bool(held)
    assert len(feed(pipe, [])) == held
    assert pipe.patience is None


def test_patience_grows_to_suit_a_slow_stream():
    pipe, waits = pipeline(delay=5), []
    for hour in range(8):
        feed(pipe, [{"time": 1.8e9 + 3600 * hour, "a": 1.5}], flush=False)
        waits.append(pipe.patience)
        pipe.flush()
    assert waits[0] < 5
    assert waits[-1] == 3 * 3600


def mixed_traffic(format):
    """Streams of unlike rates that stop and start, with tombstones and sensors that come and go."""
    rng, rows, messages = random.Random(0), records(faulty()), []
    for number in range(900):
        key = rng.choices("abcd", (9, 3, number < 200, not 100 < number < 600))[0]
        row = dict(rows[number // 2], time=number, seq=number, unit=key)
        row = {k: v for k, v in row.items() if k != "s0" or number < 20}
        row = {k: v for k, v in row.items() if k != "s4" or number > 300}
        if format == "tags":
            tags = [k for k in row if k in SENSORS]
            messages += [(key.encode(), dict(row, tag=tag, value=row[tag])) for tag in tags]
        else:
            messages.append((key.encode(), row))
        messages += [(key.encode(), None)] * (number % 97 == 0)
    return messages


@pytest.mark.parametrize("format", ["json", "tags"])
def test_mixed_streams_keep_their_order_and_a_silent_one_holds_up_no_other(format):
    messages, size = mixed_traffic(format), 53 if format == "json" else 253
    given = {"input": {"stream": "unit"}, "limits": {"idle": 400 if format == "json" else 2000}}
    pipe = pipeline(format, delay=20, **given)
    singly = [
        feed(pipe, messages[at : at + size], 1, False) for at in range(0, len(messages), size)
    ]
    steps = with_restarts(messages, size, format, delay=20, **given)
    assert steps == [*singly, feed(pipe, [])]
    assert 0 < len(steps[-1]) < len(messages) / 3

    def order(out):
        bodies = [(key, json.loads(value or b"{}")) for key, value in out]
        return [(k, b.get("seq"), b.get("tag")) for k, b in bodies if "added" not in str(b)]

    assert order([*chain(*steps)]) == order(feed(pipeline(format, **given), messages))


def test_nested_and_crowded_records_are_written_as_without_a_delay():
    rows = [{"a": {"b": 1.5 + n % 7}, "c": 2.5, "d": 3.5} for n in range(40)]
    rows[30]["a"]["b"] = -99
    given = {"limits": {"sensors": 2}, "sensors": {"a.b": {"missing": -99}}}
    out = clean(rows, delay=5, **given)
    assert out[30]["a"]["b"] != -99 == out[30]["quality"]["sensors"]["a.b"]["raw"]
    assert {row["quality"]["skipped"] for row in out} == {"sensors"}


@pytest.mark.parametrize("format", ["json", "tags"])
@pytest.mark.parametrize("delay", [0, 5])
def test_no_message_is_lost_when_the_delay_changes(format, delay):
    messages, old = rewrite(plant(100, share=0), format), pipeline(format, delay=30)
    half = len(messages) // 2
    out = feed(old, messages[:half], flush=False)
    new = pipeline(format, delay=delay)
    new.restore(dict(old.snapshot()))
    assert new.patience
    out += feed(new, messages[half:])
    assert [json.loads(v)["time"] for _, v in out] == [json.loads(v)["time"] for _, v in messages]


@pytest.mark.parametrize("delay", ["30", "soon", -1, 10**6, 2.5])
def test_a_delay_is_records_or_has_a_unit(delay):
    with pytest.raises(UserError, match="delay"):
        load_settings(None, delay=delay)


def test_a_frame_looks_ahead_and_a_cleaner_does_not():
    np.testing.assert_array_equal(streamfilter.clean(faulty())[SENSORS], expected(None))
    np.testing.assert_array_equal(streamfilter.clean(faulty(), delay=30)[SENSORS], expected(30))
    live = streamfilter.Cleaner(delay=30).clean(faulty())
    pd.testing.assert_frame_equal(live, streamfilter.clean(faulty(), delay=0))


@pytest.mark.parametrize("name", ["wide.csv", "long.csv", "wide.parquet", "rows.jsonl"])
def test_a_file_looks_ahead_unless_it_is_live_or_piped(name, tmp_path):
    frame, source, out = faulty(), tmp_path / name, tmp_path / "out.csv"
    if name == "rows.jsonl":
        source.write_text("\n".join(map(json.dumps, records(frame))))
    else:
        frame = frame.melt("time", var_name="tag") if name == "long.csv" else frame
        (frame.to_csv if name.endswith("csv") else frame.to_parquet)(source, index=False)

    def values(*arguments, **piped):
        done = CliRunner().invoke(main, ["clean", *map(str, arguments), "-o", str(out)], **piped)
        assert done.exit_code == 0, done.output
        read = pd.read_csv(out)
        wide = read.pivot(index="time", columns="tag", values="value") if "tag" in read else read
        return wide[SENSORS]

    live = streamfilter.Cleaner().clean(faulty())[SENSORS]
    np.testing.assert_array_equal(values(source), expected(None))
    np.testing.assert_array_equal(values(source, "--live"), live)
    np.testing.assert_array_equal(values("-", input=source.read_bytes()), live)


def test_a_table_with_a_stream_that_ends_early_is_not_kept_whole():
    pipe = TablePipeline(settings(delay="1d", input={"stream": "unit"}, limits={"idle": 400}))
    units = ["a", "b"] * 50 + ["a"] * 1900
    table = pa.table({"unit": units, "time": np.arange(2000), "x": np.sin(np.arange(2000))})
    out = []
    for start in range(0, 2000, 100):
        out += pipe.process(table[start : start + 100])
        assert start - sum(map(len, out)) <= 300
    assert pa.concat_tables(out + pipe.flush())["time"].to_pylist() == list(range(2000))
