"""The small network that finds each frame's activity, and its training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.actions.activity import FOREGROUND_PLANES, ForegroundContract, foreground_input

from ..export import export
from ..loop import DEVICE, fit
from .footage import LEVELS_PER_UNIT, Footage

_BATCH, _PATCH = 32, 64
_FAINT = 0.15


def _layer(before: int, after: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, 2 + stride, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


class ForegroundNet(nn.Module):
    """A U-Net of two levels. It says what share of each cell's events to keep, and what to add."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(FOREGROUND_PLANES, 48, stride=2), _layer(48, 32))
        self.coarse = nn.Sequential(_layer(32, 48, stride=2), _layer(48, 48))
        self.context = nn.Sequential(_layer(48, 48, dilation=2), _layer(48, 48, dilation=4))
        self.lift = nn.Sequential(nn.Conv2d(48, 32, 1), nn.Upsample(scale_factor=2))
        self.joined = _layer(32, 16)
        self.head = nn.Sequential(nn.Conv2d(16, 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, planes: Tensor) -> Tensor:
        fine = self.fine(planes)
        coarse = self.coarse(fine)
        both = fine + self.lift(coarse + self.context(coarse))
        keep, add = self.head(self.joined(both)).float().split(1, dim=1)
        activity: Tensor = 1.5 * keep.sigmoid() * planes[:, :1] + functional.softplus(add - 3)
        return activity


def train_foreground(clips: Sequence[Path], steps: int, out: Path) -> None:
    planes = [Footage.load(path).planes for path in clips]
    model = ForegroundNet().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_of_step(step: int) -> Tensor:
        rng = np.random.default_rng(step)
        patches = np.array([_patch(planes[index], rng) for index in rng.integers(len(planes), size=_BATCH)])
        batch = torch.from_numpy(patches).to(DEVICE, memory_format=torch.channels_last) / LEVELS_PER_UNIT
        # A clip holds the root of the activity, in which a clap counts for nearly as much as a jump.
        found, truth = ((_FAINT + planes).sqrt() for planes in (model(batch[:, :-1]), batch[:, -1:]))
        return 3 * functional.mse_loss(found, truth)

    fit(model, loss_of_step, steps, out.with_suffix(".pt"), lr=1e-2, weight_decay=0.01)
    export(model, torch.zeros(1, FOREGROUND_PLANES, 64, 96), ForegroundContract(), ["activity"], out)


def _patch(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random part of a random frame: the network's input, then the truth."""
    index, top, left = rng.integers(np.array(clip.shape)[[0, 2, 3]] - (2, _PATCH - 1, _PATCH - 1))
    before, now, after = clip[index : index + 3, :, top : top + _PATCH, left : left + _PATCH]
    patch = np.concatenate([foreground_input(before[:4], now[:4], after[:4]), now[4:]])
    return patch[..., :: rng.choice([-1, 1])]
