"""The state's format, without a broker. `python -m tests.service.test_state` writes the sample."""

import random
from pathlib import Path

import msgspec
import pytest
import zstandard

from streamfilter.base import archive
from streamfilter.base.errors import UserError
from streamfilter.config.loading import load_settings
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service import recovery
from streamfilter.service.kafka.client import TopicPartition
from streamfilter.service.kafka.in_memory import MemoryCluster
from streamfilter.service.state_log import CHECKPOINT, Checkpoint, Entry, StateLog, stored_size
from tests.service.rig import messages, undisturbed

SAMPLE = Path(__file__).with_name("state-1.bin")
SETTINGS = load_settings(refit={"window": 200})
LIMIT = 2000  # so that everything comes in several pieces


def compacted(written):
    last = {key: value for key, value, _, _ in written}
    return {key: value for key, value in last.items() if value is not None}


def entry(batch, end=0):
    return Entry(end, batch, [0] * len(batch))


def history(sent, step=50, checkpoint_every=4):
    """The state messages that a partition would write."""
    log, pipeline, written = StateLog({}, LIMIT), MessagePipeline(SETTINGS), []
    for n, end in enumerate(range(0, len(sent) + 1, step)):
        batch = sent[max(end - step, 0) : end]
        recovery.process(pipeline, entry(batch))
        if n % checkpoint_every:
            written += log.journal(entry(batch, end), stored_size(batch))
        else:
            head = Checkpoint("group", "in", "in", end, 0, recovery.cleaning_settings(SETTINGS))
            written += log.checkpoint(head, pipeline.snapshot(changed_only=True), whole=False)
    return written


def recover(stored):
    return recovery.recover(StateLog(stored, LIMIT), stored, SETTINGS, None)


def test_writes_cut_off_anywhere_leave_a_state_that_carries_on_exactly():
    sent = messages(350, keys=2)
    written, expected = history(sent), [value for _, value in undisturbed(SETTINGS, sent)]
    reached = set()
    for end in [*random.Random(0).sample(range(len(written)), 25), len(written)]:
        pipeline, _, _, offset = recover(compacted(written[:end]))
        assert list(recovery.process(pipeline, entry(sent[offset:]))[0].values) == expected[offset:]
        reached.add(offset)
    assert len(reached) > 4
    assert max(reached) == len(sent)


def test_a_checkpoint_deletes_all_that_it_replaces():
    stored = compacted(history(messages(200, keys=2)))
    digests = {key.split(b"/")[1] for key in stored.keys() - {CHECKPOINT}}
    assert len(digests) == 4  # two streams, the pipeline's own part, and the list of those


@pytest.mark.parametrize("streams", [1, 100])
def test_state_traffic_stays_under_twice_the_input(streams):
    chance, log = random.Random(0), StateLog({}, 1 << 20)
    batch, read, written = messages(2000, sensors=16), 0, 0
    for _ in range(400):
        read += stored_size(batch)
        if log.checkpoint_due:
            parts = ((str(n), chance.randbytes(300_000)) for n in range(streams))
            state = log.checkpoint(Checkpoint("", "", "", 0, 0, b""), parts, whole=False)
        else:
            state = log.journal(entry(batch), stored_size(batch))
        written += stored_size(list(state))
    assert 0.1 < written / read < 2


def test_the_state_is_read_back_only_as_far_as_it_counts():
    written, cluster = history(messages(1600, keys=2)), MemoryCluster("in")
    read = []

    class Log(list):
        def __getitem__(self, at):
            read.append(at.start)
            return super().__getitem__(at)

    cluster.logs[tp := TopicPartition("state", 0)] = Log(written)
    assert recovery.read_state(cluster.consumer(), tp) == compacted(written)
    assert len(read) > 1
    assert min(read) > len(written) / 2


def test_damage_is_refused_with_its_cause():
    stored = compacted(history(messages(300)))
    part = next(key for key in stored if key.startswith(b"part/"))
    later = zstandard.compress(archive.pack("state", 99, {}))
    for change, cause in [
        ({CHECKPOINT: later}, "has format 99"),
        ({CHECKPOINT: stored[CHECKPOINT][:-5]}, "cut short"),
        ({CHECKPOINT: b"cos\nsystem\n."}, "damaged"),
        ({part: stored[part][:-5]}, "cut short"),
        ({part: None}, "missing"),
    ]:
        with pytest.raises(UserError, match=cause):
            recover({key: value for key, value in (stored | change).items() if value})


def test_the_stored_sample_opens():
    pipeline, _, checkpoint, offset = recover(msgspec.msgpack.decode(SAMPLE.read_bytes()))
    assert (checkpoint.offset, offset) == (400, 500)
    assert pipeline.streams.by_name["unit-0"].filter.records == 500
    (value,) = recovery.process(pipeline, entry(messages(501)[-1:]))[0].values
    assert msgspec.json.decode(value)["quality"]["status"] != "warming_up"


if __name__ == "__main__":
    SAMPLE.write_bytes(msgspec.msgpack.encode(compacted(history(messages(500)))))
