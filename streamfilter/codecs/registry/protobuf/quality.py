"""The `quality` field as a Protobuf message."""

from functools import lru_cache
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from streamfilter.codecs.quality import Quality, free_name
from streamfilter.codecs.registry.schema import as_text, raw_of
from streamfilter.codecs.wire import delimited, double, varint

NUMBER = 18_999  # the last before Protobuf's own, so that no later field of the input takes it
OF_A_ROW = {  # numbered from 1, and `sensors` follows
    "status": "string",
    "anomaly": "bool",
    "p_value": "double?",
    "regime": "int32?",
    "model": "int64",
    "skipped": "string?",
    "added": "bool",
}
OF_A_SENSOR = {
    "flag": "string",
    "cause": "string",
    "raw": "double?",
    "low": "double?",
    "high": "double?",
    "estimate": "double?",
    "raw_text": "string?",
    "code": "int64?",
    "source": "string?",
}
FIGURES = ("low", b"\x21"), ("high", b"\x29"), ("estimate", b"\x31")  # with their tags


def add_field(message: Any, full_name: str, name: str, proto3: bool) -> int:
    """Add it to a message's description, and return its number."""
    spans = (*message.reserved_range, *message.extension_range)
    taken = {field.number for field in message.field}
    free = (n for n in range(NUMBER, 0, -1) if n not in taken)
    number = next((n for n in free if not any(s.start <= n < s.end for s in spans)), 0)
    if not number:
        raise ValueError("it has no field number left for the quality")
    title = free_name("StreamfilterQuality", {inner.name for inner in message.nested_type})
    quality, path = message.nested_type.add(name=title), f".{full_name}.{title}"
    _add_scalars(quality, OF_A_ROW, proto3)
    _add_scalars(quality.nested_type.add(name="Finding"), OF_A_SENSOR, proto3)
    entry = quality.nested_type.add(name="SensorsEntry", options={"map_entry": True})
    _add_scalars(entry, {"key": "string"}, proto3)
    _add_message(entry, "value", 2, f"{path}.Finding")
    _add_message(quality, "sensors", 8, f"{path}.SensorsEntry").label = Field.LABEL_REPEATED
    _add_message(message, free_name(name, {field.name for field in message.field}), number, path)
    return number


def _add_scalars(message: Any, fields: dict[str, str], proto3: bool) -> None:
    for number, (name, kind) in enumerate(fields.items(), 1):
        field = message.field.add(name=name, number=number, label=Field.LABEL_OPTIONAL)
        field.type = getattr(Field, f"TYPE_{kind.rstrip('?').upper()}")
        if proto3 and kind.endswith("?"):
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{name}")


def _add_message(message: Any, name: str, number: int, type_name: str) -> Any:
    kind = {"label": Field.LABEL_OPTIONAL, "type": Field.TYPE_MESSAGE}
    return message.field.add(name=name, number=number, type_name=type_name, **kind)


def encoded(quality: Quality) -> bytes:
    """By hand, as building the message would cost more than all the rest."""
    data = _without_figures(
        quality["status"],
        quality["anomaly"],
        quality["regime"],
        quality["model"],
        quality.get("skipped"),
        "added" in quality,
    )
    if (p_value := quality["p_value"]) is not None:
        data += b"\x19" + double(p_value)
    if findings := quality["sensors"]:
        data += b"".join(map(_entry, findings, findings.values()))
    return data


def _entry(name: str, finding: Quality) -> bytes:
    key, data = _words(name, finding["flag"], finding["cause"], finding.get("code"))
    if (raw := raw_of(finding)) is not None:
        data += delimited(7, raw.encode()) if type(raw) is str else b"\x19" + double(raw)
    for word, tag in FIGURES:
        if (cell := finding.get(word)) is not None:
            data += tag + double(cell)
    if "source" in finding:
        data += delimited(9, as_text(finding["source"]).encode())
    entry = key + varint(len(data)) + data
    return b"\x42" + varint(len(entry)) + entry


@lru_cache(maxsize=20_000)
def _words(name: str, flag: str, cause: str, code: int | None) -> tuple[bytes, bytes]:
    """A map entry up to its value's length, and the start of that value."""
    words = delimited(1, flag.encode()) + delimited(2, cause.encode())
    coded = b"" if code is None else b"\x40" + varint(code)
    return delimited(1, name.encode()) + b"\x12", words + coded


@lru_cache(maxsize=4096)
def _without_figures(
    status: str, anomaly: bool, regime: int | None, model: int, skipped: str | None, added: bool
) -> bytes:
    parts = (
        delimited(1, status.encode()),
        b"\x10" + varint(anomaly),
        b"" if regime is None else b"\x20" + varint(regime),
        b"\x28" + varint(model),
        delimited(6, skipped.encode()) if skipped else b"",
        b"\x38\x01" * added,
    )
    return b"".join(parts)
