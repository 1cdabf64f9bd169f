"""State that the first release left in Kafka goes on under this one.

`state-1.bin` comes from commit 6028885 on a real broker, which cleaned three sine waves as rows and
as tags. It was stopped after 400 rows, started again, and killed after 60 more. For each format
the file has the settings, the state topic's content, the counts of messages read and written, the
number of the last model, and the rest of the input, in which sensor b spikes once.
"""

import json
from pathlib import Path

import msgspec
import pytest
import zstandard

from streamfilter.service.kafka import topics
from tests.service.rig import numbers

SAMPLE = Path(__file__).with_name("state-1.bin")


@pytest.mark.parametrize(
    ("name", "client"), [("rows", "kafka-python"), ("tags", "confluent-kafka")]
)
def test_a_checkpoint_and_its_journal_open_with_all_that_was_learned(make_rig, name, client):
    sample = msgspec.msgpack.decode(zstandard.decompress(SAMPLE.read_bytes()))[name]
    kafka = {"input": f"release-1-{name}.raw", "output": f"release-1-{name}.clean"}
    rig = make_rig(kafka=kafka | {"client": client}, **sample["settings"])
    assert b"journal/1" in sample["state"]
    rig.create("state", 1, topics.STATE)
    rig.send([(*change, None, None) for change in sample["state"].items()], "state")
    pairs = [(None, b"already read")] * sample["read"] + sample["rest"]
    sent = [(*pair, None, [("n", b"%d" % n)]) for n, pair in enumerate(pairs)]
    middle = sample["read"] + 5
    for part in (sent[:middle], sent[middle:]):  # the second start opens this release's state
        rig.send(part)
        replica = rig.start()
        rig.drain()
        replica.kill()
    if name == "tags":  # other settings release the rows that are held
        rig.configure(input=sample["settings"]["input"] | {"wait": "0s"})
        rig.start().await_ready()
    assert numbers(rig.read()) == list(range(sample["written"], len(sent)))
    assert rig.read("dead_letter") == []
    qualities = [json.loads(value)["quality"] for _, value, *_ in rig.read()]
    assert "warming_up" not in {quality["status"] for quality in qualities}
    assert min(quality["model"] for quality in qualities) >= sample["model"] > 0
    (spike,) = [json.loads(value) for _, value, *_ in rig.read() if b'"raw":5000' in value]
    assert 30 < spike["b" if name == "rows" else "value"] < 70
