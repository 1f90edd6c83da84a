"""`evlive train face`, from a data folder to ONNX files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from evlive.models.faces.detector import Detector
from evlive.models.surfaces.settings import MethodName

from ..export import read_weights
from ..work_folder import claim
from .corpus import Corpus, is_corpus
from .curriculum import RESTING_SEEDS
from .detector_net import small_detector_net
from .eye_net import EyeNet
from .eye_samples import eye_samples
from .landmark_net import small_landmark_net
from .paper_nets import paper_detector_net, paper_landmark_net
from .recordings import find_recordings
from .shards import recorded_snapshots, simulated_snapshots, snapshots_of_nobody
from .snapshots import Snapshot
from .train import train_detector, train_landmarks
from .train_eyes import train_eyes

logger = logging.getLogger(__name__)

DETECTOR_FILE, LANDMARKS_FILE, EYES_FILE = "face_detector.onnx", "face_landmarks.onnx", "face_eyes.onnx"
_FIRST_VALIDATION_SEED = 1_000_000


@dataclass(frozen=True, slots=True)
class Round:
    """A stretch of training, over which the learning rates run down. Clips are named by their seeds."""

    clips: range
    detector_steps: int
    landmark_steps: int
    eye_clips: range = range(0)
    eye_steps: int = 0
    resting_clips: range = range(0)
    """They count twice."""
    real_negatives: int = 0
    """How many times the real recordings of nobody count."""
    gently: bool = False
    """At a low learning rate, and averaged with the weights from before."""


SHIPPED_ROUNDS = (
    Round(range(6200), 4000, 30000),
    Round(range(8800), 5000, 24000),
    Round(range(10000, 14500), 5000, 19000, range(1800), 14000),
    Round(range(0), 0, 0, range(2700), 10000),
    Round(range(10000, 14500), 800, 2200, resting_clips=RESTING_SEEDS[:600], gently=True),
    Round(range(10000, 14500), 0, 700, resting_clips=RESTING_SEEDS[:300], real_negatives=5, gently=True),
)
"""What made the shipped weights."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """What to train, and for how long."""

    rounds: Sequence[Round]
    paper_size: bool = False
    method: MethodName | None = None
    start: Path | None = None
    """A folder with the ONNX files to go on from."""


def train_faces(data: Path, out: Path, recipe: Recipe) -> None:
    """Samples and checkpoints go to `out`/work, where a repeated call finds them."""
    cv2.setNumThreads(0)  # the images are too small to share out
    torch.manual_seed(0)
    detector = paper_detector_net() if recipe.paper_size else small_detector_net()
    landmarks = paper_landmark_net() if recipe.paper_size else small_landmark_net()
    eyes = EyeNet()
    if recipe.start:
        read_weights(detector, recipe.start / DETECTOR_FILE)
        read_weights(landmarks, recipe.start / LANDMARKS_FILE, optional=("pose_",))
        if (recipe.start / EYES_FILE).exists():
            read_weights(eyes, recipe.start / EYES_FILE, optional=("moving_",))
    work = out / "work"
    claim(out, (data, recipe.start), (recipe.paper_size, recipe.method))
    for number, part in enumerate(recipe.rounds, 1):
        kept = work / f"round-{number}"
        if part.eye_steps:
            _train_eyes(eyes, data, part, kept, out)
        if not (part.detector_steps or part.landmark_steps):
            continue
        training, validation = _snapshots(data, work, part.clips, recipe.method)
        if part.resting_clips:
            training += 2 * simulated_snapshots(Corpus(data, "train"), work / "train", part.resting_clips)
        if part.real_negatives:
            training += part.real_negatives * snapshots_of_nobody(data / "real", work / "train")
        if part.detector_steps:
            train_detector(
                detector, training, validation, part.detector_steps, kept, out / DETECTOR_FILE, part.gently
            )
        if not any(snapshot.labels["landmark_weight"].any() for snapshot in training):
            logger.warning("the labels have no landmarks, so only the detector was trained")
        elif part.landmark_steps:
            finder = Detector(out / DETECTOR_FILE if part.detector_steps else None)
            steps = part.landmark_steps
            train_landmarks(
                landmarks, training, validation, steps, kept, finder, out / LANDMARKS_FILE, part.gently
            )


def _train_eyes(net: EyeNet, data: Path, part: Round, kept: Path, out: Path) -> None:
    training = eye_samples(Corpus(data, "train"), kept.parent / "train", part.eye_clips)
    validation = eye_samples(Corpus(data, "val"), kept.parent / "val", _held_out(part.eye_clips))
    train_eyes(net, training, validation, part.eye_steps, kept, out / EYES_FILE)


def _held_out(clips: range) -> range:
    return range(_FIRST_VALIDATION_SEED, _FIRST_VALIDATION_SEED + min(100, len(clips)))


def _snapshots(
    data: Path, work: Path, clips: range, method: MethodName | None
) -> tuple[list[Snapshot], list[Snapshot]]:
    if is_corpus(data):
        return (
            simulated_snapshots(Corpus(data, "train"), work / "train", clips, method),
            simulated_snapshots(Corpus(data, "val"), work / "val", _held_out(clips), method),
        )
    # Recordings without a face come first, so that the held-out ones have some.
    recordings = sorted(find_recordings(data), key=lambda each: bool(np.isfinite(each.rows["box"]).any()))
    if len(recordings) == 1:
        logger.warning("with one recording, the validation figures come from the training data")
    # The last tenth, because neighbours in the list tend to show the same person.
    count = max(1, len(recordings) // 10)
    return (
        recorded_snapshots(recordings[:-count] or recordings, work / "train", method),
        recorded_snapshots(recordings[-count:], work / "val", method),
    )
