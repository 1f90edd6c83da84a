"""The second opinion: a small network that judges a span from joints and travel alone."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.actions.frames import SPAN_FRAMES
from evlive.models.actions.recognizer import JointsContract
from evlive.models.actions.trails import FEATURES

from ..export import export
from ..loop import DEVICE, fit
from .spans import Spans
from .takes import LABELS

_BATCH, _WIDTH = 256, 96


class JointNet(nn.Module):
    """Convolutions over time, on the features and on their changes."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.BatchNorm1d(2 * FEATURES)]
        for before, size, stride in ((2 * FEATURES, 2, 2), (_WIDTH, 3, 1), (_WIDTH, 4, 2), (_WIDTH, 4, 2)):
            convolution = nn.Conv1d(before, _WIDTH, size, stride, (size - stride) // 2, bias=False)
            layers += [convolution, nn.BatchNorm1d(_WIDTH), nn.ReLU()]
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(_WIDTH * SPAN_FRAMES // 8, 192), nn.ReLU())
        self.head = nn.Linear(192, len(LABELS))

    def forward(self, features: Tensor) -> Tensor:
        """[batch, labels] logits, from the output of `joint_features`."""
        changes = features - torch.cat([features[..., :1], features[..., :-1]], dim=2)
        logits: Tensor = self.head(self.body(torch.cat([features, changes.clamp(-0.3, 0.3)], dim=1)))
        return logits


def train_joint_model(model: JointNet, spans: Spans, steps: int, checkpoint: Path) -> None:
    """Its logits leave out how common each label is, since those of HSTS hold that already."""
    log_shares = torch.tensor(np.log(spans.shares + 1e-3), dtype=torch.float32, device=DEVICE)

    def loss_of_step(step: int) -> Tensor:
        features, labels = (
            torch.from_numpy(part).to(DEVICE)
            for part in spans.joint_examples(np.random.default_rng([steps, step]), _BATCH)
        )
        return functional.cross_entropy(model(features) + log_shares, labels, label_smoothing=0.03)

    fit(model, loss_of_step, steps, checkpoint, lr=5e-3)


def export_joint_model(model: JointNet, path: Path) -> None:
    """Write the network as an ONNX file."""
    export(model, torch.zeros(2, FEATURES, SPAN_FRAMES), JointsContract(labels=LABELS), ["logits"], path)
