"""EIS-HAR on one span: compensated frames, keyframes by IGS, then HSTS."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from evlive.drivers.packets import Floats

from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Contract, Network, Shape
from .activity import SHIPPED_FOREGROUND, Foreground
from .clips import CHANNELS, cut_clip
from .frames import Frame

SHIPPED_ACTIONS = SHIPPED_WEIGHTS / "action.onnx"
FEWEST_FRAMES = 6
"""The shortest span that is decided on."""
RECENT_FRAMES = 20
"""The span's end is also judged alone, or a vigorous action would drown the gentle one that follows it."""


class ActionContract(Contract):
    kind: str = "action"
    input: str = (
        "keyframes of activity from 0 to 1, cropped around the subject; "
        "the channels are the frame before, the keyframe, the frame after and the keyframe's age"
    )
    labels: tuple[str, ...] = Field(min_length=2)
    keyframes: int = Field(default=8, ge=1, le=64)
    side: int = Field(default=48, ge=8, le=512)
    size: str = "small"
    """Which network this is, for fine-tuning."""
    mirror_alike: bool = True
    """An action seen in a mirror is the same action, so mirror images serve as second opinions."""

    def input_shape(self) -> Shape:
        return ("batch", self.keyframes, self.side, self.side, CHANNELS)

    def output_shapes(self) -> list[Shape]:
        return [("batch", len(self.labels))]


@dataclass(frozen=True, slots=True)
class Decision:
    probabilities: Floats
    t_us: int
    """The end of the span."""


class Recognizer:
    """The two networks. `path` is the action model's, or None for the shipped one."""

    def __init__(self, path: Path | None = None, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path or SHIPPED_ACTIONS, ActionContract, provider)
        self._foreground = Foreground(SHIPPED_FOREGROUND, provider)
        self.labels = self._network.contract.labels

    def decide(self, frames: Sequence[Frame], t_us: int) -> Decision:
        """How likely each label is, for a span of frames that ends at `t_us`."""
        contract = self._network.contract
        activity = self._foreground(frames)
        whole, recent = (
            cut_clip(part, contract.keyframes, contract.side).pixels
            for part in (activity, activity[-RECENT_FRAMES:])
        )
        views = [whole, recent[:, :, ::-1] if contract.mirror_alike else recent]
        logits = self._network(np.array(views, np.float32) / np.float32(255))[0].mean(axis=0)
        odds = np.exp(logits - logits.max())
        return Decision(odds / odds.sum(), t_us)
