"""Trains HSTS on examples."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.actions.clips import CHANNELS
from evlive.models.actions.recognizer import ActionContract
from evlive.models.network import Network

from ..export import export, read_weights
from ..loop import DEVICE, fit
from ..scenes.chance import Rng
from .examples import KEYFRAMES, POSE_JOINTS, SIDE, Example, augmented
from .hsts import Hsts

_POSE_WEIGHT = 0.4


class Pupil(nn.Module):
    """HSTS with a side task that teaches it faster, and whom to watch: where the subject's joints are."""

    def __init__(self, model: Hsts) -> None:
        super().__init__()
        self.model = model
        self.pose_head = nn.Sequential(
            nn.LayerNorm(model.widths[1]), nn.Linear(model.widths[1], len(POSE_JOINTS))
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def hold_first_stage(self, held: bool) -> None:
        """Leave the layers that see the finest detail as they are. They take half of a step's time."""
        for part in (self.model.embedding, self.model.stages[0]):
            part.requires_grad_(not held)

    def forward(self, clips: Tensor, labels: Tensor, joints: Tensor) -> Tensor:
        """The loss on a batch. `joints` are those of `Example`."""
        tokens, pooled = self.model.features(clips)
        loss = functional.cross_entropy(self.model.head(pooled), labels, label_smoothing=0.02)
        if not tokens.requires_grad:
            return loss
        side = tokens.shape[2]
        places = (joints.nan_to_num(-1e3) + 0.5) * side / SIDE - 0.5
        near = (1 - (places[..., None] - torch.arange(side, device=DEVICE)).abs()).relu()
        wanted = (near[..., 1, :, None] * near[..., 0, None, :]).mean(dim=3).flatten(3)
        found = self.pose_head(tokens).float().flatten(2, 3).transpose(2, 3).log_softmax(dim=3)
        total: Tensor = loss - _POSE_WEIGHT * (wanted * found).sum(dim=3).mean()
        return total


def starting_from(start: Path, labels: Sequence[str]) -> Hsts:
    """The network in an action model's file, for these labels. It keeps what it knows of any."""
    known = Network(start, ActionContract).contract
    model = Hsts(len(known.labels), known.size)
    read_weights(model, start)
    old, model.head = model.head, nn.Linear(model.widths[-1], len(labels))
    with torch.no_grad():
        for index, label in enumerate(labels):
            if label in known.labels:
                model.head.weight[index] = old.weight[known.labels.index(label)]
                model.head.bias[index] = old.bias[known.labels.index(label)]
    return model


def train_classifier(
    pupil: nn.Module,
    contract: ActionContract,
    draw: Callable[[Rng], list[Example]],
    steps: int,
    checkpoint: Path,
    lr: float,
) -> None:
    """Train a `Pupil`. `draw` gives a batch."""

    def loss_of_step(step: int) -> Tensor:
        rng = np.random.default_rng([steps, step])
        pixels, joints, labels = zip(
            *(augmented(rng, one, contract.mirror_alike) for one in draw(rng)), strict=True
        )
        loss: Tensor = pupil(
            torch.from_numpy(np.array(pixels)).to(DEVICE).float().mul_(1 / 255),
            torch.tensor([contract.labels.index(label) for label in labels], device=DEVICE),
            torch.tensor(np.array(joints, np.float32), device=DEVICE),
        )
        return loss

    fit(pupil, loss_of_step, steps, checkpoint, lr=lr)


def export_classifier(model: Hsts, contract: ActionContract, path: Path) -> None:
    """Write HSTS as an ONNX file."""
    export(model, torch.zeros(2, KEYFRAMES, SIDE, SIDE, CHANNELS), contract, ["logits"], path)
