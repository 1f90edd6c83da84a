"""How far warped events miss, on simulated shake. Run it to print the table in docs/evaluation.md."""

import cv2
import numpy as np

from evlive.drivers.lens import Lens
from evlive.drivers.packets import make_events
from evlive.drivers.simulator.shake import Shake
from evlive.models.motion import StabilizationSettings, Stabilizer

WIDTH, HEIGHT = 346, 260
PINHOLE = Lens.centered(WIDTH, HEIGHT, 250)
WIDE = Lens(fx_px=252, fy_px=249, cx_px=177, cy_px=133, distortion=(-0.38, 0.16, 0.002, -0.001, 0.01))
PAPER = StabilizationSettings(warp="paper")
GYRO_US = np.arange(0, 200_001, 1000)
T_REF_US = 100_400


def perfect_shake(speed_deg_s):
    return Shake(speed_deg_s, gyro_bias_deg_s=0, gyro_noise_deg_s=0)


def random_events(count=300, span_us=33_000):
    rng = np.random.default_rng(0)
    t_us = np.sort(rng.integers(T_REF_US - span_us, T_REF_US, count))
    return make_events(t_us, rng.integers(WIDTH, size=count), rng.integers(HEIGHT, size=count), 1)


def true_places(events, shake, lens):
    """The slow and obvious way, through OpenCV's lens model and the simulator's poses."""
    matrix = np.array([[lens.fx_px, 0, lens.cx_px], [0, lens.fy_px, lens.cy_px], [0, 0, 1]])
    distortion, to_reference = np.array(lens.distortion), shake.pose(T_REF_US / 1e6)[0].T
    pixels = np.column_stack([events["x"], events["y"]]).astype(float)
    rays = np.column_stack([(pixels - matrix[:2, 2]) / matrix.diagonal()[:2], np.ones(len(events))])

    def project(directions):
        return cv2.projectPoints(directions, np.zeros(3), np.zeros(3), matrix, distortion)[0][:, 0]

    for _ in range(200):
        rays[:, :2] += (pixels - project(rays)) / 500
    poses = np.array([shake.pose(t_us / 1e6)[0] for t_us in events["t"]])
    return project(np.einsum("ij,njk,nk->ni", to_reference, poses, rays))


def residuals_px(stabilizer, shake, spoil=lambda gyro: gyro, events=None):
    events = random_events() if events is None else events
    stabilizer.add_gyro(GYRO_US, spoil(shake.read_imu(GYRO_US)["gyro"]))
    warped = np.column_stack(stabilizer.warp(events, T_REF_US))
    return np.linalg.norm(warped - true_places(events, shake, stabilizer.optics.lens), axis=1)


if __name__ == "__main__":
    methods = {"none": (None, np.zeros_like), "exact": (None, np.array), "paper": (PAPER, np.array)}
    for lens_name, lens in (("pinhole", PINHOLE), ("wide", WIDE)):
        for speed_deg_s in (20, 100, 300):
            print(f"{lens_name}, {speed_deg_s} deg/s")
            for method, (settings, spoil) in methods.items():
                misses = residuals_px(
                    Stabilizer(WIDTH, HEIGHT, lens=lens, settings=settings), Shake(speed_deg_s), spoil
                )
                print(f"  {method}: mean {misses.mean():.2f} px, largest {misses.max():.2f} px")
