"""Frames and Arrow tables, with the types that they really have."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamfilter import Cleaner
from streamfilter.base.errors import UserError
from streamfilter.codecs.cells import numbers
from streamfilter.pipeline.tables import TablePipeline
from streamfilter.pipeline.tables.columns import Column
from tests.pipeline.formats import plant
from tests.pipeline.running import settings

FRAME = plant(300, share=0)
RANGED = {"sensors": {"s0": {"max": 50_000}}}


def spiked():
    frame = FRAME.assign(s0=(FRAME["s0"] * 100).round())
    frame.loc[280, "s0"] = 99_999
    return frame


@pytest.mark.parametrize(
    "kind", ["float64", "float32", "int64", "uint32", "Int64", "Float64", "int64[pyarrow]", object]
)
def test_a_column_keeps_its_type(kind):
    frame = spiked().astype({"s0": "int64"}).astype({"s0": kind})
    out = Cleaner(**RANGED).clean(frame)
    assert out["s0"].dtype == frame["s0"].dtype or out.loc[280, "s0"] % 1
    assert out.loc[280, "s0"] == pytest.approx(frame.loc[279, "s0"], rel=0.1)
    assert (out.loc[280, "s0.raw"], out.loc[280, "s0.cause"]) == (99_999, "range")
    assert frame.loc[280, "s0"] == 99_999


@pytest.mark.parametrize("kind", [pa.int32(), pa.float32(), pa.decimal128(12, 2), pa.string()])
def test_an_arrow_column_keeps_its_type(kind):
    table = pa.Table.from_pandas(spiked())
    table = table.set_column(1, "s0", table["s0"].cast(kind))
    [out] = TablePipeline(settings(**RANGED)).process(table)
    assert out["s0"].type == out["s0.raw"].type == kind
    assert out["s0.raw"][280] == table["s0"][280] != out["s0"][280]
    assert out["s0"][:200] == table["s0"][:200]


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_text_among_a_sensors_numbers(kind):
    cells = FRAME["s0"].map("{:.4f}".format).astype(object)
    cells[280], cells[281] = "Bad Input", None
    out = Cleaner().clean(FRAME.assign(s0=cells.astype(kind)))
    assert list(out.loc[280:281, "s0.cause"]) == ["unreadable", "gap"]
    assert out.loc[280, "s0.raw"] == "Bad Input"
    assert float(out.loc[280, "s0"]) == pytest.approx(FRAME.loc[280, "s0"], rel=0.1)
    assert list(out["s0"][:200]) == list(cells[:200])


def test_a_column_of_text_reads_as_its_cells_do():
    cells = ["1", "+1.", ".5e3", " 2 ", "-Inf", "1e999", "NaN", "", None, "n/a", "1,5", "0x1", "٣"]
    for part in (cells, cells[:3]):
        column, (values, unreadable, _) = Column(pa.array(part)), numbers(part, (len(part),))
        np.testing.assert_array_equal(column.numbers, values)
        assert unreadable.tolist() == (
            [False] * 3 if column.unreadable is None else list(column.unreadable)
        )


def test_the_index_other_columns_and_the_input_are_left_alone():
    frame = FRAME.assign(on=True, who="me", when=pd.Timestamp(0), blob=[[1]] * 300, spare=np.nan)
    frame = frame.set_index(pd.to_datetime(frame.pop("time"))).rename(columns={"s1": 1})
    before, out = frame.copy(), Cleaner().clean(frame)
    pd.testing.assert_frame_equal(out[list(frame)][:100], frame[:100], check_column_type=False)
    assert [name for name in out if str(name).endswith(".flag")] == [
        f"{name}.flag" for name in ("s0", 1, "s2", "s3", "s4", "spare")
    ]
    out.iloc[0, 0] = -1
    pd.testing.assert_frame_equal(frame, before)


def test_cleaning_again_overwrites_nothing():
    once = Cleaner(**RANGED).clean(spiked())
    twice = Cleaner().clean(once)
    assert twice["s0.raw"].equals(once["s0.raw"])
    assert twice["quality.status"].equals(once["quality.status"])
    assert {"quality_2.status", "s0.flag_2"} < set(twice)
    assert "s0.raw.flag" not in twice


def test_frames_without_rows_or_sensors():
    assert list(Cleaner().clean(FRAME[:0])) == list(Cleaner().clean(FRAME[:9]))
    assert list(Cleaner().clean(FRAME[["time"]][:2])["quality.status"]) == ["warming_up"] * 2


def test_records_and_frames_share_one_state():
    cleaner, frame = Cleaner(**RANGED), spiked()
    cleaner.clean(frame[:280])
    record = frame.loc[280].to_dict() | {"s1": np.float64(frame.loc[280, "s1"])}
    record["s2"] = Decimal(str(record["s2"]))
    assert cleaner.clean_one(record)["s0"] == Cleaner(**RANGED).clean(frame).loc[280, "s0"]


def test_a_saved_model_starts_warm(tmp_path):
    cleaner = Cleaner()
    cleaner.clean(FRAME)
    cleaner.save(tmp_path / "plant.model")
    out = Cleaner(model=tmp_path / "plant.model").clean(FRAME[:3])
    assert "warming_up" not in list(out["quality.status"])


def test_a_sensor_that_only_the_model_has_makes_no_row_repaired(tmp_path):
    trained = Cleaner()
    trained.clean(FRAME)
    trained.save(tmp_path / "plant.model")
    frame = FRAME.drop(columns="s4")
    frame.loc[200:, "s0":] *= np.random.default_rng(0).normal(1, 0.02, (100, 4))
    out = Cleaner(model=tmp_path / "plant.model").clean(frame)
    causes = out[out["quality.status"] == "repaired"].filter(like=".cause")
    assert (causes.notna() & (causes != "unusual")).any(axis=1).all()


def test_a_long_frame_with_date_and_time_apart():
    long = FRAME.melt("time", var_name="Tag", value_name="Value").sort_values("time", kind="stable")
    stamps = pd.to_datetime(long.pop("time"))
    long = long.assign(Date=stamps.dt.strftime("%d/%m/%Y"), Time=stamps.dt.strftime("%H:%M:%S"))
    with pytest.raises(UserError, match="day-first"):
        Cleaner().clean(long)
    out = Cleaner(file={"dates": "day-first"}).clean(long.drop(280))
    imputed = out[out["Value.flag"] == "imputed"]
    assert imputed[["Tag", "Date", "Time"]].equals(
        long.loc[[280], ["Tag", "Date", "Time"]].set_index(imputed.index)
    )


@pytest.mark.parametrize(
    ("given", "frame", "cause"),
    [
        ({}, np.ones((3, 2)), "takes a pandas DataFrame"),
        ({}, FRAME[["s0", "s0"]], "two columns are named 's0'"),
        ({"input": {"stream": "pump"}}, FRAME, "no column 'pump'"),
        ({"config": {"mode": "flag"}}, FRAME, "as keywords"),
        ({"input": {"format": "tags"}}, FRAME, "input.tag"),
        ({"input": {"period": "soon"}}, FRAME, "length of time"),
    ],
)
def test_mistakes_name_their_cause(given, frame, cause):
    with pytest.raises(UserError, match=cause):
        Cleaner(**given).clean(frame)


@pytest.mark.parametrize("order", [["variable", "time"], "time"])
def test_a_long_frame_sorted_by_tag_or_newest_first(order):
    long = spiked().melt("time").sort_values(order, ascending=order != "time")
    out = Cleaner(**RANGED).clean(long).pivot(index="time", columns="variable", values="value")
    np.testing.assert_array_equal(out, Cleaner(**RANGED).clean(spiked())[list(out)])


def test_long_frames_may_differ_in_their_types_and_columns():
    long = FRAME.melt("time").sort_values("time", kind="stable", ignore_index=True)
    cleaner, later = Cleaner(), long[50:100].assign(note="kept")
    cleaner.clean(pd.DataFrame())
    cleaner.clean(long[:50].astype({"value": int}))
    assert cleaner.columns["s0"] == "learning"
    assert cleaner.clean(later)[list(later)].values.tolist() == later.values.tolist()
    with pytest.raises(UserError, match="lacks its 'variable'"):
        cleaner.clean(FRAME)


def test_a_wide_frame_with_a_long_ones_headings_is_pointed_out():
    frame = FRAME.rename(columns={"s0": "value"}).assign(name="P-101", s1=0.5)
    cleaner, told = Cleaner(), Cleaner(input={"stream": "name"})
    assert "s1.flag" not in cleaner.clean(frame)
    assert "give 'name' as --stream" in cleaner.notes[0]
    assert "s1.flag" in told.clean(frame)


def test_a_sparse_column_is_repaired():
    out = Cleaner(**RANGED).clean(spiked().astype({"s0": pd.SparseDtype(float)}))
    assert out["s0"].tolist() == Cleaner(**RANGED).clean(spiked())["s0"].tolist()


def test_interleaved_machines_are_pointed_out():
    cleaner = Cleaner()
    cleaner.clean(pd.concat([FRAME.assign(pump=name) for name in "ab"]).sort_index())
    assert "'pump'" in cleaner.notes[0]


def test_a_record_with_keys_that_are_not_text():
    out = Cleaner(sensors={"0": {"max": 1}}).clean_one({0: 5.0})
    assert (out[0], set(out)) == (None, {0, "quality"})
