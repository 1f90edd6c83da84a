"""Takes dashboard.png from the demo, while the visitor waves. It needs Chromium.

python -m docs.images.dashboard
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from evlive.service import subscribe
from tests.service.harness import Daemon, patched

OPEN_S, MOMENT_S = 8.0, 22.7
NEVER_SHEDS = patched("from evlive.service.camera import scheduler; scheduler._MIN_STRIDE_S = 1e9")


def wait_for(daemon, t_s):
    next(result for result in subscribe(daemon.url) if result.t_us > 1e6 * t_s)


if __name__ == "__main__":
    with Daemon("demo", models=True, launcher=NEVER_SHEDS) as demo, sync_playwright() as playwright:
        wait_for(demo, OPEN_S)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(demo.url)
        above_the_plots = {"x": 0, "y": 0, "width": 1280, "height": 736}
        wait_for(demo, MOMENT_S)
        page.screenshot(path=Path(__file__).with_suffix(".png"), clip=above_the_plots)
