"""Listeners with TLS, mutual TLS and SASL, beside the open one, and certificates for them."""

import subprocess

PROTOCOLS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"}
PASSWORD = "pass-4-tests"
MODULES = "org.apache.kafka.common.security"


def _certify(folder, name, *options):
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-days",
        "2",
        "-subj",
        f"/CN={name}",
    ]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*request, *files, *options], cwd=folder, check=True, capture_output=True)


def write_certificates(folder):
    """Those named ca, stranger, server and client."""
    for authority in ("ca", "stranger"):
        _certify(folder, authority, "-noenc", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    _certify(folder, "server", "-noenc", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    _certify(folder, "client", "-passout", f"pass:{PASSWORD}", *signed)


def settings(folder):
    """Writes the certificates. The user `guest` has no rights."""
    write_certificates(folder)
    store = folder / "server.store"
    store.write_text((folder / "server.key").read_text() + (folder / "server.pem").read_text())
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        # This takes any unsigned JWT that is in date, and makes a connection log in again in time.
        "listener.name.sasl.oauthbearer.sasl.jaas.config": f"{MODULES}.oauthbearer."
        'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
        "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "listener.name.sasl.plain.sasl.jaas.config": f"{MODULES}.plain.PlainLoginModule required "
        f'user_operator="{PASSWORD}" user_guest="{PASSWORD}";',
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:operator;User:CN=client",
    }
