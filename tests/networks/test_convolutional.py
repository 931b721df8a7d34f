import jax
import numpy as np
import pytest

from mvad_jax.networks import ConvDecoder, ConvEncoder, initialize
from mvad_jax.networks.convolutional import Double, Halve

LAYOUT = ("NHWC", "HWIO", "NHWC")


@pytest.fixture(params=["cpu", "accelerator"])
def either_path(request):
    request.getfixturevalue("on_cpus" if request.param == "cpu" else "as_on_an_accelerator")


def run(layer, shape):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape, np.float32)
    params = initialize(rng, layer, x)
    return x, params["params"]["_TwoByTwo_0"]["kernel"], jax.jit(lambda: layer.apply(params, x))()


@pytest.mark.parametrize("channels", [2, 16])
def test_halve_is_a_strided_convolution(channels, either_path):
    x, kernel, ours = run(Halve(channels), (2, 6, 7, 3))
    kernel = kernel.reshape(2, 2, 2, 2, 3, channels).swapaxes(1, 2).reshape(4, 4, 3, channels)
    padding = ((1, 1), (1, 2))
    expected = jax.lax.conv_general_dilated(x, kernel, (2, 2), padding, dimension_numbers=LAYOUT)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("channels", [1, 4])
def test_double_is_a_transposed_convolution(channels, either_path):
    x, kernel, ours = run(Double(channels), (2, 3, 4, 6))
    kernel = kernel.reshape(2, 2, 6, 2, 2, channels)[:, :, :, ::-1, ::-1]
    kernel = kernel.transpose(0, 3, 1, 4, 2, 5).reshape(4, 4, 6, channels)
    expected = jax.lax.conv_transpose(x, kernel, (2, 2), "SAME", dimension_numbers=LAYOUT)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("batch", [(), (5,), (2, 3)])
@pytest.mark.parametrize("shape", [(8, 8, 1), (7, 13, 3), (1, 2, 1)])
def test_the_decoder_restores_any_shape(batch, shape):
    def there_and_back(x):
        code, _ = ConvEncoder((4, 8), 5).init_with_output(jax.random.key(0), x)
        return code, ConvDecoder((4, 8), shape).init_with_output(jax.random.key(0), code)[0]

    code, image = jax.eval_shape(there_and_back, np.zeros((*batch, *shape), np.float32))
    assert (code.shape, image.shape) == ((*batch, 5), (*batch, *shape))
