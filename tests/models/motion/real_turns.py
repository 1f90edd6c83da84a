"""Sharpness on real recordings of turning cameras. Run it to print the table in docs/evaluation.md."""

import cv2
import numpy as np

from evlive.drivers.lens import Lens
from evlive.drivers.packets import make_events
from evlive.models.motion import ScaleFactor, StabilizationSettings, Stabilizer
from tests.shared_data import recording

WIDTH, HEIGHT = 240, 180
ECD_LENS = Lens(fx_px=199.09, fy_px=198.83, cx_px=132.19, cy_px=110.71, distortion=(-0.3684, 0.1509, 0, 0, 0))
ECD_RATES = {"shapes": (-0.0607, 0.5754, -0.1424), "dynamic": (-0.0133, 1.7816, 0.1213)}
NAMES = (*ECD_RATES, "roll")


def load(name, settings=None, sign=1):
    """A stabilizer with the recording's gyro, and its events in windows."""
    if name == "roll":
        saved = np.load(recording("davis240_roll.npz"))
        events = make_events(saved["t"], saved["x"], saved["y"], saved["p"])
        stabilizer = Stabilizer(WIDTH, HEIGHT, 300.0, settings=settings)
        stabilizer.add_gyro(saved["imu_t"], sign * saved["gyro"])
        edges = np.searchsorted(events["t"], np.arange(events["t"][0], events["t"][-1], 100_000))
        return stabilizer, np.split(events, edges[1:])[:-1]
    t_s, x, y, polarity = np.loadtxt(recording(f"ecd_{name}_rotation_events.txt")).T
    events = make_events(np.rint(t_s * 1e6), x, y, polarity)
    stabilizer = Stabilizer(WIDTH, HEIGHT, lens=ECD_LENS, settings=settings)
    t_us = np.arange(events["t"][0] - 2500, events["t"][-1] + 2500, 1000)
    stabilizer.add_gyro(t_us, sign * np.tile(ECD_RATES[name], (len(t_us), 1)))
    return stabilizer, [events]


def ours(stabilizer, events, t_ref_us):
    return stabilizer.warp(events, t_ref_us)


def dv_processing(stabilizer, events, t_ref_us):
    from tests.models.motion.dv_peer import event_store, loaded_compensator

    warped = loaded_compensator(stabilizer, event_store(events)).generateEvents(t_ref_us).numpy()
    return warped["x"], warped["y"]


def sharpening(stabilizer, windows, warp=ours, *, undistorted=False, reference=0.5):
    """The variance of the event image (Gaussian, 1 px) after warping over that before; the windows' mean."""
    lens, ratios = stabilizer.optics.lens if undistorted else None, []
    for events in windows:
        first_us, last_us = events["t"][[0, -1]].tolist()
        warped = warp(stabilizer, events, round(first_us + reference * (last_us - first_us)))
        ratios.append(_variance(*warped, lens) / _variance(events["x"], events["y"], lens))
    return float(np.mean(ratios))


def _variance(x, y, lens):
    points = np.column_stack([x, y]).astype(float)
    if lens:
        matrix = np.array([[lens.fx_px, 0, lens.cx_px], [0, lens.fy_px, lens.cy_px], [0, 0, 1]])
        points = cv2.undistortPoints(points[:, None], matrix, np.array(lens.distortion), P=matrix)[:, 0]
    image, _, _ = np.histogram2d(*(points + 0.5).T, bins=(WIDTH, HEIGHT), range=[(0, WIDTH), (0, HEIGHT)])
    return cv2.GaussianBlur(image, (0, 0), 1).var()


if __name__ == "__main__":
    paper = StabilizationSettings(warp="paper")
    for name in NAMES:
        figures = {
            "exact": sharpening(*load(name)),
            "exact, undistorted": sharpening(*load(name), undistorted=True),
            "paper": sharpening(*load(name, paper)),
            **{
                f"paper, gamma {gamma}": sharpening(
                    *load(
                        name,
                        paper.model_copy(update={"scale_factor": ScaleFactor(minimum=gamma, maximum=gamma)}),
                    )
                )
                for gamma in (0.8, 1.2)
            },
            "dv-processing": sharpening(*load(name), dv_processing),
            "wrong sign": sharpening(*load(name, sign=-1)),
        }
        print(name, *(f"{method}: {figure:.3f}" for method, figure in figures.items()), sep="\n  ")
