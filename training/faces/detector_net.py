"""The one-scene detector: each cell of a grid scores a face centred in it, and gives its box."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.faces.contracts import DetectorContract

from .layers import Residual, cell_centers, convolution, equalize

_STRIDE = 8


class DetectorNet(nn.Module):
    """`backbone` gives `width` features for every 8x8 pixels."""

    def __init__(
        self, backbone: nn.Module, width: int, contract: DetectorContract, training_crop_px: int
    ) -> None:
        super().__init__()
        self.contract, self.training_crop_px = contract, training_crop_px
        self.backbone = backbone
        self.head = nn.Conv2d(width, 5, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, planes: Tensor) -> Tensor:
        """[images, cells, 5] rows of the contract. Only a peak keeps its score."""
        logits, boxes = self._predict(planes)
        peaks = logits >= functional.max_pool2d(logits, 3, 1, 1)
        return torch.cat([(logits.sigmoid() * peaks).flatten(2), boxes], 1).transpose(1, 2)

    def loss(self, planes: Tensor, faces: Tensor, wanted: Tensor, excused: Tensor) -> Tensor:
        """`faces` is [crop, face, centre and size]. Cells near an `excused` face may say anything."""
        logits, boxes = self._predict(planes)
        side_px = faces[:, :, 2:].amax(2, keepdim=True).clamp(min=1)
        distance_px = (_STRIDE * cell_centers(logits) - faces[:, :, :2, None]).norm(dim=2)
        claimed = wanted[:, :, None] & (distance_px < (0.16 * side_px).clamp(min=0.75 * _STRIDE))
        positive = claimed.any(1)
        counted = positive | ~((wanted | excused)[:, :, None] & (distance_px < 0.45 * side_px)).any(1)
        logits = logits.flatten(1)
        entropy = functional.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
        focal = entropy * (logits.sigmoid() - positive.float()).abs()
        box_error = (boxes[:, None] - faces[:, :, :, None]).abs().mean(2) / side_px
        total = (focal * counted).sum() + 3 * (box_error * claimed).sum()
        return torch.div(total, positive.sum().clamp(min=1))

    def _predict(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        level = functional.avg_pool2d(
            functional.avg_pool2d(planes[:, 1:], _STRIDE), 5, 1, 2, count_include_pad=False
        )
        features = self.backbone(equalize(planes, functional.interpolate(level, scale_factor=float(_STRIDE))))
        with torch.autocast(planes.device.type, enabled=False):
            cells = self.head(features.float())
            size_px = (
                self.contract.min_face_px
                * 2 ** (self.contract.octaves / 2)
                * (0.5 * cells[:, 3:]).exp().flatten(2)
            )
            center_px = _STRIDE * cell_centers(cells) + 0.25 * size_px * cells[:, 1:3].flatten(2)
            return cells[:, :1] - 3, torch.cat([center_px, size_px], 1)


def small_detector_net() -> DetectorNet:
    """It knows one octave of sizes and is run on a pyramid, so every face trains all of its weights."""
    backbone = nn.Sequential(
        convolution(3, 16, 3, 2),
        convolution(16, 32, 3, 2),
        convolution(32, 32),
        convolution(32, 48, 3, 2),
        Residual(48),
        Residual(48),
    )
    return DetectorNet(backbone, 48, DetectorContract(), training_crop_px=72)
