"""The rotation from events against the truth. Run it to print the tables in docs/evaluation.md."""

import math
from dataclasses import replace

import cv2
import numpy as np

from evlive.drivers import open_source
from evlive.drivers.demo.scene import DemoScene
from evlive.drivers.lens import Lens
from evlive.drivers.packets import Packet, make_imu
from evlive.drivers.simulator import Pixels, Shake, SimulatedCamera
from evlive.drivers.source import Sensor
from evlive.models.frontend import FrontEnd, FrontEndSettings
from tests.models.motion import real_turns
from tests.shared_data import recording

SETTLED_S = 0.1


def views(sensor, packets, rate_hz=30, **stabilization):
    """Each window, and what the front end's virtual camera made of it."""
    front_end = FrontEnd(sensor, FrontEndSettings(rate_hz=rate_hz, stabilization=stabilization))
    return [(seen.window, seen.view) for seen in front_end.run(packets)]


def rates_deg_s(followed):
    return np.degrees([view.rotation_rad_s or (0, 0, 0) for _, view in followed])


def rms(vectors):
    return math.sqrt(np.square(vectors).sum(axis=1).mean())


def sharpness(followed, span_s=0.1):
    """The variance of the image of the canvas's events (Gaussian, 1 px): the mean over spans of windows."""
    per_span, variances = round(span_s / followed[0][0].duration_s), []
    for first in range(0, len(followed) - per_span + 1, per_span):
        points = np.empty((0, 2))
        for _, view in followed[first : first + per_span]:
            points = view.moved.points(points) if view.moved else points
            points = np.vstack([points, np.column_stack([view.events["x"], view.events["y"]])])
        size = view.to_sensor.optics.width, view.to_sensor.optics.height
        edges = [np.arange(side + 1) + view.to_sensor.from_margin_px - 0.5 for side in size]
        variances.append(cv2.GaussianBlur(np.histogram2d(*points.T, edges)[0], (0, 0), 1).var())
    return float(np.mean(variances))


def against_gyro(sensor, packets, rate_hz, from_s=0.0, *, biased=False):
    """The gyro's RMS rate, the events' RMS error (null counts as 0), and their sharpness over its."""
    by_gyro, by_events = (
        views(sensor, packets, rate_hz, source=source, check_sharpness=False)[round(from_s * rate_hz) : -1]
        for source in ("imu", "events")
    )
    errors = rates_deg_s(by_events) - rates_deg_s(by_gyro)
    errors -= errors.mean(axis=0) * biased
    return rms(rates_deg_s(by_gyro)), rms(errors), sharpness(by_events) / sharpness(by_gyro)


def rolling_camera():
    with open_source(recording("davis240_roll.npz")) as source:
        return replace(source.sensor, lens=Lens.centered(240, 180, 300)), list(source)


def exercising(speed_deg_s, duration_s, seed=0, darkness=0.0, step_hz=None):
    """The demo's person does jumping jacks before a camera with a perfect gyro."""
    scene, shake = DemoScene(), Shake(speed_deg_s, seed, gyro_bias_deg_s=0, gyro_noise_deg_s=0)
    camera = SimulatedCamera(
        lambda t_s: scene(t_s + 6),
        480,
        360,
        duration_s=duration_s,
        shake=shake,
        pixels=Pixels(darkness=darkness),
        step_hz=step_hz or max(600, 7 * speed_deg_s),
    )
    return camera.sensor, list(camera)


def share_turning(path, rate_hz=30):
    """The windows of a recording with over 2 degrees/s, and all its windows."""
    with open_source(path) as source:
        speeds = np.linalg.norm(rates_deg_s(views(source.sensor, source, rate_hz)), axis=1)
    return np.array([(speeds > 2).sum(), len(speeds)])


def dataset_clip(name):
    """An Event-Camera Dataset clip's mean rate by the events, and their sharpness over the gyro's."""
    stabilizer, [events] = real_turns.load(name)
    sensor, by_gyro = Sensor(240, 180, lens=real_turns.ECD_LENS), real_turns.sharpening(stabilizer, [events])
    followed = views(sensor, [Packet(events)])
    rates = np.concatenate([view.rates for _, view in followed])
    rates = rates[rates["t"] <= events["t"][-1]]
    stabilizer.replace_rates(make_imu(rates["t"], rates["gyro"]))
    mean = stabilizer.track.mean_rate(int(events["t"][0]), int(rates["t"][-1]))
    return np.degrees(mean), real_turns.sharpening(stabilizer, [events]) / by_gyro


def main():
    row = "{}: rate {:.1f}, error {:.2f} degrees/s, sharpness {:.3f}".format
    for rate_hz in (30, 240):
        print(row(f"rolling, {rate_hz} Hz", *against_gyro(*rolling_camera(), rate_hz, biased=True)))
    for name, rate_rad_s in real_turns.ECD_RATES.items():
        print(name, np.degrees(rate_rad_s).round(1), *(np.round(figure, 2) for figure in dataset_clip(name)))
    for speed_deg_s, darkness in [(30, 0), (60, 0), (100, 0), (200, 0), (300, 0), (100, 1)]:
        clips = [exercising(speed_deg_s, 1.1, seed, darkness) for seed in (41, 42)]
        for rate_hz in (30, 240):
            figures = np.mean([against_gyro(*clip, rate_hz, SETTLED_S) for clip in clips], axis=0)
            print(row(f"shake of {speed_deg_s}, darkness {darkness}, {rate_hz} Hz", *figures))
    face = recording("face_turning.npz")
    folders = {
        name: sorted((face.parents[1] / "real" / name).glob("*.npz")) for name in ("paf", "dvs128", "nobody")
    }
    for name, paths in (folders | {"face": [face]}).items():
        print("{}: {} of {} windows turn".format(name, *sum(map(share_turning, paths))))


if __name__ == "__main__":
    main()
