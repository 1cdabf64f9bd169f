"""A bare transactional copy loop on kafka-python, well batched: SERVERS INPUT OUTPUT GROUP."""

import sys

from kafka import KafkaConsumer, KafkaProducer
from kafka.structs import OffsetAndMetadata, TopicPartition

servers, source, target, group = sys.argv[1:]
common = {"bootstrap_servers": servers, "metrics_enabled": False}
consumer = KafkaConsumer(
    **common,
    auto_offset_reset="earliest",
    isolation_level="read_committed",
    max_partition_fetch_bytes=2 << 20,
)
consumer.assign([TopicPartition(source, 0)])
producer = KafkaProducer(**common, transactional_id=group, batch_size=512 << 10, linger_ms=1000)
producer.init_transactions()
while True:
    for place, records in consumer.poll(50, 10_000).items():
        producer.begin_transaction()
        for r in records:
            producer.send(target, r.value, r.key, r.headers, place.partition, r.timestamp)
        producer.flush()
        offsets = {place: OffsetAndMetadata(records[-1].offset + 1, "")}
        producer.send_offsets_to_transaction(offsets, group)
        producer.commit_transaction()
