"""Bad messages, and the limits on size, nesting, sensors and streams."""

import json
import random

import pytest

from streamfilter.base.errors import UserError
from streamfilter.pipeline.messages import REASONS
from tests.pipeline.formats import FORMATS, plant, rewrite
from tests.pipeline.running import feed, pipeline, records

ODD = [None, True, "", "x", "1e999", -1, 0.5, 1e308, 10**30, [], {}, [[1]], {"Code": "x"}, "\0"]
ODD += ["0001-01-01T00:00:00+23:00", "9/9/99999999999", {"Value": {"Body": []}}, [{"id": {}}]]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "not_json"),
        (b'{"a":1', "not_json"),
        (b'{"a":"\xff"}', "not_json"),
        (b"\0\0\0\0*\0\0\0\0\0\xc0N@", "not_json"),
        (b"41.9", "not_an_object"),
        (b'{"a":"%b"}' % (b"x" * 900_000), "too_large"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "too_deep"),
        (b"[" * 400_000, "too_deep"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_a_bad_message_is_a_dead_letter_with_its_bytes(value, reason):
    pipe = pipeline()
    out = pipe.process([b"k"] * 4, [b'{"a":1}', value, None, b" {} \n"], "wxyz")
    assert [letter[:4] for letter in out.dead] == [(b"k", value, "x", reason)]
    assert (list(out.tickets), out.values[1]) == (["w", "y", "z"], None)
    assert "quality" in json.loads(out.values[2])
    assert pipe.streams.tally.dead == {reason: 1}


def spoil_bytes(value, rng):
    value = bytearray(value)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(value) + 1)
        value[at : at + rng.randint(0, 3)] = rng.choice([rng.randbytes(1), b"", b"NaN", b"9", b'"'])
    return bytes(value)


def spoil_content(node, rng):
    if rng.random() < 0.15:
        return rng.choice(ODD)
    if type(node) is dict:
        return {k: spoil_content(v, rng) for k, v in node.items() if rng.random() < 0.95}
    if type(node) is list:
        return [spoil_content(entry, rng) for entry in node]
    return [node] if rng.random() < 0.02 else node


@pytest.mark.parametrize("shape", ["input", "rows"])
@pytest.mark.parametrize("format", FORMATS)
def test_any_bytes_give_a_record_or_a_dead_letter(format, shape):
    rng, keys, values = random.Random(format + shape), [], []
    for key, value in rewrite(plant(400), format):
        spoiled = json.dumps(spoil_content(json.loads(value), rng)).encode()
        odd = [spoil_bytes(value, rng), spoiled, spoiled, b"[%b]" % value, rng.randbytes(9), None]
        keys.append(key)
        values.append(rng.choice(odd) if rng.random() < 0.4 else value)
    pipe, results = pipeline(format, output={"shape": shape}), []
    for at in range(0, len(values), 200):
        part = slice(at, at + 200)
        results.append(pipe.process(keys[part], values[part], range(len(values))[part]))
        parts, pipe = dict(pipe.snapshot()), pipeline(format, output={"shape": shape})
        pipe.restore(parts)
    results.append(pipe.flush())

    tickets = []
    for result in results:
        for letter in result.dead:
            assert (letter.value, letter.reason in REASONS) == (values[letter.ticket], True)
            tickets.append(letter.ticket)
        for value, ticket in zip(result.values, result.tickets, strict=True):
            if value is not None:
                json.loads(value, parse_constant=pytest.fail)
            tickets += [] if b'"added":true' in (value or b"") else [ticket]
    if shape == "input" or format == "json":
        assert sorted(tickets) == list(range(len(values)))


def test_past_the_stream_limit_records_are_marked_until_an_idle_stream_gives_way():
    messages = [(key.encode(), {"x": 1}) for key in "abcbbccca"]
    for batch in (1, 100):
        pipe = pipeline(limits={"streams": 2, "idle": 5})
        out = [json.loads(value)["quality"] for _, value in feed(pipe, messages, batch)]
        assert [at for at, quality in enumerate(out) if "skipped" in quality] == [2, 5, 8]
        assert list(pipe.streams.by_name) == ["b", "c"]
        assert (pipe.streams.tally.passed["streams"], pipe.streams.tally.evicted) == (3, 1)


