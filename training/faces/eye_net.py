"""The eye model: one small trunk reads each patch, and a head reads the three together."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.faces.contracts import EyeContract
from evlive.models.faces.patches import PATCH_SHAPE

from .layers import convolution

_GAZE_UNIT_DEG = 20.0
_PATCH_WEIGHTS = (1.0, 1.0, 0.3)
_MODEL_GAZE_WEIGHT = 0.3


class EyeNet(nn.Module):
    """Reads how open the eyes and the mouth are, and where the eyes look."""

    def __init__(self) -> None:
        super().__init__()
        self.contract = EyeContract()
        self.trunk = nn.Sequential(
            convolution(5, 16, 3, 2),
            convolution(16, 32, 3, 2),
            convolution(32, 32),
            convolution(32, 48, 3, 2),
            convolution(48, 48),
            nn.Flatten(),
            nn.Linear(48 * 3 * 4, 64),
            nn.ReLU(),
        )
        self.joined = nn.Sequential(nn.Linear(3 * 64, 128), nn.ReLU())
        self.head = nn.Linear(128, 15)
        self.moving_head = nn.Linear(128, 1)
        for head in (self.head, self.moving_head):
            nn.init.zeros_(head.weight)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The outputs of `EyeContract`."""
        logits, gaze, moving_logit = self._predict(patches)
        return logits.sigmoid(), gaze, moving_logit.sigmoid()

    def loss(
        self,
        patches: Tensor,
        opening: Tensor,
        visible: Tensor,
        gaze_deg: Tensor,
        facing_deg: Tensor,
        exact: Tensor,
        moving: Tensor,
    ) -> Tensor:
        """Labels that are NaN are left out. `facing_deg` is the head's direction, with likely errors."""
        logits, gaze, moving_logit = self._predict(patches)
        entropy = functional.binary_cross_entropy_with_logits
        weights = (visible & opening.isfinite()) * torch.tensor(_PATCH_WEIGHTS, device=patches.device)
        opening = opening.nan_to_num()
        error = (logits[..., 0].sigmoid() - opening).abs()
        per_patch = entropy(logits[..., 0], opening, reduction="none") + error
        per_patch += 0.5 * entropy(logits[..., 1], error.detach(), reduction="none")
        loss = (weights * per_patch).mean() + 0.7 * entropy(logits[..., 2], visible.float())
        loss += 0.5 * entropy(moving_logit, (moving & visible[:, :2].any(1)).float())

        readable = (visible[:, :2] & (opening[:, :2] > 0.4)).any(1) * torch.where(
            exact, 1.0, _MODEL_GAZE_WEIGHT
        )
        error = (gaze[..., 0] + gaze[..., 2] * facing_deg - gaze_deg.nan_to_num()).abs()
        per_axis = (error + 0.2 * (gaze[..., 1] - error.detach()).abs()) / _GAZE_UNIT_DEG
        return loss + 1.5 * (readable[:, None] * gaze_deg.isfinite() * per_axis).mean()

    def _predict(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        planes = patches.reshape(-1, *PATCH_SHAPE[1:])
        # The surface is shown at its own level too, so that it looks alike from any sensor.
        level = planes[:, 1:2].mean((2, 3), keepdim=True) + 0.02
        planes = torch.cat([planes[:, :2] / level, 5 * planes[:, :1], 10 * planes[:, 2:]], 1)
        image = planes / torch.sqrt(1 + planes.abs())
        if not torch.compiler.is_exporting():
            image = image.contiguous(memory_format=torch.channels_last)
        features = self.joined(self.trunk(image).reshape(-1, 3 * 64))
        with torch.autocast(patches.device.type, enabled=False):
            rows = self.head(features.float()).reshape(-1, 5, 3)
            units = torch.tensor([_GAZE_UNIT_DEG, _GAZE_UNIT_DEG, 1.0], device=rows.device)
            return rows[:, :3], rows[:, 3:] * units, self.moving_head(features.float())[:, 0]
