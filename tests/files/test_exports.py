"""What historians, dashboards and spreadsheets export."""

import io
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from streamfilter.base.errors import UserError
from streamfilter.files import input_file
from streamfilter.files.dataframe import read_frame
from streamfilter.files.formats.excel_writer import write_excel
from tests.files.samples import as_csv, clean, german, plant

TABLE = plant(1100).drop(columns="unit")
LONG = TABLE.melt("time", var_name="tag").sort_values("time", kind="stable", ignore_index=True)


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(list(row))
    book.save(file)
    return file.getvalue()


def test_a_csv_file_may_start_like_parquet(save):
    assert read_frame(save("PAR1,PAR2\n1.5,2.5\n")).to_dict("list") == {
        "PAR1": [1.5],
        "PAR2": [2.5],
    }


@pytest.mark.parametrize("index", [["time"], ["pulses", "time"]])
def test_a_named_index_comes_first(save, index):
    frame = TABLE.set_index(index)
    assert list(read_frame(save(frame.to_parquet()))) == [*index, *frame]


def test_a_strict_workbook_is_refused_by_name(save):
    ordinary, strict = zipfile.ZipFile(io.BytesIO(workbook([["a"], [1]]))), io.BytesIO()
    spaces = b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
    with zipfile.ZipFile(strict, "w") as archive:
        for name in ordinary.namelist():
            archive.writestr(name, ordinary.read(name).replace(*spaces))
    with pytest.raises(UserError, match="Strict Open XML"):
        read_frame(save(strict.getvalue()))


def test_characters_that_xml_forbids_leave_a_workbook_that_opens():
    write_excel([pa.table({"note": ["a\uffff\ufffe\x01"]})], file := io.BytesIO(), ())
    assert openpyxl.load_workbook(file).active["A2"].value == "a_xFFFF__xFFFE__x0001_"


def test_a_lone_sensor_keeps_its_name_beside_a_nameless_time(save):
    text = as_csv(TABLE[["time", "flow"]], header=["", "Radiation [W/m^2]"])
    frame = read_frame(save(text))
    assert (list(frame), len(frame)) == (["time", "Radiation [W/m^2]"], len(TABLE))


@pytest.mark.parametrize(
    "header",
    [
        [["Time", "Pump 1", "", "Pump 2", ""], ["", "flow", "temp", "flow", "temp"]],
        [["", "Pump 1", "", "Pump 2", ""], ["Time", "flow", "temp", "flow", "temp"]],
        [["Time", "Pump 1", "Pump 1", "Pump 2", "Pump 2"], ["", "flow", "temp", "flow", "temp"]],
    ],
)
@pytest.mark.parametrize("excel", [False, True])
def test_group_names_tell_repeated_names_apart(save, header, excel):
    rows = [["Pump house"], *header, *TABLE[:50].to_numpy().tolist()]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    frame = read_frame(save(workbook(rows) if excel else text))
    assert list(frame) == ["Time", "Pump 1.flow", "Pump 1.temp", "Pump 2.flow", "Pump 2.temp"]
    assert frame["Pump 2.flow"].tolist() == TABLE.temp[:50].tolist()


@pytest.mark.parametrize(("spell", "separator"), [(str, ","), (german, ";")])
def test_units_in_cells_are_taken_off(save, spell, separator):
    units = {"flow": " m3/h", "power": "\xa0W", "temp": "°C", "pulses": " rpm"}
    table = TABLE.assign(**{name: TABLE[name].map(spell) + unit for name, unit in units.items()})
    table.loc[1050, "power"] = f"{spell(1.25)} kW"
    expected = TABLE.assign(power=TABLE.power.mask(TABLE.index == 1050, 1250))
    pd.testing.assert_frame_equal(read_frame(save(as_csv(table, sep=separator))), expected)


def test_a_change_of_unit_is_refused_and_labels_stay_text(save):
    table = TABLE.assign(temp=TABLE.temp.astype(str) + " °C", bay=["12A", "7 North"] * 550)
    table.loc[1050, "temp"] = "70.1 °F"
    path = save(as_csv(table))
    with pytest.raises(UserError, match=r"line 1052: 'temp' is in °C.*--ignore 'temp'"):
        read_frame(path)
    cleaned = clean(path, "--ignore", "temp")[0]
    assert cleaned[["temp", "bay"]].equals(table[["temp", "bay"]])


def test_a_time_column_for_each_tag_must_stay_in_step(save):
    pairs = TABLE[["time", "flow", "time", "temp"]].set_axis(["t1", "flow", "t2", "temp"], axis=1)
    assert len(read_frame(save(as_csv(pairs)))) == len(TABLE)
    slower, shorter = pairs[::2].reset_index(), pairs[:1050]
    for other, line in (slower, 3), (shorter, 1052):
        path = save(as_csv(pairs.assign(t2=other.t2, temp=other.temp)))
        with pytest.raises(UserError, match=f"line {line}: each tag has a time column.*--ignore"):
            read_frame(path)
    assert len(clean(path, "--ignore", "t2")[0]) == len(TABLE)


@pytest.mark.parametrize("block", [700, input_file.BLOCK])
@pytest.mark.parametrize("footer", ["$RT_COUNT$,4402,", "Total,,123.5"])
def test_a_footer_under_a_column_of_tags_is_no_reading(save, footer, block, monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK", block)
    assert len(read_frame(save(as_csv(LONG[["tag", "time", "value"]]) + footer + "\n"))) == 4400
