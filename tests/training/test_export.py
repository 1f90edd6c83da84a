import onnx
import pytest
import torch

from evlive.models.people.contract import PeopleContract
from evlive.training.export import export, read_weights
from evlive.training.faces.layers import convolution


@pytest.mark.parametrize("bias", [False, True])
def test_convolutions_have_constant_biases_and_read_back(tmp_path, bias):
    def network():
        return torch.nn.Sequential(convolution(6, 8), torch.nn.Conv2d(8, 8, 1, bias=bias))

    written, read = network(), network()
    export(written, torch.zeros(1, 6, 16, 16), PeopleContract(), ["output"], tmp_path / "model.onnx")
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert [node.op_type for node in graph.node] == ["Conv", "BatchNormalization", "Relu", "Conv"]
    read_weights(read, tmp_path / "model.onnx")
    assert all(map(torch.equal, written.parameters(), read.parameters()))
