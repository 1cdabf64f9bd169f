"""The output of every encoding is read back as that of flat JSON is."""

from types import SimpleNamespace

import numpy as np
import pytest

from streamfilter.config.loading import load_settings
from streamfilter.service import live_report
from tests.encodings.peers import PEERS, Registered
from tests.encodings.running import through
from tests.service.rig import records

ROWS = records(600)
SENSORS = list(ROWS[0])[1:]


def drawn(peer, page, monkeypatch, **more):
    """The one stream's rows, as the page gets them."""
    settings, found = peer.settings | more, []
    output = [(key, value, None, None) for key, value, _ in through(settings, peer.encode(ROWS))]
    batches = [(output[:100], False), ([(b"x", b"\xff", None, None), *output[100:]], True)]
    broker = SimpleNamespace(output="out", follow=lambda *_: batches, states=list)

    def render(recording, *_):
        [stream] = recording.streams.values()
        found.append(stream.read(0, stream.rows))
        assert len(stream.sensors) == len(SENSORS)
        return b""

    monkeypatch.setattr(live_report, "render", render)
    list(live_report.draw(load_settings(**settings), broker, str(page), 1, None))
    [(_, times, raw, verdicts)] = found
    return times, raw, verdicts.status, verdicts.value, verdicts.flag, verdicts.cause, verdicts.high


@pytest.mark.parametrize("name", [*[*PEERS][1:], "joined"])
def test_each_encoding_is_drawn_like_json(name, request, tmp_path, monkeypatch):
    kind, page = PEERS.get(name, PEERS["influx"]), tmp_path / "page.html"
    registry = request.getfixturevalue("registry") if issubclass(kind, Registered) else None
    more = {"input": {"format": "influx", "join": True}} if name == "joined" else {}
    expected = drawn(PEERS["json"](SENSORS), page, monkeypatch)
    assert expected[4].any()
    got = drawn(kind(SENSORS, registry), page, monkeypatch, **more)
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_array_equal(one, other)
