"""One pass of given messages through the service, from end to end."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from streamfilter.config.settings import Settings
from streamfilter.service.kafka import kafka_settings, topics
from streamfilter.service.kafka.client import (
    Cluster,
    CommittedOffset,
    Message,
    TopicPartition,
    read_to_end,
)
from streamfilter.service.loop import Service


def round_trip(settings: Settings, cluster: Cluster, messages: Sequence[Message]) -> list[Message]:
    """Send rows to a new input topic, run the service until they are through, and read them."""
    kafka, service = kafka_settings(settings), Service(settings, cluster)
    source = TopicPartition(kafka.input, 0)
    cluster.create(kafka.input, 1, {})
    topics.await_partitions(cluster, kafka.input, 1)
    with closing(cluster.producer()) as producer:
        producer.send(source, messages)
        producer.flush()
    with closing(cluster.consumer()) as consumer, ThreadPoolExecutor(1) as pool:
        end, running = consumer.offset_range(source).stop, pool.submit(service.run)
        try:
            while (
                not running.done()
                and (consumer.committed(source) or CommittedOffset(0)).offset < end
            ):
                time.sleep(0.05)
        finally:
            service.stop()
        running.result()
        return list(read_to_end(consumer, TopicPartition(kafka.output, 0)))
