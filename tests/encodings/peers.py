"""Others' libraries at both ends of each encoding.

A peer turns rows into messages of a key, a value and headers, and cleaned messages back into
rows of a sensor's value, flag and raw value. A row has `time` in seconds, and None for a gap.
"""

import json
import subprocess
import sys
import uuid
from base64 import b64decode
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from line_protocol_parser import parse_line

from tests.broker import fetched

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def judged(record, sensors):
    findings = record["quality"].get("sensors", {})
    cells = ((record.get(name), findings.get(name, {})) for name in sensors)
    return [(value, found.get("flag"), found.get("raw")) for value, found in cells]


class Json:
    def __init__(self, sensors, registry=None):
        self.sensors, self.settings = sensors, {}

    def encode(self, rows):
        return [(b"kiln", json.dumps(row).encode(), None) for row in rows]

    def decode(self, messages):
        return [judged(json.loads(value), self.sensors) for _, value, _ in messages]


class Influx:
    def __init__(self, sensors, registry=None):
        self.sensors, self.settings = sensors, {"input": {"format": "influx"}}

    def encode(self, rows):
        def line(row):
            fields = [f"{name}={row[name]}" for name in self.sensors if row[name] is not None]
            return f"kiln,line=2 {','.join([*fields, 'on=t'])} {row['time'] * 10**9}\n"

        return [(b"kiln", line(row).encode(), None) for row in rows]

    def decode(self, messages):
        points = (parse_line(value.rstrip())["fields"] for _, value, _ in messages)
        return [
            [
                tuple(fields.get(name + end) for end in ("", ".flag", ".raw"))
                for name in self.sensors
            ]
            for fields in points
        ]


@cache
def pysparkplug():
    """It is kept out of the environment, as it asks for an older MQTT client."""

    def fetch(folder):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", folder, "pysparkplug==0.6.1"], check=True)

    sys.path.append(str(fetched("pysparkplug-0.6.1", fetch)))
    return import_module("pysparkplug")


def tahu():
    """Eclipse Tahu's own schema, which has the properties that pysparkplug drops."""
    return pysparkplug()._protobuf.Payload


def value_of(holder):
    return None if holder.is_null else getattr(holder, holder.WhichOneof("value"))


def properties(metric):
    return dict(zip(metric.properties.keys, map(value_of, metric.properties.values), strict=True))


class Sparkplug:
    def __init__(self, sensors, registry=None):
        self.sensors, self.settings = sensors, {"input": {"format": "sparkplug"}}

    def encode(self, rows):
        messages = []
        for n, row in enumerate(rows):
            payload = tahu()(timestamp=row["time"] * 1000, seq=n % 256)
            for alias, name in enumerate(self.sensors, 1):
                given = {} if n else {"name": name, "datatype": 10}
                given |= {"is_null": True} if row[name] is None else {"double_value": row[name]}
                payload.metrics.add(alias=alias, timestamp=payload.timestamp, **given)
            topic = b"spBv1.0/works/%b/kiln" % (b"NDATA" if n else b"NBIRTH")
            messages.append((topic, payload.SerializeToString(), None))
        return messages

    def decode(self, messages):
        def cell(metric):
            found = properties(metric)
            return value_of(metric), found.get("quality.flag"), found.get("quality.raw")

        payloads = (tahu().FromString(value) for _, value, _ in messages)
        return [[cell(m) for m in payload.metrics if m.alias] for payload in payloads]


class Registered:
    """Confluent's serializer, and its deserializer."""

    def __init__(self, sensors, registry, schema=None, **options):
        self.sensors, self.topic = sensors, f"t{uuid.uuid4().hex[:10]}"
        self.client = SchemaRegistryClient({"url": registry})
        self.settings = {"schema_registry": {"url": registry, "subject": f"{self.topic}.out-value"}}
        self.serialize = self.serializer(schema or self.schema(), BY_TOPIC | options)

    def encode(self, rows):
        contexts = [SerializationContext(self.topic, MessageField.VALUE, []) for _ in rows]
        values = map(self.serialize, rows, contexts)
        return [(b"kiln", v, c.headers or None) for v, c in zip(values, contexts, strict=True)]

    def record(self, value, headers=None):
        context = SerializationContext(f"{self.topic}.out", MessageField.VALUE, headers)
        return self.deserializer(value[:5])(value, context)

    def decode(self, messages):
        return [judged(self.record(value, headers), self.sensors) for _, value, headers in messages]

    @cache  # noqa: B019
    def deserializer(self, prefix):
        return self.deserializer_of(self.client.get_schema(int.from_bytes(prefix)))


def avro_record(name="Row", **fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "plant", "fields": listed}


class Avro(Registered):
    def schema(self):
        return avro_record(time="long", **{name: ["null", "double"] for name in self.sensors})

    def serializer(self, schema, options):
        return AvroSerializer(
            self.client, json.dumps(schema) if type(schema) is dict else schema, conf=options
        )

    def deserializer_of(self, schema):
        return AvroDeserializer(self.client, conf=BY_TOPIC)


class JsonSchema(Registered):
    """Its deserializer holds each message to the registered schema."""

    def schema(self):
        fields = {name: {"type": ["number", "null"]} for name in self.sensors}
        return {
            "title": "Row",
            "type": "object",
            "properties": {"time": {"type": "integer"}, **fields},
            "additionalProperties": False,
        }

    def serializer(self, schema, options):
        return JSONSerializer(json.dumps(schema), self.client, conf=options)

    def deserializer_of(self, schema):
        return JSONDeserializer(schema, schema_registry_client=self.client, conf=BY_TOPIC)


def compiled(text):
    with TemporaryDirectory() as folder:
        Path(folder, "plant.proto").write_text(text)
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oout", "plant.proto"]
        subprocess.run(protoc, cwd=folder, check=True)
        return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]


def message_class(file, name="Row"):
    pool = DescriptorPool()
    for known in (timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(known.DESCRIPTOR.serialized_pb)
    return GetMessageClass(
        pool.AddSerializedFile(file.SerializeToString()).message_types_by_name[name]
    )


class Protobuf(Registered):
    def schema(self):
        fields = "".join(f"optional double {name} = {n};" for n, name in enumerate(self.sensors, 2))
        return f'syntax = "proto3"; package plant; message Row {{ int64 time = 1; {fields} }}'

    def serializer(self, schema, options):
        kind = message_class(compiled(schema))
        serialize = ProtobufSerializer(kind, self.client, options)
        return lambda row, context: serialize(kind(**row), context)

    def deserializer_of(self, schema):
        kind = message_class(FileDescriptorProto.FromString(b64decode(schema.schema_str)))
        deserialize = ProtobufDeserializer(kind, BY_TOPIC)
        options = {
            "preserving_proto_field_name": True,
            "always_print_fields_with_no_presence": True,
        }
        return lambda value, context: MessageToDict(deserialize(value, context), **options)


PEERS = {
    "json": Json,
    "influx": Influx,
    "sparkplug": Sparkplug,
    "avro": Avro,
    "protobuf": Protobuf,
    "json-schema": JsonSchema,
}
