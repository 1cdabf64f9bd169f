"""Using the page as a control room would, in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from streamfilter.base.verdicts import Cause
from streamfilter.report import open_report
from streamfilter.simulation.faults import Fault
from streamfilter.simulation.reactor import SENSORS, run_reactor
from tests.files.samples import as_csv, clean, plant
from tests.report.recordings import START, perfect, write

# The text that a redrawing puts on the timeline.
TIMELINE_TEXT = """() => {
  const pen = document.querySelector("#timeline").getContext("2d"), texts = [];
  pen.fillText = text => texts.push(text);
  document.querySelector("#search").dispatchEvent(new Event("input"));
  delete pen.fillText;
  return texts;
}"""
# For each column of pixels in a plot, the heights at which the cleaned line is drawn.
LINE = """canvas => {
  const {width, height} = canvas;
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  pen.drawImage(canvas, 0, 0);
  const {data} = pen.getImageData(0, 0, width, height);
  const isLine = i => data[i] < 60 && data[i + 2] > 160 && data[i + 3] > 60;
  const heights = x => [...Array(height).keys()].filter(y => isLine(4 * (y * width + x)));
  return [...Array(width).keys()].slice(58).map(heights);
}"""
WAVE = np.sin(np.arange(600) / 10)[:, None]


@pytest.fixture(scope="module")
def fleet_page(tmp_path_factory):
    """The second stream starts 100 rows later."""
    truth, path = run_reactor(600).truth, tmp_path_factory.mktemp("report") / "fleet.html"
    with open_report(path, "fleet") as report:
        for unit, name in enumerate(["north", "south"]):
            faults = [Fault(Cause.OFFSET, unit, 300, 340 - unit, 9.0)]
            times = START + 60.0 * (np.arange(600) + 100 * unit)
            report.add(name, SENSORS, times, *perfect(truth, faults))
    return path


def titles(page):
    return page.locator("article h3")


def test_the_keyboard_opens_an_incident_and_leaves_it(visit, reactor_page):
    page = visit(reactor_page)
    cards = page.locator("article button")
    cards.first.focus()
    page.keyboard.press("Tab")
    expect(cards.nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("article").nth(1)).to_have_class(re.compile("chosen"))
    for _ in range(11):
        page.keyboard.press("Tab")
    expect(page.locator("#health button").first).to_be_focused()


def test_values_are_read_by_keyboard_and_by_a_tap(visit, reactor_page):
    page, truth = visit(reactor_page), run_reactor().truth[:, SENSORS.index("reactor_pressure")]
    canvas, tip = page.locator("#traces canvas").first, page.get_by_role("status")
    canvas.focus()
    for key in "Home", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    expect(tip).to_have_text(f"2026-03-01 00:00:10 cleaned: {truth[2]:g}")
    page.keyboard.press("Escape")
    expect(tip).to_be_hidden()
    canvas.tap()
    expect(tip).to_be_visible()
    expect(tip).to_contain_text(re.compile(r"03:[45]\d:\d\d\scleaned: \d"))


def test_incidents_follow_the_stream_and_search_finds_one(visit, fleet_page):
    page = visit(fleet_page)
    expect(titles(page)).to_have_text([f"Offset on {SENSORS[0]}"])
    page.fill("#search", "sou")
    expect(page.locator("#stream")).to_have_value("south")
    expect(titles(page)).to_have_text([f"Offset on {SENSORS[1]}"])
    expect(page.locator("#traces canvas")).to_have_count(len(SENSORS))
    page.fill("#search", "")
    page.select_option("#stream", "north")
    expect(titles(page)).to_have_text([f"Offset on {SENSORS[0]}"])
    page.get_by_label("All streams").check()
    expect(titles(page)).to_have_count(2)


def test_search_matches_sensors_and_not_prose(visit, reactor_page):
    page = visit(reactor_page)
    page.fill("#search", "expected")
    expect(page.locator("#incidents")).to_have_text("Nothing to report.")
    page.fill("#search", "pump_current")
    expect(titles(page)).to_have_text(["Stuck on pump_current"])
    page.fill("#search", "outlet")
    expect(page.locator("article.event")).to_have_count(1)


def test_two_sensors_are_put_side_by_side(visit, reactor_page):
    page = visit(reactor_page)
    names = page.locator("#traces h3")
    page.fill("#search", "outlet, pump")
    expect(names).to_have_text(["pump_current", "outlet_temp"])
    for name in "outlet_temp", "feed_flow":
        page.fill("#search", name)
        page.locator("#traces .trace", has_text=name).get_by_text("Pin").click()
    page.fill("#search", "")
    assert names.all_inner_texts()[:3] == ["outlet_temp", "feed_flow", "reactor_pressure"]
    page.locator("#traces canvas").first.hover()
    expect(page.locator("#tip")).to_contain_text("feed_flow, cleaned:")


def test_a_wild_value_does_not_flatten_a_trace_and_the_axis_can_be_set(visit, tmp_path):
    values = WAVE.copy()
    values[20] = 1e6
    page = visit(write(tmp_path / "wild.html", "a", *perfect(values)))

    def height():
        return np.ptp(np.concatenate(page.locator("#traces canvas").evaluate(LINE)[100:]))

    page.get_by_role("button", name="Axis").click()
    automatic = height()
    assert automatic > 80
    page.get_by_text("All values").click()
    assert height() < 4
    for end, value in ("min", "-2"), ("max", "2"):
        page.get_by_label(f"{end} of a").fill(value)
        page.keyboard.press("Enter")
    assert height() == pytest.approx(automatic / 2, abs=3)
    page.get_by_text("Automatic").click()
    assert height() == automatic


def test_long_names_are_shown_whole(visit, tmp_path):
    names = [f"ns=2;s={'Site.Area.ProductionLine.' * 6}Bearing{n}" for n in (1, 2)]
    page = visit(write(tmp_path / "names.html", names, *perfect(np.hstack([WAVE, WAVE]))))
    expect(page.locator("#traces h3")).to_have_text(names)
    cut = "e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > e.clientWidth + 1"
    places = page.locator("#traces h3, #traces .label, #health td:first-child, body")
    assert not any(place.evaluate(cut) for place in places.all())


def test_a_hole_in_time_breaks_the_line_and_is_named(visit, tmp_path):
    times = [START + 60 * row + 30 * 86_400 * (row >= 300) for row in range(600)]
    page = visit(write(tmp_path / "hole.html", "a", *perfect(WAVE), times=times))
    page.wait_for_selector("#traces canvas")
    line = page.locator("#traces canvas").evaluate(LINE)
    blank = [x / len(line) for x, heights in enumerate(line[2:-2], 2) if not heights]
    assert blank and blank == pytest.approx([0.5] * len(blank), abs=0.01)
    assert {"30 d", "with no rows", "2026-03-31"} <= {*page.evaluate(TIMELINE_TEXT)}


@pytest.mark.parametrize(
    ("step", "ticks"),
    [
        (7, ["00:10", "2026-03-01", "00:20", "00:30"]),
        (3607, ["2026-03-02", "2026-03-09", "2026-03-16"]),
        (86_400, ["2026-04-01", "2026-07-01", "2026-10-01"]),
    ],
)
def test_epoch_stamps_give_ticks_on_round_times(visit, tmp_path, step, ticks):
    times = [str(1000 * (START + 123 + step * row)) for row in range(600)]
    page = visit(write(tmp_path / "ticks.html", "a", *perfect(WAVE), times=times))
    expect(page.locator("#times")).to_contain_text("2026-03-01 00:02:03 to")
    assert page.evaluate(TIMELINE_TEXT)[: len(ticks)] == ticks


def test_a_card_gives_the_end_and_the_duration(visit, fleet_page):
    notes = visit(fleet_page).locator("article .note")
    expect(notes).to_have_text(["2026-03-01 05:00:00 to 05:39:00", "north · 40 min · 40 readings"])


def test_the_view_outlasts_a_reload_and_a_click_on_a_health_row(visit, fleet_page):
    page = visit(fleet_page)
    page.locator("article").click()
    page.fill("#search", "temp")
    page.locator("#traces .trace", has_text="outlet_temp").get_by_text("Pin").click()
    times, names = page.inner_text("#times"), page.locator("#traces h3").all_inner_texts()
    page.reload()
    expect(page.locator("#times")).to_have_text(times)
    expect(page.locator("#traces h3")).to_have_text(names)
    expect(page.locator("#search")).to_have_value("temp")
    for stream in "north", "south":
        page.locator("#health tr", has_text=f"{stream} · reactor_temp").click()
        expect(page.locator("#stream")).to_have_value(stream)
        expect(page.locator("#traces .chosen h3")).to_have_text("reactor_temp")
        expect(page.locator("#times")).to_have_text(times)
    page.go_back()
    expect(page.locator("#stream")).to_have_value("north")


def test_the_tooltip_speaks_in_the_legends_words(visit, reactor_page):
    page = visit(reactor_page)
    expect(page.locator("#readings span").first).to_be_visible()
    legend, said = page.locator("#readings span, #rows span").all_inner_texts(), set()
    for title in "Offset on feed_flow", "Gap on reactor_temp":
        page.locator("article", has_text=title).click()
        for canvas in "#traces canvas", "#timeline":
            page.locator(canvas).first.hover()
            said |= {line.partition(":")[0] for line in page.inner_text("#tip").splitlines()[1:]}
    words = {word for word in said if not word.startswith("regime")}
    assert words == {"cleaned", "raw", "95% interval", "replaced", "imputed", "repaired"}
    assert words <= {*legend}


def test_dates_are_read_as_the_file_shows_further_down(visit, tmp_path):
    table = plant(600).assign(time=[f"03/{1 + h // 24:02}/2026 {h % 24}:00" for h in range(600)])
    (tmp_path / "in.csv").write_text(as_csv(table), "utf-8")
    clean(tmp_path / "in.csv", "--report", str(tmp_path / "page.html"))
    times = visit(tmp_path / "page.html").locator("#times")
    expect(times).to_have_text("2026-03-01 00:00:00 to 2026-03-25 23:00:00")
