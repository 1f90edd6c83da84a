"""One network for boxes, joints and postures. Each cell describes the person whose trunk is there."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.people.contract import PLANES, PeopleContract
from evlive.models.people.result import JOINT_NAMES, POSTURES

from ..faces.layers import Residual, cell_centers, convolution

STRIDE, HEAT_STRIDE = 8, 4
KINDS = torch.tensor([0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6])
"""Each joint's heat map. Left and right share one, since events rarely tell front from back."""
_JOINTS, _HEAT_MAPS = len(JOINT_NAMES), 7
_SPREADS = torch.tensor(
    [0.05, 0.04, 0.07, 0.11, 0.04, 0.055, 0.075]
)  # how far off a rough joint is, in sizes
_USUAL_SIZE_PX = 48
_ROWS = 24


class Prediction(NamedTuple):
    """What some cells say of their people, in pixels and logits."""

    box: Tensor
    postures: Tensor
    rough_joints: Tensor
    joints: Tensor
    joint_scores: Tensor


class PeopleNet(nn.Module):
    """Dense convolutions down to a sixteenth of the image, and back up to an eighth."""

    contract = PeopleContract()

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            convolution(PLANES, 16, 3, 2),
            convolution(16, 48, 3, 2),
            convolution(48, 48),
            convolution(48, 64, 3, 2),
            Residual(64),
        )
        self.coarse = nn.Sequential(convolution(64, 112, 3, 2), Residual(112), Residual(112), Residual(112))
        self.lateral = convolution(112, 128, 1)
        self.widen = convolution(64, 128, 1)
        self.merge = nn.Sequential(convolution(128, 64, 1), convolution(64, 64), convolution(64, 96))
        self.score_head = nn.Conv2d(96, 1 + _HEAT_MAPS * 4, 1)
        self.body = nn.Sequential(nn.Linear(96 + 128, 192), nn.ReLU())
        self.body_head = nn.Linear(192, 5 + len(POSTURES) + 3 * _JOINTS)
        for head in (self.score_head, self.body_head):
            nn.init.zeros_(head.weight)

    def forward(self, planes: Tensor) -> Tensor:
        """The contract's rows, for the best cells of one image."""
        features, logits, heat = self.look(planes)
        scores = torch.unflatten(logits.sigmoid(), 1, features.shape[2:])
        # Peaks come first, or the many cells of a large person would crowd a small one out.
        ranks = scores * torch.where(scores >= functional.max_pool2d(scores, 3, 1, 1), 1.0, 0.3)
        cells = ranks.flatten().topk(_ROWS).indices
        predicted = self.describe(features, heat, None, cells)
        joints = torch.cat([predicted.joints, predicted.joint_scores.sigmoid()[..., None]], 2).flatten(1)
        return torch.cat(
            [scores.flatten()[cells, None], predicted.box, predicted.postures.softmax(1), joints], 1
        )[None]

    def look(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The cells' features, their [images, cells] logits, and the logits of the joints' heat maps."""
        fine = self.fine(0.6 * planes.sign() * torch.log(1 + 10 * planes.abs()))
        coarse = functional.interpolate(self.lateral(self.coarse(fine)), scale_factor=2.0)
        merged = self.merge(coarse + self.widen(fine))
        maps = self.score_head(merged).float() - 3
        return torch.cat([merged, coarse], 1), maps[:, 0].flatten(1), functional.pixel_shuffle(maps[:, 1:], 2)

    def describe(self, features: Tensor, heat: Tensor, images: Tensor | None, cells: Tensor) -> Prediction:
        """The people of these cells of these images, or of the only image."""
        hidden = self.body(features.flatten(2).transpose(1, 2)[0 if images is None else images, cells])
        with torch.autocast(features.device.type, enabled=False):
            scale, edges, postures, offsets, scores = self.body_head(hidden.float()).split(
                [1, 4, len(POSTURES), 2 * _JOINTS, _JOINTS], 1
            )
            size_px, center = _USUAL_SIZE_PX * (0.5 * scale).exp(), STRIDE * cell_centers(features).T[cells]
            box = center.repeat(1, 2) + 0.25 * size_px * (edges + edges.new_tensor([-1, -1.5, 1, 2]))
            rough = center[:, None] + 0.25 * size_px[..., None] * offsets.unflatten(1, (_JOINTS, 2))
            return Prediction(
                box, postures, rough, _snap(rough.detach(), size_px.detach(), heat, images), scores
            )


def _snap(rough: Tensor, size_px: Tensor, heat: Tensor, images: Tensor | None) -> Tensor:
    """Move each joint to the mean of its heat map nearby. Both axes' weights are Gaussians."""
    spread_px = (1.5 + _SPREADS[KINDS].to(heat.device) * size_px)[..., None]
    y, x = (HEAT_STRIDE * (torch.arange(side, device=heat.device) + 0.5) for side in heat.shape[2:])
    dx, dy = x - rough[..., :1], y - rough[..., 1:]
    across, down = (torch.exp((-0.5 * (d / spread_px) ** 2).clamp(min=-30)) for d in (dx, dy))
    maps = heat.sigmoid().square()[:, KINDS.to(heat.device)]
    maps = maps if images is None else maps.index_select(0, images)
    sums = torch.stack([down, down * dy], 2) @ maps @ torch.stack([across, across * dx], 3)
    return rough + torch.stack([sums[..., 0, 1], sums[..., 1, 0]], 2) / (sums[..., 0, :1] + 0.02)
