"""Keeps numba's compiler small, and tells the user why the first start is slow."""

import logging
import sys
from contextlib import suppress
from typing import Any

from numba.core import event

logger = logging.getLogger(__name__)


class _Notice(event.Listener):  # type: ignore[misc]
    _given = False

    def on_start(self, _event: Any) -> None:
        if not self._given:
            self._given = True
            logger.info("compiling kernels for this machine; if they can be cached, the next start is quick")

    def on_end(self, _event: Any) -> None:
        pass


def say_when_compiling() -> None:
    """Log one line when the first kernel is found missing from the cache."""
    event.register("numba:compile", _Notice())


def keep_compiler_small() -> None:
    """Save about 90 MB. This alters the whole process, so it is for the daemon and not for a library."""
    # numba loads SciPy's BLAS only to see whether it is there. No kernel multiplies matrices through it.
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]
    # llvmlite 0.50 never frees a pass manager, because an empty `_dispose` in another base hides this one.
    with suppress(ImportError, AttributeError):
        from llvmlite.binding.newpassmanagers import NewPassManager

        for manager in NewPassManager.__subclasses__():
            manager._dispose = NewPassManager._dispose
