"""Events as pairs of 64-bit words, the form in which kernels are fastest on them."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import kernel
from ..packets import EVENT_DTYPE, Events

OFF_SENSOR = 0xFFFF
"""A coordinate that gets its event dropped and counted."""
ADDRESS_BITS = (1 << 33) - 1
"""The bits of an event's second word that are not padding."""


def as_words(events: Events) -> NDArray[np.int64]:
    """Two words for each event: its time, then x | y << 16 | p << 32."""
    return events.view(np.int64)


def clear_padding(events: Events) -> Events:
    """A copy in which the bytes between events, which hold whatever was in memory, are zero."""
    words = as_words(events).copy()
    words[1::2] &= ADDRESS_BITS
    return words.view(EVENT_DTYPE)


@kernel
def keep_on_sensor(words: NDArray[np.int64], width: int, height: int) -> int:
    """Move the events that lie on the sensor to the front, and count them."""
    count = len(words) // 2
    margins = 0
    for index in range(len(words)):  # over every word, with the times masked out, so that it vectorises
        address = words[index] & -(index & 1)
        margins |= (width - 1 - (address & 0xFFFF)) | (height - 1 - (address >> 16 & 0xFFFF))
    if margins >= 0:
        return count
    kept = 0
    for index in range(count):
        address = words[2 * index + 1]
        words[2 * kept], words[2 * kept + 1] = words[2 * index], address
        kept += (address & 0xFFFF < width) & (address >> 16 & 0xFFFF < height)
    return kept
