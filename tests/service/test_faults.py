"""Whatever befalls replicas and the broker, committed output equals that of an undisturbed run.

This is the short form. `make faults` runs the full one.
"""

import json
import random
import signal
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import product

import pytest
from confluent_kafka import KafkaException

from streamfilter.pipeline.messages import MessagePipeline
from tests.broker import three_brokers
from tests.service.rig import CLIENTS, FULL, Rig, by_partition, full_only, messages, patched
from tests.support import wait_for

KILLS = 20 if FULL else 2
OUTAGE = 150 if FULL else 0  # seconds, beyond the time that the service takes to notice
ROWS = 12_000 if FULL else 2_000  # for each of six keys
NO_IDLE_FLUSH = "from streamfilter.service import partition\npartition.LONGEST_GAP = 0"


@pytest.fixture(scope="module")
def sent():
    return messages(ROWS, keys=6, sensors=8)


@pytest.fixture
def rig(make_rig, client):
    return make_rig(partitions=3, refit={"window": 400, "every": 200}, kafka={"client": client})


@contextmanager
def load(rig, sent, seconds):
    """Send steadily over about this long, and whatever is left at the end."""
    hurry, step = threading.Event(), max(1, int(len(sent) / seconds / 20))

    def feed():
        for at in range(0, len(sent), step):
            rig.send(sent[at : at + step])
            hurry.wait(0.05)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        hurry.set()
        feeder.join()


