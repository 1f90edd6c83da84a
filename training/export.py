"""Writes a network to ONNX with its contract, and reads its weights back."""

import logging
import warnings
from pathlib import Path

import onnx
import onnxscript.optimizer
import torch
from torch import nn

from evlive.drivers.errors import ModelError
from evlive.models.network import METADATA_KEY, Contract


def export(
    model: nn.Module, example: torch.Tensor, contract: Contract, outputs: list[str], path: Path
) -> None:
    """Sizes that the contract names may vary; in `example` they must be over 1. The file appears whole."""
    free = {
        axis: torch.export.Dim.DYNAMIC
        for axis, size in enumerate(contract.input_shape())
        if isinstance(size, str)
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Unoptimised, the file keeps every weight under its own name. onnxruntime optimises as it loads.
        program = torch.onnx.export(
            model.cpu().eval().to(memory_format=torch.contiguous_format),  # type: ignore[call-overload]
            (example,),
            input_names=["input"],
            output_names=outputs,
            dynamic_shapes=(free,),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    drop_zero_biases(proto)
    # The exporter's notes hold the paths of the machine that ran it.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    onnx.helper.set_model_props(proto, {METADATA_KEY: contract.model_dump_json()})
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(proto.SerializeToString())
    unfinished.replace(path)


def drop_zero_biases(model: onnx.ModelProto) -> None:
    """Take out the zeros that the exporter computes for each convolution without a bias.

    With a computed bias, onnxruntime neither folds the batch norm in nor uses its fast blocked layout.
    """
    expanded = {node.output[0] for node in model.graph.node if node.op_type == "Expand"}
    for node in model.graph.node:
        if node.op_type == "Conv" and node.input[-1] in expanded and len(node.input) == 3:
            del node.input[-1]
    onnxscript.optimizer.remove_unused_nodes(model)


def read_weights(model: nn.Module, path: Path, *, optional: tuple[str, ...] = ()) -> None:
    """Load a file's weights into the same network. It may lack those whose names start as in `optional`."""
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    trained = {name for name, _ in model.named_parameters()}
    for name, tensor in model.state_dict().items():
        if name not in stored and (name not in trained or name.startswith(optional)):
            continue
        if name not in stored or stored[name].shape != tuple(tensor.shape):
            raise ModelError(
                f"{path} is not a network of this size: it has no {name} of shape {list(tensor.shape)}"
            )
        tensor.copy_(torch.tensor(stored[name]))
