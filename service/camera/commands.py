"""Work that other threads leave for the camera's thread, which alone may touch the pipeline."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")


class CommandQueue:
    """Each asker waits for its answer, so there are never more commands than open requests."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def submit(self, command: Callable[[], _Answer]) -> Future[_Answer]:
        answer: Future[_Answer] = Future()
        self._waiting.append((command, answer))
        self._wake()
        return answer

    def run(self) -> None:
        while self._waiting:
            command, answer = self._waiting.popleft()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(command())
                except Exception as error:
                    answer.set_exception(error)
