"""Events and IMU samples in and out: cameras, files, recordings and the simulator."""

import lazy_loader

# The names in __init__.pyi load on first use, so that a client never pays for numba or OpenCV.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
