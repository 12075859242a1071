import pytest
import torch

from probe.models import products


@pytest.mark.parametrize("n_rows", [1, 7, 128])
@pytest.mark.parametrize("name", ["plain", "onednn", "numpy"])
def test_back_ends_agree_with_float64(name, n_rows):
    if name == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    torch.manual_seed(0)
    rows, weight = torch.randn(n_rows, 48), torch.randn(48, 192)
    result = getattr(products, name)(weight)(rows)
    torch.testing.assert_close(result.double(), rows.double() @ weight.double(), atol=1e-4, rtol=0)


def missing(weight):
    raise AttributeError("the private operator is gone")


def instant_but_wrong(weight):
    zeros = torch.zeros(64, weight.shape[1])
    return lambda rows: zeros


@pytest.mark.parametrize("broken", [missing, instant_but_wrong])
def test_a_broken_private_operator_gives_way_to_a_public_one(broken):
    assert products.fastest(torch.randn(256, 256), 64, (broken, products.numpy)) is products.numpy
    assert products.fastest(torch.randn(256, 256), 64, (broken,)) is products.plain
