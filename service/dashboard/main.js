// Talks to the daemon and keeps the page up to date. Text from the daemon only ever goes into textContent.

const POLL_MS = 500;
const REDRAW_MS = 100;
const STREAM = { max_hz: 30, imu: 1, surface_hz: 25, surface_format: "jpeg" };
const SPELLINGS = { log: "LoG", fft: "FFT" };
const METHODS = document.body.dataset.methods
  .split(" ")
  .map((name) => [name, SPELLINGS[name] ?? name[0].toUpperCase() + name.slice(1)]);
const RATES_HZ = [30, 60, 120, 240];
const NOTICES = {
  connecting: "Waiting for the camera…",
  lost: "The camera is lost. Trying to open it again…",
  ended: "The recording has ended.",
  failed: "The source has failed.",
  offline: "No connection to the daemon. Trying again…",
};

const byId = (id) => document.getElementById(id);
const say = (id, text) => byId(id).textContent !== text && (byId(id).textContent = text);
const timeline = new Timeline(byId("timeline"));
const plots = {
  events: new Plot(byId("events"), ["#ffb454"], 1000),
  latency: new Plot(byId("latency"), ["#35597a", "#59b8ff"], 2),
  skips: new Plot(byId("skips"), ["#ff7b72"], 10),
  gyro: new Plot(byId("gyro"), ["#ff9ecd", "#5fe3a1", "#8fb3ff"], 10, true),
};

let camera = null; // the status of the camera on show
let polled = null; // its status at the last poll, and the daemon's uptime then
let result = null;
let gyro = null;
let socket = null;
let decoding = false;

// A token in the address moves into this tab's storage, and so stays out of the history.
const address = new URL(location);
if (address.searchParams.has("token")) {
  sessionStorage.token = address.searchParams.get("token");
  history.replaceState(null, "", address.pathname);
}

async function ask(path, options = {}) {
  const headers = sessionStorage.token ? { "Evlive-Token": sessionStorage.token } : {};
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(10_000) });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

function element(tag, text, ...children) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  made.append(...children);
  return made;
}

// A row of buttons for [value, name] pairs. It is rebuilt only when they change, which keeps the focus.
function offer(id, choices, chosen, choose) {
  const row = byId(id);
  if (row.dataset.choices !== JSON.stringify(choices)) {
    row.dataset.choices = JSON.stringify(choices);
    row.replaceChildren(...choices.map(([, name]) => element("button", name)));
  }
  choices.forEach(([value], index) => {
    row.children[index].setAttribute("aria-pressed", value === chosen);
    row.children[index].onclick = () => choose(value);
  });
}

async function settings(changes) {
  const path = `cameras/${encodeURIComponent(camera.id)}/settings`;
  try {
    showSettings(await ask(path, changes && { method: "PATCH", body: JSON.stringify(changes) }));
    if (changes) say("fault", "");
  } catch (error) {
    if (changes) say("fault", error.message);
  }
}

function showSettings({ surface, rate_hz, stabilization }) {
  const rates = [...new Set([...RATES_HZ, rate_hz])].sort((a, b) => a - b).map((hz) => [hz, `${hz} Hz`]);
  offer("method", METHODS, surface.method, (method) => settings({ surface: { method } }));
  offer("rate", rates, rate_hz, (hz) => settings({ rate_hz: hz }));
  offer("stabilization", [[true, "On"], [false, "Off"]], stabilization.enabled, (enabled) =>
    settings({ stabilization: { enabled } }),
  );
}

function showState(state, error) {
  say("state", state);
  byId("state").className = state;
  say("notice", [NOTICES[state], error].filter(Boolean).join("\n"));
  byId("notice").hidden = state === "streaming";
  byId("stage").classList.toggle("stale", state !== "streaming");
  if (state !== "streaming") result = null;
}

function showCamera(status) {
  camera = status;
  showState(camera.state, camera.error);
  say("source", [camera.source, camera.width && `${camera.width} × ${camera.height}`].filter(Boolean).join("  ·  "));
  say("stabilization-note", camera.stabilization?.on ? "compensating" : (camera.stabilization?.reason ?? ""));
  byId("simulated").hidden = !camera.simulated;
}

