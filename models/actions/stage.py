"""The action stage: gathers frames in every window, and decides on them a few times a second."""

from functools import partial

import numpy as np

from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from ..frontend import Observation
from ..motion import VirtualCamera
from ..slow_job import SlowJob, Wait
from ..stage import Context, Stage, Turn
from .frames import FRAME_HZ, Frame, FrameHistory
from .labelling import SteadyLabel
from .recognizer import FEWEST_FRAMES, Decision, Recognizer
from .result import Action
from .settings import ActionSettings

_DELAY_S = 0.1
_FRESH_FOR_S = 1.0


class ActionStage(Stage[ActionSettings, Action | None]):
    """Gives the latest action, or None while it is not known or has gone stale."""

    def __init__(self, settings: ActionSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._recognizer = Recognizer(settings.model, context.provider)
        self.labels = self._recognizer.labels
        self._job: SlowJob[Decision] = SlowJob(1 / settings.decisions_hz, _DELAY_S, context.new_worker())
        self.jobs = {"action": self._job}
        self.reset()

    def reset(self) -> None:
        self._history: FrameHistory | None = None
        self._label = SteadyLabel(self.labels)

    def step(self, seen: Observation, turn: Turn) -> Action | None:
        self._job.period_s = 1 / self.settings.decisions_hz
        turn.attempt("action", self._collect_decision, seen.window, turn.wait)
        action = self._label.action
        is_fresh = action and seen.window.end_us - action.t_us <= (self._job.period_s + _FRESH_FOR_S) * 1e6
        return action if is_fresh else None

    def finish(self, seen: Observation, turn: Turn) -> None:
        history = self._history = self._history or _history_for(seen)
        history.observe(seen.window, seen.view)
        if "action" not in turn.shed and self._job.is_due(seen.window):
            # The last frame is only the neighbour of the one before.
            end_us = history.end_us - 1_000_000 // FRAME_HZ
            decide = partial(self._recognizer.decide, list(history.frames), end_us)
            self._job.start(seen.window, decide if len(history.frames) >= FEWEST_FRAMES + 2 else None)

    def warm_up(self, seen: Observation, turn: Turn) -> None:
        turning = VirtualCamera(Sensor(16, 16, has_imu=True))
        window = Window(0, 0, 500_000, make_events([0], 0, 0, 1), make_imu(np.arange(0, 500_000, 1000), 0.2))
        FrameHistory(turning.width, turning.height).observe(window, turning.follow(window))
        shape = _history_for(seen).shape
        self._recognizer.decide([Frame(np.zeros((4, *shape), np.float32)) for _ in range(4)], 0)

    def _collect_decision(self, window: Window, wait: Wait) -> None:
        if decision := self._job.collect(window, wait):
            self._label.update(decision.probabilities, decision.t_us, self.settings.min_score)


def _history_for(seen: Observation) -> FrameHistory:
    return FrameHistory(seen.planes.shape[2], seen.planes.shape[1])
