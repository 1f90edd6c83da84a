"""Settles which rules a camera has, and refuses those that could never hold."""

from collections.abc import Mapping
from difflib import get_close_matches

import cv2
import numpy as np

from evlive.drivers import Sensor, SettingsError
from evlive.models.pipeline import Pipeline

from ..settings import CameraSettings
from .conditions import is_on, stages_needed
from .rules import Rule

_DEMO_RULES = {
    "second_person": Rule(people_at_least=2, for_s=1, clip_before_s=2, clip_after_s=1),
    "someone_fell": Rule(action="fall", clip_before_s=3, clip_after_s=1),
    "on_the_floor": Rule(posture="lying", for_s=2, clip_before_s=0, clip_after_s=0),
}


def checked_rules(camera: CameraSettings, *, demo_rules: bool = True) -> dict[str, Rule]:
    """Raises `SettingsError` for a rule that the camera's models cannot judge. It opens no camera.

    With `demo_rules`, a demo that has no rules gets its own, less any such one.
    """
    rules = (
        _DEMO_RULES
        if camera.is_demo_without_rules and demo_rules
        else {name: rule for name, rule in camera.alerts.items() if rule.enabled}
    )
    labels: tuple[str, ...] = ()
    if is_on("action", camera) and any(rule.action for rule in rules.values()):
        labels = Pipeline(Sensor(64, 64), camera.for_pipeline()).status().action_labels
    faults = {name: fault for name, rule in rules.items() if (fault := _fault(rule, camera, labels))}
    if faults and not camera.is_demo_without_rules:
        raise SettingsError(f"alerts.{min(faults)} {faults[min(faults)]}")
    return {name: rule for name, rule in rules.items() if name not in faults}


def check_zones(rules: Mapping[str, Rule], sensor: Sensor) -> None:
    """Raise `SettingsError` for a zone that nobody could enter."""
    for name, rule in rules.items():
        if rule.enabled and rule.zone:
            image = np.zeros((sensor.height, sensor.width), np.uint8)
            if not cv2.fillPoly(image, [np.clip(rule.zone, -1e5, 1e5).astype(np.int32)], (1,)).any():
                raise SettingsError(
                    f"alerts.{name}.zone lies outside the {sensor.width}x{sensor.height} image"
                )


def _fault(rule: Rule, camera: CameraSettings, labels: tuple[str, ...]) -> str | None:
    for stage in sorted(stages_needed(rule)):
        if not is_on(stage, camera):
            return f"needs the {stage} stage{' with faces.eyes' * (stage == 'faces')}, which is switched off"
    if rule.action and rule.action not in labels:
        hint = "".join(f"the nearest is {each!r}, and " for each in get_close_matches(rule.action, labels, 1))
        return f"cannot hold: the model has no label {rule.action!r}; {hint}it has {', '.join(labels)}"
    return None
