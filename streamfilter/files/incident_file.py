"""The file of `clean --incidents`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec
import pyarrow as pa

from streamfilter.base.errors import UserError
from streamfilter.files.formats.csv_writer import write_csv
from streamfilter.files.output_file import KINDS, open_output, suffix_of
from streamfilter.pipeline.incidents.incident import FIELDS, Incident


class IncidentFile:
    """JSON Lines has the service's messages. CSV has a row for each incident, once it is over."""

    def __init__(self, file: IO[bytes], kind: str) -> None:
        self._file, self._kind = file, kind
        if kind != "jsonl":
            self._write_rows([], header=True)

    def add(self, news: Sequence[Incident]) -> None:
        if self._kind == "jsonl":
            self._file.write(msgspec.json.Encoder().encode_lines([n.message() for n in news]))
            self._file.flush()
        elif closed := [incident for incident in news if not incident.open]:
            self._write_rows(closed)

    def finish(self, last: list[Incident]) -> None:
        """Those that are still open have no end."""
        if self._kind == "jsonl":
            self.add([incident for incident in last if not incident.open])
        else:
            self._write_rows(last)

    def _write_rows(self, incidents: list[Incident], header: bool = False) -> None:
        rows = [found.message() | {"sensors": ";".join(found.sensors)} for found in incidents]
        cells = {n: [None if row[n] is None else str(row[n]) for row in rows] for n in FIELDS}
        table = pa.table(cells, pa.schema(dict.fromkeys(FIELDS, pa.string())))
        write_csv([table], self._file, "\t" if self._kind == "tsv" else ",", (), header)


@contextmanager
def open_incidents(path: Path | str) -> Iterator[IncidentFile]:
    kind = KINDS.get(suffix_of(path), "csv")
    if kind not in ("csv", "tsv", "jsonl"):
        raise UserError("--incidents writes .csv, .tsv or .jsonl. End its name in one of these.")
    with open_output(path) as file:
        yield IncidentFile(file, kind)
