// Builds the lists and answers the user. Names from the data only ever become text nodes.

const FEWEST_ROWS = 12;
const KINDS = { fault: "Faults", event: "Events", doubt: "Doubts" };

const $ = (selector) => document.querySelector(selector);
const view = { stream: report.streams[0], from: 0, to: 0 };
const manyStreams = report.streams.length > 1;
const worst = Math.max(report.sensors[0]?.trouble ?? 0, 0.05); // fills a meter
let chosen = []; // the columns lifted to the top of the traces
let kind = "";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const note = (...children) => element("p", { className: "note" }, ...children);
const streamName = (stream) => stream.name || "(no key)";
const causesOf = (sensor) => sensor.causes.map((code) => report.words.cause[code]).join(", ");
const isSought = (text) => text.toLowerCase().includes($("#search").value.trim().toLowerCase());

function meter(sensor) {
  const bar = element("span", { style: `width: ${Math.ceil((100 * sensor.trouble) / worst)}%` });
  return [element("span", { className: "meter" }, bar), percent(sensor.trouble)];
}

/** Fills a list a page at a time, and closes it with `ending`. */
function paged(list, items, size, make, ending, wrap = (end) => end) {
  const extend = (start) => {
    list.append(...items.slice(start, start + size).map(make));
    const left = items.length - start - size;
    if (left <= 0 && !ending) return;
    const onclick = () => (end.remove(), extend(start + size), draw());
    const more = element("button", { onclick }, `Show more (${whole(left)} left)`);
    const end = wrap(element("div", { className: "end note" }, left > 0 ? more : ending));
    list.append(end);
  };
  list.replaceChildren();
  extend(0);
}

function draw() {
  drawTimeline($("#timeline"), view);
  for (const canvas of document.querySelectorAll("#traces canvas")) drawTrace(canvas, view, canvas.sensor);
  $("#range").textContent = `Rows ${whole(view.from + 1)} to ${whole(view.to)}`;
}

function zoom(from, to) {
  const rows = Math.min(Math.max(Math.round(to - from), FEWEST_ROWS), view.stream.rows);
  view.from = Math.min(Math.max(Math.round((from + to - rows) / 2), 0), view.stream.rows - rows);
  view.to = view.from + rows;
  draw();
}

/** Moves the view's ends by shares of its width. */
function nudge(from, to) {
  zoom(view.from + from * (view.to - view.from), view.to + to * (view.to - view.from));
}

function show(stream, columns = [], from = 0, to = stream.rows) {
  [view.stream, chosen, $("#stream").value] = [stream, columns, stream.id];
  listTraces();
  listRegimes();
  zoom(from, to);
}

function reveal(...place) {
  show(...place);
  const { top } = $("#trends").getBoundingClientRect();
  if (top < 0) scrollBy(0, top - 12);
}

function makeZoomable(canvas) {
  const rowAt = (x) => view.from + ((x - GUTTER) / (canvas.clientWidth - GUTTER)) * (view.to - view.from);
  const within = (event) => Math.min(Math.max(event.offsetX, GUTTER), canvas.clientWidth - 0.01);
  let anchor = null;
  const release = () => ([anchor, canvas.style.background, $("#tip").hidden] = [null, "", true]);
  canvas.onpointerdown = (event) => ((anchor = within(event)), canvas.setPointerCapture(event.pointerId));
  canvas.onpointermove = (event) => {
    const x = within(event);
    const [left, right] = [Math.min(anchor ?? x, x), Math.max(anchor ?? x, x) + 1];
    canvas.style.background = `linear-gradient(90deg, #0000 ${left}px, #8894a655 0 ${right}px, #0000 0)`;
    const tip = Object.assign($("#tip"), { hidden: false, textContent: readout(view, canvas.sensor, rowAt(x)).join("\n") });
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  };
  canvas.onpointerup = (event) => {
    const ends = [anchor ?? within(event), within(event)].sort((a, b) => a - b);
    release();
    if (ends[1] - ends[0] > 4) zoom(...ends.map(rowAt));
  };
  canvas.onpointerleave = canvas.onpointercancel = release;
  canvas.ondblclick = () => zoom(0, view.stream.rows);
  return canvas;
}

function listTraces() {
  const place = (sensor) => chosen.indexOf(sensor.column) + 1 || chosen.length + 1;
  const sensors = report.sensors
    .filter((sensor) => sensor.stream === view.stream.id && (isSought(sensor.name) || chosen.includes(sensor.column)))
    .sort((a, b) => place(a) - place(b));
  const make = (sensor) => {
    const facts = sensor.trouble ? [note(...meter(sensor), " bad"), note(causesOf(sensor))] : [note("no faults")];
    return element(
      "div",
      { className: chosen.includes(sensor.column) ? "trace chosen" : "trace" },
      element("div", { className: "label" }, element("h3", { title: sensor.name }, sensor.name), ...facts),
      makeZoomable(element("canvas", { sensor, role: "img", ariaLabel: `Trace of ${sensor.name}` })),
    );
  };
  paged($("#traces"), sensors, 10, make, sensors.length ? "" : "No sensor of this stream has such a name.");
}

