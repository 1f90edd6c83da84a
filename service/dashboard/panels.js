// Draws each part of the page from what is `present`.

const SPELLINGS = { log: "LoG", fft: "FFT" };
const METHODS = document.body.dataset.methods
  .split(" ")
  .map((name) => [name, SPELLINGS[name] ?? name[0].toUpperCase() + name.slice(1)]);
const RATES_HZ = [30, 60, 120, 240];
const STEADIED_BY = { imu: "by the gyro", events: "by the events" };
const MESSAGE_S = 8;
const SILENT_S = 2;
const NOTICES = {
  connecting: "Waiting for the camera…",
  waiting: "Waiting for the first result…",
  lost: "The camera is lost. Trying to open it again…",
  ended: "The recording has ended.",
  failed: "The source has failed.",
  offline: "No connection to the daemon. Trying again…",
  "no stream": "The daemon answers, but its stream does not open. A proxy on the way must pass WebSockets.",
};
const PLOTS = {
  events: { colours: ["#ffb454"], least: 1000, unit: "/s" },
  latency: { colours: ["#4a7aa6", "#59b8ff"], key: ["p99", "median"], least: 2, unit: "ms" },
  skips: { colours: ["#ff7b72"], least: 10, unit: "/s" },
  turn: { colours: ["#ff9ecd", "#5fe3a1", "#8fb3ff"], key: ["tilt", "pan", "roll"], least: 10, unit: "°/s", signed: true },
};
const actionHues = new Map();

function draw() {
  if (document.hidden) return;
  const now = present();
  const isLocked = now.condition === "locked";
  byId("login").hidden = !isLocked;
  byId("main").hidden = isLocked;
  say("login-error", isLocked && sessionStorage.token ? "That token was refused." : "");
  for (const panel of [drawHeader, drawStage, drawControls, drawAction, drawPeople, drawCustom, drawAlerts, drawPlots, drawExamples]) {
    panel(now);
  }
}

// A camera's name and size are said even while it is out of reach: they tell what the notice is about.
function drawHeader({ condition }) {
  const { view } = state;
  const { source, width, height, simulated } = view.status?.value ?? {};
  offer("cameras", state.daemon?.value.cameras.map(({ id }) => [id, id]) ?? [], view.id, showCamera);
  say("source", joined(source, width && `${width} × ${height}`));
  byId("simulated").hidden = !simulated;
  say("state", condition);
  byId("state").dataset.condition = condition;
}

function noticeOf({ condition, daemon, status, picture }) {
  const { view, refusal } = state;
  if (condition === "streaming") return picture || !view.picture ? "" : `No picture for ${duration(ageOf(view.picture))}.`;
  if (condition === "full") return `The limit of ${daemon.max_subscribers} subscribers is reached. Close one, or raise max_subscribers.`;
  if (condition === "stale" && status) return `No result for ${duration(ageOf(view.result))}.`;
  if (condition === "stale") return `The daemon has not answered for ${duration(ageOf(view.status))}.`;
  return [NOTICES[condition], refusal?.status && refusal.message, status?.error].filter(Boolean).join("\n");
}

function drawStage(now) {
  const { zone, picture, id } = state.view;
  const { result, pipeline, daemon } = now;
  drawPicture(now);
  say("notice", noticeOf(now));
  const silence = pipeline?.last_event_age_s;
  const troubles = [
    result && !result.events && silence === null && "No events yet",
    result && !result.events && silence >= SILENT_S && `No events for ${duration(silence)}: nothing moves, or the lens is covered`,
    ...Object.entries(pipeline?.model_errors ?? {}).map(([task, error]) => isSkipped(task) && `${task} fails: ${error}`),
    now.status?.recording?.error && `Recording: ${now.status.recording.error}`,
  ];
  say("trouble", joined(...troubles));
  say("draw-zone", zone ? "Close the zone tool" : "Draw a zone");
  byId("draw-zone").disabled = !picture;
  byId("view").classList.toggle("drawing", !!zone);
  byId("zone").hidden = !zone;
  byId("zone-result").hidden = !(zone?.length >= 3);
  byId("undo-corner").disabled = !zone?.length;
  const table = (daemon ?? state.daemon?.value)?.cameras.length > 1 ? `cameras.${JSON.stringify(id)}.alerts` : "alerts";
  say("zone-toml", `[${table}.in_the_zone]\nzone = [${(zone ?? []).map(([x, y]) => `[${x}, ${y}]`).join(", ")}]\nfor_s = 1\n`);
}

