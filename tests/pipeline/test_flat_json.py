"""Flat messages go through kernels in bulk, and must come out as they do one at a time."""

import json
import random

import pytest

from streamfilter.codecs.flat_json.batch import FlatBatch
from tests.pipeline.formats import plant
from tests.pipeline.running import pipeline, records, settings
from tests.pipeline.test_limits import spoil_bytes

NUMBERS = ["0", "-0", "-0.0", "97", "97.00", "1e2", "-1.5E-3", "1e30", "0.000000000000001234"]
NUMBERS += ["123456789012345", "9100000000000000.0", "61.123456789012345678", "null"]
OTHERS = ["1e999", "NaN", '"61.5"', "true", "12345678901234567890", "01", "1.", "-", "[1]", "{}"]
TEXTS = ['"P-101"', '"quality"', '"°C"', "false", "null"]


def message(row, rng, odd):
    cells = {name: json.dumps(cell) for name, cell in row.items()}
    cells |= {"who": rng.choice(TEXTS), "spare": "null", "ts": str(rng.getrandbits(63))}
    cells["é"] = str(rng.randint(40, 60))
    for name in ("s0", "s1", "é"):
        if rng.random() < 0.05:
            cells[name] = rng.choice(OTHERS if odd else NUMBERS)
        elif rng.random() < 0.05:
            del cells[name]
    if odd:
        cells[rng.choice(["who", "spare", "quality", "tag", "s\\u0032"])] = rng.choice(["5", '"5"'])
    items = rng.sample(list(cells.items()), len(cells)) if rng.random() < 0.1 else cells.items()
    gap, end = rng.choice(["", "", " ", "\n\t"]), rng.choice(["", "", "", "\n"])
    members = f"{gap},".join(f'{gap}"{name}"{gap}:{gap}{cell}' for name, cell in items)
    return f"{gap}{{{members}{gap}}}{end}".encode()


def outputs(keys, values, batch, given):
    pipe, out, dead = pipeline(**given), [], []
    for at in range(0, len(values), batch):
        part = slice(at, at + batch)
        cleaned = pipe.process(keys[part], values[part], range(len(values))[part])
        out += cleaned.values
        dead += cleaned.dead
    return out, dead, dict(pipe.snapshot())


@pytest.mark.parametrize(
    "given", [{}, {"mode": "flag"}, {"output": {"codes": "opcua", "field": 'q"%'}}], ids=str
)
def test_the_same_bytes_and_state_as_one_at_a_time(given, monkeypatch):
    rng, in_bulk, write = random.Random(str(given)), [], FlatBatch.write
    monkeypatch.setattr(FlatBatch, "write", lambda *a: in_bulk.append(out := write(*a)) or out)
    values = [message(row, rng, rng.random() < 0.01) for row in records(plant(2400, share=0.1))]
    values = [spoil_bytes(value, rng) if rng.random() < 0.004 else value for value in values]
    keys = [rng.choice([b"a", None]) for _ in values]
    assert outputs(keys, values, 30, given) == outputs(keys, values, 1, given)
    assert sum(map(len, filter(None, in_bulk))) > 1000


def test_whatever_is_scanned_is_json_with_the_same_numbers():
    rng, scanned, rows = random.Random(0), 0, records(plant(20))
    for _ in range(4000):
        body = message(rng.choice(rows) | {"x": round(rng.gauss(0, 99), rng.randrange(17))}, rng, 0)
        body = spoil_bytes(body, rng)
        if flat := FlatBatch.of([body], settings()):
            scanned += 1
            content = json.loads(body, parse_constant=pytest.fail)
            assert flat.keys == list(content)
            for member, cell in zip(flat.found.members, content.values(), strict=False):
                assert type(cell) not in (int, float) or member["value"] == float(cell)
    assert scanned > 300


@pytest.mark.parametrize("body", [b"", b"{}", b'{"a":1}\0{"a":2}', b'{"a":1,"a":2}', b'{"a":1,}'])
def test_others_are_declined(body):
    assert FlatBatch.of([b'{"a":1}', body], settings()) is None
