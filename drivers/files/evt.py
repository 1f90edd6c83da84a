"""Decoders for Prophesee's EVT2, EVT2.1 and EVT3 words, which may be fed in pieces of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..compiled import kernel
from ..packets import EVENT_DTYPE, Events
from .recording import OFF_SENSOR, as_words

Words: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[np.int64]

TIME_HIGH = 0x8
_EVT3_Y, _EVT3_EXPOSURE_Y, _EVT3_X, _EVT3_BASE_X, _EVT3_VECTOR_12, _EVT3_VECTOR_8, _EVT3_TIME_LOW = range(7)

# No sensor sends these word types. One is passed over, as the vendor does; two close together are damage.
_UNDEFINED_TYPES = 1 << 0x9 | 1 << 0xB | 1 << 0xC
_DAMAGE_SPAN_WORDS = 64

EVT2_PERIOD_US = 1 << 34
_EVT2_WRAP_FALL_US = EVT2_PERIOD_US - 60_000_000
_EVT3_PERIOD_US = 1 << 24
_EVT3_WRAP_FALL_US = _EVT3_PERIOD_US // 2

_NO_BASE_X = 0xF000  # off every sensor, with room for a vector's offsets

# The slots of a decoder's state.
_HIGH_US, _LAST_UNDEFINED, _LOW_US, _Y, _BASE = range(5)


@dataclass(frozen=True)
class Encoding:
    word_dtype: str
    type_shift: int
    count_events: Callable[[Words], int]
    """No fewer than `decode` will write, since it does not check."""
    decode: Callable[[Words, Integers, Integers], tuple[int, int]]
    """Takes words, state and output. Returns the events written and the words that were good."""


class Decoder:
    """Turns one stream's words into events."""

    def __init__(self, encoding: Encoding, time_offset_us: int = 0) -> None:
        self._encoding = encoding
        self._time_offset_us = time_offset_us
        self._has_time = False
        self._state = np.array([0, -_DAMAGE_SPAN_WORDS, 0, OFF_SENSOR, _NO_BASE_X], np.int64)

    def decode(self, words: Words) -> tuple[Events, int]:
        """The events, and how many words came before damage: all of them, if there is none."""
        skipped = 0
        if not self._has_time:  # words before the first time cannot be dated
            is_time = (words >> self._encoding.type_shift) & 0xF == TIME_HIGH
            self._has_time = bool(is_time.any())
            skipped = int(is_time.argmax()) if self._has_time else len(words)
            words = words[skipped:]
        # The kernels write each word as an event and keep it only if it is one, hence the spare slot.
        events = np.empty(self._encoding.count_events(words) + 1, EVENT_DTYPE)
        count, good_words = self._encoding.decode(words, self._state, as_words(events))
        self._state[_LAST_UNDEFINED] -= len(words)
        if self._time_offset_us:
            events["t"] += self._time_offset_us
        return events[:count], skipped + good_words

    @property
    def has_time(self) -> bool:
        return self._has_time


@kernel
def _unwrap(high_us: int, previous_us: int, period_us: int, wrap_fall_us: int) -> int:
    """Put a time-high value in its period. A small fall is the sensor's jitter, not a wrap."""
    high_us += previous_us & -period_us
    return high_us + period_us if previous_us - high_us >= wrap_fall_us else high_us


@kernel
def _is_damage(word_type: int, index: int, state: Integers) -> bool:
    if not _UNDEFINED_TYPES >> word_type & 1:
        return False
    previous: int = state[_LAST_UNDEFINED]
    state[_LAST_UNDEFINED] = index
    return index - previous < _DAMAGE_SPAN_WORDS


