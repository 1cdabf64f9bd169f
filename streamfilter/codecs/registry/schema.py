"""What the codec asks of each kind of schema."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from streamfilter.codecs.cells import is_reading, number
from streamfilter.codecs.editing import Edits
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.scanned import Scanned


class Schema(ABC):
    """Bodies are whole messages, whose data starts at `start`. What is written has no prefix.

    A schema that cannot be used raises ValueError when it is made.
    """

    output: str  # the text of the schema that adds `quality`

    def select(self, body: bytes, start: int) -> tuple["Schema", int]:
        """Where a schema has several types: the message's own, and where its data starts."""
        return self, start

    @abstractmethod
    def read(self, body: bytes, start: int, lists: bool) -> tuple[bytes, Any]: ...

    @abstractmethod
    def write(self, body: bytes, start: int, edits: Edits | None, quality: Any) -> bytes: ...

    @abstractmethod
    def dump(self, content: Any) -> bytes:
        """The inverse of `read`."""

    def scan(
        self, bodies: Sequence[bytes], start: int, prefix: Callable[[], bytes]
    ) -> Scanned | None:
        return None


def raw_of(finding: Quality) -> float | str | None:
    """A typed field cannot hold just anything."""
    raw = finding["raw"]
    if raw is None or type(raw) is str:
        return raw
    if type(raw) is float:
        return raw if raw == raw else None
    return number(raw) if is_reading(raw) else as_text(raw)


def as_text(cell: Any) -> str:
    return cell if type(cell) is str else msgspec.json.encode(cell).decode()


def identifier(name: str) -> str:
    """As Avro and Protobuf allow a field's name."""
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
