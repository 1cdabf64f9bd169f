"""`kafka.input` as a list or a pattern."""

import pytest

from streamfilter.base.errors import UserError
from streamfilter.config.loading import load_settings
from streamfilter.service.kafka import topics
from streamfilter.service.kafka.client import TopicPartition
from tests.service.rig import CLIENTS, FULL, full_only, messages, numbers, tags, undisturbed
from tests.service.test_commands import invoke
from tests.support import wait_for


def send(rig, topic, sent, partition=0):
    if not rig.cluster.partitions(name := f"{rig.name}.{topic}"):
        rig.cluster.create(name, partition + 1, {})
        topics.await_partitions(rig.cluster, name, partition + 1)
    rig.producer.send(TopicPartition(name, partition), sent)
    rig.producer.flush()


def await_output(rig, count, partition=0):
    def output():
        there = rig.check() and rig.cluster.partitions(rig.settings.kafka.output) > partition
        return there and len(found := rig.read("output", partition)) >= count and found

    return wait_for(output)


@pytest.mark.parametrize("client", CLIENTS if FULL else CLIENTS[1:])
def test_a_pattern_is_read_exactly_once_and_keeps_topics_apart(make_rig, client):
    rig = make_rig(kafka={"client": client})
    sent = {name: messages(600, seed=seed) for seed, name in enumerate(["raw", "north", "new"])}
    sent["north"] = [(None, *rest) for _, *rest in sent["north"]]
    rig.configure(kafka={"input": f"{rig.name}.*"})  # which would match its own topics too
    send(rig, "raw", sent["raw"][:300])
    send(rig, "north", [*sent["north"][:300], (b"k", b"junk", None, None)], 1)
    assert f"input: {rig.name}.north, partitions: 2" in invoke(rig, "check")
    replica = rig.start()
    await_output(rig, 300)
    with rig.watching_output() as await_a_write:
        send(rig, "north", sent["north"][300:], 1)
        send(rig, "raw", sent["raw"][300:])
        await_a_write()
        replica.kill()
    rig.start().await_ready()
    send(rig, "new", sent["new"])
    output = await_output(rig, 1200) + await_output(rig, 600, 1)
    for name, given in sent.items():
        origin = [("streamfilter.topic", f"{rig.name}.{name}".encode())]
        assert [m[:2] for m in output if m[3] == origin] == undisturbed(rig.settings, given)
    [(key, value, _, headers)] = rig.read("dead_letter")
    assert (key, value) == (b"k", b"junk")
    assert [text for name, text in headers if name == "streamfilter.topic"] == [
        f"{rig.name}.north".encode()
    ]
    assert f"{rig.name}.new/unit-0" in invoke(rig, "control", "freeze")


@full_only
def test_one_input_becomes_a_list_whose_tags_are_joined(make_rig):
    rig, sent = make_rig(input={"format": "tags"}), tags(200)
    rig.send(sent[:400])
    replica = rig.start()
    await_output(rig, 400)
    replica.stop()
    rig.configure(kafka={"input": [f"{rig.name}.raw", f"{rig.name}.more"]})
    assert "there is no topic" in invoke(rig, "check", status=2)
    send(rig, "raw", sent[400::2])
    send(rig, "more", sent[401::2])
    rig.start()
    output = await_output(rig, len(sent))
    assert sorted(numbers(output)) == list(range(len(sent)))
    assert len(output) == len(sent), "a row lacked a tag of the other topic"


def test_what_patterns_match():
    def settings(given):
        return load_settings(kafka={"bootstrap_servers": "h:1", "input": given, "output": "a.out"})

    names = ["a.1", "a.12", "b", "a.out", "a.out.state", "a.out.repartition", "__consumer_offsets"]
    for given, matched in [("*", names[:3]), ("a.?", names[:1]), (r"^a\.\d+|b", names[:3])]:
        assert list(filter(settings(given).kafka.matches, names)) == matched
    for given, words in [("^(", "regular"), ("a, b", "a list"), ([], "empty"), (["a.out"], "own")]:
        with pytest.raises(UserError, match=words):
            settings(given)
