"""The `quality` field: verdicts in the words that users read."""

from collections.abc import Container, Mapping, Sequence
from itertools import count
from math import nan
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes, Mask
from streamfilter.base.errors import UserError
from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.codecs.cells import written
from streamfilter.config.settings import Settings

Quality = dict[str, Any]

OF_A_ROW = ("status", "anomaly", "p_value", "regime", "model")
OF_A_SENSOR = ("flag", "cause", "raw", "low", "high", "estimate")
STATUSES = tuple(status.name.lower() for status in Status)
FLAGS = tuple(flag.name.lower() for flag in Flag)
CAUSES = tuple(cause.name.lower() for cause in Cause)
FIRST_CHANGE = int(Flag.REPLACED)  # IMPUTED and MISSING follow it
SUBSTITUTE = 0x40910000  # OPC UA's UncertainSubstituteValue
NO_DATA = 0x809B0000  # its BadNoData
CODES = {  # by flag
    "qartod": (1, 3, 4, 9, 9),
    "opcua": (0, 0x40000000, SUBSTITUTE, SUBSTITUTE, NO_DATA),
}


def is_changed(flag: Any, sensor: str, settings: Settings) -> Any:
    """Whether the value that goes out is not the reading, for a flag or an array of them."""
    return (flag >= FIRST_CHANGE) & settings.repairs(sensor)


def changed_cells(flags: Codes, sensors: Sequence[str], settings: Settings) -> Mask:
    """`is_changed`, for rows with a column for each sensor."""
    changed = flags >= FIRST_CHANGE
    if "flag" in settings.modes:
        changed &= len(settings.modes) > 1 and np.array([*map(settings.repairs, sensors)], bool)
    return changed


def _qualities(verdicts: Verdicts) -> list[Quality]:
    return [
        {
            "status": STATUSES[status],
            "anomaly": anomaly,
            "p_value": p_value if p_value == p_value else None,
            "regime": regime if regime >= 0 else None,
            "model": model,
            "sensors": {},
        }
        for status, anomaly, p_value, regime, model in zip(  # noqa: B905
            verdicts.status.tolist(),
            verdicts.anomaly.tolist(),
            verdicts.p_value.tolist(),
            verdicts.regime.tolist(),
            verdicts.model.tolist(),
        )
    ]


def render(
    verdicts: Verdicts, sensors: Sequence[str], cells: Any, settings: Settings
) -> tuple[list[Quality], dict[int, dict[Any, Any]]]:
    """Each row's quality, and the new values of the rows that change.

    `cells` has the readings as they came, row after row. Only the flagged ones are read.
    """
    rows = _qualities(verdicts)
    changes: dict[int, dict[Any, Any]] = {}
    flags = verdicts.flag.tobytes()
    if not flags.strip(b"\0"):
        return rows, changes
    width, codes = len(sensors), settings.output.codes
    causes, low, high = verdicts.cause.tobytes(), verdicts.low.item, verdicts.high.item
    for at in verdicts.flag.ravel().nonzero()[0].tolist():
        row, name, flag, raw = at // width, sensors[at % width], flags[at], cells[at]
        found = entry(flag, causes[at], raw, codes, low(at), high(at), verdicts.estimate.item(at))
        rows[row]["sensors"][name] = found
        if is_changed(flag, name, settings):
            value = written(verdicts.value.item(at))
            if value is not None or raw is not None:
                changes.setdefault(row, {})[name] = value
    return rows, changes


def entry(
    flag: int,
    cause: int,
    raw: Any,
    codes: str | None,
    low: float = nan,
    high: float = nan,
    estimate: float = nan,
) -> Quality:
    found = {
        "flag": FLAGS[flag],
        "cause": CAUSES[cause],
        "raw": raw,
        "low": low if low == low else None,
        "high": high if high == high else None,
    }
    if estimate == estimate:
        found["estimate"] = written(estimate)
    if codes:
        found["code"] = CODES[codes][flag]
    return found


def parse(qualities: Sequence[Quality], columns: Mapping[str, int], width: int) -> Verdicts:
    """The inverse of `render`. Values lie outside the quality, and are left as NaN."""
    out = Verdicts.empty(len(qualities), width)
    out.value[:] = out.low[:] = out.high[:] = np.nan
    out.flag[:] = out.cause[:] = 0
    out.status[:] = [STATUSES.index(quality.get("status", "ok")) for quality in qualities]
    out.anomaly[:] = [quality.get("anomaly") for quality in qualities]
    out.p_value[:] = [quality.get("p_value") for quality in qualities]
    out.regime[:] = [-1 if q.get("regime") is None else q["regime"] for q in qualities]
    out.model[:] = [quality.get("model", 0) for quality in qualities]
    for row, quality in enumerate(qualities):
        for name, found in quality["sensors"].items():
            at = row, columns[name]
            try:
                out.flag[at] = FLAGS.index(found["flag"])
                out.cause[at] = CAUSES.index(found["cause"])
                out.low[at], out.high[at] = found.get("low"), found.get("high")
                out.estimate[at] = found.get("estimate")
            except (LookupError, TypeError, ValueError):
                problem = f"{name!r} has {found!r:.80}, which cleaning never writes."
                raise UserError(problem) from None
    return out


def quality_in(node: Any, field: str) -> Quality | None:
    """That of a cleaned object. Cleaning puts its own after any that was there."""
    for name in reversed(node) if type(node) is dict else ():
        ours = name == field or name.removeprefix(f"{field}_").isdecimal()
        if ours and type(node[name]) is dict and type(node[name].get("sensors")) is dict:
            return node[name]
    return None


def unjudged(reason: str, status: Status = Status.WARMING_UP) -> Quality:
    """The quality of a record that passes through."""
    return {
        "status": STATUSES[status],
        "anomaly": False,
        "p_value": None,
        "regime": None,
        "model": 0,
        "sensors": {},
        "skipped": reason,
    }


def free_name(name: str, taken: Container[str]) -> str:
    """`name`, or the first of `name_2`, `name_3` ... that overwrites nothing."""
    if name not in taken:
        return name
    return next(free for n in count(2) if (free := f"{name}_{n}") not in taken)
