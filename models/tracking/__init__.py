"""Follows boxes of any kind, and believes only new events."""

from .boxes import Box
from .parameters import TrackerParameters
from .states import State
from .track import Sighting, Track
from .tracker import Tracker

__all__ = ["Box", "Sighting", "State", "Track", "Tracker", "TrackerParameters"]
