"""One source's way to results, on two threads.

reader thread:  reader.py -> ring.py
camera thread:  ring.py -> clock.py -> shedding.py -> the pipeline -> the hub     (camera.py)
"""

from .camera import Camera, Listener, Report

__all__ = ["Camera", "Listener", "Report"]
