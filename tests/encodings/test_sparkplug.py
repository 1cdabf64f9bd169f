"""Sparkplug B, written and read with Eclipse Tahu's schema."""

import sys

import pytest

from streamfilter.base.errors import UserError
from tests.encodings.peers import Sparkplug, properties, pysparkplug, tahu, value_of
from tests.encodings.running import (
    START,
    mutants,
    new_pipeline,
    output,
    reasons,
    restarting,
    steps,
    through,
    wave,
)

SPARKPLUG, INT16, INT64, DOUBLE = {"input": {"format": "sparkplug"}}, 2, 4, 10
RANGE = {"sensors": {"a": {"max": 1000}}}


def message(kind, *metrics, at=0, sender=b"kiln"):
    payload = tahu()(timestamp=(START + at) * 1000, metrics=metrics)
    return b"spBv1.0/works/%b/%b" % (kind, sender), payload.SerializeToString(), None


def birth(*names, session=0, kind=b"NBIRTH", **more):
    metrics = [
        {"name": name, "alias": alias, "datatype": DOUBLE, "double_value": 1}
        for alias, name in enumerate(names, 1)
    ]
    return message(kind, *metrics, bd_seq(session), **more)


def bd_seq(session):
    return {"name": "bdSeq", "datatype": INT64, "long_value": session}


def quality(code):
    return {"keys": ["Quality"], "values": [{"type": 3, "int_value": code}]}


def metrics(cleaned):
    return [list(tahu().FromString(value).metrics) for _, value, _ in cleaned]


def with_change(messages, at, change):
    key, value, _ = messages[at]
    change(payload := tahu().FromString(value))
    messages[at] = key, payload.SerializeToString(), None


def test_good_metrics_and_the_sequence_are_kept_and_the_birth_declares_the_verdict():
    sent = Sparkplug("abc").encode(wave(300))
    with_change(
        sent, 9, lambda p: p.metrics.add(name="set", datatype=16, dataset_value={"columns": "x"})
    )
    cleaned = through(SPARKPLUG, sent, batch=50)
    declared = {m.name: m.datatype for m in metrics(cleaned)[0]}
    for (_, before, _), (_, after, _) in zip(sent, cleaned, strict=True):
        before, after = map(tahu().FromString, (before, after))
        assert (before.seq, before.timestamp) == (after.seq, after.timestamp)
        assert all(
            m in before.metrics or "quality.flag" in properties(m) for m in after.metrics[:-3]
        )
        assert [(m.name, declared[m.name]) for m in after.metrics[-3:]] == [
            ("quality/status", 12),
            ("quality/anomaly", 11),
            ("quality/p_value", 10),
        ]


def test_a_sparkplug_library_reads_what_it_wrote():
    library, sent = pysparkplug(), []
    for n, row in enumerate(wave(400, spike=350)):
        stamp, kind = row["time"] * 1000, library.NData if n else library.NBirth
        readings = (
            library.Metric(stamp, "a", library.DataType.FLOAT, value=row["a"]),
            library.Metric(stamp, "c", library.DataType.INT32, value=round(row["c"])),
        )
        value = kind(stamp, n % 256, readings).encode(include_dtypes=not n)
        sent.append((b"spBv1.0/works/%b/kiln" % kind.__name__.upper().encode(), value, None))
    first, *rest = (value for _, value, _ in through(SPARKPLUG, sent, batch=100, **RANGE))
    born = library.NBirth.decode(first)
    rows = [{m.name: m.value for m in library.NData.decode(v, birth=born).metrics} for v in rest]
    assert (
        rows[349]["a"] <= 1000 and rows[349]["c"] < 0 and rows[349]["quality/status"] == "repaired"
    )


@pytest.mark.parametrize("bits", [16, 32], ids=["as in Python", "as in Java"])
@pytest.mark.parametrize("batch", [5, 100])
def test_signed_integers(bits, batch):
    rows = [row | {"c": round(row["c"] * 10)} for row in wave(600)]
    rows[500]["c"] = -30_000
    named = {"name": "c", "alias": 3, "datatype": INT16, "is_null": True}
    sent = [
        message(b"NBIRTH", named, {"name": "b", "alias": 2, "datatype": DOUBLE, "is_null": True})
    ]
    for t, row in enumerate(rows):
        readings = (
            {"alias": 3, "int_value": row["c"] % 2**bits},
            {"alias": 2, "double_value": row["b"]},
        )
        sent.append(message(b"NDATA", *readings, at=t + 1))
    spike = metrics(through(SPARKPLUG, sent, batch, sensors={"c": {"min": -5000}}))[501][0]
    assert (properties(spike)["quality.raw"], properties(spike)["Quality"]) == (-30_000, 500)
    assert -5000 <= spike.int_value - 2**16 < 0


def test_the_quality_property_null_and_historical():
    sent = Sparkplug("abc").encode(wave(600, spike=560))
    for at, code in {500: 0, 520: 500, 540: 192}.items():
        with_change(
            sent,
            at,
            lambda p, code=code: p.metrics[0].MergeFrom(p.Metric(properties=quality(code))),
        )
    with_change(sent, 560, lambda p: setattr(p.metrics[0], "is_historical", True))
    with_change(sent, 580, lambda p: setattr(p.metrics[0], "is_null", True))
    cleaned = metrics(through(SPARKPLUG, sent, batch=100))
    bad, stale, good, old, null = (properties(cleaned[at][0]) for at in range(500, 600, 20))
    assert (bad["quality.flag"], bad["Quality"], bad["quality.source"]) == ("replaced", 500, 0)
    assert (stale["quality.flag"], stale["quality.cause"]) == ("suspect", "source")
    assert (good, old, value_of(cleaned[560][0])) == ({"Quality": 192}, {}, 5000)
    assert null["quality.flag"] == "imputed" and value_of(cleaned[580][0]) is not None


