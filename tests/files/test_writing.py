"""Each kind of output, read back by another library."""

import csv
import io
import random
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from streamfilter.base.errors import StreamfilterError
from streamfilter.files.atomic import atomic_write
from streamfilter.files.formats.csv_writer import write_csv
from streamfilter.files.formats.excel_writer import write_excel
from streamfilter.files.formats.parquet import write_parquet
from streamfilter.files.formats.record_table import RecordTable

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"]


def csv_rows(tables, separator=",", verbatim=()):
    file = io.BytesIO()
    write_csv(tables, file, separator, verbatim)
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter=separator))


@pytest.mark.parametrize("separator", ",\t")
def test_any_text_comes_back_from_csv(separator):
    chance = random.Random(0)

    def cell():
        return "".join(chance.choices('ab,"\n\r\t =é', k=chance.randrange(5))) or None

    columns = {name: [cell() for _ in range(300)] for name in ("a,b", '"c"', "=d")}
    table = pa.table(columns)
    table = table.set_column(2, "=d", table["=d"].dictionary_encode())
    parts = [table.slice(0, 0), table.slice(0, 101), table.slice(101)]
    expected = [[cell or "" for cell in row] for row in zip(*columns.values(), strict=True)]
    assert csv_rows(parts, separator, verbatim=columns) == [list(columns), *expected]


def test_typed_cells_keep_all_their_digits_in_csv():
    cells = [0.1 + 0.2, -1e-300, 2**63 - 1, Decimal("-1.10"), True, None, [1, 2], "-3.5"]
    rows = csv_rows([pa.table({str(i): [cell] for i, cell in enumerate(cells)})])
    assert (
        ";".join(rows[1])
        == "0.30000000000000004;-1e-300;9223372036854775807;-1.10;true;;[1,2];-3.5"
    )


def test_text_that_did_not_come_from_csv_cannot_run():
    table = pa.table({"=kept": FORMULAS, "=new": FORMULAS})
    header, *rows = csv_rows([table], verbatim=["=kept"])
    assert header == ["=kept", "'=new"]
    assert rows == [[text, f"'{text}"] for text in FORMULAS]


def test_excel_holds_numbers_dates_and_text_but_no_formula():
    cells = ["0.30000000000000004", "007", "2026-03-01T08:00:00", "12345678901234567890", *FORMULAS]
    file = io.BytesIO()
    write_excel([pa.table({"=a": cells})], file, untyped=["=a"])
    found = [row[0] for row in openpyxl.load_workbook(file).active]
    values = ["=a", 0.1 + 0.2, "007", datetime(2026, 3, 1, 8), *cells[3:]]
    assert [cell.value for cell in found] == values
    assert "f" not in {cell.data_type for cell in found}


def test_parquet_takes_the_type_that_fits_every_chunk():
    first = pa.table({"whole": ["1"], "real": ["1"], "code": ["1"], "t": ["2026-03-01 08:00"]})
    last = pa.table({"whole": ["2"], "real": ["2.5"], "code": ["007"], "t": ["2026-03-02"]})
    file = io.BytesIO()
    write_parquet([first, last], file, untyped=first.column_names)
    assert parquet.read_table(file).to_pydict() == {
        "whole": [1, 2],
        "real": [1.0, 2.5],
        "code": ["1", "007"],
        "t": [datetime(2026, 3, 1, 8), datetime(2026, 3, 2)],
    }


def test_records_lose_nothing_in_a_table():
    records = RecordTable()
    records.add(
        [None, b"k"], [b'{"a": {"b": 1.10}, "a.b": "x", "c": [1, 2], "d": null}', b'{"e": true}']
    )
    assert pa.concat_tables(records.tables()).to_pydict() == {
        "a.b": ["1.10", None],
        "a.b_2": ["x", None],
        "c": ["[1, 2]", None],
        "d": [None, None],
        "e": [None, "true"],
        "key": [None, "k"],
    }


def test_a_failed_write_leaves_the_old_file_and_no_draft(save):
    path = save("old")
    with pytest.raises(StreamfilterError, match="No space left"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [found.read_text() for found in path.parent.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_links_and_permissions(save):
    path = save("old")
    path.chmod(0o600)
    (link := path.with_name("latest.csv")).symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )
