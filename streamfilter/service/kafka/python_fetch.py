"""A fetch for kafka-python that survives a header name which is not UTF-8.

Its consumer raises on such a record, and can reach no later one of the same batch.
"""

import struct
from collections.abc import Iterator
from typing import Any

from kafka import codec, errors
from kafka.protocol.consumer import FetchRequest
from kafka.record.util import decode_varint

from streamfilter.service.interfaces import Message
from streamfilter.service.kafka.client import QUERY_TIMEOUT, MessageBatch, TopicPartition
from streamfilter.service.kafka.client_support import FETCH_BYTES

# Of a record batch: base offset, length, attributes, last offset delta, first and largest time
# stamp, producer id, and the count of records.
HEADER = struct.Struct(">qi9xhiqqq6xi")
CODEC, LOG_APPEND_TIME, CONTROL = 0x07, 0x08, 0x20  # attributes
DECODERS = [bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode]


def fetch(network: Any, leader: int, tp: TopicPartition, start: int, batch: MessageBatch) -> int:
    """Add the committed messages of one fetch to `batch`. Returns the offset at which to go on."""
    topic = FetchRequest.FetchTopic
    asked = topic.FetchPartition(
        partition=tp.partition, fetch_offset=start, partition_max_bytes=FETCH_BYTES
    )
    request = FetchRequest(
        max_wait_ms=0,
        min_bytes=0,
        isolation_level=1,
        topics=[topic(topic=tp.topic, partitions=[asked])],
        min_version=4,
        max_version=12,  # later ones name a topic by its id
    )
    answer = (
        network.send_and_receive(leader, request, 1000 * QUERY_TIMEOUT).responses[0].partitions[0]
    )
    if answer.error_code:
        raise errors.for_code(answer.error_code)(tp)
    aborts = [(each.producer_id, each.first_offset) for each in answer.aborted_transactions or ()]
    data, end = bytes(answer.records or b""), start
    while len(data) >= HEADER.size:
        base, length, attributes, last, first_ms, last_ms, producer, count = HEADER.unpack_from(
            data
        )
        if len(data) < (size := 12 + length):  # a fetch may end amid a batch
            break
        body, data, end = data[HEADER.size : size], data[size:], base + last + 1
        aborted = [abort for abort in aborts if abort[0] == producer and abort[1] < end]
        if attributes & CONTROL:  # it ends the producer's transaction
            aborts = [abort for abort in aborts if abort not in aborted]
        elif not aborted:
            records = _records(DECODERS[attributes & CODEC](body), count)
            for delta, delta_ms, key, value, headers in records:
                stamp = last_ms if attributes & LOG_APPEND_TIME else first_ms + delta_ms
                if base + delta >= start:
                    _add(batch, base + delta, (key, value, stamp if stamp > 0 else None, headers))
    return end


def _add(batch: MessageBatch, offset: int, raw: Any) -> None:
    def decoded(errors: str) -> Message:
        key, value, stamp, headers = raw
        named = [(name.decode(errors=errors), content) for name, content in headers]
        return key, value, stamp, named or None

    try:
        batch.messages.append(decoded("strict"))
        batch.offsets.append(offset)
    except UnicodeDecodeError:
        batch.unreadable.append((offset, decoded("backslashreplace")))


def _records(data: bytes, count: int) -> Iterator[tuple[Any, ...]]:
    at = 0

    def number() -> int:
        nonlocal at
        value, at = decode_varint(data, at)
        return value

    def field() -> bytes | None:
        nonlocal at
        if (size := number()) < 0:
            return None
        at += size
        return data[at - size : at]

    for _ in range(count):
        number()  # the record's length
        at += 1  # its attributes
        delta_ms, delta, key, value = number(), number(), field(), field()
        yield delta, delta_ms, key, value, [(field(), field()) for _ in range(number())]
