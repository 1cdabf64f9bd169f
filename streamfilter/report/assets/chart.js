// Draws the timeline and the traces. A view is `{stream, from, to}`, in rows.

const GUTTER = 58; // left of every plot, for the value axis
const FLAG_TONES = { suspect: "doubt", replaced: "fault", imputed: "gap", missing: "soft" };
const STATUS_TONES = { warming_up: "soft", no_data: "gap", doubtful: "doubt", repaired: "fault", event: "event" };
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

  text(text, x, y, textAlign) {
    Object.assign(this.pen, { fillStyle: tone("soft"), globalAlpha: 1, textAlign }).fillText(text, x, y);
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

  const room = plot.pen.measureText(timeAt(view.stream, view.to - 1)).width + 36;
  const step = roundStep(Math.max(((view.to - view.from) * room) / (plot.width - GUTTER), 1));
  let free = 0;
  for (let row = Math.ceil(view.from / step) * step; row < view.to; row += step) {
    const x = plot.x(edges[bucketAt(edges, row)] + 0.5);
    if (x < Math.max(free, GUTTER) || x + room - 34 > plot.width) continue;
    plot.stroke(new Path2D(`M${x} 44v18`), tone("soft"), 1, 0.5);
    plot.text(timeAt(view.stream, row), x + 4, 52, "left");
    free = x + room - 24;
  }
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

/** The values to show: the cleaned trace, and as much of the raw as does not flatten it. */
function valueRange(trace, first, last) {
  let [low, high] = extent(trace.min, trace.max, first, last);
  if (low > high) [low, high] = extent(trace.rawMin, trace.rawMax, first, last);
  if (low > high) return [NaN, NaN];
  const reach = 3 * (high - low || Math.abs(high) / 20 || 1);
  const [floor, ceiling] = [low - reach, high + reach];
  for (const [lows, highs] of [[trace.rawMin, trace.rawMax], [trace.low, trace.high]]) {
    for (let i = first; i <= last; i++) {
      if (lows[i] < low && lows[i] > floor) low = lows[i];
      if (highs[i] > high && highs[i] < ceiling) high = highs[i];
    }
  }
  return low < high ? [low, high] : [low - reach / 3, high + reach / 3];
}

function drawTrace(canvas, view, sensor) {
  const plot = new Plot(canvas, view);
  const [trace, timeline] = [traceOf(sensor), timelineOf(view.stream)];
  const columns = plot.columns(trace.edges, (i) => trace.flag[i] !== trace.flag[i - 1]);
  const [low, high] = valueRange(trace, columns[0][0], columns.at(-1)[1]);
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

  const [band, line, stems] = [new Path2D(), new Path2D(), new Path2D()];
  const dots = { suspect: new Path2D(), replaced: new Path2D() };
  let joined = false;
  for (const [first, last, left, right] of columns) {
    const x = (left + right) / 2;
    const [min, max] = extent(trace.min, trace.max, first, last);
    if (min <= max) {
      line[joined ? "lineTo" : "moveTo"](x - (joined ? 0 : 0.6), y(min));
      line.lineTo(x, y(max));
    }
    joined = min <= max;
    if (trace.flag[first] === "good" || inEvent(first)) continue;
    const [under, over] = extent(trace.low, trace.high, first, last);
    if (under <= over) band.rect(left, y(over), Math.max(right - left, 1), y(under) - y(over));
    const [rawMin, rawMax] = extent(trace.rawMin, trace.rawMax, first, last);
    if (rawMin > rawMax) continue;
    const marks = dots[trace.flag[first] === "suspect" ? "suspect" : "replaced"];
    const alone = trace.flag[first - 1] === "good" && trace.flag[last + 1] === "good";
    for (const raw of new Set([rawMin, rawMax])) {
      if (raw < low || raw > high) marks.addPath(new Path2D(`M${x - 3.5} ${y(raw)}h7l-3.5 ${raw > high ? -5 : 5}z`));
      else marks.moveTo(x, y(raw)), marks.arc(x, y(raw), (alone && marks === dots.replaced) || right - left > 4 ? 2.2 : 1.2, 0, 2 * Math.PI);
      if (alone && joined) stems.moveTo(x, y(raw)), stems.lineTo(x, y(min));
    }
  }
  plot.fill(band, tone("line"), 0.2);
  plot.stroke(stems, colours.replaced, 1, 0.35);
  plot.stroke(line, tone("line"), 1.2);
  for (const [flag, path] of Object.entries(dots)) plot.fill(path, colours[flag]);
  plot.stripe(trace.edges, (i) => (inEvent(i) ? eventColour : colours[trace.flag[i]]), plot.height - 4, 3);
}

/** What a trace holds at a row, as lines of text. */
function readout(view, sensor, row) {
  const timeline = timelineOf(view.stream);
  const moment = bucketAt(timeline.edges, row);
  const status = (report.words.status[timeline.status[moment]] ?? "").replace("_", " ");
  if (!sensor) {
    const regime = timeline.regime[moment];
    return [timeAt(view.stream, row), regime < 0 ? status : `${status}, regime ${regime}`];
  }
  const trace = traceOf(sensor);
  const i = bucketAt(trace.edges, row);
  const rows = trace.edges[i + 1] - trace.edges[i];
  const word = (value) => decimal(value, (value - sensor.trace.origin) / 1e5 || value / 1e9);
  const span = (low, high) => (isNaN(low) ? "none" : low === high ? word(low) : `${word(low)} to ${word(high)}`);
  const lines = [timeAt(view.stream, trace.edges[i]) + (rows > 1 ? `, ${whole(rows)} rows` : "")];
  lines.push(`cleaned: ${span(trace.min[i], trace.max[i])}`);
  if (trace.flag[i] === "good") return lines;
  lines.push(`raw: ${span(trace.rawMin[i], trace.rawMax[i])}`, `95% interval: ${span(trace.low[i], trace.high[i])}`);
  return [...lines, `${trace.flag[i]} (${report.words.cause[trace.mark[i] % 100]})`];
}
