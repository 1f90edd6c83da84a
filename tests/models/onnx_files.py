"""Small ONNX files that stand in for a user's own models."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def constant_model(path, input_shape, outputs, metadata=None):
    """A model that ignores its input and always gives `outputs`."""
    arrays = {f"output{index}": np.asarray(output, np.float32) for index, output in enumerate(outputs)}
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
            for name, array in arrays.items()
        ],
        "constant",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)
            for name, array in arrays.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    helper.set_model_props(model, {"evlive": metadata} if metadata else {})
    onnx.save(model, path)
    return path
