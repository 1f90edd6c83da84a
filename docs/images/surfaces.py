"""Draws surfaces.png: each method on the demo source, in motion and after a second of stillness."""

from pathlib import Path

import cv2
import numpy as np

from evlive.drivers.demo.scene import open_demo
from evlive.drivers.windows import cut_windows
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.surfaces.surface import METHODS

MOMENTS_S = (12.6, 17.0)


def column(sensor, windows, method):
    front_end, panels = FrontEnd(sensor, FrontEndSettings(surface={"method": method})), []
    for window in windows:
        seen = front_end.step(window)
        if any(window.start_us <= 1e6 * moment_s < window.end_us for moment_s in MOMENTS_S):
            image = seen.surface_image()[:, 120:360]
            panels.append(np.rint(7 + 7 * np.tanh(image / 2)).astype(np.uint8) * 18)
    return cv2.putText(
        np.vstack(panels), method, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,), 1, cv2.LINE_AA
    )


if __name__ == "__main__":
    demo = open_demo(MOMENTS_S[-1] + 0.1)
    all_windows = list(cut_windows(demo, 30))
    picture = np.hstack([column(demo.sensor, all_windows, method) for method in METHODS])
    cv2.imwrite(str(Path(__file__).with_suffix(".png")), picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])