def shares(sent, count):
    size = -(-len(sent) // count)
    return (sent[at : at + size] for at in range(0, len(sent), size))


def kill_repeatedly(rig, sent, times, **options):
    """Every other kill waits for output that is written but, as a rule, not yet committed."""
    chance = random.Random(0)
    for n, share in enumerate(shares(sent, times)):
        replica = rig.start(**options)
        wait_for(lambda r=replica: r.check() and r.said("ready"))
        with rig.watching_output() as await_a_write, load(rig, share, 2):
            await_a_write() if n % 2 else time.sleep(chance.uniform(0.1, 1.5))
            replica.kill()
    rig.start(**options)


def assert_undisturbed(rig, sent):
    rig.drain()
    got, expected = rig.outputs(), rig.expected(sent)
    assert {n: len(part) for n, part in got.items()} == {n: len(p) for n, p in expected.items()}
    assert got == expected


def assert_incidents_undisturbed(rig, sent):
    expected = []
    for part in by_partition(sent, rig.partitions).values():
        pipeline, (keys, values, *_) = MessagePipeline(rig.settings), zip(*part, strict=True)
        expected += [*pipeline.process(keys, values, keys).incidents, *pipeline.flush().incidents]
    told = sorted(message[1].decode() for message in rig.read("incidents"))
    assert told == sorted(json.dumps(each.message()) for each in expected) != []


@full_only
def test_leaders_and_coordinators_are_killed_among_three_brokers(tmp_path, sent):
    with three_brokers(tmp_path) as nodes, ExitStack() as stack:
        address, durable = ",".join(n.address for n in nodes.values()), {"min.insync.replicas": "2"}
        rigs = [
            stack.enter_context(closing(Rig(address, tmp_path, 3, durable, 3, kafka={"client": c})))
            for c in CLIENTS
        ]
        for replica in [rig.start() for rig in rigs]:
            replica.await_ready()

        def partitions(topic):
            with suppress(KafkaException):
                return rigs[0].admin.list_topics(topic, 5).topics[topic].partitions

        for rig, role in product(rigs, ("output", "dead_letter", "state", "control")):
            topic = rig.tp(role).topic
            assert {len(each.replicas) for each in partitions(topic).values()} == {3}
            assert rig.cluster.configuration(topic).items() >= durable.items()
        led = ["__consumer_offsets", "__transaction_state"]  # their leaders are the coordinators
        led += [rigs[0].tp("state").topic, rigs[1].tp("state").topic]
        led += [rigs[0].tp("input").topic, rigs[1].tp("output").topic]
        for topic, share in zip(led, shares(sent, len(led)), strict=True):
            victim = nodes[wait_for(lambda t=topic: partitions(t))[0].leader]
            with load(rigs[0], share, 4), load(rigs[1], share, 4):
                time.sleep(2)
                victim.kill()
            for rig in rigs:  # on the two that are left
                rig.drain()
            victim.start()
            for each in led:
                wait_for(
                    lambda t=each: {len(p.isrs) for p in (partitions(t) or {}).values()} == {3}
                )
        for rig in rigs:
            assert_undisturbed(rig, sent)


def test_kill_9_at_random_moments(rig, sent):
    kill_repeatedly(rig, sent, KILLS)
    assert_undisturbed(rig, sent)
    assert_incidents_undisturbed(rig, sent)
    if FULL:
        assert sum(map(len, rig.outputs().values())) < rig.written(), "no kill hit a transaction"


@pytest.mark.parametrize("client", CLIENTS if FULL else CLIENTS[:1])
def test_kill_9_while_records_are_held_for_a_delay(rig, sent):
    """The clock must not flush here, or the output would depend on timing. It does at the end."""
    rig.configure(delay=30)
    kill_repeatedly(rig, sent, KILLS // 2, command=patched(NO_IDLE_FLUSH))
    rig.drain()
    expected, before = rig.expected(sent), rig.outputs()
    assert all(len(before[n]) < len(part) for n, part in expected.items() if part)
    rig.replicas[-1].kill()
    rig.start()
    wait_for(lambda: rig.check() and sum(map(len, rig.outputs().values())) >= len(sent))
    assert_undisturbed(rig, sent)
    assert_incidents_undisturbed(rig, sent)


def test_replicas_come_go_and_freeze(rig, sent):
    freezes = 5 if FULL else 1
    share, first = shares(sent, 2 * freezes + 2), rig.start().await_ready()

    def await_shares(replicas, counts):
        wait_for(lambda: sorted(each.metric("partitions") for each in replicas) == counts)

    with load(rig, next(share), 10):
        second, third = rig.start(), rig.start()
        await_shares(rig.replicas, [1, 1, 1])
    for _ in range(freezes):
        with rig.watching_output() as await_a_write, load(rig, next(share), 5):
            await_a_write()
            second.process.send_signal(signal.SIGSTOP)
            await_shares([first, third], [1, 2])
        with load(rig, next(share), 5):
            second.process.send_signal(signal.SIGCONT)
            await_shares(rig.replicas, [1, 1, 1])
    with load(rig, next(share), 5):
        second.stop()
        third.stop()
        await_shares([first], [3])
    assert_undisturbed(rig, sent)


def test_the_broker_restarts(make_rig, broker, sent):
    clients = [{"client": "confluent-kafka"}, {"client": "kafka-python"}]
    rigs = [make_rig(partitions=3, kafka=kafka | {"batch": 100}) for kafka in clients]
    replicas = [rig.start() for rig in rigs]
    for replica in replicas:
        replica.await_ready()
    for rig in rigs:
        rig.send(sent[: len(sent) // 2])
    broker.kill()
    try:
        for replica in replicas:
            wait_for(lambda r=replica: r.get("/readyz")[0] == 503)
        time.sleep(OUTAGE)
        assert [(r.get("/readyz")[0], r.get("/healthz")[0]) for r in replicas] == [(503, 200)] * 2
    finally:
        broker.start()
    for rig, replica in zip(rigs, replicas, strict=True):
        replica.await_ready()
        rig.send(sent[len(sent) // 2 :])
        assert_undisturbed(rig, sent)


@full_only
def test_without_transactions_the_suite_fails_but_nothing_is_lost(rig, sent):
    rig.configure(kafka={"guarantee": "at_least_once"})
    kill_repeatedly(rig, sent, KILLS // 2)
    with pytest.raises(AssertionError):
        assert_undisturbed(rig, sent)
    for got, expected in zip(rig.outputs().values(), rig.expected(sent).values(), strict=True):
        assert set(got) == set(expected)
