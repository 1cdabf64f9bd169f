"""An Avro schema as a tree of types."""

from typing import Any

from msgspec import Struct

PRIMITIVES = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"}


class Type(Struct, eq=False):
    kind: str
    fields: dict[str, "Type"] = {}  # of a record
    inner: list["Type"] = []  # a union's branches, or the one type in an array or a map
    symbols: list[str] = []
    size: int | None = None  # of a fixed
    scale: int | None = None  # of a decimal


def parse(schema: Any, named: dict[str, Type], namespace: str = "") -> Type:
    """`named` has the types defined so far by their full names, and gains this schema's."""
    if type(schema) is list:
        return Type("union", inner=[parse(branch, named, namespace) for branch in schema])
    if type(schema) is str:
        if schema in PRIMITIVES:
            return Type(schema)
        if found := named.get(f"{namespace}.{schema}") or named.get(schema):
            return found
        raise ValueError(f"it lacks the type {schema!r}")
    kind = schema["type"]
    if kind in ("array", "map"):
        inner = schema["items" if kind == "array" else "values"]
        return Type(kind, inner=[parse(inner, named, namespace)])
    scale = int(schema.get("scale", 0)) if schema.get("logicalType") == "decimal" else None
    if kind not in ("record", "error", "enum", "fixed"):
        return Type(kind, scale=scale) if kind == "bytes" else parse(kind, named, namespace)
    own, _, name = schema["name"].rpartition(".")
    namespace = own or schema.get("namespace", namespace) or ""
    new = Type(kind.replace("error", "record"), symbols=schema.get("symbols", []), scale=scale)
    named[f"{namespace}.{name}".lstrip(".")] = new
    new.size = int(schema["size"]) if kind == "fixed" else None
    new.fields = {f["name"]: parse(f["type"], named, namespace) for f in schema.get("fields", ())}
    return new
