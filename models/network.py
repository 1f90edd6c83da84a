"""Runs an ONNX file, once it has shown that it is the kind of model that was asked for."""

import functools
import json
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from evlive.drivers.errors import ModelError, SettingsError
from evlive.drivers.packets import Image

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
METADATA_KEY = "evlive"
FORMAT_VERSION = 1
CPU_PROVIDER = "CPUExecutionProvider"
_LARGEST_OUTPUT = 1e6

Shape = tuple[int | str, ...]
"""A name stands for a size that is free to vary."""


class Contract(BaseModel):
    """What a model takes and gives. Each ONNX file carries its own, as JSON in its metadata."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = FORMAT_VERSION
    kind: str
    input: str
    """The input's meaning, for people."""
    labels: tuple[str, ...]

    def input_shape(self) -> Shape:
        """The shape of the one float32 input."""
        raise NotImplementedError

    def output_shapes(self) -> list[Shape]:
        """The shapes of the float32 outputs, in order."""
        raise NotImplementedError


_Contract = TypeVar("_Contract", bound=Contract)


class Network(Generic[_Contract]):
    """A model with one input, which runs on the calling thread alone and releases the GIL."""

    def __init__(self, path: Path, contract_type: type[_Contract], provider: str = CPU_PROVIDER) -> None:
        is_shipped = path.parent == SHIPPED_WEIGHTS and path.is_file()
        self._session = (
            _shared_session(path, provider, path.stat().st_mtime_ns)
            if is_shipped
            else open_session(path, provider)
        )
        self.contract = _read_contract(path, self._session.get_modelmeta().custom_metadata_map, contract_type)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        _check_shapes(path, "input", [self.contract.input_shape()], inputs)
        _check_shapes(path, "output", self.contract.output_shapes(), outputs)
        self._input_name, self._output_names = inputs[0].name, [output.name for output in outputs]

    def __call__(self, batch: Image) -> list[Image]:
        """The outputs for one input. Raises `ModelError` if any value is not a number, or absurd."""
        outputs: list[Image] = self._session.run(self._output_names, {self._input_name: batch})
        # Kernels would index with these, and check nothing.
        if not all(np.abs(output).max(initial=0) < _LARGEST_OUTPUT for output in outputs):
            raise ModelError(
                f"the {self.contract.kind} model gave values that are not numbers, or absurd ones"
            )
        return outputs


@functools.cache
def _shared_session(path: Path, provider: str, modified_ns: int) -> Any:
    """Loading is a fifth of a short clip's work. A session has no state, and threads may share it."""
    return open_session(path, provider)


def open_session(path: Path, provider: str, shared_arena: bool = False) -> Any:
    """An onnxruntime session on one thread. Its memory is its own, or from the process's `shared_arena`."""
    import onnxruntime

    if provider not in (available := onnxruntime.get_available_providers()):
        raise SettingsError(
            f"provider {provider!r} is not in this onnxruntime, which has {', '.join(available)}"
        )
    if not path.is_file():
        raise ModelError(f"{path}: no such model file")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.use_env_allocators", str(int(shared_arena)))
    options.log_severity_level = 4
    try:
        model = path if str(path).isprintable() else path.read_bytes()  # it takes only UTF-8 names
        session = onnxruntime.InferenceSession(model, options, providers=[provider])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"{path}: not a usable ONNX file ({str(error).splitlines()[0]})") from error
    if provider not in session.get_providers():
        raise SettingsError(f"provider {provider!r} did not start; check its drivers and libraries")
    return session


def _read_contract(path: Path, metadata: dict[str, str], contract_type: type[_Contract]) -> _Contract:
    kind = contract_type.model_fields["kind"].default
    try:
        # A file without metadata is held to the shipped models' contract.
        contract = contract_type.model_validate_json(metadata.get(METADATA_KEY, "{}"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise ModelError(
            f"{path}: its metadata does not fit the kind {kind} ({place}: {fault['msg']})"
        ) from None
    if contract.kind != kind:
        raise ModelError(f"{path}: the model's kind is {contract.kind}, where {kind} is needed")
    if contract.format > FORMAT_VERSION:
        raise ModelError(f"{path}: model format {contract.format} needs a newer evlive")
    return contract


def _check_shapes(path: Path, role: str, expected: list[Shape], tensors: list[Any]) -> None:
    def fits(shape: Shape, tensor: Any) -> bool:
        if tensor.type != "tensor(float)" or len(shape) != len(tensor.shape):
            return False
        fixed = [
            (size, actual)
            for size, actual in zip(shape, tensor.shape, strict=True)
            if isinstance(actual, int)
        ]
        # An output may come in one size only; an input must take every size that it will be given.
        return all(size == actual or (role == "output" and isinstance(size, str)) for size, actual in fixed)

    if len(expected) != len(tensors) or not all(map(fits, expected, tensors)):
        wanted = " and ".join(f"tensor(float) {json.dumps(shape)}" for shape in expected)
        found = " and ".join(f"{tensor.type} {json.dumps(tensor.shape)}" for tensor in tensors)
        raise ModelError(f"{path}: the {role} should be {wanted}, but is {found}")
