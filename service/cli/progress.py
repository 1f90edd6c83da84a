"""A progress bar for commands that read a source to its end."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from evlive.drivers import Source

_Item = TypeVar("_Item")


def with_progress(items: Iterable[_Item], source: "Source") -> Iterator[_Item]:
    """Pass on `items`, which are read from `source`. The bar shows only on a terminal, after a second."""
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, delay=1.0, leave=False, disable=None) as bar:
        for item in items:
            yield item
            if not bar.disable and (share := source.progress) is not None:
                bar.update(share - bar.n)
