"""TLS, mutual TLS and SASL against the broker, and the one line that a mistake gives."""

import base64
import json
import os
import ssl
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import pytest
from confluent_kafka import admin

from streamfilter.service.demo import round_trip
from streamfilter.service.kafka import connect
from streamfilter.service.kafka.oauth import Tokens
from tests.broker.secured import PASSWORD
from tests.service.rig import messages, undisturbed
from tests.support import wait_for

LOGIN = {"ca": "ca.pem", "username": "operator", "password": PASSWORD}
CERTIFIED = {
    "ca": "ca.pem",
    "certificate": "client.pem",
    "key": "client.key",
    "key_password": PASSWORD,
}


@pytest.fixture(scope="module")
def administrator(broker):
    client = admin.AdminClient({"bootstrap.servers": broker.address})
    for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
        credential = admin.ScramCredentialInfo(mechanism, 4096)
        change = admin.UserScramCredentialUpsertion("operator", credential, PASSWORD.encode())
        client.alter_user_scram_credentials([change])["operator"].result()
    return client


@pytest.fixture
def secure(make_rig, broker, administrator, client, monkeypatch):
    monkeypatch.chdir(broker.folder)

    def make(listener, security):
        address = broker.addresses[listener]
        return make_rig(
            kafka={"client": client, "bootstrap_servers": address, "security": security}
        )

    return make


def refusal(rig, command="check"):
    """Run in a process of its own, so that anything the clients print shows too."""
    result = rig.cli(
        command, *(["--metrics-port", "0", "--log-level", "warning"] * (command == "run"))
    )
    assert result.returncode == (1 if "may have refused" in result.stderr else 2), result.stderr
    assert PASSWORD not in result.stderr
    return result.stderr.strip()


@pytest.mark.parametrize(
    ("listener", "security"),
    [
        ("TLS", {"ca": "ca.pem"}),
        ("MTLS", CERTIFIED),
        ("SASL", LOGIN),
        ("SASL", LOGIN | {"mechanism": "SCRAM-SHA-256"}),
        ("SASL", LOGIN | {"mechanism": "SCRAM-SHA-512"}),
    ],
)
def test_the_service_works_through(secure, listener, security):
    settings, sent = secure(listener, security).settings, messages(20)
    with closing(connect(settings.kafka)) as cluster:
        assert [m[:2] for m in round_trip(settings, cluster, sent)] == undisturbed(settings, sent)


@pytest.mark.parametrize(
    ("listener", "security", "named"),
    [
        ("SASL", LOGIN | {"password": f"{PASSWORD}-not"}, "refused the login"),
        ("TLS", {"ca": "stranger.pem"}, "kafka.security.ca"),
        ("MTLS", CERTIFIED | {"key_password": f"{PASSWORD}-not"}, ".key_password"),
        ("MTLS", {"ca": "ca.pem"}, ".certificate"),
    ],
)
def test_a_mistake_gives_one_line_without_the_secret(secure, listener, security, named):
    (line,) = refusal(secure(listener, security)).splitlines()
    assert named in line


def test_without_the_right_to_create_topics_it_prints_the_commands(secure, administrator):
    rig = secure("SASL", LOGIN | {"username": "guest"})
    assert f"cannot read {rig.settings.kafka.input!r}" in refusal(rig)
    describe = admin.AclBinding(
        "TOPIC", rig.name, "PREFIXED", "User:guest", "*", "DESCRIBE", "ALLOW"
    )
    administrator.create_acls([describe])[describe].result()
    commands = refusal(rig, "run").splitlines()[1:]
    assert len(commands) == 5
    assert f"--create --topic {rig.name}.clean.state --partitions 1" in commands[3]
    assert "--config cleanup.policy=compact" in commands[3]


def test_an_option_that_the_client_lacks_is_named(make_rig, client):
    rig = make_rig(kafka={"client": client, "options": {"no.such": PASSWORD}})
    assert "kafka.options" in refusal(rig)


@pytest.fixture
def provider(broker):
    """The settings for an OIDC token endpoint whose tokens last 10 s, and the forms that it got."""
    forms = []

    def encoded(content):
        return base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            login = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
            self.send_response(200 if login == f"operator:{PASSWORD}" else 401)
            self.end_headers()
            claims = {"sub": "operator", "iat": time.time() - 1, "exp": time.time() + 10}
            token = f"{encoded({'alg': 'none'})}.{encoded(claims)}."
            self.wfile.write(json.dumps({"access_token": token, "expires_in": 10}).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(broker.folder / "server.store")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        login = {"client_id": "operator", "client_secret": PASSWORD, "scope": "kafka"}
        login |= {"ca": "ca.pem", "extensions": {"logicalCluster": "lkc-1"}}
        yield login | {"token_url": f"https://127.0.0.1:{server.server_port}/token"}, forms
        server.shutdown()


def test_oidc_tokens_are_renewed_while_it_runs(secure, provider):
    security, forms = provider
    rig, sent = secure("SASL", security), messages(20)
    rig.start().await_ready()
    expired = time.time() + 10
    wait_for(lambda: time.time() > expired)
    rig.send(sent)
    rig.drain()
    assert rig.outputs() == rig.expected(sent)
    assert forms[:2] == [{"grant_type": ["client_credentials"], "scope": ["kafka"]}] * 2


def test_a_wrong_client_secret_gives_one_line(secure, provider):
    (line,) = refusal(
        secure("SASL", provider[0] | {"client_secret": f"{PASSWORD}-not"})
    ).splitlines()
    assert "401" in line
    assert ".client_secret" in line


def test_msk_tokens_are_signed_and_reach_the_broker(secure, monkeypatch, tmp_path):
    """Only Amazon's brokers accept them, so this one refuses the login."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "TESTKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
    rig = secure("SASL", {"ca": "ca.pem", "aws_region": "eu-west-1"})
    token, expiry = Tokens(rig.settings.kafka.security).current()
    query = parse_qs(urlparse(base64.urlsafe_b64decode(token + "==").decode()).query)
    assert query["X-Amz-Credential"][0].split("/")[:3:2] == ["TESTKEY", "eu-west-1"]
    assert expiry == pytest.approx(time.time() + 900, abs=300)
    assert "refused the login" in refusal(rig)
