"""Turns one camera's results into news, such as a face that appears or an action that changes."""

from evlive.models.declaration import Change
from evlive.models.results import STAGES, Findings


class Changes:
    """Remembers the last result."""

    def __init__(self) -> None:
        self._last = Findings()

    def since_last(self, findings: Findings) -> list[Change]:
        """What each stage says has changed."""
        before, self._last = self._last, findings
        return [
            change
            for name, stage in STAGES.items()
            for change in stage.changes(getattr(before, name), getattr(findings, name))
        ]
