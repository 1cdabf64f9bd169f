"""Real Apache Kafka on 127.0.0.1, from Maven's jars."""

import fcntl
import hashlib
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import free_port, wait_for

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"
INSTALL = "install Java 17 and Maven, as in `apt install default-jre-headless maven`"
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=ERROR"]
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
}


def _ports():
    """A port stays free until its broker starts, so the system may offer it twice."""
    given = set()
    while True:
        if (port := free_port()) not in given:
            given.add(port)
            yield port


PORTS = _ports()


def fetched(name, fetch):
    """A folder of the cache, which `fetch` fills the first time."""
    folder = CACHE / name
    CACHE.mkdir(exist_ok=True)
    with POM.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test workers start together
        if not folder.exists():
            fetch(partial := CACHE / f"{name}.partial")
            partial.rename(folder)
    return folder


def maven(*arguments):
    subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *arguments], check=True)


def classpath():
    """Fetch the jars, once for each version of pom.xml."""

    def fetch(folder):
        maven("dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    return f"{fetched(f'kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}', fetch)}/*"


class Broker:
    """Keeps its data in `folder`, and can be killed and started again.

    `protocols` adds a listener for each name, with that security protocol. `controller` is
    the port of a node that has others beside it.
    """

    def __init__(self, folder, port=None, protocols=None, settings=None, controller=None):
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(protocols or {})}
        ports = {name: next(PORTS) for name in protocols} | ({"PLAINTEXT": port} if port else {})
        ports |= {"CONTROLLER": controller} if controller else {}
        self.addresses = {name: f"127.0.0.1:{ports[name]}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"]
        self.port = ports["PLAINTEXT"]
        self.folder = Path(folder)
        self._java = [*JAVA, "-cp", f"{classpath()}:{folder}"]
        self._file = self.folder / "server.properties"
        properties = {
            **SETTINGS,
            "log.dirs": self.folder / "data",
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **(settings or {}),
        }
        self._file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        storage = ["kafka.tools.StorageTool", "format", "-t", "streamfilter"]
        subprocess.run(
            [*self._java, *storage, "-c", self._file], check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        self.launch()
        self.await_answer()

    def launch(self):
        with (self.folder / "broker.log").open("a") as output:
            self.process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._file], stdout=output, stderr=output
            )

    def await_answer(self):
        log = self.folder / "broker.log"

        def answers():
            assert self.process.poll() is None, f"Kafka stopped:\n{log.read_text()[-2000:]}"
            try:
                with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
                    connection.sendall(bytes.fromhex("0000000a 0012 0000 00000001 ffff"))
                    return connection.recv(1)  # any reply to that ApiVersions request
            except OSError:
                return False

        wait_for(answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()


@contextmanager
def three_brokers(folder):
    """The nodes by id. Kafka's own topics have three replicas, and others one unless asked."""
    ports, nodes = {n: next(PORTS) for n in (1, 2, 3)}, {}
    shared = {
        "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, port in ports.items()),
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
        "transaction.state.log.min.isr": 2,
    }
    with ExitStack() as running:
        for n, port in ports.items():
            (home := folder / f"node-{n}").mkdir()
            nodes[n] = Broker(home, settings=shared | {"node.id": n}, controller=port)
            nodes[n].launch()
            running.callback(nodes[n].kill)
        for node in nodes.values():
            node.await_answer()
        yield nodes
