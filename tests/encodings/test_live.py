"""The service and `check` on real topics, with a registry that comes and goes."""

import ssl
import threading
import uuid
from base64 import b64encode
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import yaml
from click.testing import CliRunner

from streamfilter.base.errors import Unavailable, UserError
from streamfilter.cli import main
from streamfilter.config.loading import load_settings
from tests.broker import secured
from tests.encodings.peers import PEERS, Avro, Sparkplug
from tests.encodings.running import through, wave
from tests.service.rig import Rig
from tests.support import free_port, wait_for

PASSWORD, GUID = "hunter2-secret", uuid.UUID(int=7)
LOGIN = "Basic " + b64encode(f"cleaner:{PASSWORD}".encode()).decode()
EXAMPLES = {"influx": "line-protocol", "sparkplug": "sparkplug"}


class Gateway(BaseHTTPRequestHandler):
    """Stands before the registry: it wants a login, can be down, and knows one GUID."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        path = self.path.replace(f"guids/{GUID}", f"ids/{self.server.guid_stands_for}")
        status, reply = (503 if self.server.down else 401), str(self.headers).encode()
        if not self.server.down and self.headers["Authorization"] == LOGIN:
            kind = {"Content-Type": self.headers["Content-Type"]}
            try:
                answer = urlopen(Request(self.server.registry + path, body, kind))
            except HTTPError as error:
                answer = error
            with answer:
                status, reply = answer.status, answer.read()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def log_message(self, *words):
        pass


@pytest.fixture
def gateway(registry):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.registry, server.down, server.guid_stands_for = registry, False, 0
        url = f"http://127.0.0.1:{server.server_port}"
        server.settings = {"url": url, "username": "cleaner", "password": PASSWORD}
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def make_rig(broker, tmp_path):
    with ExitStack() as stack:
        yield lambda **given: stack.enter_context(closing(Rig(broker.address, tmp_path, **given)))


def stamped(messages):
    return [(key, value, None, headers) for key, value, headers in messages]


def test_a_registry_that_is_away_is_waited_for_also_in_a_replay(registry, gateway, make_rig):
    peer, rig = Avro("abc", registry), make_rig(schema_registry=gateway.settings)
    sent = peer.encode(wave(600, spike=500))
    gateway.guid_stands_for = int.from_bytes(sent[0][1][:5])
    header = [("__value_schema_id", b"\1" + GUID.bytes)]
    for part in (sent[:300], [(key, value[5:], header) for key, value, _ in sent[300:]]):
        gateway.down = True
        rig.send(stamped(part))
        replica = rig.start()
        wait_for(lambda r=replica: r.check() and r.said("waiting for the schema registry"))
        assert replica.get("/readyz")[0] == 503
        gateway.down = False
        rig.drain()
        replica.await_ready()
        replica.kill()  # which leaves a journal
    cleaned = [(key, value, headers) for key, value, _, headers in rig.read()]
    assert peer.decode(cleaned) == peer.decode(through(peer.settings, sent))
    assert not rig.read("dead_letter") and not any(headers for _, _, headers in cleaned)
    assert peer.client.get_versions(f"{rig.settings.kafka.output}-value") == [1]
    logs = "".join(replica.log.read_text() for replica in rig.replicas)
    assert PASSWORD not in logs and LOGIN not in logs


def test_no_failure_of_the_registry_makes_a_dead_letter_or_shows_the_login(registry, gateway):
    sent = Avro("abc", registry).encode(wave(1))
    cases = {
        "cannot be reached": {"url": f"http://127.0.0.1:{free_port()}"},
        "Check schema_registry.url": {"url": f"{registry}/elsewhere"},
        "Check schema_registry.username": gateway.settings | {"password": f"{PASSWORD}!"},
    }
    for cause, settings in cases.items():
        with pytest.raises(Unavailable, match=cause) as failure:
            through({"schema_registry": settings}, sent)
        assert PASSWORD not in str(failure.value) and "Basic" not in str(failure.value)
    with pytest.raises(UserError, match="login") as refusal:
        load_settings(schema_registry={"url": f"https://cleaner:{PASSWORD}@registry"})
    assert PASSWORD not in str(refusal.value)


def test_mutual_tls(registry, gateway, tmp_path):
    secured.write_certificates(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    gateway.socket = tls.wrap_socket(gateway.socket, server_side=True)
    peer = Avro("abc", registry)
    sent = peer.encode(wave(1))
    given = peer.settings["schema_registry"] | gateway.settings | {"key_password": secured.PASSWORD}
    given |= {"certificate": tmp_path / "client.pem", "key": tmp_path / "client.key"}
    given["url"] = given["url"].replace("http:", "https:")
    trusting = {"schema_registry": given | {"ca": tmp_path / "ca.pem"}}
    assert through(trusting, sent) == through(peer.settings, sent)
    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        through({"schema_registry": given | {"ca": tmp_path / "stranger.pem"}}, sent)


def test_sparkplugs_births_meet_their_data_from_other_partitions(make_rig):
    peer = Sparkplug("abc")
    rig, sent = make_rig(partitions=2, **peer.settings), peer.encode(wave(400, spike=350))
    rig.send_to({0: stamped(sent[1:]), 1: stamped(sent[:1])})
    rig.start().await_ready()
    wait_for(lambda: rig.check() and len(rig.read()) == 399)
    assert rig.outputs()[0] == [message[:2] for message in through(peer.settings, sent)[1:]]


@pytest.mark.parametrize("name", [name for name in PEERS if name != "json"])
def test_check_names_the_settings_and_the_example_has_them(name, registry, make_rig):
    def check():
        return CliRunner().invoke(main, ["check", "-c", str(rig.config)])

    peer, rig = PEERS[name]("abc", registry), make_rig()
    rig.send(stamped(peer.encode(wave(60))))
    wanted = f"input.format: {name}" if name in EXAMPLES else "schema_registry:\n  url:"
    assert (result := check()).exit_code == 2 and wanted in result.output
    path = Path(__file__).parents[2] / f"config/{EXAMPLES.get(name, 'schema-registry')}.yaml"
    example = yaml.safe_load(path.read_text().replace("http://localhost:8081", registry))
    rig.configure(**{key: example[key] for key in example.keys() - {"kafka", "mqtt"}})
    assert (result := check()).exit_code == 0 and "sensor: a, b, c." in result.output, result.output
    with urlopen(f"{registry}/subjects") as subjects:
        assert rig.name.encode() not in subjects.read()
