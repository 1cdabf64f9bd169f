"""The page, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from streamfilter.base.verdicts import Cause, Flag
from streamfilter.report import open_report
from streamfilter.simulation.faults import Fault
from streamfilter.simulation.reactor import SENSORS, run_reactor
from tests.report.recordings import START, perfect, write

# Where the fault colour shows in the upper third of a canvas, as shares of the plot's width.
HIGH_MARKS = """canvas => {
  const {width, height} = canvas;
  const {data} = canvas.getContext("2d").getImageData(0, 0, width, height / 3);
  const red = new Set();
  for (let i = 0; i < data.length; i += 4)
    if (data[i] > 180 && data[i + 2] < 80 && data[i + 3] > 200) red.add(i / 4 % width);
  return [...red].filter(x => !red.has(x - 1)).map(x => (x + 1 - 58) / (width - 58));
}"""


def test_the_page_gives_the_verdict_the_ranking_and_the_reasons(visit, reactor_page):
    page = visit(reactor_page)
    expect(page.locator("h1")).to_have_text(
        "2.6% of the readings were faulty or missing, with reactor_pressure the worst sensor; "
        "1 process event was passed on."
    )
    expect(page.locator("#traces h3").first).to_have_text("reactor_pressure")
    expect(page.locator("article")).to_have_count(12)
    event = page.locator("article.event")
    expect(event).to_contain_text("2026-03-01 05:41:40 to 05:56:35")
    expect(event).to_contain_text("4 sensors moved together")
    stuck = page.locator("article", has_text="Stuck on pump_current")
    expect(stuck).to_contain_text("13 min 20 s · 160 readings")
    expect(stuck).to_contain_text("The readings were replaced.")
    cells = page.locator("#health tr", has_text="reactor_temp").locator("td").all_inner_texts()
    assert cells[1:8] == ["2.5%", "gain, gap", "150", "2", "2", "75", "2,925"]
    expect(page.locator("#regimes .cards > div").last).to_contain_text("▲ feed_flow")


def test_dragging_zooms_and_an_incident_leads_to_its_rows(visit, reactor_page):
    page = visit(reactor_page)
    canvas = page.locator("#traces canvas").first
    box = canvas.bounding_box()
    half = 58 + (box["width"] - 58) / 2
    canvas.drag_to(canvas, source_position={"x": 9, "y": 9}, target_position={"x": half, "y": 9})
    first, last = page.locator("#range").inner_text().replace(",", "").split()[1::2]
    assert (int(first), int(last)) == (1, pytest.approx(3000, abs=10))
    page.click("#whole")
    expect(page.locator("#range")).to_have_text("Rows 1 to 6,000")

    page.locator("article", has_text="Spike on inlet_temp").click()
    expect(page.locator("#traces h3").first).to_have_text("inlet_temp")
    canvas.hover(position={"x": half, "y": 40})
    plant = run_reactor()
    for line in (
        "04:55:50",
        f"raw: {plant.readings[3550, 3]:g}",
        f"cleaned: {plant.truth[3550, 3]:g}",
    ):
        expect(page.locator("#tip")).to_contain_text(line)


def test_a_gap_that_sensors_share_is_one_incident(visit, tmp_path):
    faults = [Fault(Cause.GAP, sensor, 100, 120) for sensor in range(6)]
    page = visit(write(tmp_path / "gap.html", SENSORS, *perfect(run_reactor(300).truth, faults)))
    expect(page.locator("article")).to_contain_text("Gap on 6 sensors")
    expect(page.locator("#kinds button").nth(1)).to_have_text("Faults 1")


def test_names_are_text(visit, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "</script><b>$title", "<!-- \"'&amp; ü"]
    truth = run_reactor(400).truth[:, :3]
    faults = [Fault(Cause.OFFSET, sensor, 300, 330 - sensor, 9.0) for sensor in range(3)]
    path = tmp_path / "names.html"
    marked = {"times": [names[1]] * 400, "streams": names[:2], "title": "</title>" + names[0]}
    page = visit(write(path, names, *perfect(truth, faults), **marked))
    expect(page.locator("#traces h3")).to_have_text(names)
    expect(page.locator("h1")).to_contain_text(f"{names[0]} in {names[0]}")
    assert page.title().startswith("</title>" + names[0])
    assert page.locator("img, main b").count() == 0


def test_a_million_rows_fit_and_keep_every_spike(visit, tmp_path):
    rows, spikes = 1_000_000, range(7_001, 1_000_000, 20_011)
    truth = np.random.default_rng(0).normal(size=(rows, 4))  # noise does not compress
    faults = [Fault(Cause.SPIKE, 2, row, row + 1, 20.0) for row in spikes]
    path = write(tmp_path / "long.html", "abcd", *perfect(truth, faults))
    assert path.stat().st_size < 10_000_000
    page = visit(path)
    expect(page.locator("#traces h3").first).to_have_text("c")
    marks = sorted(page.locator("#traces canvas").first.evaluate(HIGH_MARKS))
    assert marks == pytest.approx([row / rows for row in spikes], abs=0.004)


def test_five_hundred_sensors_fit_and_any_can_be_found(visit, tmp_path):
    truth = np.random.default_rng(0).normal(size=(2400, 500))
    faults = [Fault(Cause.NOISE, sensor, 0, 2400, 1e3) for sensor in range(0, 500, 2)]
    path = write(tmp_path / "wide.html", [f"tag{i}" for i in range(500)], *perfect(truth, faults))
    assert path.stat().st_size < 10_000_000
    page = visit(path)
    page.locator("#traces .end button").click()
    expect(page.locator("#traces canvas")).to_have_count(20)
    page.fill("#search", "TAG499")
    expect(page.locator("#traces h3")).to_have_text(["tag499"])


def test_streams_are_ranked_and_can_be_chosen(visit, tmp_path):
    truth = run_reactor(300).truth
    with open_report(tmp_path / "fleet.html", "fleet") as report:
        for unit in range(300):
            faults = [Fault(Cause.GAP, 1, 250, 280)] * (unit == 270)
            report.add(f"unit{unit}", SENSORS, None, *perfect(truth, faults))
    page = visit(tmp_path / "fleet.html")
    expect(page.locator("h1")).to_contain_text("all on feed_pressure in unit270")
    expect(page.locator("#stream option").first).to_contain_text("unit270")
    expect(page.locator("article")).to_contain_text("row 251 to 280unit270 · 30 rows · 30 readings")
    page.select_option("#stream", index=1)
    expect(page.locator("#traces .label").first).to_contain_text("no faults")


@pytest.mark.parametrize("rows", [1, 500])
def test_a_recording_without_faults_says_so(visit, tmp_path, rows):
    truth = np.column_stack([np.arange(rows) + 1e15, np.zeros(rows), np.full(rows, np.nan)])
    page = visit(write(tmp_path / "calm.html", "abc", *perfect(truth)))
    expect(page.locator("h1")).to_have_text(f"No sensor fault was found in {2 * rows:,} readings.")
    expect(page.locator("#incidents")).to_have_text("Nothing to report.")
    expect(page.locator("#traces canvas")).to_have_count(3)


def test_no_rows_give_a_page_that_says_so(visit, tmp_path):
    with open_report(tmp_path / "empty.html", "empty"):
        pass
    page = visit(tmp_path / "empty.html")
    expect(page.locator("h1")).to_have_text("There were no sensor readings to judge.")


def test_an_estimate_is_drawn_and_an_outage_is_listed(visit, tmp_path):
    truth = run_reactor(300).truth[:, :1]
    raw, verdicts = perfect(truth.copy(), [Fault(Cause.OFFSET, 0, 100, 200, 9.0)])
    verdicts.flag[100:200], verdicts.estimate[100:200] = Flag.SUSPECT, truth[100:200]
    verdicts.value[:] = raw
    times = [START + row + 7200 * (row >= 250) for row in range(300)]
    page = visit(write(tmp_path / "kept.html", "a", raw, verdicts, times=times))
    expect(page.locator("article.outage")).to_contain_text("No record came for 2:00:01.")
    canvas = page.locator("#traces canvas")
    canvas.focus()
    canvas.press("ArrowRight")
    expect(page.locator("#tip")).to_contain_text(f"estimate: {truth[151, 0]:g}")
    green = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
      .data.filter((g, i, d) => i % 4 == 1 && g > d[i - 1] + 50 && g > d[i + 1] + 50).length"""
    assert canvas.evaluate(green) > 100
