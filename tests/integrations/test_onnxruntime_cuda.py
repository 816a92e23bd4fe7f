"""The provider on a real GPU, with PyTorch's tensors and streams."""

import numpy as np
import onnxruntime
import pytest
import torch

import ingot.onnxruntime as provider

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
WHOLE = "g (float[n, 64] x) => (float[n, 64] y) { e = Relu(x)  y = Neg(e) }"
MIXED = """<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
g (float[n, 64] x) => (float[n, 64] y) { e = Relu(x)  b = ai.onnx.ml.Binarizer(e)  c = Mul(b, e)
    y = Neg(c) }"""


@pytest.mark.parametrize("model", [WHOLE, MIXED], ids=["whole", "mixed"])
def test_it_follows_the_apps_stream(model, ingot):
    provider.register()
    stream = torch.cuda.Stream()
    options = {"user_compute_stream": stream.cuda_stream, "has_user_compute_stream": 1}
    session = onnxruntime.InferenceSession(
        ingot.folder / ingot.save(model), providers=[(provider.get_ep_name(), options)]
    )
    assert session.get_providers()[0] == provider.get_ep_name()
    for rows in (3, 5000, 5000, 1):
        with torch.cuda.stream(stream):
            x, y = torch.zeros(2, rows, 64, device="cuda")
            torch.cuda._sleep(10_000_000)
            x.normal_()
        binding = session.io_binding()
        binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.data_ptr())
        binding.bind_output("y", "cuda", 0, np.float32, y.shape, y.data_ptr())
        session.run_with_iobinding(binding)
        assert torch.equal(y, -x.relu())
        given = x.cpu().numpy()
        np.testing.assert_array_equal(session.run(None, {"x": given})[0], -given.clip(0))
