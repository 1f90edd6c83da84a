"""`evlive process` beside the script that one would write without it."""

import json
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch
from event_lads import voxel

from evlive.drivers import make_events
from evlive.drivers.simulator import Pixels, SimulatedCamera
from evlive.models.network import SHIPPED_WEIGHTS
from evlive.service.cli import app
from tests.bench.clips import nodding_faces
from tests.bench.scenes import split_windows
from tests.bench.timing import Row, best_seconds
from tests.models.lads_peer import make_peer
from tests.shared_data import SHARED_DATA


def rows():
    with tempfile.TemporaryDirectory() as folder:
        camera = SimulatedCamera(nodding_faces(480, 360, 1), 480, 360, duration_s=4, pixels=Pixels(0.06))
        events = np.concatenate([packet.events for packet in camera])
        np.savez(
            path := Path(folder) / "simulated.npz",
            width=480,
            height=360,
            **{name: events[name] for name in "txyp"},
        )
        real = SHARED_DATA / "recordings" / "face_turning.npz"
        return [compare(each) for each in (path, real) if each.exists()]


def compare(path):
    arguments = [
        "process",
        str(path),
        "--rate",
        "240",
        "--set=action.enabled=false",
        "--set=people.enabled=false",
        "--out",
        os.devnull,
    ]
    ours_s, peer_s = best_seconds(
        lambda: app(arguments, standalone_mode=False), lambda: plain_script(path), rounds=1
    )
    with np.load(path) as file:
        work = f"240 Hz, {path.name}, {file['width']}x{file['height']}, {np.ptp(file['t']) / 1e6:.0f} s long"
    return Row(work, ours_s, "s", "A plain script", peer_s, "4x")


def plain_script(path):
    """event-lads, the detector on its pyramid and the landmark model on the best box, in every window."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    detector, landmarks = (
        onnxruntime.InferenceSession(SHIPPED_WEIGHTS / f"face_{name}.onnx", options)
        for name in ("detector", "landmarks")
    )
    with np.load(path) as file:
        events, width, height = (
            make_events(*(file[name] for name in "txyp")),
            int(file["width"]),
            int(file["height"]),
        )
    lads, counts = make_peer(width, height, "log", tau=12.5, falloff=0.25), torch.zeros(height, width)
    for window in split_windows(events, 240):
        signed, _, survival = lads.integrateEvents(window, 1 / 240)
        counts = counts * survival + voxel(window, height, width, "cpu", polarity_mapping=(1, 1))[0]
        image = cv2.merge([signed.numpy(), counts.numpy()])
        best = np.zeros(5)
        for side in (320, 160, 80, 40, 24):
            small = shrink(image, side, max(16, round(side * height / width / 8) * 8))
            found = detector.run(None, {"input": small})[0][0] * [1, *[width / side] * 4]
            best = max(best, found[found[:, 0].argmax()], key=lambda row: row[0])
        if best[0] > 0.2:
            left, top = (best[1:3] - best[3:].max() / 1.4).astype(int).clip(0)
            span = int(best[3:].max() / 0.7)
            points, _ = landmarks.run(
                None, {"input": shrink(image[top : top + span, left : left + span], 64, 64)}
            )
            json.dumps((points * span + (left, top)).tolist())


def shrink(image, width, height):
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)[None].copy()