def test_so_many_keys_that_nothing_warms_up_are_reported():
    messages = [(b"%d" % i, {"x": 1}) for i in range(500)]
    pipe = pipeline(limits={"streams": 50, "idle": 200})
    assert len(feed(pipe, messages)) == 500
    assert len(pipe.streams.by_name) == 50
    assert "nothing warms up" in pipe.streams.notes["streams"]
    assert "input.stream" in pipe.streams.notes["streams"]
    pipe = pipeline(input={"stream": "none"})
    feed(pipe, messages)
    assert (list(pipe.streams.by_name), pipe.streams.notes) == ([""], {})


def test_a_new_field_name_in_every_message_stays_bounded():
    pipe = pipeline(limits={"sensors": 500})
    out = feed(pipe, [{"x": i % 7, f"f{i}": 1.5} for i in range(2000)] + [{"real": 2.5}] * 3)
    (stream,) = pipe.streams.by_name.values()
    assert stream.filter.sensors == ("x", "real")
    assert len(pipe.streams.columns()) < 1600
    assert json.loads(out[1999][1])["f1999"] == 1.5


@pytest.mark.parametrize("format", ["json", "tags"])
def test_sensors_past_the_limit_pass_through_marked(format):
    pipe = pipeline(format, limits={"sensors": 3})
    out = feed(pipe, rewrite(plant(10, share=0), format))
    marked = [value for _, value in out if b'"skipped":"sensors"' in value]
    assert len(marked) == pipe.streams.tally.passed["sensors"] == (10 if format == "json" else 20)
    assert "input.sensors" in pipe.streams.notes["sensors"]


def test_snapshots_rewrite_only_what_changed():
    pipe = pipeline(limits={"streams": 2, "idle": 1})
    feed(pipe, [(b"a", {"x": 1}), (b"b", {"x": 1})])
    parts = dict(pipe.snapshot())
    feed(pipe, [(b"c", {"x": 1})])
    changes = dict(pipe.snapshot(changed_only=True))
    assert {name: part is None for name, part in changes.items()} == {
        "stream/a": True,
        "stream/c": False,
        "": False,
    }
    assert pipe.streams.freeze(True, "b") == ["b"]
    assert list(dict(pipe.snapshot(changed_only=True))) == ["stream/b", ""]
    del parts["stream/a"]
    with pytest.raises(UserError, match="cut short"):
        pipeline().restore(parts)


def test_changed_settings_keep_what_was_learned():
    rows, first = records(plant(300, share=0)), pipeline()
    feed(first, rows[:-1])
    second = pipeline(input={"ignore": ["s0"]})
    second.restore(dict(first.snapshot()))
    out = json.loads(feed(second, [rows[-1] | {"s0": 1e30, "s1": None}])[0][1])
    assert out["s0"] == 1e30
    assert list(out["quality"]["sensors"]) == ["s1"]


def test_the_tally_counts_what_came_out():
    pipe = pipeline()
    out = [json.loads(v)["quality"] for _, v in feed(pipe, records(plant(4000, share=0.2)), 300)]
    pipe.streams.settle()
    flags = [(name, e["flag"], e["cause"]) for q in out for name, e in q["sensors"].items()]
    tally, stream = pipe.streams.tally, pipe.streams.by_name[""]
    assert sorted(tally.flags.elements()) == sorted(flags) != []
    assert sorted(tally.rows.elements()) == sorted(quality["status"] for quality in out)
    assert tally.anomalies == sum(quality["anomaly"] for quality in out)
    assert (stream.tally.flags, list(stream.health.records)) == (tally.flags, [4000] * 5)


def test_messages_whose_row_never_closes_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("streamfilter.pipeline.tags.queue.MOST_MESSAGES", 100)
    stuck = [{"tag": "a", "value": value, "time": 0} for value in range(500)]
    assert len(feed(pipeline("tags"), stuck, flush=False)) >= 400
