"""Draws events.png: the demo's scene, and its events in one window at 30 Hz and in one at 240 Hz."""

from pathlib import Path

import cv2
import numpy as np

from evlive.drivers.demo.scene import open_demo
from evlive.drivers.simulator.layers import Compositor

MOMENT_S = 2.1
OFF_AND_ON_BGR = np.uint8([(230, 120, 20), (0, 130, 255)])


def titled(picture, title):
    picture = cv2.copyMakeBorder(picture, 30, 2, 2, 2, cv2.BORDER_CONSTANT, value=(30, 30, 30))
    return cv2.putText(picture, title, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3, 1, cv2.LINE_AA)


def scene_panel(demo):
    layers = demo.scene(MOMENT_S)
    light = Compositor(demo.sensor.width, demo.sensor.height).draw(layers, [one.placement for one in layers])
    grey = np.rint(255 * light.clip(0, 1) ** 0.7).astype(np.uint8)
    return titled(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), "The scene")


def window_panel(sensor, events, rate_hz):
    window = events[events["t"] >= 1e6 * (MOMENT_S - 1 / rate_hz)]
    picture = np.full((sensor.height, sensor.width, 3), 255, np.uint8)
    picture[window["y"], window["x"]] = OFF_AND_ON_BGR[window["p"]]
    return titled(picture, f"Its events in {1000 / rate_hz:.0f} ms (ON orange, OFF blue)")


if __name__ == "__main__":
    demo = open_demo(MOMENT_S)
    events = np.concatenate([packet.events for packet in demo])
    panels = [scene_panel(demo), *(window_panel(demo.sensor, events, rate_hz) for rate_hz in (30, 240))]
    cv2.imwrite(str(Path(__file__).with_suffix(".png")), np.hstack(panels), [cv2.IMWRITE_PNG_COMPRESSION, 9])
