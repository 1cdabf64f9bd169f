// Draws the timeline and the traces. A view is `{stream, from, to}`, in rows.

const GUTTER = 58; // left of every plot, for the value axis
const FLAG_TONES = { suspect: "doubt", replaced: "fault", imputed: "gap", missing: "soft" };
const STATUS_TONES = { warming_up: "soft", no_data: "gap", doubtful: "doubt", repaired: "fault", event: "event" };
const WORDS = { cleaned: "cleaned", raw: "raw", estimate: "estimate", interval: "95% interval" };
const WILD_SHARE = 0.01; // of a trace's width, at either extreme, may lie off the automatic axis
const REACH = 3; // if it lies this many times the range of the rest away from it
const REGIME_COLOURS = ["#9db8dd", "#e3c58a", "#9fceb4", "#d7a9c4", "#b9b2e3", "#c5cc8e", "#8fcbd6", "#e0ad97"];

const tone = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const regimeColour = (regime) => REGIME_COLOURS[regime % REGIME_COLOURS.length];

class Plot {
  constructor(canvas, view) {
    [this.width, this.height, this.view] = [canvas.clientWidth, canvas.clientHeight, view];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    this.pen.textBaseline = "middle";
  }

  x(row) {
    const { from, to } = this.view;
    return GUTTER + ((row - from) / (to - from)) * (this.width - GUTTER);
  }

  /** The buckets in view, merged where several share a pixel: `[first, last, left, right]`. */
  columns(edges, splits = () => false) {
    const columns = [];
    const last = bucketAt(edges, this.view.to - 1);
    for (let i = bucketAt(edges, this.view.from); i <= last; i++) {
      const [left, right] = [Math.max(this.x(edges[i]), GUTTER), Math.min(this.x(edges[i + 1]), this.width)];
      const open = columns.at(-1);
      if (open && right - open[2] < 1 && !splits(i)) [open[1], open[3]] = [i, right];
      else columns.push([i, i, left, right]);
    }
    return columns;
  }

  /** Fills each stretch of buckets to which `colourOf` gives a colour. */
  stripe(edges, colourOf, top, height, alpha = 1) {
    const paths = new Map();
    for (const [first, , left, right] of this.columns(edges, (i) => colourOf(i) !== colourOf(i - 1))) {
      const colour = colourOf(first);
      if (!colour) continue;
      if (!paths.has(colour)) paths.set(colour, new Path2D());
      paths.get(colour).rect(Math.floor(left), top, Math.ceil(right) - Math.floor(left), height);
    }
    for (const [colour, path] of paths) this.fill(path, colour, alpha);
  }

  fill(path, colour, alpha = 1) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: alpha }).fill(path);
  }

  stroke(path, colour, lineWidth = 1, alpha = 1) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth, globalAlpha: alpha, lineJoin: "round" }).stroke(path);
  }

  /** Cuts through what is drawn, wherever time jumps. */
  breaks(top, height) {
    const [cuts, lines] = [new Path2D(), new Path2D()];
    for (const row of jumpsOf(this.view.stream).keys()) {
      if (row <= this.view.from || row >= this.view.to) continue;
      const x = Math.round(this.x(row)) + 0.5;
      for (let y = top; y < top + height; y += 6) lines.moveTo(x, y), lines.lineTo(x, y + 3);
      cuts.rect(x - 2.5, top, 5, height);
    }
    if (jumpsOf(this.view.stream).size * 40 < this.width) this.fill(cuts, tone("card"));
    this.stroke(lines, tone("soft"), 1, 0.7);
  }

  text(text, x, y, textAlign, fillStyle = tone("soft")) {
    Object.assign(this.pen, { fillStyle, globalAlpha: 1, textAlign }).fillText(text, x, y);
  }
}

/** Colours by word, looked up once a drawing. */
function palette(tones) {
  return Object.fromEntries(Object.entries(tones).map(([word, name]) => [word, tone(name)]));
}

