"""One input gives one output: in every format and interface, at any batch size, across restarts."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamfilter import Cleaner
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.pipeline.tables import TablePipeline
from tests.pipeline.formats import FORMATS, plant, read_back, rewrite
from tests.pipeline.running import clean, feed, pipeline, records, settings

SENSORS = [f"s{i}" for i in range(5)]


@cache
def faulty():
    frame = plant(450)
    frame.loc[[250, 251, 300], "s1"] = np.nan
    frame.loc[320, "s2"] = 1e30
    frame.loc[:29, "s4"] = np.nan
    return frame


@cache
def expected():
    cleaned = Cleaner().clean(faulty())
    assert cleaned.loc[300, "s1.flag"] == "imputed"
    assert cleaned.loc[320, "s2.flag"] == "replaced"
    return cleaned


def same(values, cleaned):
    np.testing.assert_array_equal(np.asarray(values, float), cleaned[SENSORS].to_numpy())


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_with_shuffled_tags_gives_the_tables_values(format):
    for seed in (1, 2):
        out = feed(pipeline(format), rewrite(faulty(), format, seed))
        same(read_back(format, out), expected())


@pytest.mark.parametrize("format", FORMATS)
def test_batch_size_and_restarts_change_no_byte(format):
    messages = rewrite(faulty(), format)
    whole = feed(pipeline(format), messages)
    assert feed(pipeline(format), messages, batch=1) == whole

    pipe, parts, out = pipeline(format), {}, []
    for start in range(0, len(messages), 97):
        out += feed(pipe, messages[start : start + 97], flush=False)
        parts.update(pipe.snapshot(changed_only=True))
        pipe = pipeline(format)
        pipe.restore(parts)
    assert out + feed(pipe, []) == whole


def test_whole_rows_are_the_flat_records():
    rows = clean(rewrite(faulty(), "tags"), "tags", output={"shape": "rows"})
    same(pd.DataFrame(rows)[SENSORS], expected())
    assert [row["time"] for row in rows] == list(faulty()["time"])
    assert rows[300]["quality"] == clean(records(faulty()))[300]["quality"]


def test_clean_one_gives_the_messages():
    cleaner, rows = Cleaner(), records(faulty())
    assert [cleaner.clean_one(row) for row in rows] == clean(rows)
    assert rows == records(faulty())


def test_a_records_quality_is_its_rows_columns():
    for record, row in zip(clean(records(faulty())), records(expected()), strict=True):
        found = record["quality"].pop("sensors")
        cells = {f"quality.{word}": cell for word, cell in record.pop("quality").items()}
        cells |= {f"{name}.{word}": cell for name in found for word, cell in found[name].items()}
        assert row == dict.fromkeys(row) | record | cells


@pytest.mark.parametrize("size", [7, 200])
def test_frames_of_any_size(size):
    cleaner = Cleaner()
    parts = [cleaner.clean(faulty()[start : start + size]) for start in range(0, 450, size)]
    pd.testing.assert_frame_equal(pd.concat(parts), expected())


@pytest.mark.parametrize("size", [11, 1000])
def test_columns_of_text_as_from_csv(size):
    table = pa.Table.from_pandas(faulty())
    table = table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string())))
    pipe = TablePipeline(settings())
    pipe.fix_columns(table[:size])
    out = pa.concat_tables(pipe.process(table[at : at + size])[0] for at in range(0, 450, size))
    assert out.column_names == list(expected())
    same(out.to_pandas()[SENSORS], expected())


@pytest.mark.parametrize("size", [13, 10_000])
def test_a_long_table(size):
    long = faulty().melt("time", var_name="TagName").dropna().sample(frac=1, random_state=0)
    table = pa.Table.from_pandas(long.sort_values("time"), preserve_index=False)
    pipe = TablePipeline(settings())
    parts = [pipe.process(table[at : at + size])[0] for at in range(0, len(table), size)]
    out = pa.concat_tables([*parts, *pipe.flush()]).to_pandas()
    same(out.pivot(index="time", columns="TagName", values="value"), expected())
    assert out["time"].is_monotonic_increasing
    assert out.loc[out["value.raw"] == 1e30, "value.flag"].tolist() == ["replaced"]


def test_interleaved_streams_are_cleaned_as_if_alone():
    other = plant(450, seed=3)
    mixed = pd.concat([faulty().assign(pump=1), other.assign(pump=2)]).sort_index(kind="stable")
    by_column = Cleaner(input={"stream": "pump"}).clean(mixed)
    same(by_column[SENSORS][::2], expected())
    same(by_column[SENSORS][1::2], Cleaner().clean(other))

    keyed = [(b"%d" % row.pop("pump"), row) for row in records(mixed)]
    same(pd.DataFrame(clean(keyed))[SENSORS], by_column)
    same(pd.DataFrame(clean(records(mixed), input={"stream": "pump"}))[SENSORS], by_column)


def test_a_stored_model_cleans_from_the_first_record():
    trained = pipeline()
    feed(trained, records(faulty()))
    rows = [{"s0": "Bad Input", "s1": row["s1"], "s2": row["s2"]} for row in records(faulty())[:5]]
    out = feed(MessagePipeline(settings(), trained.streams.export()), [(b"new", r) for r in rows])
    first = json.loads(out[0][1])
    assert first["quality"]["status"] != "warming_up"
    assert first["quality"]["sensors"]["s0"]["raw"] == "Bad Input"
    assert set(first) == {"s0", "s1", "s2", "quality"}  # the model's other sensors are not added
