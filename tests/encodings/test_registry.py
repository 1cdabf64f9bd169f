"""Avro, Protobuf and JSON Schema, with a real registry and Confluent's serializers."""

import io
import json
import math
import struct
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.registry.avro.codec import AvroSchema
from streamfilter.config.settings import Settings
from tests.encodings.peers import Avro, JsonSchema, Protobuf, avro_record, compiled, message_class
from tests.encodings.running import mutants, reasons, restarting, through, wave

each_kind = pytest.mark.parametrize("kind", [Avro, Protobuf, JsonSchema])
RANGE = {"sensors": {name: {"max": 1000} for name in ("a", "motor.a", "more.a")}}
NESTED = avro_record(
    time={"type": "long", "logicalType": "timestamp-millis"},
    motor=[
        "null",
        avro_record("Motor", a="float", state={"type": "enum", "name": "S", "symbols": ["ON"]}),
    ],
    more={"type": "map", "values": ["null", "string", "int"]},
    a={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    notes={"type": "array", "items": ["null", "string", "boolean"]},
    id={"type": "fixed", "name": "Id", "size": 2},
)
PROTO = """syntax = "proto3"; package plant;
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
message Other { string x = 1; }
message Row {
  message Motor { float a = 1; }
  enum State { OFF = 0; ON = 1; }
  google.protobuf.Timestamp time = 1;
  Motor motor = 2;
  map<string, sint32> more = 3;
  google.protobuf.DoubleValue a = 4;
  State state = 5;
  repeated string notes = 6;
}"""


def nested(row):
    return {
        "time": datetime.fromtimestamp(row["time"], UTC),
        "motor": {"a": row["a"], "state": "ON"},
        "more": {"a": round(row["a"] * 10), "unit": "°C"},
        "a": Decimal(f"{row['a']:.2f}"),
        "notes": [None, "é", True],
        "id": b"\xff\0",
    }


def records(peer, rows, **settings):
    cleaned = through(peer.settings, peer.encode(rows), batch=100, **settings)
    return [peer.record(value) for _, value, _ in cleaned]


@each_kind
def test_a_schema_may_change_mid_stream(kind, registry):
    old, new, rows = kind("ab", registry), kind("abc", registry), wave(700, spike=650)
    sent = old.encode([{n: row[n] for n in ("time", "a", "b")} for row in rows[:250]])
    cleaned = through(old.settings, sent + new.encode(rows[250:]), batch=100, **RANGE)
    found = [old.record(value) for _, value, _ in cleaned]
    assert ["c" in record for record in found] == [False] * 250 + [True] * 450
    assert found[650]["quality"]["sensors"]["a"]["raw"] == 5000 > found[650]["a"]
    assert len(old.client.get_versions(old.settings["schema_registry"]["subject"])) == 2


def test_nested_avro_is_repaired_in_its_own_types(registry):
    peer, rows = Avro("", registry, NESTED), list(map(nested, wave(600, spike=500)))
    found = records(peer, rows, **RANGE)[500]
    assert found["quality"]["sensors"].keys() == {"a", "motor.a", "more.a"}
    assert max(found["a"], found["motor"]["a"], found["more"]["a"]) <= 1000
    assert (type(found["a"]), type(found["more"]["a"])) == (Decimal, int)
    assert all(found[name] == rows[500][name] for name in ("time", "notes", "id"))


@pytest.mark.parametrize("as_text", [False, True], ids=["serialized", "as .proto text"])
def test_nested_protobuf_is_repaired_in_its_own_types(registry, as_text):
    peer = Protobuf("", registry, PROTO)
    rows = [
        {"time": {"seconds": r["time"]}, "motor": {"a": r["a"]}, "more": {"a": round(r["a"] * 10)}}
        | {"a": {"value": r["a"]}, "state": "ON", "notes": ["é"]}
        for r in wave(600, spike=500)
    ]
    if as_text:  # as Java's serializer registers it
        number = peer.client.register_schema(peer.topic, Schema(PROTO, "PROTOBUF"))
        kind, prefix = message_class(compiled(PROTO)), number.to_bytes(5) + b"\2\2"
        peer.serialize = lambda row, context: prefix + kind(**row).SerializeToString()
    found = records(peer, rows, **RANGE)[500]
    assert found["quality"]["sensors"].keys() == {"a", "motor.a", "more.a"}
    assert max(found["a"], found["motor"]["a"], found["more"]["a"]) <= 1000
    assert (found["state"], found["notes"]) == ("ON", ["é"])


def test_json_stays_valid_under_a_strict_schema(registry):
    fields = {
        "time": {"type": "integer"},
        "a": {"$ref": "#/definitions/count"},
        "b": {"type": "number"},
    }
    schema = {"title": "Row", "type": "object", "properties": fields, "required": [*fields]}
    schema |= {"additionalProperties": False, "definitions": {"count": {"type": "integer"}}}
    rows = [{"time": r["time"], "a": round(r["a"]), "b": r["b"]} for r in wave(600, spike=500)]
    rows[0]["a"] = 5000
    found = records(JsonSchema("", registry, schema), rows, **RANGE)
    assert found[0]["a"] is None and type(found[500]["a"]) is int and found[500]["a"] <= 1000


def test_a_missing_double_that_cannot_be_null_is_nan(registry):
    [avro] = records(Avro("", registry, avro_record(a="double")), [{"a": 5000}], **RANGE)
    plain = 'syntax = "proto3"; message Row { double a = 1; }'
    [proto] = records(Protobuf("", registry, plain), [{"a": 5000}], **RANGE)
    assert math.isnan(avro["a"]) and proto["a"] == "NaN"


def test_references_are_followed(registry):
    peer, motor = Avro("a", registry), json.dumps(avro_record("Motor", a=["null", "double"]))
    peer.client.register_schema(f"{peer.topic}.motor", Schema(motor, "AVRO"))
    refers = [SchemaReference("plant.Motor", f"{peer.topic}.motor", 1)]
    peer = Avro("", registry, Schema(json.dumps(avro_record(motor="plant.Motor")), "AVRO", refers))
    [found] = records(peer, [{"motor": {"a": 5000}}], **RANGE)
    assert found["motor"] == {"a": None} and found["quality"]["sensors"]["motor.a"]["raw"] == 5000


def test_protobufs_imports_are_followed(registry):
    peer, motor = Avro("a", registry), 'syntax = "proto3"; message Motor { optional double a = 1; }'
    peer.client.register_schema(f"{peer.topic}.motor", Schema(motor, "PROTOBUF"))
    row = 'syntax = "proto3"; import "parts/motor.proto"; message Row { Motor motor = 1; }'
    refers = [SchemaReference("parts/motor.proto", f"{peer.topic}.motor", 1)]
    number = peer.client.register_schema(peer.topic, Schema(row, "PROTOBUF", refers))
    body = b"\0\x0a\x09\x09" + struct.pack("<d", 5000)
    [(_, value, _)] = through(peer.settings, [(None, number.to_bytes(5) + body, None)], **RANGE)
    assert value[5:8] == b"\0\x0a\0" and b"motor.a" in value
    assert peer.client.get_schema(int.from_bytes(value[:5])).references == refers


@each_kind
def test_tags_gain_added_messages_in_their_own_schema(kind, registry):
    types = {"tag": {"type": "string"}, "value": {"type": "number"}, "quality": {"type": "string"}}
    schema = {
        Avro: avro_record(time="long", tag="string", value="double", quality="string"),
        Protobuf: 'syntax = "proto3"; message Row { int64 time = 1; string tag = 2; '
        "double value = 3; string quality = 4; }",
        JsonSchema: {"title": "Row", "type": "object", "properties": types},
    }
    peer = kind("", registry, schema[kind])
    rows = [
        {"time": r["time"], "tag": n, "value": r[n], "quality": "Good"}
        for r in wave(500)
        for n in "abc"
    ]
    lost = rows.pop(1350)
    cleaned = restarting(peer.settings, peer.encode(rows), 700, input={"format": "tags"})
    [added] = [r for _, v, _ in cleaned if (r := peer.record(v))["quality_2"].get("added")]
    assert (added["tag"], int(added["time"]), added["quality"]) == ("a", lost["time"], "Uncertain")
    assert added["quality_2"]["sensors"]["a"]["flag"] == "imputed" and added["value"] > 0


@each_kind
def test_an_id_in_a_header_gives_the_same_output(kind, registry):
    peer = kind("abc", registry)
    sent = peer.encode(wave(50))
    size = 6 if kind is Protobuf else 5
    moved = [(k, v[size:], [("__value_schema_id", v[:size]), ("n", b"1")]) for k, v, _ in sent]
    assert through(peer.settings, moved) == [
        (k, v, [("n", b"1")]) for k, v, _ in through(peer.settings, sent)
    ]


def test_unknown_ids_and_bad_bytes_are_dead_letters(registry):
    avro, proto = Avro("abc", registry), Protobuf("abc", registry)
    [(_, value, _)], [(_, other, _)] = avro.encode(wave(1)), proto.encode(wave(1))
    unknown = b"\0\0\x7f\0\0x", b"\0\xff\xff\xff\xffx", bytes(9), b"\1" + bytes(20)
    assert reasons(avro.settings, *unknown) == ["unknown_schema"] * 4
    bad = value[:-1], value + b"x", other[:-1], other[:5] + b"\2\x10", other[:5]
    assert reasons(avro.settings, *bad) == ["malformed"] * 5
    assert reasons(avro.settings, b'{"a": 1}', b"x", value * 30_000) == ["not_json", "too_large"]


def test_avros_counts_and_nesting_are_bounded():
    def reason(schema, data):
        with pytest.raises(Unreadable) as refusal:
            AvroSchema(json.dumps(schema), {}, Settings()).read(data, 0, False)
        return refusal.value.args[0]

    nulls = avro_record(x={"type": "array", "items": "null"})
    assert reason(nulls, b"\xfe" + b"\xff" * 7 + b"\x01\0") == "malformed"
    assert reason(avro_record(next=["null", "Row"]), b"\2" * 100_000 + b"\0") == "too_deep"


def test_whatever_avro_is_accepted_is_read_as_fastavro_reads_it():
    plain = NESTED | {"fields": [f for f in NESTED["fields"] if f["name"] not in ("time", "a")]}
    ours, data, accepted = AvroSchema(json.dumps(plain), {}, Settings()), io.BytesIO(), 0
    fastavro.schemaless_writer(data, plain, nested(wave(1)[0]))
    for damaged in mutants(data.getvalue(), 3000):
        try:
            content = ours.read(damaged, 0, False)[1]
        except Unreadable:
            continue
        theirs = fastavro.schemaless_reader(io.BytesIO(damaged), plain)
        assert repr(content) == repr(theirs).replace("nan", "None")
        assert ours.read(ours.dump(content), 0, False)[1] == content
        accepted += 1
    assert accepted > 200
