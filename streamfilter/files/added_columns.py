"""The columns that cleaning added to a table."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamfilter.base.arrays import Codes
from streamfilter.base.errors import UserError
from streamfilter.codecs.quality import OF_A_ROW, OF_A_SENSOR

NOT_CLEANED = "has no flags. Give the output of `streamfilter clean` or of the service."


def judged_sensors(columns: Collection[str]) -> list[str]:
    """The sensors that a cleaned table has verdicts on."""
    flagged = (name.removesuffix(".flag") for name in columns if name.endswith(".flag"))
    return [sensor for sensor in flagged if f"{sensor}.cause" in columns]


def verdict_fields(columns: Collection[str]) -> list[str]:
    """The prefixes, such as "quality", under which a cleaned table has verdicts on its rows."""
    fields = (name.removesuffix(".status") for name in columns if name.endswith(".status"))
    return [field for field in fields if f"{field}.p_value" in columns]


def verdict_columns(columns: Collection[str]) -> set[str]:
    """The columns that cleaning added."""
    added = {f"{sensor}.{word}" for sensor in judged_sensors(columns) for word in OF_A_SENSOR}
    return added | {f"{field}.{word}" for field in verdict_fields(columns) for word in OF_A_ROW}


def codes(table: pa.Table, name: str, words: tuple[str, ...]) -> Codes:
    cells = pc.fill_null(table[name].cast(pa.string()), "")
    found = pc.index_in(cells, pa.array(words))
    if found.null_count:
        stray = cells.filter(found.is_null())[0].as_py()
        raise UserError(f"column {name!r} holds {stray!r:.60}, which cleaning never writes.")
    return found.to_numpy().astype(np.uint8)
