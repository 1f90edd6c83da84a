"""Draws stabilization.png: a quarter of a second of the demo's shake, without and with compensation."""

from pathlib import Path

import cv2
import numpy as np

from evlive.drivers.demo.scene import open_demo
from evlive.drivers.windows import cut_windows
from evlive.models.frontend import FrontEnd, FrontEndSettings

START_S, END_S = 9.5, 9.75


def panel(sensor, windows, enabled):
    front_end = FrontEnd(sensor, FrontEndSettings(stabilization={"enabled": enabled}))
    counts = np.zeros((front_end.camera.height, front_end.camera.width), np.float32)
    for window in windows:
        view = front_end.step(window).view
        if view.moved:
            counts = view.moved.image(counts)
        if window.start_us >= START_S * 1e6:
            np.add.at(counts, (view.events["y"], view.events["x"]), 1)
    shades = np.rint(15 * np.exp(-view.to_sensor.image(counts) / 12)).astype(np.uint8) * 17
    label = "compensation on" if enabled else "compensation off"
    return cv2.putText(shades, label, (10, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0,), 1, cv2.LINE_AA)


if __name__ == "__main__":
    demo = open_demo(END_S)
    all_windows = list(cut_windows(demo, 240))
    picture = np.hstack([panel(demo.sensor, all_windows, enabled) for enabled in (False, True)])
    cv2.imwrite(str(Path(__file__).with_suffix(".png")), picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])
