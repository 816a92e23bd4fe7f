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


@pytest.mark.parametrize("op", ["DequantizeLinear", "QuantizeLinear"])
@pytest.mark.parametrize(
    ("attributes", "scales", "zeros", "words"),
    [
        ("axis = 1, block_size = -8", (4, 4), (4, 4), "block size is negative"),
        ("axis = 1, block_size = 8", (4, 3), (4, 4), "3 scales for 4 blocks"),
        ("axis = 1, block_size = 8", (4, 4), (4, 5), "5 scales for 4 blocks"),
        ("axis = 1, block_size = 9223372036854775807", (4, 4), (4, 4), "overflows 64 bits"),
        ("axis = 1, block_size = 8", (3, 4), (3, 4), "broadcast"),
        ("axis = 1, block_size = 8", (4,), (4,), "need the rank of the input"),
        ("axis = 1", (4, 4), (4, 4), "without a block size"),
        ("axis = 1", (31,), (31,), "broadcast"),
        ("axis = 2", (32,), (32,), "axis 2"),
    ],
)
def test_malformed_scales_are_refused(ingot, op, attributes, scales, zeros, words):
    given, made = ("int8", "float") if op == "DequantizeLinear" else ("float", "int8")
    model = f"""<ir_version: 10, opset_import: ["": 21]>
    g ({given}[4, 32] x) => ({made}[4, 32] y) {{ y = {op}<{attributes}>(x, s, z) }}"""
    file = ingot.save(model, s=np.ones(scales, np.float32), z=np.ones(zeros, np.int8))
    ingot.fails(3, words, "build", file, "-o", "engine")
