"""Trains HSTS on examples."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.drivers.packets import Floats
from evlive.models.actions.clips import CHANNELS
from evlive.models.actions.recognizer import ActionContract

from ..export import export
from ..loop import DEVICE, fit
from .examples import POSE_JOINTS, Examples
from .hsts import KEYFRAMES, SIDE, Hsts

_POSE_WEIGHT, _KIND_WEIGHT = 0.5, 0.4


class _Pupil(nn.Module):
    """HSTS with two side tasks, which teach it faster: where the joints are, and the finer class."""

    def __init__(self, model: Hsts, kinds: int, label_shares: Floats) -> None:
        super().__init__()
        self.model = model
        # Added in training alone, so that the network does not favour the classes that it meets most.
        self._log_prior = torch.tensor(np.log(label_shares + 1e-3), dtype=torch.float32, device=DEVICE)
        self.kind_head = nn.Linear(model.widths[-1], kinds)
        self.pose_head = nn.Sequential(
            nn.LayerNorm(model.widths[1]), nn.Linear(model.widths[1], len(POSE_JOINTS))
        )

    def forward(self, clips: Tensor, labels: Tensor, kinds: Tensor, joints: Tensor) -> Tensor:
        tokens, pooled = self.model.features(clips)
        loss = functional.cross_entropy(
            self.model.head(pooled) + self._log_prior, labels, label_smoothing=0.03
        )
        loss = loss + _KIND_WEIGHT * functional.cross_entropy(self.kind_head(pooled), kinds)
        side = tokens.shape[2]
        places = (joints.nan_to_num(-1e3) + 0.5) * side / SIDE - 0.5
        near = (1 - (places[..., None] - torch.arange(side, device=DEVICE)).abs()).relu()
        wanted = (near[..., 1, :, None] * near[..., 0, None, :]).mean(dim=3).flatten(3)
        found = self.pose_head(tokens).float().flatten(2, 3).transpose(2, 3).log_softmax(dim=3)
        total: Tensor = loss - _POSE_WEIGHT * (wanted * found).sum(dim=3).mean()
        return total


def train_classifier(
    model: Hsts,
    contract: ActionContract,
    pools: Sequence[tuple[Examples, int]],
    steps: int,
    checkpoint: Path,
    *,
    lr: float,
    validation: Examples | None = None,
) -> None:
    """Each batch takes so many examples from each pool."""
    kinds = sorted({kind for pool, _ in pools for kind in pool["kind"].tolist()})
    shares = sum(count * (pool["label"][:, None] == contract.labels).mean(axis=0) for pool, count in pools)
    pupil = _Pupil(model, len(kinds), np.asarray(shares / np.sum(shares))).to(
        memory_format=torch.channels_last
    )  # type: ignore[call-overload]

    def loss_of_step(step: int) -> Tensor:
        rng = np.random.default_rng(step)
        batch = [pool[index] for pool, count in pools for index in rng.integers(len(pool), size=count)]
        pixels, joints = zip(*(_augmented(row, contract.mirror_alike, rng) for row in batch), strict=True)
        labels = torch.tensor([contract.labels.index(row["label"]) for row in batch], device=DEVICE)
        finer = torch.tensor([kinds.index(row["kind"]) for row in batch], device=DEVICE)
        loss: Tensor = pupil(
            _as_input(np.array(pixels)), labels, finer, torch.tensor(np.array(joints), device=DEVICE)
        )
        return loss

    def validate() -> str:
        assert validation is not None
        return f"validation accuracy {span_accuracy(model, contract, validation):.1%}"

    fit(pupil, loss_of_step, steps, checkpoint, lr=lr, validate=None if validation is None else validate)


@torch.no_grad()
def span_accuracy(model: Hsts, contract: ActionContract, examples: Examples) -> float:
    """The mean per-class accuracy of single decisions."""
    logits = torch.cat(
        [model(_as_input(part)) for part in np.array_split(examples["pixels"], len(examples) // 32 + 1)]
    )
    right = np.array(contract.labels)[logits.argmax(dim=1).cpu().numpy()] == examples["label"]
    return float(np.mean([right[examples["label"] == label].mean() for label in set(examples["label"])]))


def export_classifier(model: Hsts, contract: ActionContract, path: Path) -> None:
    export(model, torch.zeros(2, KEYFRAMES, SIDE, SIDE, CHANNELS), contract, ["logits"], path)


def _as_input(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(pixels)).to(DEVICE).float().mul_(1 / 255)


def _augmented(example: Examples, mirror: bool, rng: np.random.Generator) -> tuple[np.ndarray, Floats]:
    """Another crop and contrast; sometimes with a part hidden."""
    linear = np.exp(rng.normal(0, 0.1)) * (np.eye(2) + rng.normal(0, 0.055, (2, 2)))
    linear[0] *= -1 if mirror and rng.random() < 0.5 else 1
    middle = np.full(2, (SIDE - 1) / 2)
    affine = np.column_stack([linear, middle - linear @ middle + rng.normal(0, 2.2, 2)])
    levels = np.arange(256) / 255
    table = np.repeat(
        levels[:, None] ** np.exp(rng.normal(0, 0.2)) * rng.uniform(0.8, 1.15), CHANNELS, axis=1
    )
    table[:, -1] = levels * rng.uniform(0.9, 1.1)
    lookup = (255 * table).clip(0, 255).astype(np.uint8)[None]
    pixels = np.array(
        [
            cv2.LUT(
                cv2.warpAffine(frame, affine, (SIDE, SIDE), borderValue=(0, 0, 0, int(frame[0, 0, -1]))),
                lookup,
            )
            for frame in example["pixels"]
        ]
    )
    if rng.random() < 0.25:
        (top, left), (height, width) = rng.integers(SIDE - 6, size=2), rng.integers(6, SIDE // 3, 2)
        pixels[:, top : top + height, left : left + width, :-1] = 0
    return pixels, (example["joints"] @ linear.T + affine[:, 2]).astype(np.float32)
