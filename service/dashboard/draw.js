// Everything that is drawn on a canvas. The page joins this file and main.js into one module.

const HUES = ["#5fe3a1", "#ff9ecd", "#c4a7ff", "#ffe066", "#6ee7f0", "#ffa27a", "#a5d86e", "#8fb3ff"];
const INK = "#080b10";
const TIMELINE_S = 30;
const PLOT_S = 20;
const PLOT_BREAK_S = 2;

const hueOf = (number) => HUES[number % HUES.length];
const nowSeconds = () => performance.now() / 1000;

// Grey level to colour: zero is dark, brighter glows amber and darker glows blue.
const PALETTE = new Uint32Array(
  Uint8ClampedArray.from({ length: 1024 }, (_, index) => {
    const level = (index >> 2) - 128;
    const channel = index & 3;
    const strength = (Math.max(0, Math.abs(level) - 2) / 125) ** 0.75;
    const [dark, glow] = [[8, 11, 16, 255], level > 0 ? [255, 180, 84, 255] : [89, 184, 255, 255]];
    return dark[channel] + strength * (glow[channel] - dark[channel]);
  }).buffer,
);

// A cleared context in CSS pixels, sharp on any screen.
function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "600 12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  return { pen, width, height };
}

const tinted = document.createElement("canvas");

function tint(picture) {
  [tinted.width, tinted.height] = [picture.width, picture.height];
  const pen = tinted.getContext("2d", { willReadFrequently: true });
  pen.drawImage(picture, 0, 0);
  const image = pen.getImageData(0, 0, picture.width, picture.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) pixels[index] = PALETTE[image.data[4 * index]];
  pen.putImageData(image, 0, 0);
  return tinted;
}

function drawSurface(canvas, picture, faces) {
  const { pen, width, height } = prepare(canvas);
  const zoom = Math.min(width / picture.width, height / picture.height);
  const [shownWidth, shownHeight] = [picture.width * zoom, picture.height * zoom];
  pen.translate((width - shownWidth) / 2, (height - shownHeight) / 2);
  pen.drawImage(tint(picture), 0, 0, shownWidth, shownHeight);
  pen.translate(zoom / 2, zoom / 2); // pixel centres are whole numbers
  for (const face of faces) drawFace(pen, face, zoom);
}

function drawFace(pen, face, zoom) {
  const [left, top, width, height] = face.box.map((value) => value * zoom);
  const name = `#${face.id}`;
  const tagTop = Math.max(top - 22, 0);
  pen.strokeStyle = pen.fillStyle = hueOf(face.id);
  pen.lineWidth = 2;
  pen.beginPath();
  pen.roundRect(left, top, width, height, 6);
  pen.stroke();
  pen.beginPath();
  pen.roundRect(left - 1, tagTop, pen.measureText(name).width + 12, 18, 4);
  pen.fill();
  pen.strokeStyle = INK;
  for (const [x, y] of face.landmarks) {
    pen.beginPath();
    pen.arc(x * zoom, y * zoom, Math.min(5, 2 + width / 70), 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
  }
  pen.fillStyle = INK;
  pen.fillText(name, left + 5, tagTop + 10);
}

// The recent actions, as coloured spans.
class Timeline {
  spans = [];

  constructor(canvas) {
    this.canvas = canvas;
  }

  add(label, hue) {
    const now = nowSeconds();
    const last = this.spans.at(-1);
    if (last && last.label === label && now - last.end < PLOT_BREAK_S) last.end = now;
    else this.spans.push({ label, hue, start: now, end: now });
  }

  draw() {
    const { pen, width, height } = prepare(this.canvas);
    const earliest = nowSeconds() - TIMELINE_S;
    this.spans = this.spans.filter((span) => span.end > earliest);
    pen.font = "600 10px system-ui, sans-serif";
    for (const { label, hue, start, end } of this.spans.filter((span) => span.label)) {
      const [left, right] = [start, end].map((time) => (Math.max(0, time - earliest) / TIMELINE_S) * width);
      pen.fillStyle = hue;
      pen.fillRect(left, 0, Math.max(1, right - left - 1), height);
      pen.fillStyle = INK;
      const room = right - left - 7;
      if (room > 0.7 * pen.measureText(label).width) pen.fillText(label, left + 3, height / 2, room);
    }
  }
}

// A small scrolling plot with one line for each colour. Its scale is never finer than `floor`.
class Plot {
  points = [];

  constructor(canvas, colours, floor, signed = false) {
    Object.assign(this, { canvas, colours, floor, signed });
  }

  add(...values) {
    this.points.push({ time: nowSeconds(), values });
  }

  draw() {
    const { pen, width, height } = prepare(this.canvas);
    const earliest = nowSeconds() - PLOT_S;
    this.points = this.points.filter((point) => point.time > earliest);
    const peak = this.points.reduce((most, { values }) => Math.max(most, ...values.map(Math.abs)), this.floor);
    const zero = this.signed ? height / 2 : height - 1;
    pen.fillStyle = "#222a36";
    pen.fillRect(0, zero, width, 1);
    pen.lineWidth = 1.5;
    this.colours.forEach((colour, line) => {
      pen.beginPath();
      this.points.forEach(({ time, values }, index) => {
        const joined = index && time - this.points[index - 1].time < PLOT_BREAK_S;
        pen[joined ? "lineTo" : "moveTo"](((time - earliest) / PLOT_S) * width, zero - (values[line] / peak) * (zero - 2));
      });
      pen.strokeStyle = colour;
      pen.stroke();
    });
  }
}
