"""One source's way to results, on two threads.

reader thread:  reader.py -> ring.py, and the recording
camera thread:  ring.py -> clock.py -> scheduler.py -> the pipeline -> a report     (camera.py)
"""

from .camera import Camera, Report

__all__ = ["Camera", "Report"]
