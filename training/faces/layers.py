"""Building blocks of the face networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_QUIETEST_LEVEL = 0.01  # events per pixel; anything fainter is not amplified


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    """A convolution, a batch norm and a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    """Dense convolutions: on a CPU they run several times nearer the peak than depthwise ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(width, width), convolution(width, width)[:2])

    def forward(self, features: Tensor) -> Tensor:
        """The features plus a correction of the same shape."""
        return functional.relu(features + self.body(features))


def equalize(planes: Tensor, level: Tensor) -> Tensor:
    """Three channels that look alike whether a sensor sends few events or many."""
    scaled = planes / (level + _QUIETEST_LEVEL)
    compressed = scaled / torch.sqrt(1 + scaled.abs())
    channels = torch.cat([compressed, compressed[:, :1].abs()], dim=1)
    return (
        channels.contiguous(memory_format=torch.channels_last)
        if not torch.compiler.is_exporting()
        else channels
    )


def cell_centers(grid: Tensor) -> Tensor:
    """[2, cells]: x and y of the middle of each cell of a feature map, in cells."""
    rows, columns = (torch.arange(size, device=grid.device).float() + 0.5 for size in grid.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y]).flatten(1)
