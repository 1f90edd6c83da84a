"""In headless Chromium, at the size of a phone unless a test says otherwise."""

import json
import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from evlive.service.config import load_config
from tests.models.onnx_files import constant_model
from tests.service.harness import STAND_IN, Daemon, patched
from tests.waiting import PATIENCE_S, wait_until

expect.set_options(timeout=1000 * PATIENCE_S / 3)
PIXELS = """(test) => {
  const view = document.getElementById("view");
  const { data } = view.getContext("2d").getImageData(0, 0, view.width, view.height);
  const holds = { lit: (i) => data[i + 3] > 99 && data[i] + data[i + 2] > 200, any: (i) => data[i + 3] };
  return data.filter((_, i) => i % 4 === 0 && holds[test](i)).length;
}"""
FIGURES = ["#events-now", "#latency-now", "#skips-now", "#turn-now", "#stabilization-note", "#action"]
UNHURRIED = patched("from evlive.service.alerts import video; video._NICENESS = 0")


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(viewport={"width": 390, "height": 700}) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE_S / 3)
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def expect_state(page, state):
    expect(page.locator("#state")).to_have_text(state)


def expect_nothing_known(page):
    for figure in FIGURES:
        expect(page.locator(figure)).to_have_text("–")  # noqa: RUF001
    for count in ("#people-count", "#face-count", "#action-score"):
        expect(page.locator(count)).to_have_text("not known")
    assert (page.locator("#turn-note").text_content(), page.evaluate(PIXELS, "lit")) == ("", 0)


def test_it_draws_the_surface_fits_a_phone_and_loads_nothing_from_elsewhere(page, daemon):
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.goto(daemon.url)
    expect_state(page, "streaming")
    expect(page.locator("#turn-now")).to_have_text("14.3 °/s")
    expect(page.locator("#events-now")).to_contain_text("K /s")
    expect(page.locator("#stabilization-note")).to_have_text(re.compile("by the (gyro|events)"))
    expect(page.locator("#events-scale")).to_have_text(re.compile(r"0 to \d+K /s, 30 s"))
    expect(page.locator("#face-count")).to_have_text("switched off")
    wait_until(lambda: page.evaluate(PIXELS, "lit") > 100)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    source, view, legend = (page.locator(each).bounding_box() for each in ("#source", "#view", "#legend"))
    assert (source["height"] > 10, legend["y"] >= view["y"] + view["height"] - 1) == (True, True)
    heights = page.locator("button:visible, a").evaluate_all("all => all.map((each) => each.offsetHeight)")
    assert min(heights) >= 44
    assert all(url.startswith(daemon.url) for url in requested)
    assert complaints == []
    page.close()
    wait_until(lambda: daemon.http.get("/status").json()["subscribers"] == 0)


def test_its_examples_run_as_they_are_copied(page, daemon):
    page.context.grant_permissions(["clipboard-read"])
    page.goto(daemon.url)
    expect_state(page, "streaming")
    expect(page.locator("#stream-address")).to_have_text(f"ws://127.0.0.1:{daemon.port}/stream")

    def copied(what):
        button(page, f"Copy the {what}").click()
        return page.evaluate("navigator.clipboard.readText()")

    class PrintedError(Exception):
        pass

    def stop(*printed):
        raise PrintedError(printed)

    with pytest.raises(PrintedError, match=r"\(\), \(\), None"):
        exec(copied("Python"), {"print": stop})
    with page.expect_console_message(lambda message: message.type == "log"):
        page.evaluate(f"() => {{ {copied('JavaScript')} }}")
    page.get_by_role("link", name="API").click()
    expect(page.locator("body")).to_contain_text("/alerts")


def test_a_paused_daemon_is_stale_within_two_seconds(page, daemon):
    page.clock.install()
    page.goto(daemon.url)
    expect(page.locator("#latency-now")).to_contain_text("ms")
    daemon.process.suspend()
    try:
        time.sleep(0.2)  # for what is on its way
        page.clock.fast_forward(1800)
        page.clock.run_for(100)
        assert page.locator("#state").text_content() == "stale"
        expect_nothing_known(page)
        expect(button(page, "FFT")).to_be_disabled()
    finally:
        daemon.process.resume()
    expect_state(page, "streaming")


def test_a_reply_belongs_to_its_camera_and_the_address_holds_the_camera(page, daemon):
    held = []
    page.route(
        "**/cam0/settings",
        lambda route: held.append(route) if route.request.method == "PATCH" else route.continue_(),
    )
    page.goto(daemon.url)
    button(page, "Global").click()
    at_once = """() => {
      document.querySelector("#cameras button:last-child").click();
      return ["#cameras [aria-pressed=true]", "#method [aria-pressed=true]", "#events-now", "#events-scale"]
        .map((each) => document.querySelector(each)?.textContent);
    }"""
    assert page.evaluate(at_once) == ["cam1", None, "–", ""]  # noqa: RUF001
    expect(button(page, "LoG")).to_have_attribute("aria-pressed", "true")
    page.route("**/cam1/settings", lambda route: None)  # so that no later answer could mend a wrong one
    with page.expect_request_finished(lambda request: request.method == "PATCH"):
        held[0].continue_()
    page.wait_for_timeout(300)
    assert button(page, "Global").get_attribute("aria-pressed") == "false"
    page.unroute_all(behavior="ignoreErrors")

    page.reload()
    for name in ("FFT", "60 Hz", "Off"):
        button(page, name).click()
        expect(button(page, name)).to_have_attribute("aria-pressed", "true")
    changed, other = daemon.camera(1), daemon.camera(0)
    assert (changed["surface"]["method"], changed["rate_hz"], changed["stabilization"]["on"]) == (
        "fft",
        60,
        False,
    )
    assert (other["surface"]["method"], other["rate_hz"]) == ("global", 100)
    button(page, "100 Hz").click()
    expect(button(page, "100 Hz")).to_have_attribute("aria-pressed", "true")
    expect(button(page, "100 Hz")).to_be_focused()


