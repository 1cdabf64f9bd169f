// Reading values and zooming on a plot: by mouse, by touch and by keyboard.

const $ = (selector) => document.querySelector(selector);
let cursorRow = null;

const xOf = (canvas, row) => GUTTER + ((row - view.from) / (view.to - view.from)) * (canvas.clientWidth - GUTTER);
const rowOf = (canvas, x) => view.from + ((x - GUTTER) / (canvas.clientWidth - GUTTER)) * (view.to - view.from);

/** Shades the same stretch of every plot, so that they can be compared. */
function shade(left, right) {
  $("#trends").style.setProperty("--cursor", `linear-gradient(90deg, #0000 ${left}px, #8894a677 0 ${right + 1}px, #0000 0)`);
}

function hideCursor() {
  $("#tip").hidden = true;
  $("#trends").style.removeProperty("--cursor");
}

function showCursor(canvas, row) {
  cursorRow = Math.min(Math.max(Math.floor(row), view.from), view.to - 1);
  const [x, box] = [xOf(canvas, cursorRow + 0.5), canvas.getBoundingClientRect()];
  shade(x, x);
  const others = [...document.querySelectorAll(".pinned canvas")].filter((other) => other !== canvas);
  const lines = readout(view.stream, canvas.sensor, cursorRow);
  for (const { sensor } of others) {
    const value = readout(view.stream, sensor, cursorRow).find((line) => line.startsWith(WORDS.cleaned));
    lines.push(`${sensor.name}, ${value}`);
  }
  const tip = Object.assign($("#tip"), { hidden: false, textContent: lines.join("\n") });
  const fits = box.left + x + 14 + tip.offsetWidth < innerWidth - 16;
  tip.style.left = `${scrollX + Math.max(box.left + x + (fits ? 14 : -14 - tip.offsetWidth), 4)}px`;
  tip.style.top = `${scrollY + box.top + 8}px`;
}

function followPointer(canvas, zoom) {
  const within = (event) => Math.min(Math.max(event.offsetX, GUTTER), canvas.clientWidth - 0.01);
  let anchor = null;
  canvas.addEventListener("pointerdown", (event) => {
    anchor = within(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    showCursor(canvas, rowOf(canvas, within(event)));
    if (anchor !== null) shade(Math.min(anchor, within(event)), Math.max(anchor, within(event)));
  });
  canvas.addEventListener("pointerup", (event) => {
    const ends = [anchor ?? within(event), within(event)].sort((a, b) => a - b);
    anchor = null;
    if (ends[1] - ends[0] > 6) zoom(...ends.map((x) => rowOf(canvas, x)));
    else showCursor(canvas, rowOf(canvas, ends[0]));
  });
  canvas.addEventListener("pointercancel", () => ((anchor = null), hideCursor()));
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hideCursor());
  canvas.addEventListener("dblclick", () => zoom(0, view.stream.rows));
}

function followKeys(canvas, zoom) {
  const inView = () => (cursorRow !== null && cursorRow >= view.from && cursorRow < view.to ? cursorRow : (view.from + view.to) / 2);
  canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && showCursor(canvas, inView()));
  canvas.addEventListener("blur", (event) => event.relatedTarget?.tagName === "CANVAS" || hideCursor());
  canvas.addEventListener("keydown", (event) => {
    const { edges } = canvas.sensor ? traceOf(canvas.sensor) : timelineOf(view.stream);
    const [row, rows] = [Math.floor(inView()), view.to - view.from];
    const around = (factor) => (zoom(row - rows * factor, row + rows * factor), row);
    const move = {
      ArrowLeft: () => (event.shiftKey ? row - Math.ceil(rows / 20) : edges[bucketAt(edges, row)] - 1),
      ArrowRight: () => (event.shiftKey ? row + Math.ceil(rows / 20) : edges[bucketAt(edges, row) + 1]),
      Home: () => view.from,
      End: () => view.to - 1,
      "+": () => around(1 / 4),
      "-": () => around(1),
    }[event.key];
    if (event.key === "Escape") hideCursor();
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    showCursor(canvas, move());
  });
}

/** `zoom(from, to)` is called with the rows that the user asks for. */
function withCursor(canvas, zoom) {
  canvas.tabIndex = 0;
  followPointer(canvas, zoom);
  followKeys(canvas, zoom);
  return canvas;
}