@kernel
def _count_bits(mask: int) -> int:
    """Of the low 32."""
    mask -= mask >> 1 & 0x55555555
    mask = (mask & 0x33333333) + (mask >> 2 & 0x33333333)
    return (mask + (mask >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF


@kernel
def _evt2_address(word: int) -> int:
    return (word >> 11 & 0x7FF) | (word & 0x7FF) << 16 | (word >> 28 & 1) << 32


@kernel
def _decode_evt2(words: Words, state: Integers, out: Integers) -> tuple[int, int]:
    high_us, end = state[_HIGH_US], np.uint64(0)  # an unsigned index needs no test for a negative one
    for index in range(len(words)):
        word = np.int64(words[index])
        word_type = word >> 28
        if word_type <= 1:
            out[end], out[end + np.uint64(1)] = high_us + (word >> 22 & 0x3F), _evt2_address(word)
            end += np.uint64(2)
        elif word_type == TIME_HIGH:
            high_us = _unwrap((word & 0xFFFFFFF) << 6, high_us, EVT2_PERIOD_US, _EVT2_WRAP_FALL_US)
        elif _is_damage(word_type, index, state):
            return np.int64(end) // 2, index
    state[_HIGH_US] = high_us
    return np.int64(end) // 2, len(words)


@kernel
def _count_evt21(words: Words) -> int:
    count = 0
    for word in words:
        count += _count_bits(word & 0xFFFFFFFF) if word >> 60 & 0xF <= 1 else 0
    return count


@kernel
def _decode_evt21(words: Words, state: Integers, out: Integers) -> tuple[int, int]:
    high_us, end = state[_HIGH_US], 0
    for index in range(len(words)):
        word, mask = words[index] >> 32 & 0xFFFFFFFF, words[index] & 0xFFFFFFFF
        word_type = word >> 28
        if word_type <= 1:
            while mask:
                out[end], out[end + 1] = (
                    high_us + (word >> 22 & 0x3F),
                    _evt2_address(word) + trailing_zeros(mask),
                )
                end += 2
                mask &= mask - 1
        elif word_type == TIME_HIGH:
            high_us = _unwrap((word & 0xFFFFFFF) << 6, high_us, EVT2_PERIOD_US, _EVT2_WRAP_FALL_US)
        elif _is_damage(word_type, index, state):
            return end // 2, index
    state[_HIGH_US] = high_us
    return end // 2, len(words)


@kernel
def _count_evt3(words: Words) -> int:
    count = 0
    for index in range(len(words)):
        word_type = words[index] >> 12
        count += (word_type == _EVT3_X) + 12 * (word_type >> 1 == _EVT3_VECTOR_12 >> 1)
    return count


@kernel
def _decode_evt3(words: Words, state: Integers, out: Integers) -> tuple[int, int]:
    high_us, low_us, y, base = state[_HIGH_US], state[_LOW_US], state[_Y], state[_BASE]
    end = np.uint64(0)
    for index in range(len(words)):
        word = np.int64(words[index])
        word_type, value = word >> 12, word & 0xFFF
        address = (value & 0x7FF) | (value >> 11) << 32
        # Rows, columns and times alternate unpredictably, so they are taken without a branch.
        y ^= (y ^ value & 0x7FF) & -np.int64(word_type == _EVT3_Y)
        low_us ^= (low_us ^ value) & -np.int64(word_type == _EVT3_TIME_LOW)
        base ^= (base ^ address) & -np.int64(word_type == _EVT3_BASE_X)
        out[end], out[end + np.uint64(1)] = high_us + low_us, address | y << 16
        end += np.uint64(2 * (word_type == _EVT3_X))
        if (1 << _EVT3_Y | 1 << _EVT3_X | 1 << _EVT3_BASE_X | 1 << _EVT3_TIME_LOW) >> word_type & 1:
            continue
        if word_type >> 1 == _EVT3_VECTOR_12 >> 1:
            span = 12 if word_type == _EVT3_VECTOR_12 else 8
            mask = value & (1 << span) - 1
            while mask:
                out[end], out[end + np.uint64(1)] = high_us + low_us, (base | y << 16) + trailing_zeros(mask)
                end += np.uint64(2)
                mask &= mask - 1
            base += span if base & 0xFFFF < _NO_BASE_X else 0
        elif word_type == TIME_HIGH:
            previous_us, high_us = high_us, _unwrap(value << 12, high_us, _EVT3_PERIOD_US, _EVT3_WRAP_FALL_US)
            low_us = low_us if high_us == previous_us else 0
        elif word_type == _EVT3_EXPOSURE_Y:
            y = OFF_SENSOR
        elif _is_damage(word_type, index, state):
            return np.int64(end) // 2, index
    state[_HIGH_US], state[_LOW_US], state[_Y], state[_BASE] = high_us, low_us, y, base
    return np.int64(end) // 2, len(words)


ENCODINGS = {
    "evt2": Encoding("<u4", 28, len, _decode_evt2),
    "evt21": Encoding("<i8", 60, _count_evt21, _decode_evt21),
    "evt3": Encoding("<u2", 12, _count_evt3, _decode_evt3),
}
