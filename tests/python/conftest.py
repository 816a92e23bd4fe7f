import pytest
import torch

import ingot as package

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
    ),
]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def fresh_torch():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def layer(normal):
    """y = relu(x w), for any number of rows."""
    builder = package.Builder()
    x = builder.input("x", "float32", ["rows", 4])
    builder.output(
        "y", builder.add("Relu", x @ builder.constant("w", normal(4, 3)), name="rectify")
    )
    return builder.build()
