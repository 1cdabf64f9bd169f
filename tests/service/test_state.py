"""The state's format."""

import random
from contextlib import closing

import pytest
import zstandard

from streamfilter.base import archive
from streamfilter.base.errors import UserError
from streamfilter.config.loading import load_settings
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service import recovery
from streamfilter.service.interfaces import Position
from streamfilter.service.kafka import connect
from streamfilter.service.kafka.store import read_state
from streamfilter.service.state_log import CHECKPOINT, Checkpoint, Entry, StateLog, stored_size
from tests.service.rig import messages, undisturbed

SETTINGS = load_settings(refit={"window": 200})
LIMIT = 2000  # so that everything comes in several pieces


def compacted(written):
    last = dict(written)
    return {key: value for key, value in last.items() if value is not None}


def entry(batch, end=0):
    return Entry(batch, [0] * len(batch), offsets={"source": end})


def history(sent, step=50, checkpoint_every=4):
    """The changes that a partition would write."""
    log, pipeline, written = StateLog({}, LIMIT), MessagePipeline(SETTINGS), []
    for n, end in enumerate(range(0, len(sent) + 1, step)):
        batch = sent[max(end - step, 0) : end]
        recovery.process(pipeline, entry(batch))
        if n % checkpoint_every:
            written += log.journal(entry(batch, end), stored_size(batch))
        else:
            head = Checkpoint(Position({}, {"source": end}), recovery.cleaning_settings(SETTINGS))
            written += log.checkpoint(head, pipeline.snapshot(changed_only=True), whole=False)
    return written


def recover(stored):
    pipeline, position = recovery.recover(StateLog(stored, LIMIT), stored, SETTINGS, None)
    return pipeline, position.offsets["source"] if position else 0


def test_writes_cut_off_anywhere_leave_a_state_that_carries_on_exactly():
    sent = messages(350, keys=2)
    written, expected = history(sent), [value for _, value in undisturbed(SETTINGS, sent)]
    reached = set()
    for end in [*random.Random(0).sample(range(len(written)), 25), len(written)]:
        pipeline, offset = recover(compacted(written[:end]))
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
            state = log.checkpoint(Checkpoint(Position({}, {}), b""), parts, whole=False)
        else:
            state = log.journal(entry(batch), stored_size(batch))
        written += sum(len(key) + len(value or b"") for key, value in state)
    assert 0.1 < written / read < 2


def test_the_state_is_read_back_only_as_far_as_it_counts(make_rig, client):
    rig, written = make_rig(kafka={"client": client}), history(messages(1600, keys=2))
    rig.create("state", 1)
    rig.send_to({0: [(*change, None, None) for change in [(b"far back", b"1"), *written]]}, "state")
    with closing(connect(rig.settings.kafka)) as cluster:
        assert read_state(cluster, rig.tp("state")) == compacted(written)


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
