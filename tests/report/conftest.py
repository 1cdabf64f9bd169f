import pytest
from playwright.sync_api import expect

from streamfilter.simulation.reactor import SENSORS, run_reactor
from tests.report.browser import chromium
from tests.report.recordings import START, perfect, write
from tests.support import require

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium(require("chromium", "apt install chromium")) as context:
        yield context


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on a script error or on any request beyond the page."""
    page, complaints, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not complaints
    assert len({url.partition("#")[0] for url in requests if not url.startswith("blob:")}) == 1


@pytest.fixture(scope="module")
def reactor_page(tmp_path_factory):
    plant = run_reactor()
    times = [1000 * (START + 5 * row) for row in range(len(plant.truth))]
    path = tmp_path_factory.mktemp("report") / "reactor.html"
    return write(path, SENSORS, *perfect(plant.truth, plant.faults, plant.event), times=times)
