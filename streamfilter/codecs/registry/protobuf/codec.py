"""Protobuf messages, read with no generated classes."""

from base64 import b64encode
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from streamfilter.codecs.editing import Edits, Unreadable
from streamfilter.codecs.registry.protobuf import descriptors
from streamfilter.codecs.registry.protobuf import quality as verdict
from streamfilter.codecs.registry.protobuf.content import content, edit
from streamfilter.codecs.registry.schema import Schema, identifier
from streamfilter.codecs.wire import read_zigzag, varint
from streamfilter.config.settings import Settings


class ProtobufFile:
    """A message says which of the file's types it has, by their indexes from the top down."""

    def __init__(self, text: str, referenced: Mapping[str, str], settings: Settings) -> None:
        self.file, self.described = descriptors.load(text, referenced)
        self.settings = settings
        self._types: dict[tuple[int, ...], ProtobufType] = {}

    def select(self, body: bytes, start: int) -> tuple[Schema, int]:
        try:
            (count, start), indexes = read_zigzag(body, start), []
            for _ in range(min(count, self.settings.limits.depth + 1)):
                index, start = read_zigzag(body, start)
                indexes.append(index)
            if min([count, *indexes]) < 0 or len(indexes) < count:
                raise IndexError
            if (path := tuple(indexes or [0])) not in self._types:
                self._types[path] = ProtobufType(self, path)
        except (IndexError, ValueError):
            raise Unreadable("malformed", "it names no type of its Protobuf schema") from None
        return self._types[path], start


class ProtobufType(Schema):
    def __init__(self, source: ProtobufFile, path: tuple[int, ...]) -> None:
        file, self._limits = deepcopy(source.file), source.settings.limits
        message = file.message_type[path[0]]
        described = source.described.message_types_by_name[message.name]
        for index in path[1:]:
            message = message.nested_type[index]
            described = described.nested_types_by_name[message.name]
        name = identifier(source.settings.output.field)
        number = verdict.add_field(message, described.full_name, name, file.syntax == "proto3")
        self.output = b64encode(file.SerializeToString()).decode()
        self._class, self._tag = GetMessageClass(described), varint(number << 3 | 2)

    def read(self, body: bytes, start: int, lists: bool) -> tuple[bytes, Any]:
        try:
            return body, content(self._class.FromString(body[start:]), self._limits)
        except (DecodeError, UnicodeError):
            raise Unreadable("malformed", "it does not fit its Protobuf schema") from None

    def write(self, body: bytes, start: int, edits: Edits | None, quality: Any) -> bytes:
        data, added = body[start:], verdict.encoded(quality)
        if edits:
            edit(message := self._class.FromString(data), edits)
            data = message.SerializePartialToString(deterministic=True)
        return b"".join((data, self._tag, varint(len(added)), added))

    def dump(self, content: Any) -> bytes:
        edit(message := self._class(), content)
        return message.SerializePartialToString(deterministic=True)
