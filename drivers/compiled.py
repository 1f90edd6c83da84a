"""The one way that evlive compiles per-event and per-pixel loops."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordering lets sums vectorise. Assuming that no value is NaN would remove our checks for it.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk and release the GIL. Indices are not checked."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the home directory can be written to
        return cast(_Function, numba.njit(**options)(function))
