import pytest

from tests.broker import INSTALL, Broker, secured
from tests.broker.registry import running_registry
from tests.support import require


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Real Apache Kafka at `broker.address`, shared by all tests: name your topics apart."""
    require("java", INSTALL)
    require("mvn", INSTALL)
    require("openssl", "install it, as in `apt install openssl`")
    folder = tmp_path_factory.mktemp("kafka")
    with Broker(folder, protocols=secured.PROTOCOLS, settings=secured.settings(folder)) as running:
        yield running


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    """The URL of a real Apicurio Registry, shared by all tests: name your subjects apart."""
    require("java", INSTALL)
    require("mvn", INSTALL)
    with running_registry(tmp_path_factory.mktemp("registry")) as url:
        yield url