function listIncidents() {
  const byTime = (a, b) => a.start - b.start || a.stream - b.stream;
  const incidents = report.incidents
    .filter((incident) => (!kind || incident.kind === kind) && isSought(`${incident.title} ${incident.reason}`))
    .sort($("#order").value === "time" ? byTime : (a, b) => b.weight - a.weight);
  const make = (incident) => {
    const stream = streams.get(incident.stream);
    const margin = Math.max((incident.stop - incident.start) * 0.6, 30);
    const onclick = () => {
      $("article.chosen")?.classList.remove("chosen");
      card.classList.add("chosen");
      reveal(stream, incident.columns, incident.start - margin, incident.stop + margin);
    };
    const facts = [...(manyStreams ? [streamName(stream)] : []), timeAt(stream, incident.start), incident.outcome];
    const card = element(
      "article",
      { className: incident.kind, tabIndex: 0, onclick, onkeydown: (event) => event.key === "Enter" && onclick() },
      element("h3", {}, element("i", { className: "dot" }), incident.title),
      note(facts.join(" · ")),
      element("p", {}, incident.reason),
    );
    return card;
  };
  const count = (name) => report.incidents.filter((incident) => incident.kind === name).length + report.unlisted[name];
  const unlisted = report.unlisted[kind] ?? Object.values(report.unlisted).reduce((a, b) => a + b);
  const ending = unlisted ? `${counted(unlisted, "smaller incident")} can be seen in the traces only.` : "";
  paged($("#incidents"), incidents, 50, make, ending || (incidents.length ? "" : "Nothing to report."));
  const buttons = Object.entries({ "": "All", ...KINDS }).map(([name, label]) => {
    const onclick = () => ((kind = name), listIncidents());
    return element("button", { onclick, ariaPressed: name === kind }, name ? `${label} ${whole(count(name))}` : label);
  });
  $("#kinds").replaceChildren(...buttons);
}

function listHealth() {
  const fullName = (sensor) => (manyStreams ? `${streamName(streams.get(sensor.stream))} · ` : "") + sensor.name;
  const ahead = ([period, expected, low, high]) =>
    `${whole(expected)} (${whole(low)} to ${whole(high)}) in ${whole(period)}`;
  const make = (sensor) => {
    const cells = [
      fullName(sensor),
      meter(sensor),
      causesOf(sensor),
      ...[sensor.downtime, sensor.incidents, sensor.failures, sensor.mttr, sensor.mtbf].map((n) => (n === null ? "–" : whole(n))),
      sensor.forecast && sensor.downtime ? ahead(sensor.forecast) : "–",
      sensor.down_for ? element("b", {}, `bad for ${whole(sensor.down_for)}`) : "good",
    ];
    const onclick = () => reveal(streams.get(sensor.stream), [sensor.column]);
    return element("tr", { onclick }, ...cells.map((cell) => element("td", {}, ...[cell].flat())));
  };
  const unlisted = report.sensorCount - report.sensors.length;
  const ending = unlisted ? `${counted(unlisted, "less troubled sensor")} did not fit on this page.` : "";
  const wrap = (end) => element("tr", {}, element("td", { colSpan: 10 }, end));
  paged($("#health tbody"), report.sensors.filter((sensor) => isSought(fullName(sensor))), 12, make, ending, wrap);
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
      note(`${percent(rows / view.stream.rows)} of the rows${manyStreams ? ` of ${streamName(view.stream)}` : ""}`),
      ...(traits.length ? traits.map(trait) : [element("p", {}, "Every sensor is near its usual level.")]),
    ),
  );
  $("#regimes .cards").replaceChildren(...(cards.length ? cards : [note("No model was fitted yet.")]));
}

if (view.stream) {
  const byTrouble = [...report.streams].sort((a, b) => b.trouble - a.trouble);
  $("#stream").append(...byTrouble.map((stream) => new Option(`${streamName(stream)} (${percent(stream.trouble)} bad)`, stream.id)));
  $("#stream").hidden = !manyStreams;
  $("#stream").onchange = () => show(streams.get(+$("#stream").value));
  $("#search").oninput = () => ((chosen = []), listTraces(), listIncidents(), listHealth(), draw());
  $("#order").onchange = listIncidents;
  $("#earlier").onclick = () => nudge(-0.5, -0.5);
  $("#later").onclick = () => nudge(0.5, 0.5);
  $("#closer").onclick = () => nudge(0.25, -0.25);
  $("#further").onclick = () => nudge(-0.5, 0.5);
  $("#whole").onclick = () => zoom(0, view.stream.rows);
  makeZoomable($("#timeline"));
  $("main").hidden = false;
  listIncidents();
  listHealth();
  show(view.stream);
  new ResizeObserver(draw).observe($("#timeline"));
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}
