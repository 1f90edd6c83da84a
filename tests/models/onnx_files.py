"""Small ONNX files that stand in for a user's own models."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def constant_model(path, input_shape, outputs, metadata=None, **more):
    """A model that ignores its input and always gives `outputs`."""
    arrays = {f"output{index}": np.asarray(output, np.float32) for index, output in enumerate(outputs)}
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
        for name, array in arrays.items()
    ]
    shapes = {name: array.shape for name, array in arrays.items()}
    return save_model(path, input_shape, nodes, shapes, **({"evlive": metadata} if metadata else {}), **more)


def save_model(path, input_shape, nodes, output_shapes, constants=None, **metadata):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in output_shapes.items()
        ],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def one_operator(path, input_shape, operator, *constants):
    """A model that applies one operator to its input. The file leaves the output's shape open."""
    named = {f"constant{index}": constant for index, constant in enumerate(constants)}
    node = helper.make_node(operator, ["input", *named], ["output"])
    return save_model(path, input_shape, [node], {"output": None}, named)


def slow_model(path, products=400, side=512):
    """Multiplies large matrices for a second or so, and gives one number."""
    nodes = [helper.make_node("Identity", ["input"], ["step0"])]
    nodes += [helper.make_node("MatMul", ["unit", f"step{n}"], [f"step{n + 1}"]) for n in range(products)]
    nodes += [helper.make_node("ReduceMax", [f"step{products}"], ["output"])]
    return save_model(
        path, [1, 1, side, side], nodes, {"output": None}, {"unit": np.eye(side, dtype=np.float32)}
    )
