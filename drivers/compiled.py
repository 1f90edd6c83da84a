"""The one way that evlive compiles per-event and per-pixel loops."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numba
from numba.extending import typeof_impl

_Function = TypeVar("_Function", bound=Callable[..., object])

# Reordering lets sums vectorise. Assuming that no value is NaN would remove our checks for it.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True  # no kernel is passed as a value, and each wrapper takes time to compile

# A full disk, and a file that a power cut has left empty, cut or zeroed. Compiled code raises none of
# these, so a call that ends in one has not begun to run, and can be made again.
_CACHE_FAULTS = (OSError, EOFError, pickle.UnpicklingError)


class Kernel:
    """A compiled function that outlives the faults of numba's cache, which numba itself raises."""

    def __init__(self, function: Callable[..., object]) -> None:
        update_wrapper(self, function)
        self._function = function

    @cached_property
    def dispatcher(self) -> Any:
        """What Python's calls go to, with numba's `signatures` and `stats`."""
        try:
            return numba.njit(cache=True, **_OPTIONS)(self._function)
        except RuntimeError:  # neither the install nor the home directory can be written to
            return self._uncached()

    @cached_property
    def inner(self) -> Any:
        """What other kernels call, and Python cannot. Its code is cached as a part of theirs."""
        return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(self._function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run it. The first call with each set of types compiles it, or loads it from the cache."""
        try:
            return self.dispatcher(*args, **kwargs)
        except OSError:
            pass  # if it was saving that failed, the code is compiled all the same
        except _CACHE_FAULTS:
            self._empty_cache()
        try:
            return self.dispatcher(*args, **kwargs)
        except _CACHE_FAULTS:
            self.dispatcher = self._uncached()
        return self.dispatcher(*args, **kwargs)

    def _uncached(self) -> Any:
        return numba.njit(**_OPTIONS)(self._function)

    def _empty_cache(self) -> None:
        # On a new dispatcher, because `recompile` also frees code that other threads may be running.
        with suppress(OSError):
            numba.njit(cache=True)(self._function).recompile()


@typeof_impl.register(Kernel)  # type: ignore[untyped-decorator]
def _type_inside_kernels(callee: Kernel, _context: object) -> object:
    return numba.typeof(callee.inner)


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, cache it on disk if possible, and release the GIL while it runs.

    Indices are not checked. The result is a `Kernel`, which Python and other kernels can call.
    """
    return cast(_Function, Kernel(function))
