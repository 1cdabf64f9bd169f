"""Take the units off cells such as `41.2 L/min`, as dashboards export them."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.files.input_file import InputFile
from streamfilter.files.sheet.table_builder import Chunk

WITH_UNIT = (
    r"^\s*(?P<number>[-+−]?\d(?:[\d.,']*\d)?)"
    r"(?P<unit>[ \xa0]?[\pL°%‰℃](?:[^\s\d]|[23]/){0,10}[23]?)\s*$"
)
SURE = re.compile(r"[.,]\d+\s?\D|[%°]")  # unlike `12B`, which is a label
POWERS = {"": 0, "k": 3, "K": 3, "M": 6, "G": 9, "m": -3, "µ": -6, "μ": -6, "n": -9}


def unit_of(column: pa.ChunkedArray) -> str | None:
    """The first cell's unit, if most cells are a number with one."""
    cells = column.drop_null().combine_chunks()
    parts = pc.extract_regex(cells, WITH_UNIT).drop_null()
    if len(parts) * 2 <= len(cells):
        return None
    numbers, units = (parts.field(name).unique().to_pylist() for name in ("number", "unit"))
    varying = len(numbers) > 2 * len(units) and units[0][0].isspace()
    return units[0].strip() if varying or any(map(SURE.search, cells.to_pylist())) else None


def without_units(chunk: Chunk, units: Mapping[str, str], source: InputFile) -> Chunk:
    """Each number in its column's unit: among watts, `1.2 kW` becomes `1.2e3`."""
    table, written = chunk.table, chunk.written
    for name, unit in units.items():
        parts = pc.extract_regex(table[name].combine_chunks(), WITH_UNIT)
        numbers, found = parts.flatten()
        seen = found.drop_null().unique()
        exponents = [_exponent(other.strip(), unit) for other in seen.to_pylist()]
        if None in exponents:
            row = pc.index(found, seen[exponents.index(None)]).as_py()
            raise source.problem(
                chunk.lines[row],
                f"{name!r} is in {unit}, but here holds {table[name][row].as_py()!r}. Export bare "
                f"numbers, or pass the column through with --ignore {name!r}.",
            )
        suffixes = pa.array(exponents, pa.string()).take(pc.index_in(found, seen))
        bare, at = (
            pc.binary_join_element_wise(numbers, suffixes, ""),
            table.column_names.index(name),
        )
        table = table.set_column(at, name, pc.coalesce(bare, table[name]))
        if written is not None:
            written = written.set_column(at, name, pc.coalesce(bare, written[name]))
    return Chunk(table, chunk.lines, written)


def _exponent(found: str, wanted: str) -> str | None:
    """What turns a number in one unit into the other, if they differ by an SI prefix alone."""
    if re.match("[^/]*[²³23]", wanted):  # a prefix is raised to the power too
        return "" if found == wanted else None
    for prefix, power in POWERS.items():
        base = wanted.removeprefix(prefix)
        other = POWERS.get(found.removesuffix(base))
        if base and wanted == prefix + base and found.endswith(base) and other is not None:
            return f"e{other - power}" if other != power else ""
    return None
