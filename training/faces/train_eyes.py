"""Trains the eye model."""

from pathlib import Path

import numpy as np
import torch

from evlive.models.faces.patches import PATCH_SHAPE

from ..export import export
from ..loop import DEVICE, fit
from .eye_net import EyeNet
from .eye_samples import MARGIN_CELLS, Samples

_BATCH = 128
_POSE_ERROR_DEG = 6.0
_LABELS = ("open", "visible", "gaze_deg", "pose_deg", "exact", "moving")


def train_eyes(
    net: EyeNet, training: list[Samples], validation: list[Samples], steps: int, work: Path, out: Path
) -> None:
    """Train in place, with a checkpoint in the folder `work`, and export to the file `out`."""
    held_out = _batch(validation, np.random.default_rng(0), 2048)

    def validate() -> str:
        patches, opening, visible, gaze_deg, facing_deg, exact, _ = held_out
        read, gaze, _ = net(patches)
        error = (read[..., 0] - opening).abs().masked_fill(~visible, torch.nan)
        off_deg = (gaze[..., 0] + gaze[..., 2] * facing_deg - gaze_deg).norm(dim=1)[
            exact & (opening[:, 0] > 0.6)
        ]
        return (
            f"validation errors: eyes {error[:, :2].nanmean():.3f}, "
            f"in videos {error[~exact, :2].nanmean():.3f}, "
            f"mouth {error[:, 2].nanmean():.3f}, gaze {off_deg.nanmean():.1f} degrees"
        )

    fit(
        net.to(memory_format=torch.channels_last),  # type: ignore[call-overload]
        lambda step: net.loss(*_batch(training, np.random.default_rng([step, len(training)]), _BATCH)),
        steps,
        work / "eyes.pt",
        lr=4e-3,
        validate=validate,
    )
    export(net, torch.zeros(2, *PATCH_SHAPE), net.contract, ["openings", "gaze", "moving"], out)


def _batch(shards: list[Samples], rng: np.random.Generator, size: int) -> list[torch.Tensor]:
    """Misplaced, amplified and mirrored patches, and then the other arguments of `EyeNet.loss`."""
    chosen = [
        (shards[index], rng.integers(len(shards[index]))) for index in rng.integers(len(shards), size=size)
    ]
    shifts = rng.normal(0, 1.3, (size, 1, 2)) + rng.normal(0, 1.2, (size, 3, 2))
    corners = (MARGIN_CELLS + shifts.round().clip(-MARGIN_CELLS, MARGIN_CELLS)).astype(int).tolist()
    cut, (rows, columns) = np.empty((size, *PATCH_SHAPE), np.float16), PATCH_SHAPE[2:]
    labels = {name: np.array([shard[name][row] for shard, row in chosen]) for name in _LABELS}
    for sample, (shard, row), places in zip(cut, chosen, corners, strict=True):
        stored = shard["patches"][row]
        for index, (top, left) in enumerate(places):
            sample[index] = stored[index, :, top : top + rows, left : left + columns]
    gains = np.exp(rng.normal(0, 0.35, (size, 1, 1, 1, 1)) + rng.normal(0, 0.1, (size, 3, 4, 1, 1)))
    patches = torch.from_numpy(cut).float() * torch.from_numpy(gains).float()
    mirrored = np.s_[: size // 2]
    patches[mirrored] = patches[mirrored][:, [1, 0, 2]].flip(4)
    for name in ("open", "visible"):
        labels[name][mirrored] = labels[name][mirrored][:, [1, 0, 2]]
    for name in ("gaze_deg", "pose_deg"):
        labels[name][mirrored, 0] *= -1
    labels["pose_deg"] += rng.normal(0, _POSE_ERROR_DEG, (size, 2)).astype(np.float32)
    return [patches.to(DEVICE), *(torch.from_numpy(labels[name]).to(DEVICE) for name in _LABELS)]
