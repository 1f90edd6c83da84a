"""Work that other threads leave for the camera's thread, which alone may touch the pipeline."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")


class Errands:
    """Each asker waits for its answer, so there are never more errands than open requests."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def submit(self, errand: Callable[[], _Answer]) -> Future[_Answer]:
        answer: Future[_Answer] = Future()
        self._waiting.append((errand, answer))
        self._wake()
        return answer

    def run(self) -> None:
        while self._waiting:
            errand, answer = self._waiting.popleft()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(errand())
                except Exception as error:
                    answer.set_exception(error)
