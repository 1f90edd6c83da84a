"""Follows boxes of any kind, and believes only new events."""

from .boxes import Box
from .parameters import TrackerParameters
from .track import Sighting, State, Track
from .tracker import Tracker

__all__ = ["Box", "Sighting", "State", "Track", "Tracker", "TrackerParameters"]
