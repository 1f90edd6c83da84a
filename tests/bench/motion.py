"""Motion compensation beside dv-processing's, and the whole virtual camera."""

import itertools
import time
from dataclasses import replace

import numpy as np

from evlive.drivers.demo.scene import DemoScene
from evlive.drivers.lens import Lens
from evlive.drivers.packets import make_events
from evlive.drivers.simulator import Layer, SimulatedCamera, placement
from evlive.drivers.simulator.shake import Shake
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows
from evlive.models.denoise import NoiseFilter
from evlive.models.motion import StabilizationSettings, Stabilizer, VirtualCamera
from tests.bench.timing import Row, best_seconds
from tests.models.motion.dv_peer import event_store, loaded_compensator

_DAVIS_LENS = Lens(fx_px=250, fy_px=250, cx_px=177, cy_px=133, distortion=(-0.38, 0.16, 0, 0, 0))
_START_US = 1_000_000


def rows() -> list[Row]:
    return [
        _warp("480x360", 480, 360, Lens.centered(480, 360, 347)),
        _warp("346x260, distorting lens", 346, 260, _DAVIS_LENS),
        _follow(),
        *_from_events(),
    ]


def _events(width, height, start_us, end_us, per_second):
    rng, count = np.random.default_rng(start_us), round(per_second * (end_us - start_us) / 1e6)
    columns = (rng.integers(limit, size=count) for limit in (width, height, 2))
    return make_events(np.sort(rng.integers(start_us, end_us, count)), *columns)


def _warp(name, width, height, lens):
    """One 30 Hz window at 2.8 M events/s. Only we pay for taking in the gyro and integrating it."""
    end_us = _START_US + 33_333
    events = _events(width, height, _START_US, end_us, 2.8e6)
    imu = Shake(60).read_imu(np.arange(_START_US - 3000, end_us + 3000, 1000))
    stabilizer = Stabilizer(width, height, lens=lens)

    def ours():
        stabilizer.reset()
        stabilizer.add_gyro(imu["t"], imu["gyro"])
        stabilizer.warp(events, end_us)

    ours()
    store, rounds = event_store(events), 30
    loaded = [loaded_compensator(stabilizer, store) for _ in range(rounds + 1)]
    unused = iter(loaded)
    ours_s, peer_s = best_seconds(ours, lambda: next(unused).generateEvents(end_us), rounds=rounds)
    return Row(f"Motion compensation, {name}", ours_s * 1e3, "ms", "dv-processing", peer_s * 1e3, "4x")


def _follow():
    """The mean window of a second of high shake. The sharpness check runs, but cannot suspend."""
    shake, edges_us = Shake(100), [round(index * 1e6 / 240) for index in range(241)]
    windows = [
        Window(
            index,
            start_us,
            end_us,
            _events(640, 480, start_us, end_us, 3e6),
            shake.read_imu(np.arange(start_us // 1000 + 1, end_us // 1000 + 1) * 1000),
        )
        for index, (start_us, end_us) in enumerate(itertools.pairwise(edges_us))
    ]
    camera = VirtualCamera(Sensor(640, 480, has_imu=True), StabilizationSettings(check_sharpness=False))

    def second():
        camera.reset()
        for window in windows:
            camera.follow(window)

    [seconds] = best_seconds(second)
    return Row("Virtual camera, 640x480, 3 M events/s, 240 Hz, high shake", seconds / 240 * 1e3, "ms")


def _from_events():
    """The whole virtual camera with no IMU, before the demo's person: shaken to 3 M events/s, and still."""
    scene, enlarge, rows = DemoScene(), placement((0, 0), (0, 0), 4 / 3), []

    def enlarged(t_s):
        return [Layer(layer.image, enlarge @ layer.placement, layer.alpha) for layer in scene(t_s + 6)]

    for name, shake in (("shaking", Shake(36)), ("still", None)):
        packets = list(SimulatedCamera(enlarged, 640, 480, duration_s=2, shake=shake, step_hz=240))
        per_second = sum(len(packet.events) for packet in packets) / 2e6
        for rate_hz in (30, 240):
            clean = NoiseFilter(640, 480).apply
            windows = [
                replace(window, events=clean(window.events, window.start_us, window.end_us))
                for window in cut_windows(packets, rate_hz)
            ]
            share, undone = min(_share_of_a_core(windows) for _ in range(3))
            work = f"Rotation from events, 640x480, {per_second:.1f} M events/s, {rate_hz} Hz, {name}"
            target = "0.15" if shake else ""
            rows.append(Row(f"{work} (undone in {undone:.0%} of windows)", share, "of a core", target=target))
    return rows


def _share_of_a_core(windows):
    camera, start_s = VirtualCamera(Sensor(640, 480)), time.process_time()
    undone = np.mean([camera.follow(window).stabilized for window in windows])
    return (time.process_time() - start_s) / sum(window.duration_s for window in windows), undone
