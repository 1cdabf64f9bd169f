"""Write verdicts as Sparkplug: a row's as metrics, and a reading's as its properties."""

from functools import lru_cache
from math import isfinite
from typing import Any

from streamfilter.codecs.quality import Quality
from streamfilter.codecs.sparkplug import payload
from streamfilter.codecs.sparkplug.payload import BOOLEAN, DOUBLE, FLOAT, INTEGERS, STRING, Metric
from streamfilter.codecs.wire import LARGEST_FLOAT, delimited, double, varint, within

OF_A_ROW = {"status": STRING, "anomaly": BOOLEAN, "p_value": DOUBLE}


def row_metrics(quality: Quality, field: str, stamp: int) -> bytes:
    """To go at the end of a payload. The stamp and the p-value end their metrics."""
    p_value, time = quality["p_value"], b"\x18" + varint(stamp) if stamp else b""
    status, anomaly, p = _heads(
        field, quality["status"], quality["anomaly"], p_value is None, len(time)
    )
    last = b"" if p_value is None else double(p_value)
    return b"".join((status, time, anomaly, time, p, last, time))


@lru_cache(maxsize=4096)
def _heads(field: str, status: str, anomaly: bool, null: bool, spare: int) -> list[bytes]:
    p_value = {"is_null": True} if null else {"double_value": 0.0}
    values: Any = {"string_value": status.encode()}, {"boolean_value": anomaly}, p_value
    heads = []
    for (name, datatype), value in zip(OF_A_ROW.items(), values, strict=True):
        metric = Metric(name=f"{field}/{name}".encode(), datatype=datatype, **value)
        whole = delimited(2, metric.SerializeToString() + bytes(spare))
        heads.append(whole[: len(whole) - spare - 8 * ("double_value" in value)])
    return heads


def replace(metric: Any, value: float | None, datatype: int) -> int | None:
    """Give it a value of its own type, which never passes for good. Returns its last `Quality`."""
    was_long = metric.HasField("long_value")  # encoders differ on where a UInt32 goes
    metric.ClearField("value")
    metric.ClearField("is_null")
    if value is None:
        metric.is_null = True
    elif datatype in INTEGERS:
        lowest, count = INTEGERS[datatype]
        bits = within(round(value), lowest, lowest + count - 1) % count
        wide = count > 2**32 or (datatype == payload.UINT32 and was_long)
        setattr(metric, "long_value" if wide else "int_value", bits)
    elif datatype == FLOAT:
        metric.float_value = within(value, -LARGEST_FLOAT, LARGEST_FLOAT)
    else:
        metric.double_value = value
    code = payload.BAD if value is None else payload.STALE
    if not metric.HasField("properties") or (old := payload.quality_property(metric)) is None:
        metric.properties.MergeFromString(_property("Quality", payload.INT32, code))
        return None
    source, old.type, old.int_value = old.int_value or old.long_value, payload.INT32, code
    return source


def add_finding(metric: Any, finding: Quality, field: str) -> None:
    parts = []
    for word, cell in finding.items():
        if cell is None:
            continue
        if type(cell) is str:
            parts.append(_property(f"{field}.{word}", STRING, cell))
        elif word in ("code", "source"):
            parts.append(_property(f"{field}.{word}", payload.INT64, cell))
        elif word == "raw" or isfinite(cell):
            parts += _double_head(field, word), double(cell)
    metric.properties.MergeFromString(b"".join(parts))


@lru_cache(maxsize=4096)
def _property(key: str, datatype: int, value: Any) -> bytes:
    if datatype == STRING:
        content = delimited(8, value.encode())
    elif datatype == DOUBLE:
        content = b"\x31" + double(value)
    else:
        content = (b"\x18" if datatype == payload.INT32 else b"\x20") + varint(value)
    return delimited(1, key.encode()) + delimited(2, bytes((0x08, datatype)) + content)


@lru_cache
def _double_head(field: str, word: str) -> bytes:
    return _property(f"{field}.{word}", DOUBLE, 0.0)[:-8]
