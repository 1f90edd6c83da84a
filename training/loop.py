"""The training loop of every model: with checkpoints, and on a GPU if there is one."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

from evlive.drivers.errors import ModelError

from .optimizer import make_optimizers

logger = logging.getLogger(__name__)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where the processor lacks bfloat16, emulating it is ten times slower than float32.
_HAS_BFLOAT16 = (
    torch.cuda.is_bf16_supported()
    if DEVICE.type == "cuda"
    else bool(torch.cpu.get_capabilities().get("avx512_bf16"))
)
_CHECKPOINT_EVERY_S = 60.0


def fit(
    model: nn.Module,
    loss_of_step: Callable[[int], torch.Tensor],
    steps: int,
    checkpoint: Path,
    *,
    lr: float = 6e-3,
    weight_decay: float = 0.05,
    averaged: bool = False,
    validate: Callable[[], str] | None = None,
) -> None:
    """Train in place for `steps`, over which the learning rate runs down. It goes on from any `checkpoint`.

    If `averaged`, it ends halfway between the weights it began with and those it reached, and forgets less.
    `loss_of_step` makes a batch on `DEVICE` and returns its loss. `validate` is called at each checkpoint,
    with the model in evaluation mode, and returns a line for the log.
    """
    if not steps:
        raise ModelError("training needs at least one step")
    model.to(DEVICE)
    optimizers = make_optimizers(model, lr, weight_decay, torch.bfloat16 if _HAS_BFLOAT16 else torch.float32)
    before = {name: each.clone() for name, each in model.state_dict().items() if each.is_floating_point()}
    step = _resume(checkpoint, model, optimizers) if checkpoint.exists() else 0
    saved_s, losses = time.monotonic(), []
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc=checkpoint.stem, total=1.0, bar_format=layout, disable=None) as bar:
        while (share := step / steps) < 1:
            bar.update(share - bar.n)
            scale = min(1.0, (step + 1) / 50, (1.01 - share) / 0.7)
            losses.append(_take_step(model.train(), optimizers, scale, loss_of_step, step))
            step, now_s = step + 1, time.monotonic()
            if now_s - saved_s > _CHECKPOINT_EVERY_S or step == steps:
                _save(checkpoint, model, optimizers, step)
                with torch.no_grad():
                    model.eval()
                    report = f"; {validate()}" if validate else ""
                logger.info(
                    "%s, step %d: loss %.4f%s", checkpoint.stem, step, sum(losses) / len(losses), report
                )
                saved_s, losses = now_s, []
    for name, weights in before.items() if averaged else ():
        model.state_dict()[name].lerp_(weights, 0.5)
    model.eval()


def _take_step(
    model: nn.Module,
    optimizers: list[torch.optim.Optimizer],
    lr_scale: float,
    loss_of_step: Callable[[int], torch.Tensor],
    step: int,
) -> float:
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=_HAS_BFLOAT16):
        loss = loss_of_step(step)
    if not loss.isfinite():
        raise ModelError(f"the loss became {loss.item()} at step {step}; check the labels")
    model.zero_grad()
    torch.autograd.backward(loss)
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * lr_scale
        optimizer.step()
    return loss.item()


def _save(path: Path, model: nn.Module, optimizers: list[torch.optim.Optimizer], step: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    states = [optimizer.state_dict() for optimizer in optimizers]
    torch.save(
        {"model": model.state_dict(), "optimizers": states, "step": step},
        path.with_suffix(".part"),
    )
    path.with_suffix(".part").replace(path)


def _resume(path: Path, model: nn.Module, optimizers: list[torch.optim.Optimizer]) -> int:
    saved = torch.load(path, map_location=DEVICE, weights_only=True)
    try:
        model.load_state_dict(saved["model"])
    except RuntimeError:
        raise ModelError(f"{path} belongs to another network; choose a new work folder") from None
    for optimizer, state in zip(optimizers, saved["optimizers"], strict=True):
        optimizer.load_state_dict(state)
    logger.info("%s: going on from step %d", path.stem, saved["step"])
    return int(saved["step"])
