"""What the service assumes of Kafka and of each client."""

import time
from contextlib import closing

import pytest

from streamfilter.service.kafka import connect
from streamfilter.service.kafka.transport import Bookmark, Rejected, Unavailable, read_to_end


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
    with closing(cluster.writer()) as writer, closing(cluster.reader()) as reader:
        writer.send(rig.place("input", 1), sent)
        writer.flush()
        assert list(read_to_end(reader, rig.place("input", 1))) == [*sent[:-1], nearest[client]]
        assert list(read_to_end(reader, rig.place("input", 0))) == []


def test_a_new_writer_fences_the_old_and_aborts_its_work(rig, cluster):
    place = rig.place("input")
    with closing(cluster.writer(rig.name)) as old, closing(cluster.reader()) as reader:
        old.begin()
        old.send(place, [(None, b"kept", None, None)])
        old.commit({place: Bookmark(1, "note")})
        old.begin()
        old.send(place, [(None, b"aborted", None, None)])
        old.flush()
        with closing(cluster.writer(rig.name)):
            with pytest.raises(Unavailable):
                old.commit({place: Bookmark(2)})
            assert [message[1] for message in read_to_end(reader, place)] == [b"kept"]
            assert reader.bookmark(place) == Bookmark(1, "note")
            assert reader.lag(place) == 0


def test_a_message_that_the_broker_refuses_fails_the_commit(rig, cluster):
    rig.create("output", 1, {"max.message.bytes": "2000"})
    with closing(cluster.writer(rig.name)) as writer:
        writer.begin()
        writer.send(rig.place("output"), [(None, b"x" * n, None, None) for n in (10, 10, 5000)])
        with pytest.raises(Rejected):
            writer.commit({rig.place("input"): Bookmark(3)})
