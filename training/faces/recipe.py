"""`evlive train face`, from a data folder to two ONNX files."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from evlive.models.faces.detector import Detector
from evlive.models.surfaces.settings import MethodName

from ..export import read_weights
from ..work_folder import claim
from .corpus import Corpus, is_corpus
from .detector_net import small_detector_net
from .landmark_net import small_landmark_net
from .paper_nets import paper_detector_net, paper_landmark_net
from .recordings import find_recordings
from .shards import recorded_snapshots, simulated_snapshots
from .snapshots import Snapshot
from .train import train_detector, train_landmarks

logger = logging.getLogger(__name__)

DETECTOR_FILE, LANDMARKS_FILE = "face_detector.onnx", "face_landmarks.onnx"
_FIRST_VALIDATION_SEED = 1_000_000


@dataclass(frozen=True, slots=True)
class Recipe:
    clips: int
    detector_steps: int
    landmark_steps: int
    paper_size: bool = False
    method: MethodName | None = None
    start: Path | None = None
    """A folder with the two ONNX files to go on from."""


def train_faces(data: Path, out: Path, recipe: Recipe) -> None:
    """Samples and checkpoints go to `out`/work, where a repeated call finds them."""
    torch.manual_seed(0)
    detector = paper_detector_net() if recipe.paper_size else small_detector_net()
    landmarks = paper_landmark_net() if recipe.paper_size else small_landmark_net()
    if recipe.start:
        read_weights(detector, recipe.start / DETECTOR_FILE)
        read_weights(landmarks, recipe.start / LANDMARKS_FILE)
    work = out / "work"
    claim(out, (data, recipe.start), (recipe.paper_size, recipe.method))
    training, validation = _snapshots(data, work, recipe)
    train_detector(detector, training, validation, recipe.detector_steps, work, out / DETECTOR_FILE)
    if not any(snapshot.labels["landmark_weight"].any() for snapshot in training):
        logger.warning("the labels have no landmarks, so only the detector was trained")
    elif recipe.landmark_steps:
        train_landmarks(
            landmarks,
            training,
            validation,
            recipe.landmark_steps,
            work,
            Detector(out / DETECTOR_FILE),
            out / LANDMARKS_FILE,
        )


def _snapshots(data: Path, work: Path, recipe: Recipe) -> tuple[list[Snapshot], list[Snapshot]]:
    if is_corpus(data):
        held_out = range(_FIRST_VALIDATION_SEED, _FIRST_VALIDATION_SEED + min(200, recipe.clips))
        return (
            simulated_snapshots(Corpus(data, "train"), work / "train", range(recipe.clips), recipe.method),
            simulated_snapshots(Corpus(data, "val"), work / "val", held_out, recipe.method),
        )
    # Recordings without a face come first, so that the held-out ones have some.
    recordings = sorted(find_recordings(data), key=lambda each: bool(np.isfinite(each.rows["box"]).any()))
    if len(recordings) == 1:
        logger.warning("with one recording, the validation figures come from the training data")
    # The last tenth, because neighbours in the list tend to show the same person.
    count = max(1, len(recordings) // 10)
    return (
        recorded_snapshots(recordings[:-count] or recordings, work / "train", recipe.method),
        recorded_snapshots(recordings[-count:], work / "val", recipe.method),
    )
