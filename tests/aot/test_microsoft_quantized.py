"""ONNX Runtime's operators on codes of 8 bits, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

SCALE = np.float32(0.043)


@pytest.fixture
def codes(random):
    """Signed ones have 7 bits, so that ONNX Runtime's sums of pairs cannot saturate."""

    def make(*shape, dtype=np.uint8):
        return random.integers(*(0, 256) if dtype == np.uint8 else (-64, 64), shape, dtype)

    return make


@pytest.fixture
def operand(codes):
    """Codes, a scale and a zero point."""
    return lambda *shape, dtype=np.uint8, scale=SCALE: [
        codes(*shape, dtype=dtype),
        np.float32(scale),
        dtype(120 if dtype == np.uint8 else -3),
    ]


@pytest.fixture
def rounds_alike(ingot, save):
    """A result that is all but halfway between two codes may become either."""

    def check(*node, **attributes):
        file, inputs = save(*node, **attributes)
        (expected,) = onnxruntime.InferenceSession(ingot.folder / file).run(None, inputs)
        (actual,) = ingot.run(file, inputs)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert len(np.unique(expected)) > 4
        steps = abs(np.int32(actual) - expected)
        assert steps.max() <= 1 and steps.mean() < 0.02

    return check


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_elementwise(rounds_alike, operand, dtype):
    x, other = operand(2, 8, 9, dtype=dtype), operand(8, 1, dtype=dtype, scale=0.0171)
    result = [np.float32(0.0619), x[2]]
    rounds_alike("QLinearAdd", [*x, *other, *result])
    rounds_alike("QLinearMul", [*x, *other, *result])
    rounds_alike("QLinearLeakyRelu", [*x, *result], alpha=0.3)
    rounds_alike("QLinearSigmoid", [*x, np.float32(1 / 256), x[2]])


def test_choices_and_lists(rounds_alike, operand):
    x, other, result = operand(2, 8, 9), operand(2, 8, 9, scale=0.0171), operand(scale=0.0619)[1:]
    rounds_alike("QLinearWhere", [x[0] % 2 == 0, *x, *other, *result])
    rounds_alike("QLinearConcat", [*result, *x, *other], axis=-2)


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax(rounds_alike, operand, opset):
    node = [*operand(4, 5, 3), np.float32(1 / 256), np.uint8(0)]
    rounds_alike("QLinearSoftmax", node, axis=1, opset=opset)


@pytest.mark.parametrize("channels_last", [0, 1])
def test_pools_and_convolutions(rounds_alike, operand, codes, normal, channels_last):
    x, result = operand(3, 6, 6, 6), operand(scale=0.0219)[1:]
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "channels_last": channels_last}
    rounds_alike("QLinearAveragePool", [*x, *result], strides=[2, 1], **window)
    rounds_alike("QLinearGlobalAveragePool", [*x, *result], channels_last=channels_last)
    filters = [codes(4, 6, 3, 2, dtype=np.int8), abs(normal(4)) / 900, np.zeros(4, np.int8)]
    rounds_alike("QLinearConv", [*x, *filters, *result], **window)
    if channels_last:
        rounds_alike("NhwcMaxPool", x[:1], kernel_shape=[3, 2], strides=[2, 1])


def test_products(agrees, rounds_alike, operand, codes, normal):
    a, b = operand(6, 16), [codes(16, 5, dtype=np.int8), abs(normal(5)) / 99, np.zeros(5, np.int8)]
    bias = np.arange(-2000, 3000, 1000, np.int32)
    agrees("QGemm", [*a, *b, bias], alpha=0.5)
    rounds_alike("QGemm", [*a, b[0].T, *b[1:], None, *operand(scale=0.1)[1:]], transB=1)
    agrees("MatMulIntegerToFloat", [a[0], b[0], a[1], b[1], a[2], b[2], normal(5)])
    agrees("DynamicQuantizeMatMul", [normal(2, 3, 16), *b, normal(5)])
    agrees("DynamicQuantizeMatMul", [normal(3, 16), *operand(16, 5)])


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_sixteen_bits(agrees, normal, dtype):
    parameters = [abs(normal(3)) / 9999, dtype([7, 300, 9000])]
    agrees("QuantizeLinear", [normal(2, 3, 4), *parameters], axis=1)
    agrees("DequantizeLinear", [dtype(abs(normal(2, 3, 4)) * 9000), *parameters], axis=1)


def test_attention(agrees, operand, normal):
    (x, x_scale, x_zero), (w, w_scale, w_zero) = operand(2, 3, 8), operand(8, 24, scale=0.001)
    layer = [x, w, normal(24), x_scale, w_scale, np.int32([2, 3]), x_zero, w_zero]
    agrees("QAttention", layer, num_heads=2)
    past = normal(2, 2, 2, 4, 4)
    layer[5] = None
    agrees("QAttention", [*layer, past], ["y", "present"], num_heads=2, unidirectional=1)


def test_embeddings(agrees, operand):
    ids, mask = np.int32([[4, 1, 0], [2, 2, 3]]), np.int32([[1, 1, 0], [1, 1, 1]])
    shapes = [(5, 8), (6, 8), (2, 8), (8,), (8,)]
    tables, scales, zeros = zip(
        *(operand(*shape, scale=SCALE * (i + 1)) for i, shape in enumerate(shapes)), strict=True
    )
    agrees("QEmbedLayerNormalization", [ids, ids % 2, *tables, mask, *scales, *zeros], ["y", "n"])


@pytest.mark.parametrize("scales", [(2,), (2, 32)])
def test_lstm(ingot, save, codes, normal, scales):
    """It is exactly the plain LSTM of the rounded input. ONNX Runtime's also rounds each hidden
    state, to 1 part in 255 of its range."""
    x, bias, outputs = normal(7, 2, 12), normal(2, 64), ["y", "h", "c"]
    weights = [codes(2, depth, 32, dtype=np.int8) for depth in (12, 8)]
    scale, zero = abs(normal(*scales)) / 300 + np.float32(0.002), np.zeros(scales, np.int8)
    layer = {"hidden_size": 8, "direction": "bidirectional"}

    def expected(*node, **more):
        file, inputs = save(*node, outputs, **layer, **more)
        return onnxruntime.InferenceSession(ingot.folder / file).run(None, inputs)

    step = np.ptp(x) / 255
    rounded = np.clip(np.rint(x / step), *np.rint(x.min() / step) + [0, 255]) * step
    reals = [w.transpose(0, 2, 1) * scale.reshape(2, -1, 1) for w in weights]
    plain = expected("LSTM", [np.float32(rounded), *reals, bias], domain="")
    node = "DynamicQuantizeLSTM", [x, *weights, bias, *[None] * 4, scale, zero, scale, zero]
    theirs = expected(*node)
    file, inputs = save(*node, outputs, **layer)
    ingot.gives(file, inputs, *plain, tolerance=1e-5)
    ingot.gives(file, inputs, *theirs, tolerance=2 / 255)
