"""Muon (Jordan et al., 2024) for convolutions too. It needs fewer samples than Adam, a boon on a CPU."""

import torch
from torch import nn

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """Steps along the nearest orthogonal matrix to the momentum, scaled to take Adam's learning rates."""

    def __init__(
        self, weights: list[nn.Parameter], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update each weight that has a gradient."""
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            direction = _orthogonalize(weight.grad.lerp(momentum, _MOMENTUM).to(self._dtype).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(
                direction.reshape(weight.shape), alpha=-group["lr"] * 0.2 * max(direction.shape) ** 0.5
            )


def _orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def make_optimizers(
    model: nn.Module, lr: float, weight_decay: float, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices; Adam for biases, norms, depthwise filters and anything named `head`."""
    hidden: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for name, weight in model.named_parameters():
        is_matrix = name.endswith("weight") and weight.ndim > 1 and min(weight.shape[:2]) >= 8
        (hidden if is_matrix and "head" not in name else rest).append(weight)
    return [
        Muon(hidden, lr, weight_decay, dtype),
        torch.optim.AdamW(rest, lr / 2, weight_decay=0, fused=True),
    ]
