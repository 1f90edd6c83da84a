"""A progress bar for commands that read sources to their end."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from evlive.drivers import Source

_Item = TypeVar("_Item")


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. The bar shows only on a terminal, after a second."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    def show(share: float) -> None:
        if not bar.disable:
            bar.update(max(0.0, min(share, 1.0) - bar.n))

    # Workers are forked, and may be killed: so no thread, and no lock that they would share.
    tqdm.monitor_interval = 0
    tqdm.set_lock(threading.RLock())
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with ExitStack() as stack:
        bar = stack.enter_context(
            tqdm(total=1.0, bar_format=layout, delay=1.0, miniters=0, leave=False, disable=None)
        )
        if not bar.disable:
            stack.enter_context(logging_redirect_tqdm(tqdm_class=tqdm))
            stack.callback(bar.clear)  # a message draws the bar even within its delay
        yield show


def with_progress(items: Iterable[_Item], source: "Source", at_most: float = math.inf) -> Iterator[_Item]:
    """Pass on `items`, which are read from `source`.

    `at_most` is how many the caller will take, which gives an endless source a bar too.
    """
    with progress_bar() as show:
        for taken, item in enumerate(items, 1):
            yield item
            if share := max(source.progress or 0.0, taken / max(at_most, taken)):
                show(share)
