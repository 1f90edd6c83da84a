"""A progress bar for commands that read a source to its end."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from evlive.drivers import Source

_Item = TypeVar("_Item")


def with_progress(items: Iterable[_Item], source: "Source", at_most: float = math.inf) -> Iterator[_Item]:
    """Pass on `items`, which are read from `source`. The bar shows only on a terminal, after a second.

    `at_most` is how many the caller will take, which gives an endless source a bar too.
    """
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, delay=1.0, leave=False, disable=None) as bar:
        for taken, item in enumerate(items, 1):
            yield item
            if not bar.disable and (share := max(source.progress or 0.0, taken / max(at_most, taken))):
                bar.update(share - bar.n)
