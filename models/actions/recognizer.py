"""EIS-HAR as a stream: compensated frames, keyframes by IGS, then HSTS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import Field

from evlive.drivers.packets import Floats, make_events, make_imu
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from ..motion import View, VirtualCamera
from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Contract, Network, Shape
from ..results import Action
from .activity import SHIPPED_FOREGROUND, Foreground
from .clips import CHANNELS, cut_clip
from .frames import FRAME_HZ, Frame, FrameHistory
from .labelling import SteadyLabel
from .settings import ActionSettings

SHIPPED_ACTIONS = SHIPPED_WEIGHTS / "action.onnx"
FEWEST_FRAMES = 6
"""The shortest span that is decided on."""
RECENT_FRAMES = 20
"""The span's end is also judged alone, or a vigorous action would drown the gentle one that follows it."""

_FRESH_FOR_S = 1.0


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


class ActionRecognizer:
    """`observe` every window, run a `job` every `period_s` on any thread, and `accept` what it returns."""

    def __init__(
        self, canvas_width: int, canvas_height: int, settings: ActionSettings, provider: str = CPU_PROVIDER
    ) -> None:
        path = settings.model or SHIPPED_ACTIONS
        self._network = Network(path, ActionContract, provider)
        self._foreground = Foreground(SHIPPED_FOREGROUND, provider)
        self._history = FrameHistory(canvas_width, canvas_height)
        self._min_score = settings.min_score
        self.labels = self._network.contract.labels
        self.period_s = 1 / settings.decisions_hz
        self.reset()

    def reset(self) -> None:
        self._history.reset()
        self._label = SteadyLabel(self.labels, self._min_score)

    def observe(self, window: Window, view: View) -> None:
        self._history.observe(window, view)

    def job(self) -> Callable[[], Decision] | None:
        """A decision on the frames so far, or None while there are too few."""
        if len(self._history.frames) < FEWEST_FRAMES + 2:
            return None
        # The last frame is only the neighbour of the one before.
        return partial(self._decide, list(self._history.frames), self._history.end_us - 1_000_000 // FRAME_HZ)

    def accept(self, decision: Decision) -> None:
        self._label.update(decision.probabilities, decision.t_us)

    def current(self, t_us: int) -> Action | None:
        """The latest action, unless it has gone stale."""
        action = self._label.action
        return action if action and t_us - action.t_us <= (self.period_s + _FRESH_FOR_S) * 1e6 else None

    def warm_up(self) -> None:
        """Compile the kernels and run both networks."""
        camera, spare = VirtualCamera(Sensor(16, 16, has_imu=True)), FrameHistory(24, 24)
        t_us = np.arange(0, 500_000, 1000)
        window = Window(0, 0, 500_000, make_events([0], 0, 0, 1), make_imu(t_us, 0.2))
        spare.observe(window, camera.follow(window))
        self._decide([Frame(np.zeros((4, *self._history.shape), np.float32)) for _ in range(4)], 0)

    def _decide(self, frames: Sequence[Frame], t_us: int) -> Decision:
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
