"""Collects what calibration works on, in bounded memory."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import SourceError
from evlive.drivers.packets import Events, Floats, Packet
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows

from ...denoise import NoiseFilter
from ..gyro_track import GyroTrack
from ..optics import Optics
from ..stabilizer import Stabilizer
from ..stillness import STILL_RAD_S
from ..turn_fit import FittedTurn, fit_turn

_SLICE_HZ = 10
_TURNS_PER_SLICE = 3
MAX_OFFSET_US = 1_000_000
_SLICE_EVENTS = 4000
_MIN_SLICE_EVENTS = 200
_MIN_SLICES = 8
_MAX_SPAN_S = 60


@dataclass(frozen=True, slots=True)
class Footage:
    """Slices of a tenth of a second in which the camera turned, the turns fitted to them, and the gyro."""

    sensor: Sensor
    slices: list[Events]
    """Random samples, in time order and without noise or hot pixels."""
    gyro_us: NDArray[np.int64]
    gyro: Floats
    turns: list[FittedTurn]
    """Through the lens that the source gave, or else the usual one."""


def gather_footage(
    sensor: Sensor, packets: Iterable[Packet], seconds: float, wait_s: float = math.inf
) -> Footage:
    """Read until the camera has turned for `seconds`, or for a minute from its first turn.

    Reading also stops if it has not turned within `wait_s`, or the source ends or its clock starts over.
    """
    if not sensor.has_imu:
        raise SourceError("the source has no IMU to calibrate; attach an external one with --imu")
    stabilizer, rng = Stabilizer(sensor.width, sensor.height, lens=sensor.lens), np.random.default_rng(0)
    noise_filter = NoiseFilter(sensor.width, sensor.height)
    slices: list[Events] = []
    turns: list[FittedTurn] = []
    start_us, clocks_met, last_index = 0, False, wait_s * _SLICE_HZ
    for window in cut_windows(_divert_gyro(packets, stabilizer), _SLICE_HZ):
        start_us = start_us if window.index else window.start_us
        in_reach = _in_reach(stabilizer.track, window)
        clocks_met |= in_reach
        if window.restarted or len(slices) >= seconds * _SLICE_HZ or window.index >= last_index:
            break
        events = noise_filter.apply(window.events, window.start_us, window.end_us)
        count = len(events)
        if count >= _MIN_SLICE_EVENTS and in_reach and _turned(stabilizer.track, window):
            slices.append(events[np.sort(rng.choice(count, min(count, _SLICE_EVENTS), replace=False))])
            turns += _fit_turns(events, stabilizer.optics, window)
            if len(slices) == 1:
                last_index = window.index + _MAX_SPAN_S * _SLICE_HZ
    if not len(stabilizer.track):
        raise SourceError("the source's IMU gave no usable samples")
    ahead_us = int(stabilizer.track.t_us[0] - start_us)
    if not (slices or clocks_met):
        raise SourceError(
            f"the IMU's clock starts {ahead_us / 1e6:+.1f} s from the events', too far off to search.\n"
            f"If both started together, add {-ahead_us} to --imu-offset-us."
        )
    if len(slices) < _MIN_SLICES:
        raise SourceError(
            f"the camera turned for only {len(slices) / _SLICE_HZ:.1f} s with something in view.\n"
            "Point it at a still scene with edges, and shake it about all three axes for a few seconds."
        )
    track = stabilizer.track
    near = (track.t_us > turns[0].start_us - MAX_OFFSET_US) & (track.t_us < turns[-1].end_us + MAX_OFFSET_US)
    return Footage(sensor, slices, track.t_us[near], track.rates[near], turns)


def _fit_turns(events: Events, optics: Optics, window: Window) -> list[FittedTurn]:
    edges_us = np.linspace(window.start_us, window.end_us, _TURNS_PER_SLICE + 1).astype(int).tolist()
    parts = np.split(events, np.searchsorted(events["t"], edges_us[1:-1]))
    return [
        fit_turn(part, optics, *span) for part, span in zip(parts, itertools.pairwise(edges_us), strict=True)
    ]


def _divert_gyro(packets: Iterable[Packet], stabilizer: Stabilizer) -> Iterator[Packet]:
    """Windows would lose the samples of an IMU whose clock is off."""
    for packet in packets:
        stabilizer.add_gyro(packet.imu["t"], packet.imu["gyro"])
        yield Packet(packet.events, clock_us=packet.clock_us)


def _in_reach(track: GyroTrack, window: Window) -> bool:
    return len(track) > 0 and track.t_us[0] - MAX_OFFSET_US < window.end_us < track.t_us[-1] + MAX_OFFSET_US


def _turned(track: GyroTrack, window: Window) -> bool:
    end_us = int(np.clip(window.end_us, track.t_us[0], track.t_us[-1]))
    rates = track.rates_between(end_us - (window.end_us - window.start_us), end_us)
    return bool(np.linalg.norm(rates, axis=1).mean() > STILL_RAD_S)
