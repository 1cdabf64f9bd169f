"""TLS, mutual TLS and SASL against the broker, and the one line that a mistake gives."""

from contextlib import closing

import pytest
from confluent_kafka import admin

from streamfilter.service.kafka import connect
from streamfilter.service.trial import round_trip
from tests.broker.secured import PASSWORD
from tests.service.rig import messages, undisturbed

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
    assert len(commands) == 4
    assert f"--create --topic {rig.name}.clean.state --partitions 1" in commands[2]
    assert "--config cleanup.policy=compact" in commands[2]


def test_an_option_that_the_client_lacks_is_named(make_rig, client):
    rig = make_rig(kafka={"client": client, "options": {"no.such": PASSWORD}})
    assert "kafka.options" in refusal(rig)
