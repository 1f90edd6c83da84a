"""Recognises what a person is doing, from compensated events."""

from .recognizer import ActionRecognizer
from .settings import ActionSettings

__all__ = ["ActionRecognizer", "ActionSettings"]
