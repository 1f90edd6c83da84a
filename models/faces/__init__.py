"""Faces and their landmarks, found on the surface and followed from window to window."""

from .settings import FaceSettings
from .stage import FaceStage

__all__ = ["FaceSettings", "FaceStage"]
