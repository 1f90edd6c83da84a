"""In headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.service.harness import Daemon
from tests.waiting import PATIENCE_S, wait_until

expect.set_options(timeout=1000 * PATIENCE_S / 3)
LIT_PIXELS = """() => {
  const view = document.getElementById("view");
  const { data } = view.getContext("2d").getImageData(0, 0, view.width, view.height);
  return data.filter((v, i) => i % 4 < 3 && v > 99).length;
}"""


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(viewport={"width": 375, "height": 667}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []


def test_it_draws_the_surface_fits_a_phone_and_loads_nothing_from_elsewhere(page, daemon):
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.goto(daemon.url)
    expect(page.locator("#state")).to_have_text("streaming")
    expect(page.locator("#gyro-now")).to_have_text("14.3 °/s")
    expect(page.locator("#events-now")).to_contain_text("K /s")
    wait_until(lambda: page.evaluate(LIT_PIXELS) > 100)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert all(url.startswith(daemon.url) for url in requested)
    assert complaints == []
    page.close()
    wait_until(lambda: daemon.http.get("/status").json()["subscribers"] == 0)


def test_its_switches_change_the_camera_on_show(page, daemon):
    page.goto(daemon.url)
    for name in ("cam1", "FFT", "60 Hz", "Off"):
        button = page.get_by_role("button", name=name, exact=True)
        button.click()
        expect(button).to_have_attribute("aria-pressed", "true")
    changed, other = daemon.camera(1), daemon.camera(0)
    assert (changed["surface"]["method"], changed["rate_hz"], changed["stabilization"]["on"]) == (
        "fft",
        60,
        False,
    )
    assert (other["surface"]["method"], other["rate_hz"]) == ("log", 100)


def test_it_asks_for_the_token_reconnects_and_shows_names_as_text(page, clip, tmp_path):
    name = "<img src=x> a/b?c#"
    with Daemon(clip, "--loop", EVLIVE_TOKEN="s3cret") as first:
        page.goto(first.url)
        page.get_by_label("Access token").fill("s3cret")
        page.get_by_role("button", name="Connect").click()
        expect(page.locator("#state")).to_have_text("streaming")
        page.goto(f"{first.url}/?token=s3cret")
        expect(page.locator("#state")).to_have_text("streaming")
        assert "s3cret" not in page.url
    expect(page.locator("#state")).to_have_text("offline")

    config = tmp_path / "evlive.toml"
    config.write_text(f'cameras."{name}".source = "demo"')
    with Daemon("--config", config, port=first.port, EVLIVE_TOKEN="s3cret"):
        expect(page.locator("#cameras")).to_have_text(name)
        expect(page.locator("#simulated")).to_be_visible()
        page.get_by_role("button", name="Global").click()
        expect(page.get_by_role("button", name="Global")).to_have_attribute("aria-pressed", "true")
        assert page.locator("img").count() == 0
