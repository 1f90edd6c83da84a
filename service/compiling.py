"""Tells the user why the first start is slow."""

import logging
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
