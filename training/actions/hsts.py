"""The hybrid spatio-temporal Swin transformer (HSTS). Tokens are [batch, time, row, column, channel]."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from evlive.models.actions.clips import CHANNELS

from .examples import KEYFRAMES, SIDE

WIDTHS = {"small": (32, 48, 64, 72, 72), "paper": (96, 96, 192, 384, 768)}
"""The channels of the patch embedding, then of each stage."""

_PATCH = (1, 4, 4)
_MERGES = ((1, 2, 2), (1, 2, 2), (2, 1, 1), (2, 1, 1))
_WINDOW = (4, 3, 3)
_HEAD_WIDTH = 24

Grid = tuple[int, ...]


class Hsts(nn.Module):
    """Takes clips of [batch, KEYFRAMES, SIDE, SIDE, CHANNELS], from 0 to 1, to a logit for each class."""

    def __init__(self, classes: int, size: str = "small") -> None:
        super().__init__()
        self.size = size
        self.widths = widths = WIDTHS[size]
        self.embedding = nn.Sequential(_Patches(CHANNELS, widths[0], _PATCH), nn.ReLU())
        self.stages = nn.ModuleList()
        grid = _divided((KEYFRAMES, SIDE, SIDE), _PATCH)
        for before, width, merge in zip(widths[:-1], widths[1:], _MERGES, strict=True):
            grid = _divided(grid, merge)
            self.stages.append(
                nn.Sequential(
                    _Patches(before, width, merge),
                    _Refinement(width),
                    _Hybrid(width, grid, False),
                    _Hybrid(width, grid, True),
                )
            )
        self.norm = nn.LayerNorm(widths[-1])
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, clips: Tensor) -> Tensor:
        """[batch, classes] logits."""
        logits: Tensor = self.head(self.features(clips)[1])
        return logits

    def features(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """The first stage's tokens, and the pooled output of the last."""
        tokens = first = self.stages[0](self.embedding(clips))
        for stage in list(self.stages)[1:]:
            tokens = stage(tokens)
        return first, self.norm(tokens).mean(dim=(1, 2, 3))


class _Spatial(nn.Sequential):
    """Runs 2D layers on each frame. On a CPU they are several times faster than their 3D forms."""

    def forward(self, tokens: Tensor) -> Tensor:
        frames: Tensor = super().forward(tokens.flatten(0, 1).permute(0, 3, 1, 2))  # type: ignore[no-untyped-call]
        return frames.permute(0, 2, 3, 1).view(-1, tokens.shape[1], *frames.shape[2:], frames.shape[1])


class _Temporal(nn.Sequential):
    """Runs 2D layers on an image whose rows are moments and whose columns are places."""

    def forward(self, tokens: Tensor) -> Tensor:
        image: Tensor = super().forward(tokens.flatten(2, 3).permute(0, 3, 1, 2))  # type: ignore[no-untyped-call]
        return image.permute(0, 2, 3, 1).view(-1, *tokens.shape[1:])


class _Patches(nn.Module):
    """Projects each 3D patch to one token, for the embedding and for merging. Patches overlap in space."""

    def __init__(self, before: int, width: int, patch: Grid) -> None:
        super().__init__()
        self.frames, side, _ = patch
        overlap = int(side > 1)
        convolution = nn.Conv2d(before * self.frames, width, side + 2 * overlap, side, overlap, bias=False)
        self.project = _Spatial(convolution, nn.BatchNorm2d(width))

    def forward(self, tokens: Tensor) -> Tensor:
        if self.frames > 1:
            tokens = torch.unflatten(tokens, 1, (-1, self.frames)).permute(0, 1, 3, 4, 2, 5).flatten(4)
        merged: Tensor = self.project(tokens)
        return merged


class _Refinement(nn.Module):
    """Depthwise-separable convolutions over space and over time, side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = _Spatial(nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False))
        self.temporal = _Temporal(nn.Conv2d(width, width, (3, 1), padding=(1, 0), groups=width, bias=False))
        self.pointwise = nn.Linear(2 * width, width)  # the sum of both paths' pointwise layers

    def forward(self, tokens: Tensor) -> Tensor:
        both = torch.cat([self.spatial(tokens), self.temporal(tokens)], dim=-1)
        refined: Tensor = tokens + self.pointwise(both.relu())
        return refined


class _Hybrid(nn.Module):
    """Window attention, a local spatial path and a local temporal path, mixed by learned weights."""

    def __init__(self, width: int, grid: Grid, shifted: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.paths = nn.ModuleList([_WindowAttention(width, grid, shifted)])
        self.paths.append(_Spatial(nn.Conv2d(width, width, 3, padding=1), nn.ReLU()))
        self.paths.append(_Temporal(nn.Conv2d(width, width, (3, 1), padding=(1, 0)), nn.ReLU()))
        self.mix = nn.Parameter(torch.full((len(self.paths),), 0.5))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm(tokens)
        for index, path in enumerate(self.paths):
            tokens = tokens + self.mix[index] * path(normal)
        mixed: Tensor = tokens + self.mlp(tokens)
        return mixed


class _WindowAttention(nn.Module):
    """Swin attention in 3D windows, with a relative position bias. The grid is fixed, so indices are too."""

    order: Tensor
    restore: Tensor
    offsets: Tensor
    mask: Tensor

    def __init__(self, width: int, grid: Grid, shifted: bool) -> None:
        super().__init__()
        self.heads = width // _HEAD_WIDTH if width % _HEAD_WIDTH == 0 else 2
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        sides = torch.tensor(grid)
        window = torch.minimum(torch.tensor(_WINDOW), sides)
        self.position_bias = nn.Parameter(torch.zeros(self.heads, int((2 * window - 1).prod())))

        places = torch.cartesian_prod(*map(torch.arange, grid))
        moved = places - (window // 2) * (window < sides) * shifted
        order = _flat(moved % sides // window, sides).argsort(stable=True)
        by_window = moved[order].view(-1, int(window.prod()), 3)
        gaps = by_window[:, :, None] - by_window[:, None]
        # Windows that wrap round the grid hold tokens from both of its ends, which must not meet.
        wrapped = ((by_window[:, :, None] < 0) != (by_window[:, None] < 0)).any(dim=-1)
        offsets = _flat(gaps * ~wrapped[..., None] + window - 1, 2 * window - 1)
        buffers = {"order": order, "restore": order.argsort(), "offsets": offsets, "mask": -100.0 * wrapped}
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        windows, size, _ = self.mask.shape
        width = tokens.shape[-1]
        gathered = tokens.flatten(1, 3).index_select(1, self.order)
        query, key, value = (
            project(gathered)
            .view(-1, windows, size, self.heads, width // self.heads)
            .transpose(2, 3)
            .contiguous()
            for project in (self.query, self.key, self.value)
        )
        bias = (self.position_bias[:, self.offsets] + self.mask).transpose(0, 1).to(query.dtype)
        scores = query @ key.transpose(-1, -2) / math.sqrt(width // self.heads) + bias
        attended = (
            (functional.softmax(scores, dim=-1) @ value).transpose(2, 3).reshape(-1, windows * size, width)
        )
        restored: Tensor = self.out(attended).index_select(1, self.restore)
        return restored.view(-1, *tokens.shape[1:])


def _divided(grid: Grid, patch: Grid) -> Grid:
    return tuple(side // step for side, step in zip(grid, patch, strict=True))


def _flat(places: Tensor, sides: Tensor) -> Tensor:
    return (places[..., 0] * sides[1] + places[..., 1]) * sides[2] + places[..., 2]
