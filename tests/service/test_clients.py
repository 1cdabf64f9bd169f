"""What the service assumes of Kafka and of each client."""

import time
from contextlib import closing

import pytest

from streamfilter.service.interfaces import Unavailable
from streamfilter.service.kafka import connect
from streamfilter.service.kafka.client import CommittedOffset, Rejected, read_to_end


@pytest.fixture
def rig(make_rig, client):
    return make_rig(partitions=2, kafka={"client": client})


@pytest.fixture
def cluster(rig):
    with closing(connect(rig.settings.kafka)) as connected:
        yield connected


def test_messages_arrive_as_sent(rig, cluster, client):
    now = int(1000 * time.time())
    sent = [
        (b"k", b"v", now, [("a", b"1"), ("a", b"2"), ("é", b"")]),
        (None, b"", now - 5, None),
        (b"gone", None, now, None),
        (b"", b"\xff" * 900_000, now, None),
        (None, None, now, [("null", None)]),
    ]
    nearest = {"confluent-kafka": sent[-1], "kafka-python": (b"", None, now, [("null", b"")])}
    with closing(cluster.producer()) as producer, closing(cluster.consumer()) as consumer:
        producer.send(rig.tp("input", 1), sent)
        producer.flush()
        assert list(read_to_end(consumer, rig.tp("input", 1))) == [*sent[:-1], nearest[client]]
        assert list(read_to_end(consumer, rig.tp("input", 0))) == []


def test_a_new_writer_fences_the_old_and_aborts_its_work(rig, cluster):
    tp = rig.tp("input")
    with closing(cluster.producer(rig.name)) as old, closing(cluster.consumer()) as consumer:
        old.begin()
        old.send(tp, [(None, b"kept", None, None)])
        old.commit({tp: CommittedOffset(1, "note")})
        old.begin()
        old.send(tp, [(None, b"aborted", None, None)])
        old.flush()
        with closing(cluster.producer(rig.name)):
            with pytest.raises(Unavailable):
                old.commit({tp: CommittedOffset(2)})
            assert [message[1] for message in read_to_end(consumer, tp)] == [b"kept"]
            assert consumer.committed(tp) == CommittedOffset(1, "note")
            assert consumer.lag(tp) == 0


def test_a_message_that_the_broker_refuses_fails_the_commit(rig, cluster):
    rig.create("output", 1, {"max.message.bytes": "2000"})
    with closing(cluster.producer(rig.name)) as producer:
        producer.begin()
        producer.send(rig.tp("output"), [(None, b"x" * n, None, None) for n in (10, 10, 5000)])
        with pytest.raises(Rejected):
            producer.commit({rig.tp("input"): CommittedOffset(3)})
