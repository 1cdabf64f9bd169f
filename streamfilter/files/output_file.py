"""An output file: its kind, by its name, and the writer for it."""

import gzip
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from streamfilter.base.errors import UserError
from streamfilter.files.atomic import atomic_write
from streamfilter.files.formats.csv_writer import write_csv
from streamfilter.files.formats.json_writer import write_json_lines
from streamfilter.files.input_file import InputFile

KINDS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".lp": "lp",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}
UNWRITTEN = {".xls", ".xlsm", ".ods", ".zip", ".bz2", ".xz", ".zst", ".html", ".feather", ".avro"}


def suffix_of(path: Path | str) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def output_kind(path: Path | str, source: InputFile) -> str:
    """A name that says nothing, such as `-`, gets the kind of the input's messages, or CSV."""
    suffix = suffix_of(path)
    if suffix in UNWRITTEN:
        raise UserError(
            f"cannot write {suffix} files. End the name in .csv, .tsv, .jsonl, .parquet or .xlsx, "
            "and add .gz to compress it."
        )
    kind = KINDS.get(suffix, source.kind if source.kind in ("jsonl", "lp") else "csv")
    if (kind == "lp") != (source.kind == "lp"):
        cure = "End the name in .lp" if source.kind == "lp" else "Choose another ending than .lp"
        raise UserError(f"line protocol is written from line protocol, and only from that. {cure}.")
    return kind


@contextmanager
def open_output(path: Path | str) -> Iterator[Any]:
    with atomic_write(path) as file:
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as compressed:
                yield compressed
        else:
            yield file


def write_tables(
    tables: Iterable[pa.Table],
    kind: str,
    file: IO[bytes],
    source: InputFile,
    names: Collection[str],
) -> None:
    """`names` are the input's own columns, which come first."""
    untyped = () if source.kind == "parquet" else {*names, *(f"{name}.raw" for name in names)}
    if kind == "parquet":
        from streamfilter.files.formats.parquet import write_parquet

        write_parquet(tables, file, untyped)
    elif kind == "xlsx":
        from streamfilter.files.formats.excel_writer import write_excel

        write_excel(tables, file, untyped)
    elif kind == "jsonl":
        write_json_lines(tables, file, list(names), untyped)
    else:
        write_csv(
            tables, file, "," if kind == "csv" else "\t", names if source.kind == "csv" else ()
        )
