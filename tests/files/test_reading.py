"""A file as people save it gives the clean file's table, or a message that names the cause."""

import csv
import gzip
import io
import json
import random
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from streamfilter.base.errors import UserError
from streamfilter.config.settings.file import FileSettings
from streamfilter.files import input_file
from streamfilter.files.dataframe import read_frame
from tests.files.samples import SENSORS, as_csv, as_json_lines, german, plant, spelled, with_line

TABLE = plant(1100)  # longer than the sample from which a file's habits are learned
CSV = as_csv(TABLE)
JSON_LINES = as_json_lines(TABLE)
HEADER = CSV.splitlines()[0]
SAVED = {
    "plain": CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "utf-8 mark": CSV.encode("utf-8-sig"),
    "utf-16": as_csv(TABLE, sep="\t").encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "semicolons": as_csv(TABLE, sep=";"),
    "bars": as_csv(TABLE, sep="|"),
    "spaces": as_csv(TABLE, sep=" "),
    "declared separator": "sep=;\n" + as_csv(TABLE, sep=";"),
    "all quoted": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "padded quotes": as_csv(TABLE, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "decimal commas": as_csv(TABLE, sep=";", decimal=","),
    "quoted decimal commas": as_csv(TABLE, decimal=","),
    "thousands commas": as_csv(spelled(TABLE, "{:,}".format)),
    "thousands points": as_csv(spelled(TABLE, german), sep=";"),
    "thousands spaces": as_csv(spelled(TABLE, lambda x: german(x).replace(".", "\xa0")), sep=";"),
    "minus sign": as_csv(spelled(TABLE, lambda x: str(x).replace("-", "−"))),
    "full width": CSV.replace(str(TABLE.flow[0]), str(TABLE.flow[0]).replace("4", "４"), 1),
    "minus last": as_csv(spelled(TABLE, lambda x: f"{-x}-" if x < 0 else x)),
    "brackets": as_csv(spelled(TABLE, lambda x: f"({-x})" if x < 0 else x)),
    "title": "Pump house export\nSite:,North\nExported:,2026-04-01\n\n" + CSV,
    "comments": "# logger 7, firmware 2\n" + with_line(CSV, 1050, "# battery changed"),
    "units": with_line(CSV, 2, ",,m3/h,kW,°C,1"),
    "no units": with_line(CSV, 2, "-,-,-,-,-,-"),
    "groups": ",,Water,,Motor,\n" + CSV,
    "empty rows": with_line(CSV, 1050, ",,,,,") + ",,,,,\n\n",
    "empty columns": CSV.replace("\n", ",,\n"),
    "header again": with_line(CSV, 1050, HEADER),
    "totals": CSV + "Total,,1,2,3,4\n",
    "footer": CSV + "\nEnd of report\n",
    "json lines": JSON_LINES,
    "json lines from windows": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "json lines with commas": JSON_LINES.replace("}\n", "},\n"),
    "json list": TABLE.to_json(orient="records"),
    "indented json": json.dumps(TABLE.to_dict("records"), indent=2),
}


def assert_same(found, expected=TABLE):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("block", [700, input_file.BLOCK])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_gives_the_same_table(form, block, save, monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK", block)
    assert_same(read_frame(save(SAVED[form], "export.txt")))


def test_row_names_from_r_get_a_column(save):
    lines = CSV.splitlines()
    text = "\n".join([lines[0], *(f'"{i}",{line}' for i, line in enumerate(lines[1:], 1))])
    assert_same(read_frame(save(text)).drop(columns="index"))


def test_a_file_without_a_header_loses_no_row(save):
    frame = read_frame(save(as_csv(TABLE, header=False)))
    assert list(frame)[:3] == ["time", "column_2", "column_3"]
    assert_same(frame.set_axis(TABLE.columns, axis=1))


def test_an_empty_row_is_a_gap_where_rows_have_no_time(save):
    assert read_frame(save("a,b\n1,2\n,\n3,4\n")).a.isna().tolist() == [False, True, False]


def test_a_lone_column_keeps_its_decimal_commas_and_its_gaps(save):
    assert read_frame(save("flow\n1,5\n\n2,25\n")).flow.fillna(0).tolist() == [1.5, 0, 2.25]


def test_addresses_and_serials_are_not_respelled(save):
    frame = read_frame(save("host;serial;flow\n192.168.100.200;123 456;1.234,5\n"))
    assert frame.iloc[0].tolist() == ["192.168.100.200", "123 456", 1234.5]


def test_twin_columns_both_stay(save):
    assert read_frame(save("a,a,a_2\n1.5,2.5,3.5\n")).iloc[0].to_dict() == {
        "a": 1.5,
        "a_3": 2.5,
        "a_2": 3.5,
    }


@pytest.mark.parametrize("block", [700, input_file.BLOCK])
def test_line_breaks_and_quotes_in_cells(block, save, monkeypatch):
    monkeypatch.setattr(input_file, "BLOCK", block)
    table = TABLE.assign(unit=['valve "B"\nshut, 3" pipe', "open"] * 550)
    assert_same(read_frame(save(as_csv(table))), table)


@pytest.mark.parametrize(
    ("content", "message", "option", "column"),
    [
        (
            'a,b\n"1,234",7\n"2,500",8\n',
            "line 2: '1,234' .* --decimal",
            "decimal=comma",
            [1.234, 2.5],
        ),
        ("a;b\n987;7\n1.234;8\n", "line 3: '1.234' .* --decimal", "decimal=comma", [987, 1234]),
        ("a,°C\n1,2\n".encode("cp1252"), "line 1: .* --encoding", "encoding=cp1252", [1]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, message, option, column, save):
    with pytest.raises(UserError, match=message):
        read_frame(save(content))
    settings = FileSettings(**dict([option.split("=")]))
    assert read_frame(save(content), settings).a.tolist() == column


def test_options_name_the_header_and_the_separator(save):
    settings = FileSettings(header_line=2, separator="~")
    assert read_frame(save("5~6\n7~8\n1~2\n"), settings).to_dict("list") == {"7": [1], "8": [2]}


def with_pandas_metadata(text):
    table, file = pa.table({"a": [1.5]}).replace_schema_metadata({"pandas": text}), io.BytesIO()
    parquet.write_table(table, file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (with_line(CSV, 1050, "2026-03-11,P,1,2,3,4,5"), "line 1050: cell 7, '5', has no column"),
        (with_line(CSV, 1050, '2026-03-11,"P,1,2,3,4'), "line 1050: a quotation mark"),
        (with_line(CSV, 1050, "Logger restarted"), "line 1050: 'Logger restarted' is not a record"),
        (with_line(CSV, 1050, "\0\0\0"), "line 1050: this holds a zero byte"),
        (CSV[:-15], "line 1101: the file ends within this record"),
        (SAVED["gzip"][:-200], "gzip data is damaged or cut short"),
        (SAVED["indented json"][:-200], "line \\d+: not JSON"),
        (TABLE.to_parquet()[:-200], "damaged or cut short"),
        *((with_pandas_metadata(text), "its pandas metadata") for text in (b"\xff{", b"{", b"[1]")),
        (b"PK\x03\x04 and no more", "no whole .xlsx workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Save it as plain .xlsx"),
    ],
    ids=lambda value: re.sub(r"\W+", " ", str(value)[:20]),
)
def test_a_bad_file_names_the_line_and_the_cause(content, message, save):
    with pytest.raises(UserError, match=message):
        read_frame(save(content))


def test_any_damage_gives_a_table_or_a_message(save):
    chance = random.Random(1)
    wholes = [as_csv(plant(8)).encode(), as_json_lines(plant(4)).encode(), plant(8).to_parquet()]
    tables = 0
    for _ in range(400):
        data = bytearray(chance.choice(wholes))
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 1, 60])] = chance.choices(b'",;\n\r\t#{[ 1.\xff', k=1)
        try:
            tables += read_frame(save(bytes(data))).columns.is_unique
        except UserError as error:
            assert "in.csv" in str(error)
    assert tables > 40


