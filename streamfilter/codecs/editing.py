"""Edit a record, and leave all its other values exactly as they were written."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import msgspec

from streamfilter.codecs.json_codec import decode_valid
from streamfilter.codecs.quality import Quality, free_name

Path = Sequence[str | int]
Edits = dict[Any, Any]  # new values, by key or index


class Inside(dict[Any, Any]):
    """Edits to make within the object or list at a key."""


class Added(dict[str, Any]):
    """A quality, to go under its key or the next one that is free."""


encode = msgspec.json.Encoder().encode
_open = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode


def dig(content: Any, path: Path) -> Any:
    """What lies at a path, or None."""
    try:
        for step in path:
            content = content[step]
    except (LookupError, TypeError):
        return None
    return content


def put(edits: Edits, path: Path, value: Any) -> None:
    for step in path[:-1]:
        edits = edits.setdefault(step, Inside())
    edits[path[-1]] = value


class Codec(Protocol):
    """The form that records take: bytes, or Python objects."""

    field: str

    def load(self, body: Any) -> Any: ...

    def dump(self, content: Any) -> Any: ...

    def write(self, body: Any, edits: Edits | None, quality: Quality | None) -> Any:
        """A copy with the edits made and the quality added."""


class JsonCodec:
    def __init__(self, field: str) -> None:
        self.field = field
        self._key = encode(field)
        self._joint = b",%b:" % self._key

    def load(self, body: bytes) -> Any:
        return decode_valid(body)

    def dump(self, content: Any) -> bytes:
        return encode(content)

    def write(self, body: bytes, edits: Edits | None, quality: Quality | None) -> bytes:
        if edits or body[-1] != 125 or 58 not in body or self._taken(body):  # } and :
            return encode(_edited(_open(body), edits, self.field, quality, _open_raw))
        return b"".join((body[:-1], self._joint, encode(quality), b"}"))

    def _taken(self, body: bytes) -> bool:
        return body.find(self._key) > 0 and self.field in _open(body)


class DictCodec:
    def __init__(self, field: str) -> None:
        self.field = field

    def load(self, body: Any) -> Any:
        return body

    dump = load

    def write(self, body: Any, edits: Edits | None, quality: Quality | None) -> Any:
        return _edited(body.copy(), edits, self.field, quality, _open_object)


def _edited(
    node: Any, edits: Edits | None, field: str, quality: Any, opened: Callable[[Any], Any]
) -> Any:
    for key, new in edits.items() if edits else ():
        if type(new) is Inside:
            new = _edited(opened(dig(node, (key,))), new, field, None, opened)
        node[free_name(key, node) if type(new) is Added else key] = new
    if quality:
        node[free_name(field, node) if field in node else field] = quality
    return node


def _open_raw(raw: msgspec.Raw | None) -> Any:
    return {} if raw is None or bytes(raw) == b"null" else _open(raw)


def _open_object(node: Any) -> Any:
    return {} if node is None else node.copy()
