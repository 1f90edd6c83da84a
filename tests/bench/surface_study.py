"""The LADS paper's comparison: one small detector for each surface, on an equal budget.

python -m tests.bench.surface_study DATA [CLIPS [STEPS]]
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from evlive.drivers.windows import cut_windows
from evlive.models import Face, Pose, Surface
from evlive.models.faces.detector import Detector
from evlive.models.surfaces import SurfaceSettings
from evlive.models.surfaces.surface import METHODS
from evlive.training.faces.clips import Conditions, photo_clip
from evlive.training.faces.corpus import Corpus
from evlive.training.faces.detector_net import small_detector_net
from evlive.training.faces.evaluate import RATES_HZ, simulated_suites
from evlive.training.faces.scores import Scores
from evlive.training.faces.snapshots import Viewing, take_snapshots
from evlive.training.faces.train import train_detector

DENSE = Conditions(240, 180, 0.7, 90, (0, 0.3, 0.4, 0.3), (40, 170), (0.08, 0.16), (0.5, 1.0))
PRESETS = {"sparse": "blink", "dense": "fes"}
"""As in the paper, which has no noise filter either."""
TEST_CLIPS = 24


def train(data, clips, steps, folder):
    corpus, snapshots = Corpus(data, "train"), defaultdict(list)
    for seed in range(clips):
        clip = photo_clip(corpus, DENSE, seed)
        packets = list(clip.source)
        for method in METHODS:
            viewing = Viewing(RATES_HZ[seed % 2], SurfaceSettings(method=method, preset="fes"), denoise=False)
            snapshots[method] += take_snapshots(clip, packets, viewing, 0.1, np.random.default_rng(seed))
    for method, taken in snapshots.items():
        torch.manual_seed(0)
        train_detector(
            small_detector_net(), taken, taken[:50], steps, folder / method, folder / f"{method}.onnx"
        )
    return {method: Detector(folder / f"{method}.onnx") for method in METHODS}


def score(data, detectors):
    scores = defaultdict(Scores)
    for trial in simulated_suites(Corpus(data, "test"), TEST_CLIPS)["tuning"]:
        for clip in trial.clips():
            packets = list(clip.source)
            for rate_hz in RATES_HZ:
                windows = list(cut_windows(packets, rate_hz))
                for method, detector in detectors.items():
                    surface = Surface(480, 360, unsigned=True, method=method, preset=PRESETS[trial.name])
                    for number, window in enumerate(windows[:-1], 1):
                        surface.advance(window.events, window.duration_s)
                        if number > 0.3 * rate_hz and number % (rate_hz // 10) == 0:
                            found = detector(surface.planes, 60.0, min_score=0.05)
                            faces = [
                                Face(0, each.score, 0, each.box, np.zeros((5, 2)), Pose(0, 0, 0))
                                for each in found
                            ]
                            scores[method, trial.name, rate_hz].add(faces, clip.labels_at(window.end_us))
    return scores


def main(data, clips=200, steps=300):
    with tempfile.TemporaryDirectory() as folder:
        scores = score(data, train(data, clips, steps, Path(folder)))
    cases = [(density, rate_hz) for density in ("dense", "sparse") for rate_hz in RATES_HZ]
    print("| mAP50 |", *(f"{density.title()}, {rate_hz} Hz |" for density, rate_hz in cases))
    print("|---" * 5 + "|")
    for method in METHODS:
        print(f"| `{method}` |", *(f"{scores[(method, *case)].summary()['map50']:.2f} |" for case in cases))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
