"""Judges one camera's rules on its results. It has no clock, so `process` finds the daemon's alerts."""

import math
from collections.abc import Iterable, Mapping

from evlive.models.declaration import Change
from evlive.models.results import Result, stages_of
from evlive.models.settings import PipelineSettings

from ..messages import RuleState, Summary
from .conditions import holds, is_on, stages_needed
from .rules import Rule

_LAPSE_US = 500_000
"""A condition may fail for this long, as models flicker, without starting over."""
_OUTAGE_US, _RECOVERY_US = 500_000, 1_000_000
"""A task is out once it has been skipped on and off for the first, and until it has run for the second."""
_FIRST_LOOK_US = 1_000_000
"""At a start, it takes a moment to find those who are there."""


class RuleEvaluator:
    """Give it every result, and tell it of the time in which there were none."""

    def __init__(self, camera: str, rules: Mapping[str, Rule]) -> None:
        self._camera = camera
        self._timers = {name: _Timer(rule) for name, rule in rules.items()}
        self._needed = set().union(*(timer.needs for timer in self._timers.values()))
        self._began_us = self._now_us = 0
        """Sensor time, carried on across a restart of the sensor's clock."""
        self._last: tuple[Result, int] | None = None
        self._summarised: Result | None = None
        self._skipped_us: dict[str, tuple[int, int]] = {}
        """For each task in trouble, when it was first and last skipped."""
        self._stages_out: set[str] = set()

    def judge(self, result: Result, epoch: int, settings: PipelineSettings) -> list[Change]:
        """The alerts that this window raises. `settings` are those that it was found with."""
        window_us = round(1e6 / settings.rate_hz)
        goes_on = self._last and self._last[1] == epoch
        elapsed_us = max(0, result.t_us - self._last[0].t_us) if self._last and goes_on else window_us
        self._began_us = self._began_us if goes_on else self._now_us
        self._now_us += elapsed_us
        self._last = result, epoch
        out = self._tasks_out(result.skipped)
        off = {stage for stage in (*self._needed, "people") if not is_on(stage, settings)}
        self._stages_out = off | _stages_hit(out)
        # Until such a stage runs again or is out, things stand as they did.
        faltering = _stages_hit(result.skipped) - self._stages_out
        if "people" not in faltering:
            self._summarised = result
        trouble = sorted({*out, *(off & self._needed)})

        alerts = []
        # Of a gap that was jumped, or of windows that were merged, only the end has been seen.
        seen_us = min(elapsed_us, max(window_us, _LAPSE_US))
        for name, timer in self._timers.items():
            verdict = bool(trouble) if timer.rule.blind else holds(timer.rule, result)
            if not verdict and timer.needs & self._stages_out:
                verdict = None
            elif not verdict and timer.needs & faltering:
                continue
            if timer.fires(verdict, seen_us, self._now_us):
                why = f"not running: {', '.join(trouble)}" if timer.rule.blind else _describe(timer.rule)
                alerts.append(self._alert(name, why, seq=result.seq, t_us=result.t_us))
        return alerts

    def note_silence(self, elapsed_s: float, why: str | None) -> list[Change]:
        """The camera has given no result for this much longer. With a `why`, that is a fault."""
        self._now_us += (elapsed_us := round(elapsed_s * 1e6))
        self._last = self._summarised = None
        return [
            self._alert(name, why or "")
            for name, timer in self._timers.items()
            if timer.fires(True if why and timer.rule.blind else None, elapsed_us, self._now_us)
        ]

    def states(self) -> dict[str, RuleState]:
        """How each rule stands."""
        return {name: timer.state for name, timer in self._timers.items()}

    def summary(self) -> Summary:
        """An empty room is reported only while people are being looked for."""
        states = self.states().items()
        alerts = {name: None if state == "unknown" else state == "raised" for name, state in states}
        if (result := self._summarised) is None:
            return Summary(None, None, None, alerts)
        is_early = not result.people and self._now_us - self._began_us < _FIRST_LOOK_US
        people = None if is_early or "people" in self._stages_out else len(result.people)
        occupied = True if result.faces or result.people else None if people is None else False
        action = result.action.label if result.action and "action" not in self._stages_out else None
        return Summary(occupied, people, action, alerts)

    def _alert(self, name: str, reason: str, **when: int) -> Change:
        return {"type": "alert", "camera": self._camera, **when, "name": name, "reason": reason, "clip": None}

    def _tasks_out(self, skipped: tuple[str, ...]) -> list[str]:
        """A slow job that keeps failing is named in only some results, and one late run is no fault."""
        now_us = self._now_us
        spans = {task: span for task, span in self._skipped_us.items() if now_us - span[1] <= _RECOVERY_US}
        self._skipped_us = spans | {task: (spans.get(task, (now_us,))[0], now_us) for task in skipped}
        return [task for task, (first, last) in self._skipped_us.items() if last - first >= _OUTAGE_US]


class _Timer:
    """One alert for each spell in which a rule holds. One that begins in the cool-down waits for its end."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.needs = rule, stages_needed(rule)
        self._verdict: bool | None = None
        self._held_us: int | None = None
        self._lapsed_us = 0
        self._has_fired = False
        self._ready_us = -math.inf

    @property
    def state(self) -> RuleState:
        if self._verdict is None:
            return "unknown"
        return "raised" if self._has_fired else "clear" if self._held_us is None else "pending"

    def fires(self, verdict: bool | None, elapsed_us: int, now_us: int) -> bool:
        """Time in which nothing is known neither counts towards `for_s` nor ends a spell."""
        self._verdict = verdict
        if verdict is False:
            self._lapsed_us += elapsed_us
            if self._lapsed_us > _LAPSE_US:
                self._held_us, self._has_fired = None, False
        if not verdict:
            return False
        self._held_us, self._lapsed_us = 0 if self._held_us is None else self._held_us + elapsed_us, 0
        if self._has_fired or self._held_us < self.rule.for_s * 1e6 or now_us < self._ready_us:
            return False
        self._has_fired, self._ready_us = True, now_us + self.rule.cooldown_s * 1e6
        return True


def _stages_hit(tasks: Iterable[str]) -> set[str]:
    """Nobody is seen to do anything while people cannot be found."""
    stages = stages_of(tasks)
    return stages | {"action"} if "people" in stages else stages


def _describe(rule: Rule) -> str:
    count = rule.people_at_least or 1
    people = f"{count} or more people" if count > 1 else None
    what = ", ".join(filter(None, [people, rule.action, rule.posture, "eyes closed" * rule.eyes_closed]))
    return (
        (what or "someone") + " in the zone" * bool(rule.zone) + f" for {rule.for_s:g} s" * bool(rule.for_s)
    )
