"""Turns one camera's results into news: a face appears or leaves, or the action changes."""

from collections.abc import Iterator
from typing import Any

from evlive.models.results import Action, Face


class Changes:
    def __init__(self) -> None:
        self._face_ids: set[int] = set()
        self._label: str | None = None

    def between_last_and(self, faces: tuple[Face, ...], action: Action | None) -> Iterator[dict[str, Any]]:
        ids_before, self._face_ids = self._face_ids, {face.id for face in faces}
        label_before, self._label = self._label, action.label if action else None
        for face_id in sorted(ids_before - self._face_ids):
            yield {"type": "face_left", "id": face_id}
        for face in faces:
            if face.id not in ids_before:
                yield {"type": "face_appeared", "id": face.id, "face": face}
        if self._label != label_before:
            yield {"type": "action_changed", "action": action, "previous": label_before}
