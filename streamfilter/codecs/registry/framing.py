"""A schema's id: before the body, or in a header."""

from typing import Any

HEADER = "__value_schema_id"
SIZES = {0: 5, 1: 17}  # by the first byte, which an id or a GUID follows


def id_size(value: bytes) -> int | None:
    """None if it is not framed."""
    size = SIZES.get(value[0]) if value else None
    return size if size and len(value) >= size else None


def with_id_in_front(message: Any) -> Any:
    """The header has just the bytes of a prefix. It goes, as the output has another schema."""
    key, value, stamp, headers = message
    ids = headers and [text for name, text in headers if name == HEADER]
    if not ids or value is None:
        return message
    return key, (ids[-1] or b"") + value, stamp, [h for h in headers if h[0] != HEADER] or None