def test_a_missing_reading_is_null_and_bad():
    sent = [birth("a"), message(b"NDATA", {"alias": 1, "double_value": 5000}, at=1)]
    metric = metrics(through(SPARKPLUG, sent, **RANGE))[1][0]
    assert metric.is_null and not metric.WhichOneof("value") and properties(metric)["Quality"] == 0


def test_silence_is_no_gap():
    sent = Sparkplug("abc").encode(wave(600))
    for at in range(1, 600, 2):
        with_change(sent, at, lambda payload: payload.metrics.pop())
    cleaned = through(SPARKPLUG, sent, batch=100)
    assert cleaned == through(SPARKPLUG, sent, batch=3) == restarting(SPARKPLUG, sent, 150)
    assert "gap" not in {
        properties(m).get("quality.cause") for each in metrics(cleaned) for m in each
    }


def test_aliases_follow_births_and_deaths():
    def judged(*before, kind=b"NDATA", sender=b"kiln"):
        data = message(kind, {"alias": 1, "double_value": 5000}, at=9, sender=sender)
        return metrics(restarting(SPARKPLUG, [*before, data], 1, **RANGE))[-1][0].is_null

    assert judged(birth("a", "b")) and not judged() and not judged(birth("a"), birth("b", "a"))
    assert not judged(birth("a", session=4), message(b"NDEATH", bd_seq(4)))
    assert judged(birth("a", session=4), message(b"NDEATH", bd_seq(3)))
    device = {"kind": b"DDATA", "sender": b"kiln/fan"}
    born = birth("b"), birth("a", kind=b"DBIRTH", sender=b"kiln/fan")
    assert judged(*born, **device) and not judged(*born, birth("b", at=5), **device)
    assert not judged(*born, message(b"DDEATH", sender=b"kiln/fan"), **device)


def test_what_cannot_be_judged_passes_through():
    sent = [
        message(b"NDATA", {"alias": 1, "double_value": 5}),
        message(b"NCMD", {"name": "a", "datatype": DOUBLE, "double_value": 5000}),
        (b"spBv1.0/STATE/scada", b'{"online": true}', None),
        message(b"NDEATH", bd_seq(0)),
    ]
    pipeline = new_pipeline(SPARKPLUG, **RANGE)
    assert output(steps(pipeline, sent)) == sent
    assert pipeline.streams.tally.passed["no_birth"] == 1 and "no_birth" in pipeline.streams.notes


@pytest.mark.parametrize("delay", [0, 4])
def test_several_samples_in_a_message_are_as_many_rows(delay):
    first, *rest = Sparkplug("abc").encode(wave(501, spike=450))
    packed = [first]
    for at in range(0, 500, 5):
        samples = sorted(
            (m for each in metrics(rest[at : at + 5]) for m in each), key=lambda m: m.alias
        )
        packed.append(message(b"NDATA", *samples, at=at + 5))
    singly = metrics(through(SPARKPLUG, [first, *rest], delay=delay))
    together = metrics(restarting(SPARKPLUG, packed, 30, delay=delay))
    assert len(together) == 101
    assert [m for each in together for m in each] == [m for each in singly for m in each]


def test_bad_bytes_are_dead_letters():
    key, value, _ = birth("a")
    assert reasons(SPARKPLUG, value[:-3], b'{"a": 1}', key=key) == ["malformed"] * 2
    assert reasons(SPARKPLUG, value, key=b"kiln") == ["malformed"]
    assert reasons(SPARKPLUG, b"\x0b" * 500_000, value * 30_000, key=key) == [
        "malformed",
        "too_large",
    ]


def test_damaged_births_and_integers_get_the_same_answer_in_bulk_and_singly():
    declared = [
        {"name": n, "alias": t, "datatype": t, "int_value": 1} for t, n in enumerate("abcdefghi", 1)
    ]
    readings = [
        {"alias": t, "int_value" if t % 4 else "long_value": 2**32 - 5} for t in range(1, 10)
    ]
    born, data = message(b"NBIRTH", *declared), message(b"NDATA", *readings)
    limits = {"sensors": {name: {"min": 0, "max": 2} for name in "abcdefghi"}}
    bulk, singly = new_pipeline(SPARKPLUG, **limits), new_pipeline(SPARKPLUG, **limits)
    singly.codec.scan = lambda keys, values: None
    for one, other in zip(mutants(born[1], 150), mutants(data[1], 150), strict=True):
        for batch in ([born, (born[0], one, None)], [data] * 9 + [(data[0], other, None)]):
            [first], [second] = steps(bulk, batch), steps(singly, batch)
            assert (list(first.values), first.dead) == (list(second.values), second.dead)


def test_without_protobuf_one_line_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "streamfilter.codecs.sparkplug.codec", raising=False)
    monkeypatch.setitem(sys.modules, "google.protobuf.message", None)
    with pytest.raises(UserError, match=r"pip install 'streamfilter\[protobuf\]'"):
        new_pipeline(SPARKPLUG)
