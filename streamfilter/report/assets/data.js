// Unpacks what page.py and traces.py stored, and words its numbers.

const TIMELINE = ["status", "regime"];
const TRACE = ["min", "max", "rawMin", "rawMax", "estimateMin", "estimateMax", "low", "high", "mark"];

async function inflate(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

function interleave(planes) {
  const count = planes.length / 4;
  return new Float32Array(planes.map((_, i) => planes[(i & 3) * count + (i >> 2)]).buffer);
}

const report = await (await inflate("content")).json();
const packed = interleave(new Uint8Array(await (await inflate("numbers")).arrayBuffer()));
const streams = new Map(report.streams.map((stream) => [stream.name, stream]));

/** Bucket i holds the rows from `edges[i]` up to `edges[i + 1]`. */
function unpack({ at, buckets }, names) {
  const [widths, ...series] = ["widths", ...names].map((_, i) =>
    Float64Array.from(packed.subarray(at + i * buckets, at + (i + 1) * buckets)),
  );
  const edges = new Float64Array(buckets + 1);
  widths.forEach((width, i) => (edges[i + 1] = edges[i] + width));
  return { edges, ...Object.fromEntries(names.map((name, i) => [name, series[i]])) };
}

function timelineOf(stream) {
  return (stream.unpacked ??= unpack(stream.timeline, TIMELINE));
}

function traceOf(sensor) {
  if (sensor.unpacked) return sensor.unpacked;
  const trace = unpack(sensor.trace, TRACE);
  for (const i of [1, 3, 5]) trace[TRACE[i]] = trace[TRACE[i]].map((max, at) => (isNaN(max) ? trace[TRACE[i - 1]][at] : max));
  for (const name of TRACE.slice(0, 8)) trace[name] = trace[name].map((v) => v + sensor.trace.origin);
  trace.flag = Array.from(trace.mark, (mark) => report.words.flag[Math.floor(mark / 100)]);
  return (sensor.unpacked = trace);
}

/** The bucket that holds a row. */
function bucketAt(edges, row) {
  let [low, high] = [0, edges.length - 2];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edges[middle] <= row) low = middle;
    else high = middle - 1;
  }
  return low;
}

const wordOf = (kind, code) => (report.words[kind][code] ?? "").replace("_", " ");
const whole = (value) => Math.round(value).toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 1e-4 ? "<0.01%" : `${+(100 * share).toFixed(share < 0.01 ? 2 : 1)}%`);

/** A value, with the digits needed to tell it from one that is `step` away. */
function decimal(value, step = value / 1e4) {
  if (Math.abs(value) >= 1e38) return value > 0 ? "∞" : "−∞";
  if (Math.abs(value) < Math.abs(step) / 1e3 || value === 0) return "0";
  const digits = Math.ceil(Math.log10(Math.abs(value / step))) + 1;
  const rounded = +value.toPrecision(Math.min(Math.max(digits, 1), 15));
  return Math.abs(rounded) >= 1e12 || Math.abs(rounded) < 1e-4 ? rounded.toExponential() : `${rounded}`;
}
