import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.drivers.cameras.rig import Rig
from tests.service.harness import Daemon, save_recording


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Half a second: 10,000 events and a gyro."""
    return save_recording(tmp_path_factory.mktemp("clip") / "clip.npz", imu=True)


@pytest.fixture(scope="module")
def daemon(clip):
    """Shared, so leave its settings as they were. `cam0` and `cam1` both loop the clip at 100 Hz."""
    with Daemon(clip, clip, "--loop", "--rate", 100, "--allow-origin", "https://App.example:443/") as running:
        running.wait_for_state("streaming", 0)
        running.wait_for_state("streaming", 1)
        yield running


@pytest.fixture
def rig(tmp_path, monkeypatch):
    return Rig(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, this thread cannot start another event loop."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
