"""Locally adaptive decay surfaces (LADS): images of recent events that forget only where new ones arrive."""

from .settings import SurfaceSettings
from .surface import Surface

__all__ = ["Surface", "SurfaceSettings"]
