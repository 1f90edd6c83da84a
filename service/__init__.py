"""The daemon, its network interface, its clients and the command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .client import subscribe

__all__ = ["subscribe"]


def __getattr__(name: str) -> Any:
    # Every command imports this package, and `evlive --help` should not wait for NumPy.
    if name == "subscribe":
        from .client import subscribe

        return subscribe
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
