"""Events to meaning: motion compensation, surfaces, faces and actions."""

from .motion import Stabilizer
from .pipeline import Pipeline, PipelineStatus
from .results import LANDMARK_NAMES, Action, Face, Pose, Result
from .settings import PipelineSettings
from .surfaces import Surface

__all__ = [
    "LANDMARK_NAMES",
    "Action",
    "Face",
    "Pipeline",
    "PipelineSettings",
    "PipelineStatus",
    "Pose",
    "Result",
    "Stabilizer",
    "Surface",
]
