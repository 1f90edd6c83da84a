// The plots and the timeline of actions. Time in which nothing was known is left blank.

const HUES = ["#5fe3a1", "#ff9ecd", "#c4a7ff", "#ffe066", "#6ee7f0", "#ffa27a", "#a5d86e", "#8fb3ff"];
const INK = "#080b10";
const QUIET = "#8d99ab";
const LINE = "#222a36";

const hueOf = (number) => HUES[number % HUES.length];
const spoken = (label) => label.replaceAll("_", " ");
const columnOf = (known, width) => (1 - ageOf(known) / HISTORY_S) * width;

// A cleared context in CSS pixels, sharp on any screen.
function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "600 12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.lineJoin = pen.lineCap = "round";
  return { pen, width, height };
}

// Draws a line for each colour, and returns the value at the top: 1, 2 or 5 times a power of ten.
function drawPlot(canvas, series, { colours, least, signed }) {
  const { pen, width, height } = prepare(canvas);
  const points = series.filter((point) => ageOf(point) < HISTORY_S);
  const peak = points.reduce((most, { value }) => Math.max(most, ...value.map(Math.abs)), least);
  const top = [1, 2, 5, 10].map((step) => step * 10 ** Math.floor(Math.log10(peak))).find((each) => each >= peak);
  const zero = signed ? height / 2 : height - 1;
  pen.fillStyle = LINE;
  for (const row of [0, zero]) pen.fillRect(0, row, width, 1);
  pen.lineWidth = 1.5;
  colours.forEach((colour, line) => {
    pen.beginPath();
    points.forEach((point, index) => {
      const isJoined = index && point.at - points[index - 1].at < STALE_S;
      pen[isJoined ? "lineTo" : "moveTo"](columnOf(point, width), zero - (point.value[line] / top) * (zero - 1));
    });
    pen.strokeStyle = colour;
    pen.stroke();
  });
  return points.length ? top : null;
}

// Returns the labels that it drew, each with its colour. A label keeps its colour while it is on show.
function drawTimeline(canvas, series, hues) {
  const { pen, width, height } = prepare(canvas);
  const spans = [];
  for (const point of series.filter((each) => ageOf(each) < HISTORY_S)) {
    const span = spans.at(-1);
    const isJoined = span && point.at - span.last.at < STALE_S;
    if (isJoined) span.last = point;
    if (!isJoined || span.label !== point.value) spans.push({ label: point.value, first: point, last: point });
  }
  const labels = new Set(spans.map(({ label }) => label).filter(Boolean));
  for (const label of hues.keys()) if (!labels.has(label)) hues.delete(label);
  for (const label of labels) {
    const spare = HUES.find((hue) => ![...hues.values()].includes(hue)) ?? QUIET;
    if (!hues.has(label)) hues.set(label, label === "idle" ? "#4a5668" : spare);
  }
  for (const { label, first, last } of spans.filter((span) => span.label)) {
    pen.fillStyle = hues.get(label);
    pen.fillRect(columnOf(first, width), 0, Math.max(1, columnOf(last, width) - columnOf(first, width) - 1), height);
  }
  return [...hues];
}