function drawTimeline(canvas, view) {
  const plot = new Plot(canvas, view);
  const { edges, status, regime } = timelineOf(view.stream);
  const [colours, calm] = [palette(STATUS_TONES), tone("rule")];
  plot.stripe(edges, () => calm, 11, 10);
  for (const word of Object.keys(STATUS_TONES)) {
    const alpha = word === "warming_up" ? 0.4 : 1;
    plot.stripe(edges, (i) => report.words.status[status[i]] === word && colours[word], 11, 10, alpha);
  }
  for (const [first, , left, right] of plot.columns(edges)) {
    plot.fill(new Path2D(`M${Math.floor(left)} 27H${Math.ceil(right)}v10H${Math.floor(left)}z`), regime[first] < 0 ? calm : regimeColour(regime[first]));
  }

  plot.breaks(6, 34);

  const taken = []; // the stretches of the axis that hold a label
  const label = (x, colour, ...lines) => {
    const right = x + Math.max(...lines.map((line) => plot.pen.measureText(line).width)) + 10;
    if (x < GUTTER || right > plot.width + 6 || taken.some(([from, to]) => x < to && right > from)) return false;
    taken.push([x, right]);
    plot.stroke(new Path2D(`M${x} 42v14`), colour, 1, 0.5);
    lines.forEach((line, i) => plot.text(line, x + 4, 50 + 13 * i, "left", colour));
    return true;
  };
  const longest = [...jumpsOf(view.stream)].filter(([row]) => row > view.from && row < view.to).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  for (const [row, seconds] of longest.slice(0, 3)) label(plot.x(row), tone("ink"), ...jumpWords(view.stream, row, seconds));
  let shownDay;
  for (const [row, text, day] of timeTicks(view, Math.max((plot.width - GUTTER) / 90, 2))) {
    if (label(plot.x(row + 0.5), tone("soft"), text, ...(day && day !== shownDay ? [day] : []))) shownDay = day;
  }
}

function jumpWords(stream, row, seconds) {
  const length = isDate(secondsAt(stream, row)) ? duration(Math.abs(seconds)) : decimal(Math.abs(seconds));
  return [length, seconds > 0 ? "with no rows" : "back in time"];
}

/** The smallest round number that is at least `rough`. */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 3, 5, 10].find((factor) => factor * power >= rough * 0.999);
}

/** The least of one series and the greatest of another over some buckets. Infinite if none. */
function extent(lows, highs, first, last) {
  let [low, high] = [Infinity, -Infinity];
  for (let i = first; i <= last; i++) {
    if (lows[i] < low) low = lows[i];
    if (highs[i] > high) high = highs[i];
  }
  return [low, high];
}

