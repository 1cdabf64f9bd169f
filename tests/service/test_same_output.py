"""A real broker gives what a file cleaned live and Python give, in every format."""

import json
import zlib

import pandas as pd
import pytest
from click.testing import CliRunner

from streamfilter import Cleaner
from streamfilter.cli import main
from streamfilter.config.loading import load_settings
from streamfilter.service.demo import round_trip
from streamfilter.service.kafka import connect
from tests.pipeline.formats import FORMATS, plant, read_back, rewrite
from tests.service.rig import undisturbed
from tests.support import wait_for

FRAME = plant(rows=700)
SENSORS = list(FRAME)[1:]


def as_messages(pairs):
    return [(key, value, None, None) for key, value in pairs]


@pytest.fixture(scope="module")
def from_file(tmp_path_factory):
    raw, clean = (tmp_path_factory.mktemp("files") / name for name in ("raw.csv", "clean.csv"))
    FRAME.to_csv(raw, index=False)
    assert CliRunner().invoke(main, ["clean", str(raw), "-o", str(clean), "--live"]).exit_code == 0
    table = pd.read_csv(clean)
    assert not table[SENSORS].equals(FRAME[SENSORS])
    return table


def assert_same_values(format, output, table):
    pd.testing.assert_frame_equal(read_back(format, output), table[SENSORS], check_exact=True)


@pytest.mark.parametrize(
    ("client", "batch"),
    [("confluent-kafka", 7), ("confluent-kafka", 10_000), ("kafka-python", 64)],
)
def test_broker_file_and_python_agree(make_rig, from_file, client, batch):
    kafka = make_rig(kafka={"batch": batch, "client": client}).settings.kafka
    cluster = connect(kafka)
    sent = rewrite(FRAME, "json")
    output = [m[:2] for m in round_trip(load_settings(kafka=kafka), cluster, as_messages(sent))]
    cluster.close()
    assert_same_values("json", output, from_file)
    records, cleaner = [json.loads(value) for _, value in output], Cleaner()
    assert records == [cleaner.clean_one(json.loads(value)) for _, value in sent]
    assert [r["quality"]["status"] for r in records] == list(from_file["quality.status"])
    assert_same_values("json", output, Cleaner().clean(FRAME))


def test_each_tag_format_on_three_partitions_with_a_crash_amid_a_row(make_rig, from_file):
    """Messages without a key take turns on the partitions, so that rows are torn apart."""
    rigs, shares = {}, {}
    for format in FORMATS[1:]:
        rigs[format] = make_rig(partitions=3, input={"format": format, "period": "10s"})
        shares[format] = [
            (zlib.crc32(key) % 3 if key else n % 3, (key, value, None, [("n", b"%d" % n)]))
            for n, (key, value) in enumerate(rewrite(FRAME, format))
        ]

    def send(format, part):
        parts = {n: [message for at, message in shares[format][part] if at == n] for n in range(3)}
        rigs[format].send_to(parts)

    for format, rig in rigs.items():
        send(format, slice(None, 1001))
        replica = rig.start()
        wait_for(lambda r=replica: r.metric("messages_in_total") == 1001)
        assert replica.metric("messages_out_total") > 0
        replica.kill()
        send(format, slice(1001, None))
    for rig in rigs.values():
        rig.start()
    for format, rig in rigs.items():
        count = len(undisturbed(rig.settings, [message for _, message in shares[format]]))
        wait_for(
            lambda r=rig, count=count: r.check() and sum(map(len, r.outputs().values())) >= count
        )
        output = [(n, message) for n in range(3) for message in rig.read("output", n)]
        assert len(output) == count
        assert_same_values(format, [message[:2] for _, message in output], from_file)
        partitions = {(n, message[0], message[3][0]) for n, message in output}
        assert partitions == {(n, message[0], message[3][0]) for n, message in shares[format]}
