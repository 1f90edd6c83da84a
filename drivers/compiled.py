"""The one way that evlive compiles per-event and per-pixel loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordering lets sums vectorise. Assuming that no value is NaN would remove our checks for it.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """numba's own raises if the disk is full, or if a power cut has left a file empty, cut or zeroed."""

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(Exception):  # saving reads the index too, which may still be damaged
            super().save_overload(signature, compiled)


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk if it can, and release the GIL. Indices are not checked."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the home directory can be written to
        compiled._cache = _OptionalCache(function)  # as `cache=True` does, which takes no class
    return cast(_Function, compiled)
