"""Read each message by its own schema, and write it under one that adds `quality`."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from streamfilter.base.errors import UserError, needs_extra
from streamfilter.codecs.editing import Edits, Unreadable, check_size
from streamfilter.codecs.json_codec import JsonCodec
from streamfilter.codecs.quality import Quality
from streamfilter.codecs.registry.avro.codec import AvroSchema
from streamfilter.codecs.registry.client import Registered, registry_for
from streamfilter.codecs.registry.framing import id_size
from streamfilter.codecs.registry.json_schema import JsonSchema
from streamfilter.codecs.registry.schema import Schema
from streamfilter.codecs.scanned import Scanned
from streamfilter.config.settings import Settings

HEAD = 6  # bytes that tell the usual message's schema: an id, and Protobuf's first type


class Frame(Struct):
    schema: Schema
    start: int  # of the data
    registered: Registered
    type_path: bytes  # Protobuf's, after the id
    prefix: bytes | None = None  # the output's


class RegistryCodec:
    """A message with no id is plain JSON. Any call may raise `Unavailable`."""

    def __init__(self, settings: Settings) -> None:
        assert settings.schema_registry
        self.settings, self.field = settings, settings.output.field
        self.registers = True  # False for a dry run, whose output has the id 0
        self.kinds: set[str] = set()  # of the schemas seen
        self._registry, self._json = registry_for(settings.schema_registry), JsonCodec(settings)
        output = settings.kafka.output if settings.kafka else "streamfilter"
        self._subject = settings.schema_registry.subject or f"{output}-value"
        self._schemas: dict[Registered, Schema | str] = {}  # or why it cannot be used
        self._frames: dict[bytes, Frame] = {}  # by a message's prefix, and by its head

    def read(self, body: bytes, lists: bool = False) -> tuple[Any, Any]:
        check_size(body, self.settings.limits)
        if frame := self._frames.get(body[:HEAD]) or self._frame(body):
            return frame.schema.read(body, frame.start, lists)
        return self._json.read(body, lists)

    def load(self, body: bytes) -> Any:
        frame = self._frame(body)
        return frame.schema.read(body, frame.start, True)[1] if frame else self._json.load(body)

    def dump(self, content: Any, like: Any = None) -> bytes:
        if frame := like and self._frame(like):
            return like[: frame.start] + frame.schema.dump(content)
        return self._json.dump(content)

    def write(self, body: bytes, edits: Edits | None, quality: Quality | None) -> bytes:
        if frame := self._frames.get(body[:HEAD]) or self._frame(body):
            prefix = frame.prefix or self._prefix(frame)
            return prefix + frame.schema.write(body, frame.start, edits, quality)
        return self._json.write(body, edits, quality)

    def scan(self, bodies: Sequence[Any]) -> Scanned | None:
        if None in bodies or max(map(len, bodies)) > self.settings.limits.message_bytes:
            return None
        try:
            if not (frame := self._frame(bodies[0])):
                return self._json.scan(bodies)
        except Unreadable:
            return None
        if len({body[: frame.start] for body in bodies}) > 1:
            return None
        return frame.schema.scan(bodies, frame.start, lambda: frame.prefix or self._prefix(frame))

    def _frame(self, body: bytes) -> Frame | None:
        if not (size := id_size(body)):
            return None
        registered = self._registry.schema(body[:size])
        schema, start = self._schema(registered).select(body, size)
        frame = Frame(schema, start, registered, body[size:start])
        frame = self._frames.setdefault(body[:start], frame)
        if start <= HEAD:
            self._frames[body[:HEAD]] = frame
        return frame

    def _schema(self, registered: Registered) -> Schema:
        if registered not in self._schemas:
            referenced = {n: r.text for n, r in self._registry.referenced(registered).items()}
            self.kinds.add(kind := registered.kind or "AVRO")
            try:
                self._schemas[registered] = _class(kind)(registered.text, referenced, self.settings)
            except UserError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                self._schemas[registered] = f"its {kind} schema cannot be used: {error!s:.300}"
        if isinstance(schema := self._schemas[registered], str):
            raise Unreadable("unknown_schema", schema)
        return schema

    def _prefix(self, frame: Frame) -> bytes:
        given = frame.registered
        output = Registered(frame.schema.output, given.kind or "AVRO", given.references or ())
        number = self._registry.register(self._subject, output) if self.registers else 0
        frame.prefix = number.to_bytes(5) + frame.type_path
        return frame.prefix


def _class(kind: str) -> Any:
    if kind == "PROTOBUF":
        with needs_extra("protobuf", "Protobuf"):
            from streamfilter.codecs.registry.protobuf.codec import ProtobufFile

        return ProtobufFile
    return {"AVRO": AvroSchema, "JSON": JsonSchema}[kind]