function plotStatus(uptime) {
  const before = polled;
  polled = { camera, uptime };
  if (!before || uptime <= before.uptime) return;
  const perSecond = (count) => (count(camera) - count(before.camera)) / (uptime - before.uptime);
  const events = perSecond((status) => status.events_in);
  const skips = perSecond((status) => status.windows_skipped + status.windows_shed.action);
  const { p50, p99 } = camera.latency_ms;
  const timed = camera.state === "streaming" && p50 !== null;
  plots.events.add(events);
  plots.skips.add(skips);
  if (timed) plots.latency.add(p99, p50);
  say("events-now", `${events.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })} /s`);
  say("skips-now", `${skips.toFixed(0)} /s`);
  say("latency-now", timed ? `${p50.toFixed(1)} ms` : "–");
}

function redraw() {
  if (byId("main").hidden || document.hidden) return;
  const { action = null, faces = [] } = result ?? {};
  say("action", action?.label.replaceAll("_", " ") ?? "–");
  say("action-score", action ? `${Math.round(100 * action.score)}%` : "");
  say("face-count", String(faces.length));
  byId("faces").replaceChildren(...faces.map(describeFace));
  if (gyro) plots.gyro.add(...gyro);
  say("gyro-now", gyro ? `${Math.hypot(...gyro).toFixed(1)} °/s` : plots.gyro.points.length ? "–" : "no IMU");
  if (!result) gyro = null;
  timeline.draw();
  for (const plot of Object.values(plots)) plot.draw();
}

function describeFace({ id, score, pose_deg }) {
  const name = element("b", `#${id}`);
  name.style.color = hueOf(id);
  const pose = Object.entries(pose_deg).map(([angle, degrees]) => `${angle} ${Math.round(degrees)}°`);
  return element("li", "", name, element("span", `${Math.round(100 * score)}%`), element("span", pose.join(" · ")));
}

async function showSurface(frame) {
  if (decoding) return; // a slow device skips frames rather than falling behind
  decoding = true;
  try {
    const length = new DataView(frame).getUint32(0, true);
    const header = JSON.parse(new TextDecoder().decode(new Uint8Array(frame, 4, length)));
    const picture = await createImageBitmap(new Blob([new Uint8Array(frame, 4 + length)]));
    if (header.camera === camera.id) drawSurface(byId("view"), picture, header.faces);
    picture.close();
  } finally {
    decoding = false;
  }
}

function receive({ data }) {
  if (typeof data !== "string") return showSurface(data);
  const message = JSON.parse(data);
  if (message.type === "result") {
    result = message;
    const label = message.action?.label;
    timeline.add(label?.replaceAll("_", " "), hueOf(Math.max(0, camera.action_labels.indexOf(label))));
  } else if (message.type === "imu") {
    gyro = message.gyro.at(-1).map((radians) => (radians * 180) / Math.PI);
  } else if (message.type === "hello" || message.type === "camera") {
    showCamera(message.cameras?.[0] ?? message);
    settings();
  }
}

function connect() {
  const url = new URL("stream", location);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = new URLSearchParams({ ...STREAM, camera: camera.id, token: sessionStorage.token ?? "" });
  socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer", onmessage: receive, onclose: disconnect });
}

function disconnect() {
  if (socket) Object.assign(socket, { onmessage: null, onclose: null }).close();
  socket = polled = result = gyro = null;
}

function switchTo(status) {
  disconnect();
  prepare(byId("view"));
  timeline.spans = [];
  for (const plot of Object.values(plots)) plot.points = [];
  showCamera(status);
  connect();
}

async function poll() {
  try {
    const { cameras, uptime_s } = await ask("status");
    const find = (id) => cameras.find((each) => each.id === id);
    byId("login").hidden = true;
    byId("main").hidden = false;
    showCamera(find(camera?.id) ?? cameras[0]);
    offer("cameras", cameras.map(({ id }) => [id, id]), camera.id, (id) => switchTo(find(id)));
    plotStatus(uptime_s);
    if (!socket && !document.hidden) connect();
  } catch (error) {
    disconnect();
    showState("offline", error.status && error.message);
    if (error.status !== 401) return;
    byId("login").hidden = false;
    byId("main").hidden = true;
    say("state", "locked");
    say("login-error", sessionStorage.token ? "That token was refused." : "");
  }
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.replace(/[^!-~]/g, ""); // a header can hold nothing else
};

// A hidden tab costs the daemon as little as a closed one.
document.onvisibilitychange = () => document.hidden && disconnect();
setInterval(redraw, REDRAW_MS);
for (;;) {
  if (!document.hidden) await poll();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