def test_parquet_keeps_its_types(save):
    table = TABLE.assign(time=pd.to_datetime(TABLE.time, utc=True), on=True)
    assert_same(read_frame(save(table.to_parquet())), table)
    assert_same(read_frame(save(table.set_index("time").rename_axis(None).to_parquet())), table)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(frame):
    return [list(frame), *frame.to_numpy().tolist()]


def test_excel_finds_the_table_among_notes(tmp_path):
    table = plant()
    data = [["Pump house"], [], *([None, *row] for row in rows_of(table))]
    assert_same(read_frame(workbook(tmp_path / "in.xlsx", notes=[["Read me"]], data=data)), table)


def test_excel_tells_its_own_numbers_from_typed_ones(tmp_path):
    table = plant()
    typed = spelled(table, german).assign(temp=table.temp)  # 1.234 is both a text and a number
    found = read_frame(workbook(tmp_path / "in.xlsx", data=rows_of(typed)))
    assert_same(found[SENSORS], table[SENSORS])


def test_two_sheets_of_numbers_need_a_choice(tmp_path):
    path = workbook(tmp_path / "in.xlsx", March=rows_of(plant()), April=rows_of(plant(seed=1)))
    with pytest.raises(UserError, match="--sheet from 'March', 'April'"):
        read_frame(path)
    assert_same(read_frame(path, FileSettings(sheet="april")), plant(seed=1))


def random_table(seed):
    """Any mix of columns that pandas may save, with gaps that may fill whole rows."""
    random = np.random.default_rng(seed)
    rows = random.choice([2, 3, 10, 80])
    makers = {
        "time": lambda: pd.date_range("2026-03-01", periods=rows, freq="min").astype(str),
        "ts": lambda: 1_772_438_400_000 + np.arange(rows),
        "site": lambda: random.choice(["north hall", "A-1", "x;y", "b, c"], rows),
        "TT 204 (°C)": lambda: random.normal(0, 1e3, rows).round(3),
        "2nd stage": lambda: random.integers(0, 2000, rows),
        "state": lambda: random.integers(0, 2, rows),
        "p [bar]": lambda: random.normal(1, 0.1, rows).round(3),
        "tiny": lambda: random.normal(0, 1e-9, rows),
    }
    names = [*random.permutation(list(makers))[: random.integers(1, 7)], "flow"]
    table = pd.DataFrame({name: makers.get(name, makers["tiny"])() for name in names})
    gaps = random.random(table.shape) < random.choice([0, 0.1, 0.6])
    gaps[: random.choice([0, 0, rows // 2])] = True
    gaps[:, [name in ("time", "ts", "site") for name in names]] = gaps[-1] = False
    return table.mask(gaps), random.choice([",.", ";.", ";,", "\t.", "\t,"])


def test_whatever_pandas_saves_comes_back(save):
    for seed in range(150):
        table, (separator, decimal) = random_table(seed)
        assert_same(read_frame(save(as_csv(table, sep=separator, decimal=decimal))), table)


@pytest.mark.parametrize("start", ["a,b\nBad,Bad\n", "a\nBad Input\n"])
def test_a_first_record_of_failures_is_no_row_of_units(start, save):
    record = ",".join(["1.5"] * (start.count(",") // 2 + 1))
    assert len(read_frame(save(start + f"{record}\n" * 9))) == 10
