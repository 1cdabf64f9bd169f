// Builds the lists and answers the user. Names from the data only ever become text nodes.

const KINDS = { "": "All", fault: "Faults", event: "Events", doubt: "Doubts", outage: "Outages" };

const manyStreams = report.streams.length > 1;
const worst = Math.max(report.sensors[0]?.badShare ?? 0, 0.05); // fills a meter

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const note = (...children) => element("p", { className: "note" }, ...children);
const button = (text, onclick, properties) => element("button", { onclick, ...properties }, text);
const breakable = (name) => name.split(/(?<=[./;:_])/).flatMap((part) => [part, element("wbr")]);
const streamName = (name) => name || "(no key)";
const causesOf = (sensor) => sensor.causes.map((code) => wordOf("cause", code)).join(", ");

function meter(sensor) {
  const bar = element("span", { style: `width: ${Math.ceil((100 * sensor.badShare) / worst)}%` });
  return [element("span", { className: "meter" }, bar), percent(sensor.badShare)];
}

/** Fills a list a page at a time, and closes it with `ending`. */
function paged(list, items, size, make, ending, wrap = (end) => end) {
  const extend = (start) => {
    list.append(...items.slice(start, start + size).map(make));
    const left = items.length - start - size;
    if (left <= 0 && !ending) return;
    const onclick = () => (end.remove(), extend(start + size), focusFrom(start + size), draw());
    const more = element("button", { onclick }, `Show more (${whole(left)} left)`);
    const end = wrap(element("div", { className: "end note" }, left > 0 ? more : ending));
    list.append(end);
  };
  const focusFrom = (i) => list.children[i].querySelector("button").focus({ preventScroll: true });
  list.replaceChildren();
  extend(0);
}

function draw() {
  hideCursor();
  drawTimeline($("#timeline"), view);
  for (const canvas of document.querySelectorAll("#traces canvas")) {
    canvas.onrange(drawTrace(canvas, view, canvas.sensor, axisOf(canvas.sensor)));
  }
  const timed = !isNaN(secondsAt(view.stream, view.from));
  $("#range").textContent = `Rows ${whole(view.from + 1)} to ${whole(view.to)}`;
  $("#times").textContent = timed ? timeSpan(view.stream, view.from, view.to - 1) : "";
}

/** Saves the view, makes the given lists again, and draws. */
function update(lists = [], asStep = false) {
  saveView(asStep);
  for (const list of lists) list();
  draw();
}

function zoom(from, to) {
  setRows(from, to);
  update();
}

/** Moves the view's ends by shares of its width. */
function nudge(from, to) {
  zoom(view.from + from * (view.to - view.from), view.to + to * (view.to - view.from));
}

/** Lifts these sensors to the top of the traces, and brings those into sight. */
function reveal(stream, sensors, incident) {
  const lists = stream === view.stream || view.everyStream ? [] : [listIncidents];
  setStream(stream);
  Object.assign(view, { chosen: sensors, incident: incident?.id ?? "" });
  if (incident) {
    const margin = Math.max((incident.end - incident.start) * 0.6, 30);
    setRows(incident.start - margin, incident.end + 1 + margin);
  }
  update([listStreams, listTraces, listRegimes, ...lists, markIncident], true);
  const { top } = $("#trends").getBoundingClientRect();
  if (top < 0) scrollBy(0, top - 12);
}

function axisControls(sensor, canvas) {
  const [min, max] = ["min", "max"].map((end) =>
    element("input", { type: "number", step: "any", className: end, value: axisOf(sensor)?.[end] ?? "", ariaLabel: `${end} of ${sensor.name}` }),
  );
  const apply = (axis) => (setAxis(sensor, axis), update());
  const typed = (input) => (input.value === "" ? undefined : +input.value);
  const reset = (axis) => () => ((min.value = max.value = ""), apply(axis));
  min.onchange = max.onchange = () => apply({ min: typed(min), max: typed(max) });
  canvas.onrange = ([low, high]) => ([min.placeholder, max.placeholder] = [low, high].map((end) => (isNaN(end) ? "" : decimal(end, (high - low) / 100))));
  const controls = ["Values from", min, "to", max, button("All values", reset({ all: true })), button("Automatic", reset())];
  return element("div", { className: "axis note", hidden: !axisOf(sensor) }, ...controls);
}

