from .client import subscribe

__all__ = ["subscribe"]
