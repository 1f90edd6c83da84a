"""Simulated recordings for the benchmarks of the whole daemon."""

import math

import cv2
import numpy as np

from evlive.drivers.demo.portrait import random_portrait
from evlive.drivers.packets import join_events
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera, placement
from tests.models.people import walkers

FOCAL_PX = 460


def nodding_faces(width, height, faces):
    """Nodding faces before a patterned wall."""
    random = np.random.default_rng(0)
    noise = random.standard_normal((height, width), np.float32)
    wall = Layer(0.4 + 0.15 * np.tanh(150 * cv2.GaussianBlur(noise, (0, 0), 12)))
    portraits = [random_portrait(random, height // 4) for _ in range(faces)]
    places = [(0.5, 0.5)] if faces == 1 else [(x, y) for x in (0.28, 0.72) for y in (0.28, 0.74)]

    def scene(t_s):
        layers = [wall]
        for phase, (portrait, place) in enumerate(zip(portraits, places, strict=True)):
            left, top, box_width, box_height = portrait.box
            sway = 0.03 * height * np.array([math.sin(5 * t_s + phase), math.cos(7 * t_s + phase)])
            centre = (left + box_width / 2, top + box_height / 2)
            moved = placement(centre, np.multiply(place, (width, height)) + sway, 1, 0.1 * math.sin(3 * t_s))
            layers.append(Layer(portrait.image, moved, portrait.alpha))
        return layers

    return scene


def film(path, width, height, events_hz, faces=1, seconds=2.0):
    """Save `nodding_faces`, seen by a shaking camera whose threshold is set to give about this event rate."""
    threshold, shake_deg_s = 0.2, 10 * (events_hz / 1e6) ** 0.5
    for _ in range(6):
        shake = Shake(shake_deg_s, gyro_bias_deg_s=0)
        options = {"duration_s": seconds, "pixels": Pixels(threshold), "shake": shake, "focal_px": FOCAL_PX}
        packets = list(SimulatedCamera(nodding_faces(width, height, faces), width, height, **options))
        surplus = sum(len(packet.events) for packet in packets) / seconds / events_hz
        if 1 <= surplus < 1.1:
            break
        threshold *= (surplus / 1.05) ** 0.75
    return save(path, packets, width, height, seconds)


def film_walker(path, width, height, seconds=4.0):
    """Save a whole person who walks past a camera at rest."""
    walker = walkers.Walker([(0, "walk", 0.25), (seconds, "walk", 0.75)])
    camera = walkers.film([walker], seconds, width, height, shake=Shake(0), step_hz=240)
    return save(path, list(camera), width, height, seconds)


def film_empty_room(path, width, height, noise_hz, seconds):
    """Save noise and hot pixels, from a camera with no IMU."""
    wall = [Layer(np.full((height, width), 0.5, np.float32))]
    options = {"duration_s": seconds, "pixels": Pixels(noise_hz=noise_hz), "step_hz": 10}
    return save(path, list(SimulatedCamera(lambda _: wall, width, height, **options)), width, height, seconds)


def save(path, packets, width, height, seconds):
    events, imu = (
        join_events([each.events for each in packets]),
        np.concatenate([each.imu for each in packets]),
    )
    imu = imu[imu["t"] <= seconds * 1e6]
    columns = {name: events[name] for name in "txyp"} | (
        {"imu_t": imu["t"], "gyro": imu["gyro"]} if len(imu) else {}
    )
    np.savez(path, width=width, height=height, **columns)
    return path
