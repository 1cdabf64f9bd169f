"""Messages as dicts and lists, and edits of those as changes to a message."""

from collections.abc import Callable
from functools import lru_cache
from math import nan
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor as Field

from streamfilter.codecs.editing import Added, Edits, too_deep
from streamfilter.codecs.wire import LARGEST_FLOAT, within
from streamfilter.config.settings.input import LimitSettings

TIMESTAMP, WRAPPERS = "google.protobuf.Timestamp", "google/protobuf/wrappers.proto"
FLOATS = Field.CPPTYPE_DOUBLE, Field.CPPTYPE_FLOAT
RANGES = {
    Field.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
}


class Plan(NamedTuple):
    names: list[str]
    values: Callable[[Any], Any]
    optional: list[str]  # plain fields, which are present if they are not zero
    others: list[Any]  # fields that need a closer look


@lru_cache(maxsize=1024)
def _plan(described: Any) -> Plan:
    names, optional, others = [field.name for field in described.fields], [], []
    for field in described.fields:
        if field.is_repeated or field.message_type or field.enum_type or field.default_value:
            others.append(field)
        elif field.has_presence and not field.is_required:
            optional.append(field.name)
    values = attrgetter(*names) if names[1:] else lambda m: [getattr(m, n) for n in names]
    return Plan(names, values, optional, others)


def content(message: Any, limits: LimitSettings, depth: int = 1) -> dict[str, Any]:
    """A field that is not set is left out, unless Protobuf cannot tell that from zero."""
    if depth > limits.depth:
        raise too_deep(limits)
    names, read, optional, others = _plan(message.DESCRIPTOR)
    cells = dict(zip(names, values := read(message)))  # noqa: B905
    if optional and not all(values):
        for name in optional:
            if not cells[name] and not message.HasField(name):
                del cells[name]
    for field in others:
        name, value = field.name, cells[field.name]
        if entry := _map_value(field):
            cells[name] = {
                key: _cell(entry, value[key], limits, depth + 1) for key in sorted(value)
            }
        elif field.is_repeated:
            cells[name] = [_cell(field, item, limits, depth + 1) for item in value]
        elif field.has_presence and not message.HasField(name):
            del cells[name]
        else:
            cells[name] = _cell(field, value, limits, depth)
    return cells


def _cell(field: Any, value: Any, limits: LimitSettings, depth: int) -> Any:
    if field.enum_type:
        found = field.enum_type.values_by_number.get(value)
        return found.name if found else f"#{value}"
    if not field.message_type:
        return value
    if field.message_type.full_name == TIMESTAMP:
        return value.seconds + value.nanos / 1e9
    if field.message_type.file.name == WRAPPERS:
        return value.value
    return content(value, limits, depth + 1)


def _map_value(field: Any) -> Any:
    entry = field.is_repeated and field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def edit(message: Any, edits: Edits) -> None:
    """Where a field's type has room for them. Whole content fills an empty message."""
    fields = message.DESCRIPTOR.fields_by_name
    for name, new in edits.items():
        if (field := fields.get(name)) is None or type(new) is Added:
            continue
        if field.is_repeated:
            _edit_items(getattr(message, name), field, new)
        elif new is None and field.has_presence and not field.is_required:
            message.ClearField(name)
        elif field.message_type:
            _edit_inner(getattr(message, name), new)
        elif (value := _scalar(field, new)) is not None:
            setattr(message, name, value)


def _edit_inner(message: Any, new: Any) -> None:
    if isinstance(new, dict):
        edit(message, new)
    elif message.DESCRIPTOR.file.name == WRAPPERS:
        edit(message, {"value": new})
    elif message.DESCRIPTOR.full_name == TIMESTAMP and type(new) in (int, float):
        message.seconds, micros = divmod(round(new * 1e6), 10**6)
        message.nanos = micros * 1000


def _edit_items(items: Any, field: Any, edits: Any) -> None:
    of = _map_value(field) or field
    if type(edits) is list and not of.message_type:
        items.extend(value for new in edits if (value := _scalar(of, new)) is not None)
    for new in edits if type(edits) is list and of.message_type else ():
        _edit_inner(items.add(), new)
    for key, new in edits.items() if isinstance(edits, dict) else ():
        if new is None and of is not field:
            items.pop(key, None)
        elif type(new) is Added:
            continue
        elif of.message_type:
            _edit_inner(items[key], new)
        elif (value := _scalar(of, new)) is not None:
            items[key] = value


def _scalar(field: Any, new: Any) -> Any:
    """The value in the field's type, or None if that cannot hold it."""
    kind, numeric = field.cpp_type, type(new) in (int, float)
    if kind in FLOATS:
        if numeric and kind == Field.CPPTYPE_FLOAT:
            return within(new, -LARGEST_FLOAT, LARGEST_FLOAT)
        return new if numeric else nan if new is None else None
    if kind in RANGES:
        return within(round(new), *RANGES[kind]) if numeric else None
    if field.enum_type:
        found = field.enum_type.values_by_name.get(str(new))
        return found and found.number
    if field.type == Field.TYPE_STRING:
        return "" if new is None else str(new)
    return new if type(new) is (bytes if field.type == Field.TYPE_BYTES else bool) else None
