"""Inputs for the benchmarks."""

import cv2
import numpy as np

from evlive.drivers.packets import join_events
from evlive.drivers.simulator import Layer, SimulatedCamera, placement


def moving_texture(width, height, events_per_s, duration_s, seed=0):
    """The events of a drifting pattern, in time order, played at the speed that gives this rate."""
    noise = np.random.default_rng(seed).standard_normal((height, width), np.float32)
    texture = 0.5 + 0.3 * np.tanh(150 * cv2.GaussianBlur(noise, (0, 0), 12))
    camera = SimulatedCamera(
        lambda t_s: [Layer(texture, placement((0, 0), (120 * t_s, 50 * t_s)))], width, height
    )
    parts, wanted = [], round(events_per_s * duration_s)
    for packet in camera:
        parts.append(packet.events)
        if sum(map(len, parts)) >= wanted:
            break
    events = join_events(parts)[:wanted]
    events["t"] = events["t"] * (duration_s * 1e6 / (events["t"][-1] + 1))
    return events


def split_windows(events, rate_hz):
    edges_us = np.arange(1, round(events["t"][-1] * rate_hz / 1e6)) * 1e6 / rate_hz
    return np.split(events, np.searchsorted(events["t"], edges_us))
