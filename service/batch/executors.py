"""Where work runs: in processes of this machine, or on a Dask cluster."""

import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from evlive.drivers.errors import SettingsError

from ..logs import log_when_compiling

logger = logging.getLogger(__name__)

_Answer = TypeVar("_Answer")
_CONNECT_S = 10
_TICK_S = 0.2
_QUEUED = 4


class WorkerPool:
    """Runs work on `count` processes, by default one a core, or on the cluster at `scheduler`."""

    def __init__(self, count: int | None, scheduler: str | None) -> None:
        if count and scheduler:
            raise SettingsError("--workers does nothing with --scheduler; leave it out")
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        self._count, self._scheduler = count or cores or 1, scheduler
        self._resources = ExitStack()
        self._executor: Executor | None = None

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def run(
        self, work: Mapping[int, Callable[[], _Answer]], tick: Callable[[], object]
    ) -> Iterator[tuple[int, Future[_Answer]]]:
        """Yield each piece's number and future as it ends. `tick` is called while nothing does.

        A process that dies takes its whole pool with it. What was under way is then tried alone, so that
        only the piece that kills its process fails.
        """
        left = dict(work)
        while left:
            for number, future in self._attempt(left.copy(), tick):
                if not _is_broken(future):
                    del left[number]
                    yield number, future
            for number in list(islice(left, self._count)):
                yield from self._attempt({number: left.pop(number)}, tick)

    def _attempt(
        self, work: Mapping[int, Callable[[], _Answer]], tick: Callable[[], object]
    ) -> Iterator[tuple[int, Future[_Answer]]]:
        if self._executor is None:
            opened = _cluster(self._scheduler) if self._scheduler else _pool(min(self._count, len(work)))
            self._executor = self._resources.enter_context(opened)
        ended: queue.SimpleQueue[Future[_Answer]] = queue.SimpleQueue()
        numbers: dict[Future[_Answer], int] = {}
        waiting: Iterator[tuple[int, Callable[[], _Answer]]] = iter(work.items())
        is_broken = False
        # A killed pool can hang on Python 3.10 if much is queued for it.
        at_once = len(work) if self._scheduler else self._count + _QUEUED
        while True:
            try:
                for number, piece in islice(waiting, at_once - len(numbers)):
                    numbers[future := self._executor.submit(piece)] = number
                    future.add_done_callback(ended.put)
            except BrokenProcessPool:
                waiting, is_broken = iter(()), True
            if not numbers:
                break
            try:
                future = ended.get(timeout=_TICK_S)
            except queue.Empty:
                tick()
            else:
                is_broken |= _is_broken(future)
                yield numbers.pop(future), future
        if is_broken or (not self._scheduler and len(work) == 1):  # a pool of one is no use to what follows
            self._close()

    def _close(self) -> None:
        self._executor = None
        self._resources.close()


def _is_broken(future: Future[Any]) -> bool:
    return not future.cancelled() and isinstance(future.exception(), BrokenProcessPool)


@contextmanager
def _pool(count: int) -> Iterator[Executor]:
    # A fork spares each worker a second of imports. No model is loaded yet, and no thread runs.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(count, context, _start_worker, (context.Lock(),)) as pool:
        try:
            yield pool
        finally:
            for process in multiprocessing.active_children():
                process.kill()  # a kernel or a model would not heed a gentler signal in time


def _start_worker(notice_lock: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for handler in logging.getLogger().handlers:
        handler.addFilter(lambda record: record.levelno < logging.WARNING)  # a job hands those back
    if notice_lock.acquire(block=False):
        log_when_compiling()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ModuleNotFoundError:
        raise SettingsError("--scheduler needs Dask: pip install 'evlive[cluster]'") from None
    try:
        resolve_address(address)  # a client with a wrong one hangs as it closes
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        if not client.nthreads():
            logger.info("waiting for a worker to join %s", address)
        yield client.get_executor(pure=False)
    finally:
        with suppress(OSError):
            client.close(timeout=1)
