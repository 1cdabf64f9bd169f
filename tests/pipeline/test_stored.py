"""State that an earlier release stored."""

import json
import zipfile

from streamfilter.base import archive
from tests.pipeline.running import feed, pipeline
from tests.pipeline.stored import FOLDER, MESSAGES, STORED


def test_each_stored_sample_opens_warm_and_completes_its_half_built_row():
    samples = sorted(FOLDER.glob("state-*.zip"))
    assert samples
    for path in samples:
        with zipfile.ZipFile(path) as sample:
            parts = {name.removesuffix(".part"): sample.read(name) for name in sample.namelist()}
        pipe = pipeline("tags")
        pipe.restore(parts)
        out = [json.loads(value) for _, value in feed(pipe, MESSAGES[STORED:])]
        sent = [json.loads(value) for _, value in MESSAGES[-len(out) :]]
        assert len(out) > len(MESSAGES) - STORED
        assert [(m["tag"], m["time"]) for m in out] == [(m["tag"], m["time"]) for m in sent]
        assert all(message["quality"]["model"] > 0 for message in out)


def test_a_journal_of_format_1_is_replayed_holding_back_what_it_did_then():
    sent = [{"tag": tag, "value": 1.5, "time": 900 * row} for row in range(40) for tag in "abc"]
    pipe = pipeline("tags")
    pipe.restore({"": archive.pack("streams", 1, [0, []])})
    out = feed(pipe, sent[:60], flush=False)
    assert len(out) == 51  # as the release that wrote format 1 gives
    dict(pipe.snapshot())
    assert len(out + feed(pipe, sent[60:], flush=False)) == len(sent)
