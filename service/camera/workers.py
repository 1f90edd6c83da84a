"""The threads on which one camera's slow models run."""

import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from weakref import WeakSet


class Workers:
    """A thread for each slow job, so that none waits for another.

    A thread ends when its stage is dropped, but not before its job does.
    """

    def __init__(self, camera_id: str) -> None:
        self._name = f"models {camera_id}"
        self._workers: WeakSet[Executor] = WeakSet()

    def new(self) -> Executor:
        """One more thread, which starts with its first job."""
        worker = ThreadPoolExecutor(1, self._name)
        self._workers.add(worker)
        return worker

    def join(self, timeout_s: float) -> bool:
        """End the threads. False if one is still busy after the timeout."""
        deadline_s = time.monotonic() + timeout_s
        for worker in self._workers:
            worker.shutdown(wait=False)
        threads = [each for each in threading.enumerate() if each.name.rpartition("_")[0] == self._name]
        for thread in threads:
            thread.join(max(0.0, deadline_s - time.monotonic()))
        return not any(thread.is_alive() for thread in threads)
