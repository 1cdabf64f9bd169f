"""The parts of Sparkplug B's payload that cleaning touches. Protobuf keeps the others."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

INT32, INT64, UINT32, UINT64, FLOAT, DOUBLE, BOOLEAN, STRING = (
    3,
    4,
    7,
    8,
    9,
    10,
    11,
    12,
)  # datatypes
INTEGERS = {  # each datatype's lowest value, and how many it has
    **{1 + n: (-(2 ** (bits - 1)), 2**bits) for n, bits in enumerate((8, 16, 32, 64))},
    **{5 + n: (0, 2**bits) for n, bits in enumerate((8, 16, 32, 64))},
}
NUMBERS = {*INTEGERS, FLOAT, DOUBLE}
GOOD, STALE, BAD = 192, 500, 0  # the property `Quality`

MESSAGES = {  # a name ending in * repeats, and one ending in _value is a choice of `value`
    "Payload": {"timestamp": (1, "uint64"), "metrics*": (2, "bytes")},
    "Metric": {
        "name": (1, "bytes"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "Properties"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "bytes"),
    },
    "Properties": {"keys*": (1, "bytes"), "values*": (2, "Property")},
    "Property": {
        "type": (1, "uint32"),
        "int_value": (3, "uint32"),
        "long_value": (4, "uint64"),
        "double_value": (6, "double"),
        "string_value": (8, "bytes"),
    },
}


def _classes() -> list[Any]:
    file, kinds = descriptor_pb2.FileDescriptorProto(name="b"), descriptor_pb2.FieldDescriptorProto
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for key, (number, kind) in fields.items():
            label = kinds.LABEL_REPEATED if key.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=key.rstrip("*"), number=number, label=label)
            if kind in MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if key.endswith("_value"):
                field.oneof_index = 0
                message.oneof_decl or message.oneof_decl.add(name="value")
    types = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return [message_factory.GetMessageClass(types.message_types_by_name[n]) for n in MESSAGES]


Payload, Metric, _, _ = _classes()


def number(metric: Any, datatype: int) -> float | None:
    """Encoders differ in the bits above a signed type's own, so those are dropped."""
    which = metric.WhichOneof("value")
    if metric.is_null or which in (None, "boolean_value", "string_value"):
        return None
    value = getattr(metric, which)
    if datatype in INTEGERS and type(value) is int:
        lowest, count = INTEGERS[datatype]
        return (value - lowest) % count + lowest
    return value if value == value else None


def quality_property(metric: Any) -> Any:
    """The source's own, or None."""
    pairs = zip(metric.properties.keys, metric.properties.values, strict=False)
    return next((value for key, value in pairs if key == b"Quality"), None)
