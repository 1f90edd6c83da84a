"""The threads on which one camera's slow models run."""

from concurrent.futures import Executor, ThreadPoolExecutor, wait
from weakref import WeakSet


class Workers:
    """A thread for each slow job, so that none waits for another. A thread ends when its stage is dropped."""

    def __init__(self, camera_id: str) -> None:
        self._name = f"models {camera_id}"
        self._workers: WeakSet[Executor] = WeakSet()

    def new(self) -> Executor:
        """One more thread, which starts with its first job."""
        worker = ThreadPoolExecutor(1, self._name)
        self._workers.add(worker)
        return worker

    def join(self, timeout_s: float) -> bool:
        """Wait for the running jobs. False if one is still busy after the timeout."""
        return not wait([worker.submit(lambda: None) for worker in self._workers], timeout_s).not_done
