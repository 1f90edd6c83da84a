"""Work that other threads leave for the camera's thread, which alone may touch the pipeline."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")


class CommandQueue:
    """Each asker waits for its answer, so there are never more commands than open requests."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._is_closed = False
        self._closing = threading.Lock()

    def submit(self, command: Callable[[], _Answer]) -> Future[_Answer]:
        """Any thread may ask. Once the queue is closed, the answer is cancelled."""
        answer: Future[_Answer] = Future()
        with self._closing:
            if self._is_closed:
                answer.cancel()
            else:
                self._waiting.put((command, answer))
        self._wake()
        return answer

    def run(self) -> None:
        """Carry out what is waiting, on the camera's thread."""
        while not self._waiting.empty():
            command, answer = self._waiting.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(command())
                except Exception as error:
                    answer.set_exception(error)

    def close(self) -> None:
        """The camera's thread is ending, so nobody may be left waiting for it."""
        with self._closing:
            self._is_closed = True
        self.run()
