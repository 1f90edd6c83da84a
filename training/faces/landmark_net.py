"""The landmark model, after PIPNet: each cell of a coarse grid scores each landmark, and points at it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.faces.contracts import LandmarkContract
from evlive.models.faces.geometry import LANDMARKS

from .layers import Residual, cell_centers, convolution, equalize

_GRID = 8
_POSE_UNIT_DEG = 30.0
_CAUTION = 0.75
"""Log-odds. Two thirds of the training crops are faces, and far fewer of the detector's finds are."""
_SIDES = ((-0.5, 0.0), (0.5, 0.0), (0.0, -0.5), (0.0, 0.5))


class LandmarkNet(nn.Module):
    """`backbone` gives an 8x8 grid of `grid_width` features, and `summary_width` for the whole crop."""

    def __init__(self, backbone: nn.Module, grid_width: int, summary_width: int, crop_px: int) -> None:
        super().__init__()
        self.contract = LandmarkContract(crop_px=crop_px, pose=True)
        self.backbone = backbone
        self.grid_head = nn.Conv2d(grid_width, 3 * LANDMARKS, 1)
        self.summary_head = nn.Linear(summary_width, 5)
        self.pose_hidden = nn.Sequential(nn.Linear(summary_width + 2 * LANDMARKS, 64), nn.ReLU())
        self.pose_head = nn.Linear(64, 3)
        for head in (self.grid_head, self.summary_head, self.pose_head):
            nn.init.zeros_(head.weight)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The three outputs of `LandmarkContract`."""
        points, face_logit, pose_deg, _, _ = self._predict(crops)
        return points, (face_logit - _CAUTION).sigmoid(), pose_deg

    def loss(
        self,
        crops: Tensor,
        points: Tensor,
        landmark_weight: Tensor,
        is_face: Tensor,
        pose_deg: Tensor,
        pose_weight: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, and the points and the chances."""
        predicted, face_logit, predicted_deg, cell_logits, votes = self._predict(crops)
        target = points[:, :LANDMARKS, :, None]
        error = (predicted - points).norm(dim=2)
        nearness = (
            -((cell_centers(crops[:, :, :_GRID, :_GRID]) - _GRID * target) ** 2).sum(2) / 0.5
        ).softmax(2)
        cell_loss = -(nearness * cell_logits.log_softmax(2)).sum(2)
        vote_loss = (nearness * (votes - target).norm(dim=2)).sum(2)
        per_face = landmark_weight * (30 * error[:, :LANDMARKS] + 8 * vote_loss + 0.1 * cell_loss).mean(1)
        per_face += 8 * error[:, LANDMARKS:].mean(1)
        # Side-on, a pitch cannot be told from a roll.
        frontal = pose_deg[:, :1].deg2rad().cos().abs()
        pose_error = (predicted_deg - pose_deg).abs() * torch.cat(
            [torch.ones_like(frontal), frontal, frontal], 1
        )
        per_face += 3 * pose_weight * pose_error.mean(1) / _POSE_UNIT_DEG
        loss = (is_face * per_face).sum() / is_face.sum().clamp(min=1)
        loss += 4 * functional.binary_cross_entropy_with_logits(face_logit, is_face)
        return loss, predicted.detach(), face_logit.detach().sigmoid()

    def _predict(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        grid, summary = self.backbone(equalize(crops, crops[:, 1:].mean((2, 3), keepdim=True)))
        # bfloat16 is too coarse for coordinates.
        with torch.autocast(crops.device.type, enabled=False):
            cells = self.grid_head(grid.float()).reshape(-1, LANDMARKS, 3, _GRID * _GRID)
            whole = self.summary_head(summary.float())
            votes = (cell_centers(grid) + cells[:, :, 1:]) / _GRID
            # PIPNet takes the best cell's vote. Weighing them all avoids a jump when the best cell changes.
            landmarks = (cells[:, :, :1].softmax(3) * votes).sum(3)
            center, size = 0.5 + 0.1 * whole[:, None, 1:3], 0.6 + 0.1 * whole[:, None, 3:]
            sides = center + size * torch.tensor(_SIDES, device=crops.device)
            layout = 8 * (landmarks - center).detach().flatten(1)
            pose_deg = _POSE_UNIT_DEG * self.pose_head(
                self.pose_hidden(torch.cat([summary.float(), layout], 1))
            )
            return torch.cat([landmarks, sides], 1), whole[:, 0], pose_deg, cells[:, :, 0], votes


class SmallBackbone(nn.Module):
    """For 64-pixel crops."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            convolution(3, 16, 3, 2),
            convolution(16, 32, 3, 2),
            convolution(32, 32),
            convolution(32, 64, 3, 2),
            Residual(64),
        )
        self.coarse = nn.Sequential(convolution(64, 96, 3, 2), Residual(96), Residual(96))
        self.lift = convolution(96, 64, 1)
        self.merged = Residual(64)
        self.summary = nn.Sequential(convolution(96, 96, 3, 2), nn.Flatten(), nn.Linear(384, 128), nn.ReLU())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The grid's features, and those of the whole crop."""
        fine = self.fine(image)
        coarse = self.coarse(fine)
        return self.merged(fine + functional.interpolate(self.lift(coarse), scale_factor=2.0)), self.summary(
            coarse
        )


def small_landmark_net() -> LandmarkNet:
    """An untrained network of the shipped size."""
    return LandmarkNet(SmallBackbone(), grid_width=64, summary_width=128, crop_px=64)
