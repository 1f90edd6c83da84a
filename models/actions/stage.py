"""The action stage: gathers frames in every window, and decides on them a few times a second."""

from dataclasses import replace
from functools import partial

import numpy as np
from typing_extensions import override

from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from ..active_tiles import ActiveTiles
from ..frontend import Observation
from ..motion import VirtualCamera
from ..slow_job import SlowJob, Wait
from ..stage import Context, Stage, Turn
from .cast import Cast, body_of
from .frames import FRAME_HZ, POINTS, SPAN_FRAMES, Frame, FrameHistory
from .heads import MovingHeads
from .labelling import IDLE
from .recognizer import FEWEST_FRAMES, Decision, Recognizer
from .result import Action
from .settings import ActionSettings

_DELAY_S = 0.1
_FRESH_FOR_S = 1.0
_SPAN_US = SPAN_FRAMES * 1_000_000 // FRAME_HZ


class ActionStage(Stage[ActionSettings, Action | None]):
    """Gives each person their action, and returns the scene's. One that is unknown or stale is None."""

    def __init__(self, settings: ActionSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._recognizer = Recognizer(settings.model, context.provider)
        self.labels = self._recognizer.contract.labels
        self._job: SlowJob[Decision] = SlowJob(1 / settings.decisions_hz, _DELAY_S, context.new_worker())
        self.jobs = {"action": self._job}
        self.reset()

    @override
    def reset(self) -> None:
        self._history: FrameHistory | None = None
        self._cast, self._tiles = Cast(self._recognizer.contract), ActiveTiles()
        self._heads, self._stirred_us = MovingHeads(), -(2**62)

    @override
    def step(self, seen: Observation, turn: Turn) -> Action | None:
        self._job.period_s = 1 / self.settings.decisions_hz
        turn.attempt("action", self._collect_decision, seen.window, turn.wait)
        action, claimed = self._action_of_scene(seen, turn), {each.face_id for each in turn.found["people"]}
        moves = self._heads.has_any_moved(
            seen, [face for face in turn.found["faces"] if face.id not in claimed]
        )
        return None if moves and action and action.label == IDLE else action

    @override
    def finish(self, seen: Observation, turn: Turn) -> None:
        history = self._history = self._history or _history_for(seen)
        people = turn.found["people"] if self._judges_people(turn) else ()
        history.observe(seen.window, seen.view, lambda: {person.id: body_of(person) for person in people})
        self._tiles.watch(seen)
        if "action" in turn.shed or not self._job.is_due(seen.window):
            return
        if self._tiles.area_to_search(seen, eager=True):
            self._stirred_us = seen.window.end_us
        stirred_us = max([self._stirred_us, *(person.t_us for person in people)])
        # The last frame is only the neighbour of the one before.
        end_us = history.end_us - 1_000_000 // FRAME_HZ
        decide = partial(self._recognizer.decide, list(history.frames), end_us)
        # A model of whatever moves may have been taught something fainter than an active tile.
        if end_us - stirred_us > _SPAN_US and self._recognizer.contract.subject == "person":
            decide = partial(self._recognizer.at_rest, [person.id for person in people], end_us)
        self._job.start(seen.window, decide if len(history.frames) >= FEWEST_FRAMES + 2 else None)

    @override
    def warm_up(self, seen: Observation, turn: Turn) -> None:
        turning = VirtualCamera(Sensor(16, 16, has_imu=True))
        window = Window(0, 0, 500_000, make_events([0], 0, 0, 1), make_imu(np.arange(0, 500_000, 1000), 0.2))
        FrameHistory(turning.width, turning.height).observe(window, turning.follow(window))
        ActiveTiles.warm_up(seen)
        planes = np.zeros((4, *_history_for(seen).shape), np.float32)
        bodies = {1: np.zeros((POINTS, 2))} if self._recognizer.contract.subject == "person" else {}
        self._recognizer.decide([Frame(planes, bodies) for _ in range(4)], 0)

    def _action_of_scene(self, seen: Observation, turn: Turn) -> Action | None:
        if seen.window.end_us - self._cast.t_us > (self._job.period_s + _FRESH_FOR_S) * 1e6:
            return None
        if not self._judges_people(turn):
            return self._cast.of_whatever_moves()
        people = turn.found["people"]
        ids = [person.id for person in people]
        turn.found["people"] = people = tuple(
            replace(person, action=self._cast.of_person(person.id, ids)) for person in people
        )
        return self._cast.of_scene(people)

    def _judges_people(self, turn: Turn) -> bool:
        return self._recognizer.contract.subject == "person" and "people" in turn.switched_on

    def _collect_decision(self, window: Window, wait: Wait) -> None:
        if decision := self._job.collect(window, wait):
            self._cast.update(decision, self.settings.min_score)


def _history_for(seen: Observation) -> FrameHistory:
    return FrameHistory(seen.planes.shape[2], seen.planes.shape[1])
