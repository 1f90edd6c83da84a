"""One of the user's own ONNX files: checked when it is loaded, and distrusted when it runs."""

import ast
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
import onnxruntime

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Image
from evlive.drivers.source import MAX_SIDE_PX, Sensor

from ..network import open_session
from .outputs import LAYOUTS, OutputReader, fits
from .result import Answer, BoxesAnswer, ClassesAnswer, KeypointsAnswer, RawAnswer
from .settings import CustomSettings

MAX_VALUES_SENT = 16_384
"""Of raw outputs or keypoints. They go out with every result, so more would delay the other stages."""
MAX_VALUES_READ = 1 << 24
"""Of classes or boxes."""
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
MAX_MEMORY_BYTES = 4 << 30
"""For all of them together. A run that asks for more fails, where it might get the whole process killed."""

onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    # That strategy takes only what is asked for.
    onnxruntime.OrtArenaCfg({"max_mem": MAX_MEMORY_BYTES, "arena_extend_strategy": 1}),
)


class CustomModel:
    """Raises `ModelError` if the file's input or output does not fit."""

    def __init__(self, settings: CustomSettings, sensor: Sensor, provider: str) -> None:
        self._path, self._kind = settings.model, settings.output
        self._session = open_session(settings.model, provider, shared_arena=True)
        inputs, metadata = self._session.get_inputs(), self._session.get_modelmeta().custom_metadata_map
        usual_size = _exported_size(metadata) or (sensor.width, sensor.height)
        self._size = width, height = self._input_size(inputs, usual_size)
        self._input_name, self._input_type = inputs[0].name, _INPUT_TYPES[inputs[0].type]
        self._labels = settings.labels or _exported_labels(metadata)
        self._reader = OutputReader(self._labels, (sensor.width / width, sensor.height / height))
        self._outputs = self._session.get_outputs()[: None if self._kind == "raw" else 1]
        for output in self._outputs:
            if not output.type.startswith("tensor(") or output.type == "tensor(string)":
                raise ModelError(f"{self._path}: the output should be a tensor of numbers, not {output.type}")
            if output.shape:  # a file need not state it
                self._check_layout(output.shape)

    def __call__(self, surface: Image, t_us: int, settings: CustomSettings) -> Answer:
        """Run on a signed surface of the sensor's size. Raises if the output cannot be used."""
        self._check_amount([output.shape for output in self._outputs])  # before the memory is taken
        pixels = cv2.resize(surface, self._size, interpolation=cv2.INTER_AREA).astype(self._input_type)
        names = [output.name for output in self._outputs]
        tensors = self._session.run(names, {self._input_name: pixels[None, None]})
        self._check_amount([tensor.shape for tensor in tensors])
        self._check_layout(tensors[0].shape)
        if not all(np.isfinite(tensor).all() for tensor in tensors):
            raise ModelError("the model gave values that are not numbers (NaN or infinity)")
        match self._kind:
            case "classes":
                return ClassesAnswer(t_us, self._reader.classes(tensors[0]))
            case "boxes":
                return BoxesAnswer(t_us, self._reader.boxes(tensors[0], settings))
            case "keypoints":
                return KeypointsAnswer(t_us, self._reader.keypoints(tensors[0]))
        return RawAnswer(t_us, {name: tensor.tolist() for name, tensor in zip(names, tensors, strict=True)})

    def _input_size(self, inputs: list[Any], usual: tuple[int, int]) -> tuple[int, int]:
        """Width and height. A side that the file leaves free is the `usual` one."""
        match [(each.type in _INPUT_TYPES, *_sizes(each.shape)) for each in inputs]:
            case [(True, 1 | None, 1 | None, height, width)] if max(height or 0, width or 0) <= MAX_SIDE_PX:
                return width or usual[0], height or usual[1]
        found = " and ".join(f"{each.type} {json.dumps(each.shape)}" for each in inputs) or "missing"
        raise ModelError(
            f"{self._path}: the input should be one tensor(float) [1, 1, height, width], "
            f"of up to {MAX_SIDE_PX} pixels a side, but is {found}"
        )

    def _check_layout(self, shape: Sequence[int | str | None]) -> None:
        if not fits(self._kind, _sizes(shape), self._labels):
            labels = f" with {len(self._labels)} labels" if self._labels else ""
            raise ModelError(
                f"{self._path}: for {self._kind}{labels}, the output should be {LAYOUTS[self._kind]}, "
                f"but is {json.dumps(list(shape))}"
            )

    def _check_amount(self, shapes: list[Sequence[int | str | None]]) -> None:
        limit = MAX_VALUES_READ if self._kind in ("classes", "boxes") else MAX_VALUES_SENT
        count = sum(math.prod(size or 1 for size in _sizes(shape)) for shape in shapes)
        if count > limit:
            raise ModelError(
                f"the output's {count:,} values are over the limit of {limit:,} for {self._kind}"
            )


def _sizes(shape: Sequence[int | str | None]) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in shape]


def _exported_labels(metadata: dict[str, str]) -> tuple[str, ...] | None:
    """Ultralytics writes its classes' names as a Python dict, by number."""
    try:
        return tuple(map(str, ast.literal_eval(metadata["names"]).values()))
    except (AttributeError, KeyError, SyntaxError, ValueError):
        return None


def _exported_size(metadata: dict[str, str]) -> tuple[int, int] | None:
    """Ultralytics writes the height and width to use. Even with free axes, most others would fail."""
    with suppress(KeyError, ValueError):
        match json.loads(metadata["imgsz"]):
            case [int(height), int(width)] if 0 < height <= MAX_SIDE_PX and 0 < width <= MAX_SIDE_PX:
                return width, height
    return None
