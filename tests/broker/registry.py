"""A real Apicurio Registry on 127.0.0.1, from Maven. It speaks Confluent's API."""

import subprocess
from contextlib import contextmanager
from urllib.request import urlopen

from tests.broker import JAVA, PORTS, fetched, maven
from tests.support import wait_for

VERSION = "2.3.1.Final"


def _fetch(folder):
    artifact = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
    maven("dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}")
    [archive] = folder.glob("*.tar.gz")
    subprocess.run(["tar", "-xzf", archive, "-C", folder], check=True)
    archive.unlink()


@contextmanager
def running_registry(folder):
    [jar] = fetched(f"apicurio-{VERSION}", _fetch).glob("*-runner.jar")
    port, log = next(PORTS), folder / "registry.log"
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    listen = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with log.open("w") as output:
        process = subprocess.Popen([*JAVA, *listen, "-jar", jar], stdout=output, stderr=output)

    def answers():
        assert process.poll() is None, f"The registry stopped:\n{log.read_text()[-2000:]}"
        try:
            with urlopen(f"{url}/subjects", timeout=30):
                return True
        except OSError:
            return False

    try:
        wait_for(answers, 300)
        yield url
    finally:
        process.kill()
        process.wait()