def test_it_lists_every_person_and_face_and_takes_a_shed_stage_for_no_empty_room(page, daemon):
    """The daemon runs no model, so what it finds is added on the way."""
    face = {"score": 0.9, "pose_deg": {"yaw": 4}, "t_us": 10**9}
    person = {"id": 7, "score": 0.9, "posture": "lying", "action": {"label": "hand_over", "partner_id": 8}}
    found = {"faces": [face | {"id": each} for each in range(4)], "people": [person | {"t_us": -5_000_000}]}

    def relay(socket):
        socket.connect_to_server().on_message(
            lambda data: isinstance(data, str) and socket.send(json.dumps(json.loads(data) | found))
        )

    page.route_web_socket("**/stream?*", relay)
    page.route("**/settings", lambda route: route.fulfill(json=settings))
    settings = daemon.http.get("/cameras/cam0/settings").json() | {"people": {"enabled": True}}
    page.goto(daemon.url)
    expect(page.locator("#people")).to_contain_text("#7lying · hand over with #8 · measured 5 s ago")
    expect(last := page.locator("#faces li").nth(3)).to_contain_text("yaw 4°")
    card, row = page.locator("#in-view").bounding_box(), last.bounding_box()
    assert row["y"] + row["height"] < card["y"] + card["height"]
    found |= {"people": [], "skipped": []}
    expect(page.locator("#people-count")).to_have_text("none in view")
    found |= {"skipped": ["people"]}
    expect(page.locator("#people-count")).to_have_text("not known")


def test_a_drawn_zone_gives_a_rule_that_loads(page, daemon, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"{daemon.url}/?camera=cam1")
    button(page, "Draw a zone").click()
    for x, y in [(8, 6), (40, 6), (40, 30), (5, 5)]:
        box = page.locator("#view").bounding_box()
        zoom = box["height"] / 48
        page.locator("#view").click(position={"x": box["width"] / 2 + (x - 32) * zoom, "y": y * zoom})
    button(page, "Undo a corner").click()
    (config := tmp_path / "evlive.toml").write_text(page.locator("#zone-toml").text_content())
    cameras = load_config(config, ["a.raw", "b.raw"], {}).cameras
    assert (cameras["cam0"].alerts, cameras["cam1"].alerts["in_the_zone"].zone) == (
        {},
        ((8, 6), (40, 6), (40, 30)),
    )


def test_a_camera_that_is_connecting_silent_or_lost_and_the_limit_of_subscribers(page, rig):
    rig.set(serials=[])
    with Daemon("prophesee:P1", *STAND_IN, "--set=max_subscribers=1") as daemon:
        with daemon.stream(max_queue=None):
            page.goto(daemon.url)
            expect(page.locator("#notice")).to_contain_text("Waiting for the camera")
            expect_nothing_known(page)
            rig.set(serials=["P1"])
            expect(page.locator("#notice")).to_contain_text("The limit of 1 subscribers is reached")
            expect(button(page, "FFT")).to_be_enabled()
        expect_state(page, "streaming")
        rig.set(mode="still")
        expect(page.locator("#trouble")).to_contain_text("No events for")
        expect_state(page, "streaming")
        rig.set(serials=[])
        expect_state(page, "lost")
        expect_nothing_known(page)


def test_with_a_token_it_plays_a_clip_and_after_a_restart_nothing_of_the_old_daemon_is_left(
    page, clip, tmp_path
):
    name, found = "<img src=x> a/b?c#", np.transpose([[(8, 12, 4, 6, 0.9)]], (0, 2, 1))
    model = constant_model(tmp_path / "cars.onnx", [1, 1, 24, 16], [found], names="{0: '<img src=x>'}")
    options = (
        f"--set=clips_dir={tmp_path}",
        f"--set=custom.cars.model={model}",
        "--set=custom.cars.output=boxes",
    )
    with Daemon(clip, "--loop", *options, launcher=UNHURRIED, EVLIVE_TOKEN="s3cret") as first:
        page.goto(first.url)
        page.get_by_label("Access token").fill("s3cret")
        button(page, "Connect").click()
        expect_state(page, "streaming")
        page.goto(f"{first.url}/?token=s3cret")
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        expect(page.locator("#custom")).to_contain_text("cars<img src=x> 90%")
        button(page, "Save a clip now").click()
        with page.expect_download() as download:
            button(page, "Events").click()
        assert download.value.path().read_bytes().startswith(b"#!AER-DAT4")
        button(page, "Play").click()
        wait_until(lambda: page.evaluate("video.ended && video.videoWidth >= 640"))
        button(page, "Close").click()
        assert "s3cret" not in "".join([page.url, page.content(), *requested])
    expect_state(page, "offline")
    expect_nothing_known(page)
    for control in ("FFT", "Save a clip now"):
        expect(button(page, control)).to_be_disabled()
    expect(page.locator("#custom")).to_contain_text("not known")

    config = tmp_path / "evlive.toml"
    config.write_text(f'cameras."{name}".source = "demo"')
    with Daemon("--config", config, "--speed=1e-6", port=first.port, EVLIVE_TOKEN="s3cret"):
        expect(page.locator("#cameras")).to_have_text(name)
        expect(page.locator("#simulated")).to_be_visible()
        assert (page.evaluate(PIXELS, "any"), page.locator("#events-scale").text_content()) == (0, "")
        expect(page.locator("#custom-card")).to_be_hidden()
        button(page, "Global").click()
        expect(button(page, "Global")).to_have_attribute("aria-pressed", "true")
        assert page.locator("img").count() == 0
