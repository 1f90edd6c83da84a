"""The daemon, its network interface, its clients and the command line."""

import lazy_loader

# The names in __init__.pyi load on first use, so that a client never pays for numba or OpenCV.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
