// What the user can do, and the start.

const POLL_MS = 500;
const DRAW_MS = 100;

// A token in the address moves into this tab's storage, and so stays out of the history.
const address = new URL(location);
if (address.searchParams.has("token")) {
  sessionStorage.token = address.searchParams.get("token");
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.replace(/[^!-~]/g, ""); // a header can hold nothing else
};

async function playClip(alert) {
  const playing = (state.playing = { alert, note: "Loading…" });
  byId("player").showModal();
  try {
    const url = await fetchFile(`clips/${alert.video}`);
    if (state.playing !== playing) return URL.revokeObjectURL(url);
    byId("video").src = url;
    playing.note = null;
  } catch (error) {
    playing.note = error.status ? error.message : "The daemon did not answer.";
  }
}

byId("player").onclose = () => {
  state.playing = null;
  URL.revokeObjectURL(byId("video").src);
  byId("video").removeAttribute("src");
  byId("video").load();
};

const download = (path, name) =>
  attempt(async () => {
    const href = await fetchFile(path);
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  });

byId("api").onclick = (event) => {
  if (!sessionStorage.token) return;
  event.preventDefault();
  download("openapi.json", "openapi.json");
};

byId("close-player").onclick = () => byId("player").close();
byId("save-clip").onclick = saveClip;
byId("draw-zone").onclick = () => (state.view.zone = state.view.zone ? null : []);
byId("undo-corner").onclick = () => state.view.zone.pop();
byId("view").onclick = (event) => state.view.zone?.push(pixelAt(event, state.view.picture.value.image));

// The newer clipboard API is absent on plain HTTP, which is how a daemon on the network is usually reached.
for (const button of document.querySelectorAll("[data-copy]")) {
  button.onclick = () => {
    getSelection().selectAllChildren(byId(button.dataset.copy));
    document.execCommand("copy");
  };
}

async function keepPolling(poll, pauseMs) {
  for (;;) {
    if (!document.hidden) await poll();
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

// A hidden tab costs the daemon as little as a closed one.
document.onvisibilitychange = () => (document.hidden ? unsubscribe(state.view) : draw());
document.addEventListener("click", draw);
showCamera(address.searchParams.get("camera"));
draw();
setInterval(draw, DRAW_MS);
keepPolling(pollStatus, POLL_MS);
keepPolling(pollSettings, 2 * POLL_MS);
keepPolling(pollAlerts, 2 * POLL_MS);
