"""Real Mosquitto on 127.0.0.1."""

import getpass
import socket
import subprocess
from contextlib import suppress

from tests.broker import PORTS
from tests.broker.secured import PASSWORD, write_certificates
from tests.support import require, wait_for

INSTALL = "install it, as in `apt install mosquitto`, and put /usr/sbin on the PATH"
RIGHTS = """
user operator
topic readwrite #
user guest
topic read #
user partial
topic read #
topic write clean/dead-letter/#
"""


class Mosquitto:
    """Its sessions outlast `stop`, and not `kill`. With `secured`, it has TLS listeners too."""

    def __init__(self, folder, *settings, secured=False):
        self._program, self.folder = require("mosquitto", INSTALL), folder
        self.port, self.tls_port, self.mutual_port = next(PORTS), next(PORTS), next(PORTS)
        self.address = f"127.0.0.1:{self.port}"
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", *settings]
        lines += [
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 1000000",
        ]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        if secured:
            write_certificates(folder)
            (folder / "rights").write_text(RIGHTS)
            users = ("operator", "guest", "partial")
            (folder / "users").write_text("".join(f"{user}:{PASSWORD}\n" for user in users))
            subprocess.run(["mosquitto_passwd", "-U", folder / "users"], check=True)
            tls = ["cafile ca.pem", "certfile server.pem", "keyfile server.key"]
            lines += [f"listener {self.tls_port} 127.0.0.1", *tls]
            lines += ["password_file users", "acl_file rights"]
            lines += [f"listener {self.mutual_port} 127.0.0.1", *tls]
            lines += ["require_certificate true", "use_identity_as_username true"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def start(self):
        log = self.folder / "mosquitto.log"
        with log.open("a") as output:
            command = [self._program, "-c", "mosquitto.conf"]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=output)

        def answers():
            assert self.process.poll() is None, log.read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        wait_for(answers)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
        (self.folder / "mosquitto.db").unlink(missing_ok=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
