"""Models as ONNX Runtime's tools quantize them."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

MODEL = """g (float[n, 4, 8, 8] x, int64[n] id) => (float[n, 16] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, filters, bias)
    r = Relu(c)
    f = Flatten(r)
    h = MatMul(f, first)
    e = Gather(table, id)
    s = Add(h, e)
    y = MatMul(s, second)
}"""


@pytest.fixture
def inputs(normal):
    return {"x": normal(3, 4, 8, 8), "id": np.int64([4, 0, 2])}


@pytest.fixture
def plain(ingot, normal):
    weights = {"first": normal(128, 32) / 8, "second": normal(32, 16), "table": normal(5, 32)}
    return ingot.folder / ingot.save(MODEL, filters=normal(2, 4, 3, 3), bias=normal(2), **weights)


def test_static(ingot, plain, inputs):
    class Calibration(quantization.CalibrationDataReader):
        batches = [inputs]

        def get_next(self):
            return self.batches.pop() if self.batches else None

    # With 7 bits, ONNX Runtime's sums of pairs cannot saturate on processors without VNNI.
    quantization.quantize_static(plain, plain, Calibration(), per_channel=True, reduce_range=True)
    ingot.agrees(plain, inputs)


def test_dynamic(ingot, plain, inputs):
    quantization.quantize_dynamic(plain, plain, weight_type=quantization.QuantType.QUInt8)
    ingot.agrees(plain, inputs)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_four_bits(ingot, plain, inputs, is_symmetric):
    quantizer = MatMulNBitsQuantizer(
        onnx.load(plain),
        block_size=16,
        is_symmetric=is_symmetric,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    assert {"MatMulNBits", "GatherBlockQuantized"} < {
        x.op_type for x in quantizer.model.model.graph.node
    }
    ingot.agrees(ingot.save(quantizer.model.model), inputs)
