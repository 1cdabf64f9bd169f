"""JSON under a schema. Input is not validated, but valid input gives valid output."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.json import decode, encode
from msgspec.structs import replace

from streamfilter.base.arrays import Floats, Ints
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.editing import Added, Edits, Inside, dig
from streamfilter.codecs.flat_json.batch import FlatBatch
from streamfilter.codecs.json_codec import JsonCodec
from streamfilter.codecs.quality import free_name
from streamfilter.codecs.registry.schema import Schema
from streamfilter.config.settings import Settings

NUMBERS = {"number", "integer"}
BOUNDS = "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"
CHOICES = "allOf", "anyOf", "oneOf"
BY_NAME = "properties", "patternProperties", "definitions", "$defs"
Node = dict[str, Any]


class JsonSchema(Schema):
    def __init__(self, text: str, referenced: Mapping[str, str], settings: Settings) -> None:
        self._root = decode(text, type=dict)
        self._documents = {"": self._root} | {n: decode(text) for n, text in referenced.items()}
        taken = {name for node in self._at(()) for name in node.get("properties", ())}
        field = free_name(settings.output.field, taken)
        self._json = JsonCodec(replace(settings, output=replace(settings.output, field=field)))
        output = decode(text)
        _widen(output, settings.output.field)
        output.setdefault("properties", {})[field] = {"type": "object"}
        self.output = encode(output).decode()
        self._fits: dict[tuple[Any, ...], str] = {}

    def read(self, body: bytes, start: int, lists: bool) -> tuple[bytes, Any]:
        valid, content = self._json.read(body[start:], lists)
        return body[:start] + valid, content

    def write(self, body: bytes, start: int, edits: Edits | None, quality: Any) -> bytes:
        return self._json.write(body[start:], edits and self._fitted(edits, ()), quality)

    def dump(self, content: Any) -> bytes:
        return encode(content)

    def scan(self, bodies: Sequence[bytes], start: int, prefix: Callable[[], bytes]) -> Any:
        if batch := FramedBatch.of([body[start:] for body in bodies], self._json.settings):
            batch.schema, batch.prefix = self, prefix
        return batch

    def _fitted(self, edits: Edits, path: tuple[Any, ...]) -> Edits:
        fitted = Inside()
        for key, new in edits.items():
            inner = (*path, 0 if type(key) is int else key)
            fit = "any" if type(new) is Added else self.fit(inner)
            if fit != "none":
                new = self._fitted(new, inner) if type(new) is Inside else new
                fitted[key] = round(new) if fit == "integer" and type(new) is float else new
        return fitted

    def fit(self, path: tuple[Any, ...]) -> str:
        """What may be written there: "integer", "any", or "none" if there is no such field."""
        if path not in self._fits:
            if len(self._fits) > 20_000:
                self._fits.clear()
            nodes = self._at(path)
            closed = any(node.get("additionalProperties") is False for node in self._at(path[:-1]))
            patterned = any("patternProperties" in node for node in self._at(path[:-1]))
            whole = {kind for node in nodes for kind in _types(node)} & NUMBERS == {"integer"}
            lacking = closed and not nodes and not patterned
            self._fits[path] = "integer" if whole else "none" if lacking else "any"
        return self._fits[path]

    def _at(self, path: tuple[Any, ...]) -> list[Node]:
        """Every part of the schema that may apply at a path."""
        found = list(self._alternatives(self._root, "", set()))
        for step in path:
            inner = [
                (node.get("items") if step == 0 else _property(node, step), name)
                for node, name in found
            ]
            found = [each for pair in inner for each in self._alternatives(*pair, set())]
        return [node for node, _ in found]

    def _alternatives(self, node: Any, document: str, seen: set[int]) -> Iterator[tuple[Node, str]]:
        if type(node) is not dict or id(node) in seen:
            return
        seen.add(id(node))
        yield node, document
        if type(node.get("$ref")) is str:
            name, _, pointer = node["$ref"].partition("#")
            target = dig(self._documents, [name or document, *pointer.split("/")[1:]])
            yield from self._alternatives(target, name or document, seen)
        for choice in (choice for word in CHOICES for choice in node.get(word, ())):
            yield from self._alternatives(choice, document, seen)


class FramedBatch(FlatBatch):
    schema: JsonSchema
    prefix: Callable[[], bytes]

    def write(
        self, rows: Ints, columns: Ints, sensors: tuple[str, ...], raw: Floats, verdicts: Verdicts
    ) -> list[bytes]:
        fits = np.array([self.schema.fit((name,)) for name in sensors])
        value = np.where(fits == "integer", verdicts.value.round(), verdicts.value)
        value = np.where((fits == "none") & np.isnan(raw), np.nan, value)
        written = super().write(rows, columns, sensors, raw, verdicts._replace(value=value))
        return list(map(self.prefix().__add__, written))


def _property(node: Node, name: str) -> Any:
    return node.get("properties", {}).get(name, node.get("additionalProperties"))


def _types(node: Any) -> list[str]:
    given = node.get("type", []) if type(node) is dict else []
    return [given] if type(given) is str else given


def _widen(node: Any, field: str, nullable: bool = False) -> None:
    """Let a number be missing or any estimate, and a closed object gain a quality."""
    if type(node) is not dict:
        return
    if NUMBERS.intersection(types := _types(node)) and not node.keys() & {"enum", "const"}:
        node["type"] = types if nullable or "null" in types else [*types, "null"]
        for word in BOUNDS:
            node.pop(word, None)
    for inner in (inner for word in BY_NAME for inner in node.get(word, {}).values()):
        _widen(inner, field)
    for word in ("items", "additionalProperties"):
        _widen(node.get(word), field)
    for word in CHOICES:
        for choice in node.get(word, ()):  # `oneOf` fails if null fits twice
            _widen(choice, field, word == "oneOf" and any("null" in _types(c) for c in node[word]))
    if False in (node.get("additionalProperties"), node.get("unevaluatedProperties")):
        properties = node.setdefault("properties", {})
        properties[free_name(field, properties)] = {"type": "object"}
