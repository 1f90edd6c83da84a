import pytest

torch = pytest.importorskip("torch")

from evlive.models.actions.recognizer import SHIPPED_ACTIONS, ActionContract  # noqa: E402
from evlive.models.network import Network  # noqa: E402
from evlive.training.actions.hsts import KEYFRAMES, SIDE, Hsts  # noqa: E402
from evlive.training.export import read_weights  # noqa: E402


def test_the_papers_size_has_34_million_parameters():
    assert round(sum(weight.numel() for weight in Hsts(16, "paper").parameters()) / 1e6) == 34


def test_weights_read_back_from_the_shipped_file_give_its_answers():
    network = Network(SHIPPED_ACTIONS, ActionContract)
    model = Hsts(len(network.contract.labels)).eval()
    read_weights(model, SHIPPED_ACTIONS)
    clips = torch.rand(3, KEYFRAMES, SIDE, SIDE, 4, generator=torch.Generator().manual_seed(0)) ** 4
    assert torch.allclose(model(clips), torch.from_numpy(network(clips.numpy())[0]), atol=2e-3)


@pytest.mark.parametrize(("block", "reached"), [(2, (4, 3, 3)), (3, (2, 1, 1))])
def test_attention_stays_in_its_window_and_a_shifted_one_does_not_wrap(block, reached):
    attention = Hsts(2).stages[0][block].paths[0]
    tokens = torch.randn(1, 8, 6, 6, 48, requires_grad=True)
    attention(tokens)[0, 0, 0, 0].sum().backward()
    expected = torch.zeros(8, 6, 6, dtype=torch.bool)
    expected[: reached[0], : reached[1], : reached[2]] = True
    assert torch.equal(tokens.grad[0].abs().sum(dim=-1) > 1e-12, expected)