function traceRow(sensor) {
  const canvas = withCursor(element("canvas", { sensor, role: "application", ariaLabel: `Trace of ${sensor.name}. Arrow keys read its values.` }), zoom);
  const [axis, pinned] = [axisControls(sensor, canvas), view.pinned.includes(sensor.name)];
  const pin = () => {
    view.pinned = pinned ? view.pinned.filter((name) => name !== sensor.name) : [...view.pinned, sensor.name];
    update([listTraces]);
    [...document.querySelectorAll("#traces .trace")].find((row) => row.sensor === sensor)?.querySelector(".pin").focus({ preventScroll: true });
  };
  const toggle = ({ target }) => {
    axis.hidden = !axis.hidden;
    target.ariaExpanded = !axis.hidden;
  };
  const label = element(
    "div",
    { className: "label" },
    element("h3", {}, ...breakable(sensor.name)),
    ...(sensor.badShare ? [note(...meter(sensor), " bad"), note(causesOf(sensor))] : [note("no faults")]),
    element(
      "span",
      { className: "buttons" },
      button("Pin", pin, { className: "pin", ariaPressed: pinned, title: "Keep at the top, beside other pinned sensors" }),
      button("Axis", toggle, { ariaExpanded: !axis.hidden, title: "Change the value axis" }),
    ),
  );
  const className = `trace${pinned ? " pinned" : ""}${view.chosen.includes(sensor.name) ? " chosen" : ""}`;
  return element("div", { className, sensor }, label, canvas, axis);
}

function listTraces() {
  const lifted = [...view.pinned, ...view.chosen];
  const place = (sensor) => lifted.indexOf(sensor.name) + 1 || lifted.length + 1;
  const sensors = report.sensors
    .filter(({ stream, name }) => stream === view.stream.name && (isSought(stream, name) || lifted.includes(name)))
    .sort((a, b) => place(a) - place(b));
  paged($("#traces"), sensors, Math.max(view.pinned.length + 2, 10), traceRow, sensors.length ? "" : "No sensor or stream has such a name.");
}

const soughtStreams = () => new Set(report.sensors.filter(({ stream, name }) => isSought(stream, name)).map(({ stream }) => stream));

function listStreams() {
  const sought = soughtStreams().add(view.stream.name);
  const listed = report.streams.filter(({ name }) => sought.has(name)).sort((a, b) => b.badShare - a.badShare);
  $("#stream").replaceChildren(...listed.map(({ name, badShare }) => new Option(`${streamName(name)} (${percent(badShare)} bad)`, name)));
  $("#stream").value = view.stream.name;
}

function titleOf({ kind, cause, sensors }) {
  if (kind === "event") return "Process event";
  if (kind === "outage") return "Outage of the whole stream";
  const names = sensors.length > 2 ? counted(sensors.length, "sensor") : sensors.join(" and ") || "the readings";
  const what = cause ?? kind;
  return `${what[0].toUpperCase()}${what.slice(1)} ${cause ? "on" : "about"} ${names}`;
}

function incidentCard(incident) {
  const { kind, sensors, start, end } = incident;
  const stream = streams.get(incident.stream);
  const size = kind === "fault" ? [counted(incident.readings, "reading")] : [];
  const facts = [...(manyStreams ? [streamName(stream.name)] : []), durationOf(stream, start, end), ...size];
  const more = sensors.length > 8 ? ` and ${whole(sensors.length - 8)} more` : "";
  return element(
    "article",
    { className: kind, incident, onclick: () => reveal(stream, sensors, incident) },
    element("h3", {}, element("button", { className: "plain" }, element("i", { className: "dot" }), ...breakable(titleOf(incident)))),
    note(timeSpan(stream, start, end)),
    note(facts.join(" · ")),
    ...(kind === "event" || sensors.length > 2 ? [note(sensors.slice(0, 8).join(", ") + more)] : []),
    element("p", {}, incident.reason),
  );
}

function markIncident() {
  for (const card of document.querySelectorAll("article")) card.classList.toggle("chosen", card.incident.id === view.incident);
}

function listIncidents() {
  const sought = report.incidents.filter(
    ({ stream, sensors }) =>
      (view.everyStream ? streams.has(stream) : stream === view.stream.name) && (isSought(stream) || sensors.some((name) => isSought(stream, name))),
  );
  const ofKind = (kind) => sought.filter((incident) => !kind || incident.kind === kind);
  const when = ({ stream, start }) => secondsAt(streams.get(stream), start) || start;
  const incidents = view.order === "time" ? ofKind(view.kind).sort((a, b) => when(a) - when(b)) : ofKind(view.kind);
  const unlisted = report.unlisted[view.kind] ?? Object.values(report.unlisted).reduce((a, b) => a + b);
  const ending = unlisted ? `${counted(unlisted, "smaller incident")}${manyStreams ? ", of all streams," : ""} can be seen in the traces only.` : "";
  paged($("#incidents"), incidents, 50, incidentCard, ending || (incidents.length ? "" : "Nothing to report."));
  for (const tab of $("#kinds").children) {
    Object.assign(tab, { textContent: `${KINDS[tab.value]} ${whole(ofKind(tab.value).length)}`, ariaPressed: tab.value === view.kind });
  }
  markIncident();
}

