// All that the page knows. The network and the user only write here, and the page is drawn only from here.
// What came from the daemon is kept with its time of arrival, and is read through `fresh`.

const STALE_S = 1.6; // results come at 1 Hz at least
const TROUBLE_S = 1; // a task that was skipped this recently may have missed something
const HISTORY_S = 30;
const SERIES = ["events", "latency", "skips", "turn", "actions"];

const nowSeconds = () => performance.now() / 1000;
const stamped = (value) => ({ value, at: nowSeconds() });
const ageOf = (known) => (known ? nowSeconds() - known.at : Infinity);
const fresh = (known, limitSeconds = STALE_S) => (ageOf(known) < limitSeconds ? known.value : null);

const state = {
  daemon: null, // its status
  refusal: null, // why the last request for that failed
  alerts: null,
  rates: new Map(), // by camera, every rate that it has had
  playing: null, // the clip in the player
  view: null,
};

// What belongs to one camera of one run of the daemon. A reply is written into the view that asked for it, so
// one that comes after a switch or a restart is never seen.
function newView(id) {
  return {
    id,
    status: null,
    counted: null, // the status and the daemon's uptime at the last poll
    load: null, // what was worked out from two of those
    settings: null,
    settingsAskedAt: 0,
    result: null,
    picture: null,
    gyro: null,
    hasImu: false,
    skipped: new Map(),
    socket: null,
    isSubscribed: false,
    wasRefused: false,
    jointNames: [],
    message: null, // the outcome of the last click
    isSaving: false,
    zone: null, // the corners drawn so far
    series: Object.fromEntries(SERIES.map((name) => [name, []])),
  };
}

function remember(view, name, value) {
  const series = view.series[name];
  series.push(stamped(value));
  while (ageOf(series[0]) > HISTORY_S) series.shift();
}

// What may be shown as true now. Anything else is null.
function present() {
  const { view, refusal } = state;
  const daemon = refusal ? null : fresh(state.daemon);
  const status = refusal ? null : fresh(view.status);
  const isStreaming = status?.state === "streaming";
  // The stream tells of each change of state, so a fresh result stands even if a slow link delays the status.
  const result = view.isSubscribed && view.status.value.state === "streaming" ? fresh(view.result) : null;
  return {
    daemon,
    status,
    result,
    condition: conditionOf(daemon, status, result),
    pipeline: isStreaming ? status : null,
    load: isStreaming ? fresh(view.load) : null,
    picture: result && fresh(view.picture),
    gyro: result && fresh(view.gyro),
    settings: daemon && fresh(view.settings, 2 * STALE_S),
    alerts: daemon && fresh(state.alerts, 2 * STALE_S),
  };
}

function conditionOf(daemon, status, result) {
  const { view, refusal } = state;
  if (refusal) return refusal.status === 401 ? "locked" : "offline";
  if (result) return "streaming";
  if (!status) return state.daemon ? "stale" : "connecting";
  if (status.state !== "streaming") return status.state;
  if (view.isSubscribed) return view.result ? "stale" : "waiting";
  if (!view.wasRefused) return "waiting";
  return daemon && daemon.subscribers >= daemon.max_subscribers ? "full" : "no stream";
}

const isSkipped = (...tasks) => tasks.some((task) => fresh(state.view.skipped.get(task), TROUBLE_S));
