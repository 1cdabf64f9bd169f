"""Write verdicts as Sparkplug: a row's as metrics, and a reading's as its properties."""

from functools import lru_cache
from typing import Any

from streamfilter.codecs.quality import OF_A_SENSOR, Quality
from streamfilter.codecs.sparkplug import payload
from streamfilter.codecs.sparkplug.payload import BOOLEAN, DOUBLE, FLOAT, INTEGERS, STRING, Metric
from streamfilter.codecs.wire import LARGEST_FLOAT, delimited, double, varint, within

FIGURES = OF_A_SENSOR[2:]
OF_A_ROW = {"status": STRING, "anomaly": BOOLEAN, "p_value": DOUBLE}
_recurring = lru_cache(varint)


def row_metrics(quality: Quality, field: str, stamp: int) -> bytes:
    """To go at the end of a payload. The stamp and the p-value end their metrics."""
    p_value, time = quality["p_value"], _stamp_field(stamp)
    status, anomaly, p = _heads(
        field, quality["status"], quality["anomaly"], p_value is None, len(time)
    )
    last = b"" if p_value is None else double(p_value)
    return b"".join((status, time, anomaly, time, p, last, time))


def _stamp_field(stamp: int) -> bytes:
    """All but its first three bytes stay the same for half an hour."""
    if stamp < 1 << 21:
        return b"\x18" + varint(stamp) if stamp else b""
    low = 0x18, stamp & 127 | 128, stamp >> 7 & 127 | 128, stamp >> 14 & 127 | 128
    return bytes(low) + _recurring(stamp >> 21)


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
    get = finding.get
    parts = [_words(field, finding["flag"], finding["cause"], get("code"), get("source"))]
    for word, head in _figure_heads(field):
        if (cell := get(word)) is not None:
            parts += head, double(cell)
    metric.properties.MergeFromString(b"".join(parts))


@lru_cache(maxsize=4096)
def _words(field: str, flag: str, cause: str, code: int | None, source: int | None) -> bytes:
    given = {"flag": flag, "cause": cause, "code": code, "source": source}
    return b"".join(
        _property(f"{field}.{word}", STRING if type(cell) is str else payload.INT64, cell)
        for word, cell in given.items()
        if cell is not None
    )


@lru_cache
def _figure_heads(field: str) -> list[tuple[str, bytes]]:
    """Each property, up to its number."""
    return [(word, _property(f"{field}.{word}", DOUBLE, 0.0)[:-8]) for word in FIGURES]


@lru_cache(maxsize=4096)
def _property(key: str, datatype: int, value: Any) -> bytes:
    if datatype == STRING:
        content = delimited(8, value.encode())
    elif datatype == DOUBLE:
        content = b"\x31" + double(value)
    else:
        content = (b"\x18" if datatype == payload.INT32 else b"\x20") + varint(value)
    return delimited(1, key.encode()) + delimited(2, bytes((0x08, datatype)) + content)
