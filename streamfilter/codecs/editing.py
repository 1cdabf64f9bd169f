"""Edit a record, and leave all its other values exactly as they were written."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from streamfilter.codecs.quality import Quality, free_name
from streamfilter.config.settings.input import LimitSettings

REASONS = ("too_large", "not_json", "too_deep", "not_an_object", "malformed", "unknown_schema")
Path = Sequence[str | int]
Edits = dict[Any, Any]  # new values, by key or index


class Inside(dict[Any, Any]):
    """Edits to make within the object or list at a key."""


class Added(dict[str, Any]):
    """A quality, to go under its key or the next one that is free."""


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


class Unreadable(Exception):
    """Its arguments are one of REASONS, and a sentence."""


def check_size(body: bytes, limits: LimitSettings) -> None:
    if len(body) > limits.message_bytes:
        detail = f"{len(body):,} bytes is over limits.message_bytes ({limits.message_bytes:,})"
        raise Unreadable("too_large", detail)


def too_deep(limits: LimitSettings) -> Unreadable:
    return Unreadable("too_deep", f"it nests deeper than limits.depth ({limits.depth})")


class Codec(Protocol):
    """The form that records take: bytes, or Python objects."""

    field: str

    def load(self, body: Any) -> Any: ...

    def dump(self, content: Any, like: Any = None) -> Any:
        """A body with this content, in the form of the body that it is `like`."""

    def write(self, body: Any, edits: Edits | None, quality: Quality | None) -> Any:
        """A copy with the edits made and the quality added."""


class DictCodec:
    def __init__(self, field: str) -> None:
        self.field = field

    def load(self, body: Any) -> Any:
        return body

    def dump(self, content: Any, like: Any = None) -> Any:
        return content

    def write(self, body: Any, edits: Edits | None, quality: Quality | None) -> Any:
        return edited(body.copy(), edits, self.field, quality, _open_object)


def edited(
    node: Any, edits: Edits | None, field: str, quality: Any, opened: Callable[[Any], Any]
) -> Any:
    for key, new in edits.items() if edits else ():
        if type(new) is Inside:
            new = edited(opened(dig(node, (key,))), new, field, None, opened)
        node[free_name(key, node) if type(new) is Added else key] = new
    if quality:
        node[free_name(field, node) if field in node else field] = quality
    return node


def _open_object(node: Any) -> Any:
    return {} if node is None else node.copy()