/** The values to show: all of them, or the bulk of the cleaned trace and what does not flatten it. */
function valueRange(trace, columns, all) {
  const extents = (lows, highs) => columns.map(([first, last]) => extent(lows, highs, first, last)).filter(([low, high]) => low <= high);
  const [cleaned, raw] = [extents(trace.min, trace.max), extents(trace.rawMin, trace.rawMax)];
  const bulk = cleaned.length ? cleaned : raw;
  if (!bulk.length) return [NaN, NaN];
  const [lows, highs] = [0, 1].map((end) => Float64Array.from(bulk, (ends) => ends[end]).sort());
  const trimmed = bulk.length < 5 ? 0 : Math.ceil(bulk.length * WILD_SHARE);
  let [low, high] = [lows[trimmed], highs.at(-1 - trimmed)];
  if (low >= high) [low, high] = [lows[0], highs.at(-1)]; // at rest but for a few readings, which are the news
  const size = high - low || Math.abs(high) / 20 || 1;
  const [floor, ceiling] = all ? [-1e38, 1e38] : [low - REACH * size, high + REACH * size];
  for (const value of [cleaned, raw, extents(trace.estimateMin, trace.estimateMax), extents(trace.low, trace.high)].flat(2)) {
    if (value > floor && value < ceiling) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low < high ? [low, high] : [low - size, high + size];
}

/** `axis` may fix `min` and `max`, or ask for `all` values. Returns the range that is shown. */
function drawTrace(canvas, view, sensor, axis = {}) {
  const plot = new Plot(canvas, view);
  const [trace, timeline, jumps] = [traceOf(sensor), timelineOf(view.stream), jumpsOf(view.stream)];
  const columns = plot.columns(trace.edges, (i) => trace.flag[i] !== trace.flag[i - 1] || jumps.has(trace.edges[i]));
  const automatic = valueRange(trace, plot.columns(trace.edges), axis.all);
  const size = automatic[1] - automatic[0];
  const low = axis.min ?? (axis.max <= automatic[0] ? axis.max - size : automatic[0]);
  const high = [axis.max, automatic[1], low + size].find((value) => value > low);
  const [top, bottom] = [12, plot.height - 14];
  const y = (value) => Math.min(Math.max(bottom - ((value - low) / (high - low)) * (bottom - top), 5), bottom + 6);
  const [colours, eventColour] = [palette(FLAG_TONES), tone("event")];
  const statusAt = (row) => report.words.status[timeline.status[bucketAt(timeline.edges, row)]];
  const inEvent = (i) => trace.flag[i] === "suspect" && statusAt(trace.edges[i]) === "event"; // shaded, not dotted

  for (const [word, name, alpha] of [["event", "event", 0.14], ["warming_up", "soft", 0.07]]) {
    const colour = tone(name);
    plot.stripe(timeline.edges, (i) => report.words.status[timeline.status[i]] === word && colour, 0, plot.height, alpha);
  }
  if (isNaN(low)) plot.text("no readings here", GUTTER + 8, plot.height / 2, "left");
  const step = roundStep((high - low) / 3.5);
  for (let tick = Math.ceil(low / step), drawn = 0; tick * step <= high && drawn < 5; tick++, drawn++) {
    plot.stroke(new Path2D(`M${GUTTER} ${Math.round(y(tick * step)) + 0.5}H${plot.width}`), tone("rule"));
    const label = decimal(tick * step, step);
    plot.text(label, Math.max(GUTTER - 6, plot.pen.measureText(label).width), y(tick * step), "right");
  }

  const [band, line, stems, beyond] = [new Path2D(), new Path2D(), new Path2D(), new Path2D()];
  const arrow = (x, value) => new Path2D(`M${x - 3.5} ${y(value)}h7l-3.5 ${value > high ? -5 : 5}z`);
  const dots = { suspect: new Path2D(), replaced: new Path2D() };
  const estimates = new Path2D();
  let [joined, estimated] = [false, false];
  for (const [first, last, left, right] of columns) {
    const x = (left + right) / 2;
    const [min, max] = extent(trace.min, trace.max, first, last);
    joined &&= !jumps.has(trace.edges[first]);
    for (const value of min <= max ? [min, max] : []) if (value < low || value > high) beyond.addPath(arrow(x, value));
    if (min <= max) {
      line[joined ? "lineTo" : "moveTo"](x - (joined ? 0 : 0.6), y(min));
      line.lineTo(x, y(max));
    }
    joined = min <= max;
    const [least, most] = extent(trace.estimateMin, trace.estimateMax, first, last);
    if (least <= most) {
      estimates[estimated && !jumps.has(trace.edges[first]) ? "lineTo" : "moveTo"](x - (estimated ? 0 : 1.5), y(least));
      estimates.lineTo(x, y(most));
    }
    estimated = least <= most;
    if (trace.flag[first] === "good" || inEvent(first)) continue;
    const [under, over] = extent(trace.low, trace.high, first, last);
    if (under <= over) band.rect(left, y(over), Math.max(right - left, 1), y(under) - y(over));
    const [rawMin, rawMax] = extent(trace.rawMin, trace.rawMax, first, last);
    if (rawMin > rawMax) continue;
    const marks = dots[trace.flag[first] === "suspect" ? "suspect" : "replaced"];
    const alone = trace.flag[first - 1] === "good" && trace.flag[last + 1] === "good";
    for (const raw of new Set([rawMin, rawMax])) {
      if (raw < low || raw > high) marks.addPath(arrow(x, raw));
      else marks.moveTo(x, y(raw)), marks.arc(x, y(raw), (alone && marks === dots.replaced) || right - left > 4 ? 2.2 : 1.2, 0, 2 * Math.PI);
      if (alone && joined) stems.moveTo(x, y(raw)), stems.lineTo(x, y(min));
    }
  }
  plot.fill(band, tone("line"), 0.2);
  plot.stroke(stems, colours.replaced, 1, 0.35);
  plot.stroke(line, tone("line"), 1.2);
  plot.stroke(estimates, tone("estimate"), 1.2);
  plot.breaks(0, plot.height);
  plot.fill(beyond, tone("line"));
  for (const [flag, path] of Object.entries(dots)) plot.fill(path, colours[flag]);
  plot.stripe(trace.edges, (i) => (inEvent(i) ? eventColour : colours[trace.flag[i]]), plot.height - 4, 3);
  return [low, high];
}

/** What the timeline, or a sensor's trace, holds at a row. It speaks in the legend's words. */
function readout(stream, sensor, row) {
  const series = sensor ? traceOf(sensor) : timelineOf(stream);
  const i = bucketAt(series.edges, row);
  const [first, rows] = [series.edges[i], series.edges[i + 1] - series.edges[i]];
  const lines = [timeAt(stream, first) + (rows > 1 ? `, ${whole(rows)} rows` : "")];
  if (jumpsOf(stream).has(first)) lines.push(`after ${jumpWords(stream, first, jumpsOf(stream).get(first)).join(" ")}`);
  if (!sensor) return [...lines, wordOf("status", series.status[i]), ...(series.regime[i] < 0 ? [] : [`regime ${series.regime[i]}`])];
  const word = (value) => decimal(value, (value - sensor.trace.origin) / 1e5 || value / 1e9);
  const span = (low, high) => (isNaN(low[i]) ? "none" : low[i] === high[i] ? word(low[i]) : `${word(low[i])} to ${word(high[i])}`);
  lines.push(`${WORDS.cleaned}: ${span(series.min, series.max)}`);
  if (series.flag[i] === "good") return lines;
  lines.push(`${WORDS.raw}: ${span(series.rawMin, series.rawMax)}`);
  if (!isNaN(series.estimateMin[i])) lines.push(`${WORDS.estimate}: ${span(series.estimateMin, series.estimateMax)}`);
  if (!isNaN(series.low[i])) lines.push(`${WORDS.interval}: ${span(series.low, series.high)}`);
  return [...lines, `${series.flag[i]}: ${wordOf("cause", series.mark[i] % 100)}`];
}
