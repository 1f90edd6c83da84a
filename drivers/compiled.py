"""The one way that evlive compiles per-event and per-pixel loops."""

import functools
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordering lets sums vectorise. Assuming that no value is NaN would remove our checks for it.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk and release the GIL. Indices are not checked."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the home directory can be written to
        return cast(_Function, numba.njit(**options)(function))
    if not numba.config.DISABLE_JIT:
        _discard_damaged(Path(compiled.stats.cache_path))
    return cast(_Function, compiled)


@functools.cache
def _discard_damaged(cache: Path) -> None:
    """A power cut can leave a file empty, cut or zeroed. numba compiles again only if the file is gone."""
    for path in cache.glob("*.nb[ic]"):
        with suppress(OSError):  # another process may be doing the same
            data = path.read_bytes()
            if not (data.startswith(pickle.PROTO) and data.endswith(pickle.STOP)):
                path.unlink()
