"""Turns one camera's results into news, such as a face that appears or an action that changes."""

from evlive.models.declaration import Change
from evlive.models.results import STAGES, Findings, Result, stages_of

from ..messages import State


class ChangeTracker:
    """Remembers the last result."""

    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._last = Findings()

    def since_last(self, result: Result, **timing_us: int) -> list[Change]:
        """What each stage says has changed. Those of a stage that did not run are marked `skipped`."""
        return self._compare(result, stages_of(result.skipped), seq=result.seq, t_us=result.t_us, **timing_us)

    def at_stop(self, state: State, unix_us: int) -> list[Change]:
        """The camera has stopped streaming. What it saw leaves, and `camera_state` says that this is why."""
        return self._compare(Findings(), set(), unix_us=unix_us, camera_state=state)

    def _compare(self, findings: Findings, skipped: set[str], **context: object) -> list[Change]:
        before, self._last = self._last, findings
        return [
            {"type": change["type"], "camera": self._camera, **context, **change}
            | ({"skipped": True} if name in skipped else {})
            for name, stage in STAGES.items()
            for change in stage.changes(getattr(before, name), getattr(findings, name))
        ]
