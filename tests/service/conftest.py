from contextlib import ExitStack, closing

import pytest

from tests.broker.mosquitto import Mosquitto
from tests.service.mqtt_rig import MqttRig
from tests.service.rig import CLIENTS, Rig


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def make_rig(broker, tmp_path):
    with ExitStack() as stack:
        yield lambda **given: stack.enter_context(closing(Rig(broker.address, tmp_path, **given)))


@pytest.fixture
def make_mqtt_rig(tmp_path):
    """Each rig has a Mosquitto of its own, with these lines in its configuration."""
    with ExitStack() as stack:

        def make(*lines, secured=False, **given):
            broker = stack.enter_context(Mosquitto(tmp_path, *lines, secured=secured))
            return stack.enter_context(closing(MqttRig(broker, tmp_path, **given)))

        yield make
