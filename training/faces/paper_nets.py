"""Networks of the LADS paper's size. On a CPU they are too slow for every window at 240 Hz."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.faces.contracts import DetectorContract

from .detector_net import DetectorNet
from .landmark_net import LandmarkNet
from .layers import convolution

# MobileNetV3-Large (Howard et al., 2019): kernel, expanded width, width, squeeze-excite, hard swish, stride.
_MOBILENET_BLOCKS = (
    (3, 16, 16, False, False, 1),
    (3, 64, 24, False, False, 2),
    (3, 72, 24, False, False, 1),
    (5, 72, 40, True, False, 2),
    *[(5, 120, 40, True, False, 1)] * 2,
    (3, 240, 80, False, True, 2),
    (3, 200, 80, False, True, 1),
    *[(3, 184, 80, False, True, 1)] * 2,
    (3, 480, 112, True, True, 1),
    (3, 672, 112, True, True, 1),
    (5, 672, 160, True, True, 2),
    *[(5, 960, 160, True, True, 1)] * 2,
)


def paper_detector_net() -> DetectorNet:
    """An untrained YOLO-style detector of the paper's size."""
    return DetectorNet(_TinyYolo(), 128, DetectorContract(side_multiple=32, octaves=3), training_crop_px=256)


def paper_landmark_net() -> LandmarkNet:
    """An untrained PIPNet on MobileNetV3-Large, as in the paper."""
    return LandmarkNet(_MobileNet(), grid_width=960, summary_width=960, crop_px=256)


class _TinyYolo(nn.Module):
    """Convolutions and pooling down to a stride of 32, then merged back into the finer features."""

    def __init__(self) -> None:
        super().__init__()

        def down(*widths: int) -> nn.Sequential:
            pairs = pairwise(widths)
            return nn.Sequential(*(nn.Sequential(nn.MaxPool2d(2), convolution(a, b)) for a, b in pairs))

        self.stride_8 = nn.Sequential(convolution(3, 16), down(16, 32, 64, 128))
        self.stride_16 = down(128, 256)
        self.stride_32 = nn.Sequential(down(256, 512), convolution(512, 256, 1))
        self.merge_16 = nn.Sequential(convolution(256, 256), convolution(256, 128, 1))
        self.merge_8 = nn.Sequential(convolution(128, 128), convolution(128, 128))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.stride_8(image)
        middle = self.stride_16(fine)
        middle = self.merge_16(middle + functional.interpolate(self.stride_32(middle), scale_factor=2.0))
        merged: Tensor = self.merge_8(fine + functional.interpolate(middle, scale_factor=2.0))
        return merged


class _MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        blocks, width = [], 16
        for block in _MOBILENET_BLOCKS:
            blocks.append(_InvertedResidual(width, *block))
            width = block[2]
        self.layers = nn.Sequential(
            convolution(3, 16, 3, 2)[:2],
            nn.Hardswish(),
            *blocks,
            convolution(width, 960, 1)[:2],
            nn.Hardswish(),
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        grid = self.layers(image)
        return grid, grid.mean((2, 3))


class _InvertedResidual(nn.Module):
    def __init__(
        self, inputs: int, size: int, wide: int, outputs: int, excite: bool, swish: bool, stride: int
    ) -> None:
        super().__init__()
        activation = nn.Hardswish() if swish else nn.ReLU()
        self.spread = nn.Sequential(
            *([convolution(inputs, wide, 1)[:2], activation] if wide != inputs else []),
            nn.Conv2d(wide, wide, size, stride, size // 2, groups=wide, bias=False),
            nn.BatchNorm2d(wide),
            activation,
        )
        narrow = 8 * -(-wide // 32)
        gate = nn.Sequential(
            nn.Conv2d(wide, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, wide, 1), nn.Hardsigmoid()
        )
        self.gate = gate if excite else None
        self.gather = convolution(wide, outputs, 1)[:2]
        self._adds_input = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        wide = self.spread(features)
        if self.gate:
            wide = wide * self.gate(torch.mean(wide, (2, 3), keepdim=True))
        gathered: Tensor = self.gather(wide)
        return features + gathered if self._adds_input else gathered
