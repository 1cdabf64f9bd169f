// What the user has chosen. It is kept in the address, for a reload, the Back button or a link.

const FEWEST_ROWS = 12;
const FIRST_VIEW = { search: "", kind: "", order: "size", everyStream: false, incident: "", chosen: [], pinned: [], axes: [] };
const view = {}; // also `stream`, and the rows `from` and `to`

function restoreView() {
  let saved = {};
  try {
    saved = JSON.parse(decodeURIComponent(location.hash.slice(1))) ?? {};
  } catch {} // no view is saved, or the link was cut short
  for (const [name, first] of Object.entries(FIRST_VIEW)) {
    view[name] = saved[name]?.constructor === first.constructor ? saved[name] : structuredClone(first);
  }
  view.stream = streams.get(saved.stream) ?? report.streams[0];
  setRows(+saved.from || 0, +saved.to || view.stream.rows);
}

/** With `asStep`, the Back button returns to the view before. */
function saveView(asStep) {
  const hash = `#${encodeURIComponent(JSON.stringify({ ...view, stream: view.stream.name }))}`;
  history[asStep ? "pushState" : "replaceState"](null, "", hash);
}

function setRows(from, to) {
  const rows = Math.min(Math.max(Math.round(to - from), FEWEST_ROWS), view.stream.rows);
  view.from = Math.min(Math.max(Math.round((from + to - rows) / 2), 0), view.stream.rows - rows);
  view.to = view.from + rows;
}

/** Another stream is shown over the same time, or else over the same rows. */
function setStream(stream) {
  if (stream === view.stream) return;
  const { from, to, stream: before } = view;
  const ends = [from, to - 1].map((row) => rowNear(stream, secondsAt(before, row)) ?? row);
  Object.assign(view, { stream, chosen: [], incident: "" });
  if (to - from === before.rows) setRows(0, stream.rows);
  else setRows(Math.min(...ends), Math.max(...ends) + 1);
}

/** Commas part what is sought. Each word of a part must be in the stream's or the sensor's name. */
function isSought(stream, sensor = "") {
  const parts = view.search.toLowerCase().split(",").filter((part) => part.trim());
  const name = `${stream} ${sensor}`.toLowerCase();
  return !parts.length || parts.some((part) => part.split(" ").every((word) => name.includes(word)));
}

const axisOf = (sensor) => view.axes.find((axis) => axis?.sensor === sensor.name);

function setAxis(sensor, axis) {
  view.axes = view.axes.filter((other) => other !== axisOf(sensor));
  if (axis) view.axes.push({ sensor: sensor.name, ...axis });
}
