"""Avro, Protobuf and JSON Schema, in the framing of Confluent's Schema Registry."""
