"""What the commands log beyond their own messages, and what they leave out."""

import logging
from typing import Any

from numba.core import event

logger = logging.getLogger(__name__)

_MAX_REMEMBERED = 100_000


class _CompilerNotice(event.Listener):  # type: ignore[misc]
    _given = False

    def on_start(self, _event: Any) -> None:
        if not self._given:
            self._given = True
            logger.info("compiling kernels for this machine; if they can be cached, the next start is quick")

    def on_end(self, _event: Any) -> None:
        pass


def log_when_compiling() -> None:
    """Log one line when the first kernel is found missing from the cache."""
    event.register("numba:compile", _CompilerNotice())


def suppress_repeated_messages() -> None:
    """A recording on a loop would repeat its warnings, and the states of a damaged one, on every lap."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        if not getattr(record, "may_recur", record.name.startswith("evlive.drivers")):
            return True
        if (message := record.getMessage()) in said:
            return False
        if len(said) < _MAX_REMEMBERED:
            said.add(message)
        return True

    for handler in logging.getLogger().handlers:
        handler.addFilter(is_new)
