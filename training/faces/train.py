"""Trains the detector, and then the landmark model on the detector's mistakes as well as on faces."""

import logging
from pathlib import Path

import numpy as np
import torch

from evlive.models.faces.detector import Detector
from evlive.models.faces.geometry import LANDMARKS, box_of

from ..export import export
from ..loop import DEVICE, fit
from .batches import Sampler, place_of
from .detector_net import DetectorNet
from .landmark_net import LandmarkNet
from .snapshots import LEVELS_PER_EVENT, Snapshot

logger = logging.getLogger(__name__)

_BATCH = 128
_SEARCHES_A_STEP = 4
_GENTLE_SHARE = 0.2  # of the learning rate
_VALIDATION_CROPS = 1536


def train_detector(
    net: DetectorNet,
    training: list[Snapshot],
    validation: list[Snapshot],
    steps: int,
    work: Path,
    out: Path,
    gently: bool = False,
) -> None:
    """Train in place, with a checkpoint in the folder `work`, and export to the file `out`."""
    sampler = Sampler(training, 0)
    batch_size = max(4, _BATCH * 72**2 // net.training_crop_px**2)
    held_out = Sampler(validation, 0).detector_batch(net.contract, net.training_crop_px, 8 * batch_size)

    def loss_of_step(step: int) -> torch.Tensor:
        sampler.rng = np.random.default_rng([step, len(training)])
        return net.loss(*map(_tensor, sampler.detector_batch(net.contract, net.training_crop_px, batch_size)))

    def validate() -> str:
        return f"validation loss {net.loss(*map(_tensor, held_out)):.4f}"

    fit(
        _channels_last(net),
        loss_of_step,
        steps,
        work / "detector.pt",
        lr=6e-3 * (_GENTLE_SHARE if gently else 1),
        averaged=gently,
        validate=validate,
    )
    side_px = 2 * net.contract.side_multiple
    export(net, torch.zeros(1, 2, 4 * side_px, 5 * side_px), net.contract, ["faces"], out)


def train_landmarks(
    net: LandmarkNet,
    training: list[Snapshot],
    validation: list[Snapshot],
    steps: int,
    work: Path,
    detector: Detector,
    out: Path,
    gently: bool = False,
) -> None:
    """As `train_detector`. What `detector` wrongly finds is shown as negatives."""
    sampler = Sampler(training, 0)
    held_out, _ = Sampler(validation, 0).landmark_batch(
        net.contract, _VALIDATION_CROPS * 64**2 // net.contract.crop_px**2
    )

    def loss_of_step(step: int) -> torch.Tensor:
        sampler.rng = np.random.default_rng([step, len(training)])
        for _ in range(_SEARCHES_A_STEP):
            _collect_false_detections(sampler, detector)
        batch, places = sampler.landmark_batch(net.contract, _BATCH)
        loss, predicted, scores = net.loss(*map(_tensor, batch))
        # A track would move on to where the network puts these false faces, so that is shown next.
        for row in np.flatnonzero((scores.cpu().numpy() > 0.2) & (batch[3] == 0)):
            number, x, y, side = places[row]
            found = (predicted[row].cpu().numpy() - 0.5) * side / net.contract.face_share + (x, y)
            sampler.remember_lookalike(place_of(number, box_of(found)))
        return loss

    def validate() -> str:
        crops, points, weights, is_face, pose_deg, pose_weights = map(_tensor, held_out)
        predicted, scores, predicted_deg = net(crops)
        size = (points[:, [6, 8]] - points[:, [5, 7]]).norm(dim=2).amax(1)
        error = ((predicted - points)[:, :LANDMARKS].norm(dim=2).mean(1) / size)[weights == 1].mean()
        found, false = ((scores[is_face == truth] > 0.8).float().mean() for truth in (1, 0))
        yaw_error = ((predicted_deg - pose_deg)[:, 0].abs() * pose_weights).sum() / pose_weights.sum()
        return (
            f"validation crops: NME {error:.2%}, yaw error {yaw_error:.1f}, "
            f"{found:.1%} of faces found, {false:.1%} of the rest"
        )

    fit(
        _channels_last(net),
        loss_of_step,
        steps,
        work / "landmarks.pt",
        lr=4e-3 * (_GENTLE_SHARE if gently else 1),
        averaged=gently,
        validate=validate,
    )
    export(
        net,
        torch.zeros(2, 2, net.contract.crop_px, net.contract.crop_px),
        net.contract,
        ["points", "score", "pose"],
        out,
    )


def _collect_false_detections(sampler: Sampler, detector: Detector) -> None:
    number = int(sampler.rng.integers(len(sampler.snapshots)))
    planes = sampler.snapshots[number].planes.astype(np.float32) / np.float32(LEVELS_PER_EVENT)
    for detection in detector(planes, max(planes.shape) / sampler.rng.uniform(8, 16), min_score=0.2):
        sampler.remember_lookalike(place_of(number, detection.box))


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(DEVICE)


def _channels_last(net: torch.nn.Module) -> torch.nn.Module:
    return net.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]