function listHealth() {
  const ahead = ([period, expected, low, high]) =>
    `${whole(expected)} (${whole(low)} to ${whole(high)}) in ${whole(period)}`;
  const make = (sensor) => {
    const cells = [
      element("button", { className: "plain" }, (manyStreams ? `${streamName(sensor.stream)} · ` : "") + sensor.name),
      meter(sensor),
      causesOf(sensor),
      ...[sensor.downtime, sensor.incidents, sensor.failures, sensor.mttr, sensor.mtbf].map((n) => (n === null ? "–" : whole(n))),
      sensor.forecast && sensor.downtime ? ahead(sensor.forecast) : "–",
      sensor.down_for ? element("b", {}, `bad for ${whole(sensor.down_for)}`) : "good",
    ];
    const onclick = () => reveal(streams.get(sensor.stream), [sensor.name]);
    return element("tr", { onclick }, ...cells.map((cell) => element("td", {}, ...[cell].flat())));
  };
  const unlisted = report.sensorCount - report.sensors.length;
  const ending = unlisted ? `${counted(unlisted, "sensor")} with fewer bad readings did not fit on this page.` : "";
  const wrap = (end) => element("tr", {}, element("td", { colSpan: 10 }, end));
  paged($("#health tbody"), report.sensors.filter(({ stream, name }) => isSought(stream, name)), 12, make, ending, wrap);
}

function listLegend() {
  const entry = (className, word) => element("span", {}, element("i", { className }), word.replace("_", " "));
  const entries = (tones, shape) => Object.entries(tones).map(([word, name]) => entry(`${shape} ${name}`, word));
  $("#readings").append(entry("line", WORDS.cleaned), entry("dot fault", WORDS.raw), entry("line estimate", WORDS.estimate), entry("band", WORDS.interval), ...entries(FLAG_TONES, "strip"));
  $("#rows").append(entry("block calm", "ok"), ...entries(STATUS_TONES, "block"));
}

function listRegimes() {
  const trait = ({ sensor, mean, usual }) => {
    const word = (value) => decimal(value, (mean - usual) / 2);
    return element("p", {}, `${mean > usual ? "▲" : "▼"} ${sensor}: ${word(mean)} `, element("span", { className: "note" }, `(overall ${word(usual)})`));
  };
  const cards = view.stream.regimes.map(({ number, rows, traits }) =>
    element(
      "div",
      { style: `--tone: ${regimeColour(number)}` },
      element("h3", {}, `Regime ${number}`),
      note(`${percent(rows / view.stream.rows)} of the rows${manyStreams ? ` of ${streamName(view.stream.name)}` : ""}`),
      ...(traits.length ? traits.map(trait) : [element("p", {}, "Every sensor is near its usual level.")]),
    ),
  );
  $("#regimes .cards").replaceChildren(...(cards.length ? cards : [note("No model was fitted yet.")]));
}

const LISTS = [listStreams, listTraces, listIncidents, listHealth, listRegimes];

function search() {
  Object.assign(view, { search: $("#search").value, chosen: [] });
  const sought = soughtStreams();
  if (sought.size && !sought.has(view.stream.name)) setStream(streams.get([...sought][0]));
  update(LISTS);
}

function showSavedView() {
  restoreView();
  [$("#search").value, $("#order").value, $("#every input").checked] = [view.search, view.order, view.everyStream];
  for (const list of LISTS) list();
  draw();
}

if (report.streams.length) {
  const choose = (choice) => (Object.assign(view, choice), update([listIncidents]));
  $("#stream").hidden = $("#every").hidden = !manyStreams;
  $("#search").placeholder = manyStreams ? "Find sensors or streams" : "Find sensors";
  $("#stream").onchange = () => (setStream(streams.get($("#stream").value)), update([listTraces, listIncidents, listRegimes]));
  $("#search").oninput = search;
  $("#order").onchange = () => choose({ order: $("#order").value });
  $("#every input").onchange = ({ target }) => choose({ everyStream: target.checked });
  $("#kinds").append(...Object.keys(KINDS).map((kind) => button("", () => choose({ kind }), { value: kind })));
  $("#earlier").onclick = () => nudge(-0.5, -0.5);
  $("#later").onclick = () => nudge(0.5, 0.5);
  $("#closer").onclick = () => nudge(0.25, -0.25);
  $("#further").onclick = () => nudge(-0.5, 0.5);
  $("#whole").onclick = () => zoom(0, view.stream.rows);
  withCursor($("#timeline"), zoom);
  $("main").hidden = false;
  listLegend();
  showSavedView();
  addEventListener("popstate", showSavedView);
  new ResizeObserver(draw).observe($("#timeline"));
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}
