from .actions.result import Action
from .faces.result import LANDMARK_NAMES, Blink, Face, Gaze, Pose
from .motion import Stabilizer
from .pipeline import Pipeline, PipelineStatus
from .results import Result
from .samples import iter_surfaces
from .settings import PipelineSettings
from .surfaces import Surface

__all__ = [
    "LANDMARK_NAMES",
    "Action",
    "Blink",
    "Face",
    "Gaze",
    "Pipeline",
    "PipelineSettings",
    "PipelineStatus",
    "Pose",
    "Result",
    "Stabilizer",
    "Surface",
    "iter_surfaces",
]