function drawControls({ settings, pipeline, daemon }) {
  const { view } = state;
  const rates = [...new Set([...RATES_HZ, ...(state.rates.get(view.id) ?? [])])].sort((a, b) => a - b);
  const setter = (changesFor) => settings && ((value) => changeSettings(changesFor(value)));
  offer("method", METHODS, settings?.surface.method, setter((method) => ({ surface: { method } })));
  offer("rate", rates.map((hz) => [hz, `${hz} Hz`]), settings?.rate_hz, setter((rate_hz) => ({ rate_hz })));
  offer("stabilization", [[true, "On"], [false, "Off"]], settings?.stabilization.enabled, setter((enabled) => ({ stabilization: { enabled } })));
  const { on, source, source_reason, reason } = pipeline?.stabilization ?? {};
  say("stabilization-note", on ? STEADIED_BY[source] : (reason ?? UNKNOWN));
  byId("stabilization-note").title = source_reason ?? "";
  const message = fresh(view.message, MESSAGE_S);
  // That there was no answer stops being news once the daemon has answered again.
  const stands = message && (message.isRefusal || !daemon || ageOf(view.message) < STALE_S);
  say("fault", stands ? message.text : "");
}

// Why a stage's empty answer does not mean that nothing is there.
function doubtAbout({ result, settings }, stage, ...tasks) {
  if (!result || !settings) return "not known";
  if (!settings[stage]?.enabled) return "switched off";
  return isSkipped(stage, ...tasks) ? "not known" : null;
}

function drawAction(now) {
  const action = now.result?.action;
  say("action", action ? spoken(action.label) : UNKNOWN);
  say("action-score", action ? percent(action.score) : (doubtAbout(now, "action") ?? "not known"));
  showKey("timeline-key", drawTimeline(byId("timeline"), state.view.series.actions, actionHues));
}

function drawPeople(now) {
  const { faces = [], people = [], t_us } = now.result ?? {};
  const rest = (thing) => t_us - thing.t_us > SILENT_S * 1e6 && `measured ${duration((t_us - thing.t_us) / 1e6)} ago`;
  describe("people", people.map((person) => {
    const { id, posture, action, score } = person;
    const doing = action && spoken(action.label) + (action.partner_id ? ` with #${action.partner_id}` : "");
    return { name: `#${id}`, hue: hueOf(id), text: joined(posture, doing, rest(person)), aside: percent(score) };
  }));
  describe("faces", faces.map((face) => {
    const { id, pose_deg, score, eyes_open, blinks, mouth_open } = face;
    const eyes = eyes_open ? `eyes ${percent(Math.max(...eyes_open))} open` : blinks !== null && "eyes not seen";
    const blinked = blinks && `${blinks} blink${blinks > 1 ? "s" : ""}`;
    const mouth = mouth_open !== null && `mouth ${percent(mouth_open)} open`;
    const pose = Object.entries(pose_deg).map(([angle, degrees]) => `${angle} ${Math.round(degrees)}°`);
    return { name: `#${id}`, hue: hueOfFace(face, people), text: joined(eyes, blinked, mouth, ...pose, rest(face)), aside: percent(score) };
  }));
  const count = (things, doubt) => (things.length ? String(things.length) : (doubt ?? "none in view"));
  say("people-count", count(people, doubtAbout(now, "people")));
  say("face-count", count(faces, doubtAbout(now, "faces", "detector", "landmarks")));
}

function drawCustom({ result, settings }) {
  const phrase = ({ classes, boxes, keypoints, outputs }) => {
    const scored = (classes?.slice(0, 3) ?? boxes)?.map(({ label, score }) => `${label} ${percent(score)}`);
    if (scored) return joined(...scored.slice(0, 6), scored.length > 6 && `and ${scored.length - 6} more`) || "none in view";
    if (keypoints) return `${keypoints.length} points`;
    return joined(...Object.entries(outputs).map(([name, values]) => {
      const numbers = [values].flat(Infinity);
      return `${name}: ${numbers.length > 4 ? `${numbers.length} values` : numbers.map((each) => Number(each).toPrecision(3)).join(" ")}`;
    }));
  };
  const models = Object.entries((settings ?? state.view.settings?.value)?.custom ?? {});
  byId("custom-card").hidden = !models.length;
  describe("custom", models.map(([name, { enabled }]) => {
    const answer = result?.custom[name];
    const age = answer && (result.t_us - answer.t_us) / 1e6;
    const text = answer ? phrase(answer) : settings && !enabled ? "switched off" : "not known";
    return { name, text, aside: age > SILENT_S ? `${duration(age)} ago` : "" };
  }));
}

