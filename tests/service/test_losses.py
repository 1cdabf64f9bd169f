"""Topics that lose messages, or are deleted: the service says so, and loses nothing more."""

import signal
import time

import pytest
from confluent_kafka import TopicPartition

from tests.service.rig import messages, numbers, patched, tags
from tests.support import wait_for

TAGS = {"format": "tags", "period": "1s", "wait": "60s"}  # the last rows are held for a minute
OTHER_FILTER = """
import numpy as np
from streamfilter.filter.filter import Filter

def process(self, rows, process=Filter.process):
    noise = np.random.default_rng(0).uniform(1, {factor}, rows.values.shape)
    return process(self, rows._replace(values=rows.values * noise))

Filter.process = process
"""


def delete_before(rig, offset, partition=0):
    """As retention does."""
    asked = TopicPartition(*rig.tp("input", partition), offset)
    (done,) = rig.admin.delete_records([asked]).values()
    done.result()


def await_output(rig, count):
    wait_for(lambda: rig.check() and sum(map(len, rig.outputs().values())) >= count)


def test_a_recreated_input_is_read_from_its_start(make_rig, client):
    rig, sent = make_rig(kafka={"client": client}), messages(70)
    rig.send(sent[:10])
    replica = rig.start()
    rig.drain()
    replica.stop()
    rig.recreate_input()
    rig.send(sent[10:30])
    replica = rig.start()
    await_output(rig, 30)
    rig.recreate_input()  # and again, while it runs
    rig.send(sent[30:])
    await_output(rig, 70)
    assert rig.outputs() == rig.expected(sent)
    assert len(replica.said("the topic was recreated")) == 2


def test_a_recreated_input_that_a_pattern_names_is_read_from_its_start(make_rig):
    rig, sent = make_rig(), messages(30)
    by_name = rig.settings
    rig.configure(kafka={"input": f"{rig.name}.ra*"})
    rig.settings = by_name  # only the service has the pattern
    rig.send(sent[:10])
    replica = rig.start().await_ready()
    await_output(rig, 10)
    replica.stop()
    rig.recreate_input()
    rig.send(sent[10:])
    replica = rig.start()
    await_output(rig, 30)
    assert replica.said("the topic was recreated")


@pytest.mark.parametrize("partitions", [1, 2], ids=["cleaning", "merging"])
def test_input_that_retention_deletes_is_counted(make_rig, client, partitions):
    rig = make_rig(partitions=partitions, input=TAGS | {"wait": "0s"}, kafka={"client": client})
    sent, replica = tags(30), rig.start()
    rig.send_to({0: sent[:40]})
    rig.drain()
    replica.process.send_signal(signal.SIGSTOP)
    time.sleep(1)  # until the broker has answered the fetch that was under way
    rig.send_to({0: sent[40:100]})
    delete_before(rig, 100)
    replica.process.send_signal(signal.SIGCONT)
    rig.send_to({0: sent[100:]})
    wait_for(lambda: 119 in numbers(rig.read()))
    (line,) = replica.said("retention deleted")
    assert line["first_offset"] == 40
    missing = sorted(set(range(120)) - set(numbers(rig.read())))
    assert missing == list(range(40, 100))
    assert replica.metric("skipped_offsets_total") == len(missing)


def test_a_deleted_marker_of_a_transaction_is_no_loss(make_rig, client):
    rig = make_rig(kafka={"client": client})
    producer, replica = rig.cluster.producer(rig.name), rig.start().await_ready()
    producer.begin()
    producer.send(rig.tp("input"), messages(5))
    producer.commit({})
    wait_for(lambda: rig.committed() == 6)
    replica.kill()
    delete_before(rig, 6)
    assert rig.start().await_ready().metric("skipped_offsets_total") == 0


def test_deleted_topics_are_made_again_and_the_state_is_written_from_memory(make_rig, client):
    rig, sent = make_rig(input=TAGS, kafka={"client": client}), tags(400)
    replica = rig.start()
    rig.send(sent[:1201])
    rig.drain()
    assert len(numbers(rig.read())) < 1201
    for role in ("state", "control", "dead_letter"):
        rig.delete(role)
    rig.send(sent[1201:1401])
    rig.drain()
    assert replica.said("the state is gone: writing it again")
    replica.kill()
    rig.start()
    rig.send(sent[1401:])
    rig.drain()
    output = rig.outputs()[0]
    assert len(numbers(rig.read())) > 1300
    assert output == rig.expected(sent)[0][: len(output)]


def test_a_replay_that_reaches_another_state_loses_and_repeats_nothing(make_rig, client):
    """As on another kind of processor, and then under quite another filter."""
    rig, sent = make_rig(input=TAGS, kafka={"client": client}), tags(900)
    del sent[1300::7]  # so that there are estimates to add
    for end, factor in [(1001, 1), (1702, 1 + 1e-9), (2403, 3), (len(sent), 1)]:
        replica = rig.start(command=patched(OTHER_FILTER.format(factor=factor)))
        rig.send(sent[rig.committed() : end])
        rig.drain()
        replica.kill()
        assert len(numbers(rig.read())) < end
        assert rig.read("state")[-1][0].startswith(b"journal")
    rig.configure(input=TAGS | {"wait": "0s"})  # which releases all that is held
    rig.start().await_ready()
    assert numbers(rig.read()) == numbers(sent)
    assert rig.outputs() != rig.expected(sent)
