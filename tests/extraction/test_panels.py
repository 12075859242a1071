import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from probe.extraction.panels import panels
from probe.models import products


@given(
    n_rows=st.integers(1, 40),
    n_in=st.sampled_from([4, 12, 96, 1024, 2048, 2560]),
    n_panels=st.integers(1, 5),
)
def test_any_shape_agrees_with_float64(n_rows, n_in, n_panels):
    torch.manual_seed(0)
    rows, weight = torch.randn(n_rows, n_in), torch.randn(n_in, 16 * n_panels) / n_in**0.5
    expected = rows.double() @ weight.double()
    torch.testing.assert_close(panels(weight)(rows).double(), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [(130, 128), (128, 130)])
def test_a_weight_that_does_not_divide_goes_to_a_library(shape):
    assert products.fastest(torch.randn(shape), 8, (panels, products.numpy)) is products.numpy


def test_the_back_end_changes_at_the_limit():
    product = products.by_rows(lambda w: products.plain(-w), 2, products.plain)(torch.ones(1, 1))
    assert [float(product(torch.ones(n, 1))[0]) for n in (2, 3)] == [-1, 1]