function clipNote({ saving, clip, clip_before_s, clip_problem, video_problem, webhook }) {
  return joined(
    saving && (clip_before_s === null ? "Saving the clip…" : "Making the video…"),
    clip_problem && `${clip ? "Cut short" : "No clip"}: ${clip_problem}`,
    clip && video_problem && `No video: ${video_problem}`,
    webhook === "failed" && "It did not reach the webhook",
  );
}

function drawAlerts({ alerts, status, daemon }) {
  const { view, playing } = state;
  list("rules", "rule", Object.keys(view.status?.value.alerts ?? {}), (name) => name, (chip, name) => {
    chip.dataset.state = status?.alerts[name].state ?? "unknown";
    say(chip, `${spoken(name)}: ${chip.dataset.state}`);
  });
  list("alerts", "alert", alerts ?? [], ({ alert_id }) => alert_id, (row, alert) => {
    const [title, detail, note, play, save] = row.querySelectorAll("b, span, small, button");
    const when = new Date(alert.unix_us / 1000);
    const isToday = when.toDateString() === new Date().toDateString();
    say(title, spoken(alert.name));
    say(detail, joined(isToday ? when.toLocaleTimeString() : when.toLocaleString(), alert.camera, alert.reason));
    say(note, clipNote(alert));
    Object.assign(play, { hidden: !alert.video, onclick: () => playClip(alert) });
    Object.assign(save, { hidden: !alert.clip || (alert.saving && alert.clip_before_s === null), onclick: () => download(`clips/${alert.clip}`, alert.clip) });
  });
  say("alerts-note", alerts ? (alerts.length ? "" : "None so far.") : "Not known.");
  byId("save-clip").disabled = !(daemon && status?.windows) || view.isSaving;
  const { name = "", camera, unix_us, simulated } = playing?.alert ?? {};
  say("player-title", playing ? joined(spoken(name), camera, new Date(unix_us / 1000).toLocaleString(), simulated && "simulated") : "");
  say("player-note", playing ? (playing.note ?? clipNote(playing.alert)) : "");
}

function drawPlots({ load, result, gyro }) {
  const { series, hasImu } = state.view;
  const turn = turnOf(result, gyro);
  say("events-now", load ? `${compact(load.events)} /s` : UNKNOWN);
  say("latency-now", load?.latency ? `${load.latency.p50.toFixed(1)} ms` : UNKNOWN);
  say("latency-p99", load?.latency ? `median; p99 ${load.latency.p99.toFixed(1)}` : "");
  say("skips-now", load ? `${load.skips.toFixed(0)} /s` : UNKNOWN);
  say("turn-now", turn ? `${Math.hypot(...turn).toFixed(1)} °/s` : UNKNOWN);
  say("turn-note", result && !turn && !hasImu ? "no IMU" : "");
  for (const [name, plot] of Object.entries(PLOTS)) {
    const top = drawPlot(byId(name), series[name], plot);
    say(`${name}-scale`, top ? `${plot.signed ? "±" : "0 to "}${compact(top)} ${plot.unit}, ${HISTORY_S} s` : "");
    if (plot.key) showKey(`${name}-key`, plot.key.map((line, index) => [line, plot.colours[index]]));
  }
}

// The token itself is never shown.
function drawExamples() {
  const { id } = state.view;
  const url = streamAddress();
  const needsToken = !!sessionStorage.token;
  say("stream-address", url.href);
  const options = [id && `camera=${JSON.stringify(id)}`, "max_hz=10", needsToken && 'token="TOKEN"'].filter(Boolean);
  say("python", `from evlive.service import subscribe

url = ${JSON.stringify(url.href)}
for result in subscribe(url, ${options.join(", ")}):
    print(result.people, result.faces, result.action)
`);
  url.search = new URLSearchParams({ ...(id && { camera: id }), max_hz: 10, ...(needsToken && { token: "TOKEN" }) });
  say("javascript", `const url = ${JSON.stringify(url.href)};
new WebSocket(url).onmessage = ({ data }) => {
  const message = JSON.parse(data);
  if (message.type === "result") console.log(message.people);
};
`);
}
