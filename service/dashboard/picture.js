// The surface, with what was found in that very window, and the zones.

const SURE_JOINT = 0.3;
const BONES = [
  ["shoulder_left", "shoulder_right"],
  ["hip_left", "hip_right"],
  ...["left", "right"].flatMap((side) =>
    ["head shoulder", "shoulder elbow", "elbow wrist", "shoulder hip", "hip knee", "knee ankle"].map((bone) =>
      bone.split(" ").map((joint) => (joint === "head" ? joint : `${joint}_${side}`)),
    ),
  ),
];
const ZONE_HUES = { raised: "#ff7b72", pending: "#ffb454" };
const CUSTOM_HUE = "#e7ecf3";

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

function tinted(grey, canvas = document.createElement("canvas")) {
  [canvas.width, canvas.height] = [grey.width, grey.height];
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.drawImage(grey, 0, 0);
  const image = pen.getImageData(0, 0, grey.width, grey.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) pixels[index] = PALETTE[image.data[4 * index]];
  pen.putImageData(image, 0, 0);
  return canvas;
}

// Where the image lies on the canvas.
function fit(canvas, image) {
  const zoom = Math.min(canvas.clientWidth / image.width, canvas.clientHeight / image.height);
  return { zoom, left: (canvas.clientWidth - zoom * image.width) / 2, top: (canvas.clientHeight - zoom * image.height) / 2 };
}

// The image's pixel under a click. Beside the image, it is on the nearest edge.
function pixelAt(event, image) {
  const { zoom, left, top } = fit(event.target, image);
  const within = (value, most) => Math.round(Math.min(Math.max(value / zoom, 0), most));
  return [within(event.offsetX - left, image.width), within(event.offsetY - top, image.height)];
}

// A face has the colour of the person whose it is.
const hueOfFace = (face, people) => hueOf((people.find(({ face_id }) => face_id === face.id) ?? face).id);

// A picture that is no longer fresh is dimmed, and nothing that was found in it is drawn.
function drawPicture({ picture, status }) {
  const canvas = document.getElementById("view");
  const { pen } = prepare(canvas);
  const image = state.view.picture?.value.image;
  if (!image) return;
  const { zoom, left, top } = fit(canvas, image);
  pen.translate(left, top);
  pen.globalAlpha = picture ? 1 : 0.2;
  pen.drawImage(image, 0, 0, zoom * image.width, zoom * image.height);
  pen.globalAlpha = 1;
  pen.translate(zoom / 2, zoom / 2); // pixel centres are whole numbers
  const sketch = new Sketch(pen, zoom, zoom * image.width);
  if (picture) drawFindings(sketch, picture.found, status?.alerts ?? {});
  if (state.view.zone) {
    sketch.outline(state.view.zone, CUSTOM_HUE);
    for (const corner of state.view.zone) sketch.dot(corner, CUSTOM_HUE, 5);
  }
}

function drawFindings(sketch, { faces, people, custom }, rules) {
  for (const [name, { zone, state }] of Object.entries(rules).filter(([, rule]) => rule.zone)) {
    sketch.outline(zone, ZONE_HUES[state] ?? QUIET);
    sketch.tag(spoken(name), zone[0], ZONE_HUES[state] ?? QUIET);
  }
  for (const { boxes = [], keypoints = [] } of Object.values(custom).filter(Boolean)) {
    for (const { box, label } of boxes) sketch.box(box, CUSTOM_HUE, label);
    for (const point of keypoints) sketch.dot(point, CUSTOM_HUE, 3);
  }
  for (const face of faces) {
    const hue = hueOfFace(face, people);
    sketch.box(face.box, hue, people.some(({ face_id }) => face_id === face.id) ? null : `face ${face.id}`);
    const radius = Math.min(5, 1.5 + (face.box[2] * sketch.zoom) / 70);
    for (const point of face.landmarks) sketch.dot(point, hue, radius);
    drawEyes(sketch, face, hue);
  }
  for (const { id, box, joints, posture, action, face_id } of people) {
    const sure = new Map(state.view.jointNames.map((name, index) => [name, joints[index]]).filter(([, [, , score]]) => score >= SURE_JOINT));
    if (face_id !== null) sure.delete("head"); // it would hide the landmarks
    for (const bone of BONES) if (bone.every((name) => sure.has(name))) sketch.line(bone.map((name) => sure.get(name)), hueOf(id));
    for (const joint of sure.values()) sketch.dot(joint, hueOf(id), 3.5);
    sketch.tag([`#${id}`, posture, action && spoken(action.label)].filter(Boolean).join(" · "), box, hueOf(id));
  }
}

// Each eye is a diamond as tall as it is open, with a line along the gaze.
function drawEyes(sketch, { box, landmarks, eyes_open, gaze_deg }, hue) {
  const size = Math.max(box[2], box[3]);
  const reach = (degrees) => 0.5 * size * Math.sin((degrees * Math.PI) / 180);
  eyes_open?.forEach((opening, eye) => {
    const [[x, y], across, down] = [landmarks[eye], 0.08 * size, 0.04 * size * opening];
    sketch.outline([[x - across, y], [x, y - down], [x + across, y], [x, y + down]], hue);
    if (gaze_deg) sketch.outline([[x, y], [x + reach(gaze_deg.yaw), y - reach(gaze_deg.pitch)]], hue);
  });
}

// Draws in pixels of the image.
class Sketch {
  constructor(pen, zoom, width) {
    Object.assign(this, { pen, zoom, width });
  }

  trace(points, hue, lineWidth) {
    Object.assign(this.pen, { strokeStyle: hue, lineWidth }).beginPath();
    for (const [x, y] of points) this.pen.lineTo(x * this.zoom, y * this.zoom);
  }

  line(points, hue) {
    this.trace(points, hue, 3);
    this.pen.stroke();
  }

  outline(corners, hue) {
    this.trace(corners, hue, 1.5);
    this.pen.closePath();
    this.pen.fillStyle = `${hue}22`;
    this.pen.fill();
    this.pen.stroke();
  }

  box(box, hue, name) {
    this.trace([], hue, 2);
    this.pen.roundRect(...box.map((value) => value * this.zoom), 6);
    this.pen.stroke();
    if (name) this.tag(name, box, hue);
  }

  dot([x, y], hue, radius) {
    this.trace([], INK, 2);
    this.pen.arc(x * this.zoom, y * this.zoom, radius, 0, 2 * Math.PI);
    this.pen.fillStyle = hue;
    this.pen.stroke();
    this.pen.fill();
  }

  tag(text, [x, y], hue) {
    const { pen, zoom } = this;
    const width = pen.measureText(text).width + 12;
    const [left, top] = [Math.max(0, Math.min(x * zoom - 1, this.width - width)), Math.max(y * zoom - 22, 0)];
    pen.beginPath();
    pen.roundRect(left, top, width, 18, 4);
    pen.fillStyle = hue;
    pen.fill();
    pen.fillStyle = INK;
    pen.fillText(text, left + 6, top + 10);
  }
}
