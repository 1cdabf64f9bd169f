// A stream's rows in time. Rows are evenly spaced on the page, and a jump in time is a marked break.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const MONTH = 30 * DAY;
const DATED = 1e8; // seconds since 1970; a smaller time is a count in a unit that is not known
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 3, 7, 14].map((n) => n * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600].map((n) => n * MONTH),
].sort((a, b) => a - b);

const jumpsOf = (stream) => (stream.jumps ??= new Map(stream.timeline.jumps));
const iso = (seconds) => new Date(Math.round(seconds * 1000)).toISOString().replace("T", " ");
const isDate = (seconds) => seconds >= DATED;

/** The times at which a bucket starts and ends, short of any jump. NaN where a row has none. */
function bucketTimes(stream, i) {
  const [{ edges }, { times }] = [timelineOf(stream), stream.timeline];
  const [start, next] = [times[i] ?? NaN, times[i + 1] ?? NaN];
  const jump = jumpsOf(stream).get(edges[i + 1]);
  const rows = edges[i + 1] - edges[i];
  if (jump) return [start, rows > 1 ? start + ((next - jump - start) * rows) / (rows - 1) : start];
  return [start, isNaN(next) ? start : next];
}

function secondsAt(stream, row) {
  const { edges } = timelineOf(stream);
  const i = bucketAt(edges, row);
  const [start, end] = bucketTimes(stream, i);
  return start + ((end - start) * (row - edges[i])) / (edges[i + 1] - edges[i]);
}

/** The row whose time is nearest, if the stream has times. */
function rowNear(stream, seconds) {
  let [nearest, least] = [undefined, Infinity];
  stream.timeline.times.forEach((time, i) => {
    if (time !== null && Math.abs(time - seconds) < least) [nearest, least] = [timelineOf(stream).edges[i], Math.abs(time - seconds)];
  });
  return nearest;
}

/** A row's time, or else its number. */
function timeAt(stream, row) {
  const seconds = secondsAt(stream, row);
  if (isNaN(seconds)) return `row ${whole(row + 1)}`;
  return isDate(seconds) ? iso(seconds).replace(/(\.000)?Z/, "") : `time ${+seconds.toPrecision(10)}`;
}

/** From one row to another, without saying the day twice. */
function timeSpan(stream, first, last) {
  const [from, to] = [timeAt(stream, first), timeAt(stream, last)];
  return first === last ? from : `${from} to ${to.replace(from.split(" ")[0] + " ", "")}`;
}

/** Such as `2 h 40 min`. */
function duration(seconds) {
  if (seconds < 59.5) return `${+seconds.toPrecision(3)} s`;
  const units = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"], [1, "s"]];
  const i = units.findIndex(([size]) => Math.round(seconds) >= size);
  const [[large, name], [small, smallName]] = units.slice(i);
  const count = Math.round(seconds / small);
  const rest = count % (large / small);
  return `${whole(Math.floor(count / (large / small)))} ${name}${rest ? ` ${rest} ${smallName}` : ""}`;
}

/** How long some rows last, the last one's own step included. */
function durationOf(stream, first, last) {
  const at = (row) => secondsAt(stream, row);
  const next = last + 1 < stream.rows && !jumpsOf(stream).has(last + 1);
  const step = next ? at(last + 1) - at(last) : last && !jumpsOf(stream).has(last) ? at(last) - at(last - 1) : 0;
  const seconds = Math.abs(at(last) + step - at(first));
  return isDate(at(first)) && seconds ? duration(seconds) : counted(last - first + 1, "row");
}

/** The first round time from `seconds` on. Weeks start on a Monday, and months on their first. */
function roundTime(seconds, step) {
  if (step < MONTH) {
    const monday = step > 2 * DAY ? 4 * DAY : 0;
    return Math.ceil((seconds - monday) / step - 1e-6) * step + monday;
  }
  const [before, months] = [new Date(seconds * 1000 - 1), step / MONTH];
  return Date.UTC(1970, Math.ceil(((before.getUTCFullYear() - 1970) * 12 + before.getUTCMonth() + 1) / months) * months) / 1000;
}

/** About `count` round times in a view, or else round row numbers: `[row, label, label below]`. */
function timeTicks({ stream, from, to }, count) {
  const { edges } = timelineOf(stream);
  const stretches = [];
  for (let i = bucketAt(edges, from); edges[i] < to; i++) stretches.push([edges[i], edges[i + 1], ...bucketTimes(stream, i)]);
  const elapsed = stretches.reduce((sum, [, , start, end]) => sum + (Math.abs(end - start) || 0), 0);
  if (!elapsed) {
    const step = roundStep(Math.max((to - from) / count, 1));
    const first = Math.ceil((from + 1) / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => (first + n) * step - 1).map((row) => [row, `row ${whole(row + 1)}`]);
  }
  const dated = stretches.some(([, , start]) => isDate(start));
  const step = (dated && elapsed > count && STEPS.find((size) => size >= elapsed / count)) || roundStep(elapsed / count);
  return stretches.flatMap(([first, stop, start, end]) => {
    const [early, late] = [Math.min(start, end), Math.max(start, end)];
    const time = dated ? roundTime(early, step) : Math.ceil(early / step) * step;
    if (!(time < late)) return [];
    const row = first + ((stop - first) * (time - start)) / (end - start);
    if (!dated) return [[row, decimal(time, step)]];
    const [day, clock] = iso(time).split(" ");
    return [step >= DAY ? [row, day] : [row, clock.slice(0, step >= MINUTE ? 5 : step >= 1 ? 8 : 12), day]];
  });
}
