// Talks to the daemon, and writes what it says into the state.

const STREAM = { max_hz: 30, imu: 1, surface_hz: 25, surface_format: "jpeg" };
const TIMEOUT_MS = 10_000;
const ALERTS_SHOWN = 30;
const DEGREES_PER_RADIAN = 180 / Math.PI;

const cameraPath = (view, leaf) => `cameras/${encodeURIComponent(view.id)}/${leaf}`;

async function request(path, options = {}) {
  const headers = sessionStorage.token ? { "Evlive-Token": sessionStorage.token } : {};
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options, headers });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({})); // a proxy's refusal is not JSON
  throw Object.assign(new Error(detail ?? `HTTP ${response.status}`), { status: response.status });
}

const ask = async (path, options) => (await request(path, options)).json();
// A <video> or a link cannot send the token in a header, and an address would show it.
const fetchFile = async (path) => URL.createObjectURL(await (await request(path, { signal: null })).blob());

function showCamera(id) {
  if (state.view) unsubscribe(state.view);
  const view = (state.view = newView(id));
  const status = state.daemon?.value.cameras.find((camera) => camera.id === id);
  if (!status) return;
  view.status = { value: status, at: state.daemon.at };
  const address = new URL(location);
  address.searchParams.set("camera", id);
  history.replaceState(null, "", address);
  if (state.refusal) return;
  subscribe(view);
  pollSettings();
}

async function pollStatus() {
  const askedAt = nowSeconds();
  let daemon;
  try {
    daemon = await ask("status");
  } catch (error) {
    state.refusal = error;
    return unsubscribe(state.view);
  }
  const isNewRun = daemon.run_id !== state.daemon?.value.run_id;
  Object.assign(state, { daemon: stamped(daemon), refusal: null });
  const status = daemon.cameras.find(({ id }) => id === state.view.id) ?? daemon.cameras[0];
  if (isNewRun) {
    Object.assign(state, { alerts: null, rates: new Map() });
    showCamera(status.id);
    pollAlerts();
  }
  const { view } = state;
  // The stream may have told of a change of state while this answer was on its way.
  if (!(view.status?.isNews && view.status.at > askedAt)) view.status = stamped(status);
  countLoad(view, status, daemon.uptime_s);
  if (!view.socket) subscribe(view);
}

function countLoad(view, status, uptime) {
  const before = fresh(view.counted, 2 * STALE_S);
  view.counted = stamped({ status, uptime });
  if (!before || uptime <= before.uptime || status.state !== "streaming") return;
  const perSecond = (count) => (count(status) - count(before.status)) / (uptime - before.uptime);
  const events = perSecond((each) => each.events_in);
  const skips = perSecond((each) => each.windows_skipped + Math.max(0, ...Object.values(each.windows_shed)));
  const latency = status.windows > before.status.windows && status.latency_ms.p50 !== null ? status.latency_ms : null;
  view.load = stamped({ events, skips, latency });
  remember(view, "events", [events]);
  remember(view, "skips", [skips]);
  if (latency) remember(view, "latency", [latency.p99, latency.p50]);
}

async function exchangeSettings(view, changes) {
  const askedAt = nowSeconds();
  const settings = await ask(cameraPath(view, "settings"), changes && { method: "PATCH", body: JSON.stringify(changes) });
  if (!changes && askedAt < view.settingsAskedAt) return; // something newer has overtaken it
  Object.assign(view, { settings: stamped(settings), settingsAskedAt: changes ? nowSeconds() : askedAt });
  if (view === state.view) state.rates.set(view.id, new Set(state.rates.get(view.id)).add(settings.rate_hz));
}

// If one of these two fails, what it would have renewed goes stale.
async function pollSettings() {
  if (state.daemon && !state.refusal) await exchangeSettings(state.view).catch(() => {});
}

async function pollAlerts() {
  const alerts = state.daemon && !state.refusal && (await ask(`alerts?limit=${ALERTS_SHOWN}`).catch(() => null));
  if (alerts) state.alerts = stamped(alerts);
}

// Do what a click asked for, and keep its error for the camera that was on show.
async function attempt(work) {
  const { view } = state;
  view.message = null;
  try {
    await work(view);
  } catch (error) {
    view.message = stamped({ text: error.status ? error.message : "The daemon did not answer.", isRefusal: !!error.status });
  }
}

const changeSettings = (changes) => attempt((view) => exchangeSettings(view, changes));

const saveClip = () =>
  attempt(async (view) => {
    view.isSaving = true;
    await ask(cameraPath(view, "clips"), { method: "POST" }).finally(() => (view.isSaving = false));
    await pollAlerts();
  });

function streamAddress() {
  const url = new URL("stream", location);
  url.protocol = url.protocol.replace("http", "ws");
  url.username = url.password = "";
  return url;
}

function subscribe(view) {
  if (document.hidden) return;
  const url = streamAddress();
  url.search = new URLSearchParams({ ...STREAM, camera: view.id, token: sessionStorage.token ?? "" });
  view.socket = Object.assign(new WebSocket(url), {
    binaryType: "arraybuffer",
    onmessage: ({ data }) => (typeof data === "string" ? receive(view, JSON.parse(data)) : receivePicture(view, data)),
    onclose: () => {
      view.wasRefused = !view.isSubscribed;
      unsubscribe(view);
    },
  });
}

function unsubscribe(view) {
  if (view.socket) Object.assign(view.socket, { onmessage: null, onclose: null }).close();
  Object.assign(view, { socket: null, isSubscribed: false });
}

function receive(view, message) {
  if (message.type === "hello") {
    Object.assign(view, { isSubscribed: true, wasRefused: false, result: null, jointNames: message.joint_names });
  } else if (message.type === "camera") {
    view.status = { ...stamped(message), isNews: true };
    pollSettings();
  } else if (message.type === "imu") {
    Object.assign(view, { hasImu: true, gyro: stamped(message.gyro.at(-1).map((rate) => rate * DEGREES_PER_RADIAN)) });
  } else if (message.type === "result") {
    view.result = stamped(message);
    for (const task of message.skipped) view.skipped.set(task, stamped(true));
    remember(view, "actions", message.action?.label);
    const turn = turnOf(message, fresh(view.gyro));
    if (turn) remember(view, "turn", turn);
  }
}

// In degrees a second: the rotation that was undone, or else the gyro's.
const turnOf = (result, gyro) => result?.rotation_rad_s?.map((rate) => rate * DEGREES_PER_RADIAN) ?? gyro;

let isDecoding = false;

async function receivePicture(view, frame) {
  if (isDecoding) return; // a slow device skips pictures rather than falling behind
  isDecoding = true;
  try {
    const length = new DataView(frame).getUint32(0, true);
    const found = JSON.parse(new TextDecoder().decode(new Uint8Array(frame, 4, length)));
    const grey = await createImageBitmap(new Blob([new Uint8Array(frame, 4 + length)]));
    view.picture = stamped({ found, image: tinted(grey, view.picture?.value.image) });
    grey.close();
    drawPicture(present());
  } finally {
    isDecoding = false;
  }
}
