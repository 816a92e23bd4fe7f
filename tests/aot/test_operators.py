"""What ONNX's own cases leave out."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS


def test_average_pool_counts_pads_but_not_the_overhang(ingot):
    model = ingot.save("""g (float[1, 1, 4, 4] x) => (float[1, 1, 3, 3] y) {
        y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1],
                        ceil_mode = 1, count_include_pad = 1>(x) }""")
    (y,) = ingot.run(model, {"x": np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)})
    np.testing.assert_allclose(y.ravel(), [14 / 9, 30 / 9, 2, 57 / 9, 11, 6, 4.5, 7.5, 4], 1e-6)


def test_half_a_pixel_is_not_lost_in_a_wide_float16_frame(ingot):
    width = 3840
    frame = (np.arange(width) % 16).astype(np.float16).reshape(1, 1, 1, width)
    grid = np.zeros((1, 1, width - 1, 2), np.float32)
    grid[..., 0] = 2 * np.arange(1, width) / width - 1
    model = ingot.save("""g (float16[1, 1, 1, w] frame, float[1, 1, n, 2] grid) => (float16[] y)
                          { y = GridSample(frame, grid) }""")
    (y,) = ingot.run(model, {"frame": frame, "grid": grid})
    np.testing.assert_allclose(y, (frame[..., :-1] + frame[..., 1:]) / 2, atol=0.01)


def test_the_largest_is_the_first_nan_or_the_first_of_equals(ingot):
    x = np.array([[1, 7, 7], [2, np.nan, np.nan], [-np.inf] * 3], np.float32)
    model = ingot.save("g (float[3, 3] x) => (int64[] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }")
    np.testing.assert_array_equal(ingot.run(model, {"x": x}), [[1, 1, 0]])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("iij,kj->ik", [(3, 3, 2), (4, 2)]),
        ("ab,cd->db", [(2, 3), (4, 5)]),
        ("Ba,aA", [(2, 3), (3, 4)]),
        ("ij,ij->", [(2, 1), (2, 3)]),
        ("i,->i", [(3,), ()]),
        ("ij,jk->ki", [(2, 0), (0, 3)]),
    ],
)
def test_einsum_agrees_with_numpy(ingot, equation, shapes):
    random = np.random.default_rng(0)
    inputs = {f"x{i}": random.standard_normal(shape, np.float32) for i, shape in enumerate(shapes)}
    ports = [f"float{['?'] * x.ndim if x.ndim else ''} {name}" for name, x in inputs.items()]
    model = f"""g ({", ".join(ports).replace("'", "")}) => (float[] y)
                {{ y = Einsum<equation = "{equation}">({", ".join(inputs)}) }}"""
    (y,) = ingot.run(ingot.save(model), inputs, "--no-tf32")
    np.testing.assert_allclose(y, np.einsum(equation, *inputs.values()), atol=1e-5, strict=True)


@pytest.mark.parametrize("equation", ["ij,jk", "i", "i1", "ij->ii", "ij->k", "..i", "...i...j"])
def test_einsum_refuses_a_wrong_equation(ingot, equation):
    model = f'g (float[2, 2] x) => (float[] y) {{ y = Einsum<equation = "{equation}">(x) }}'
    ingot.fails(3, "Einsum 'y'", "build", ingot.save(model), "-o", "engine")


def test_bytes_over_127_survive_a_convolution(ingot):
    model = ingot.save("""g (uint8[1, h, w, 1] x) => (uint8[] y)
        <float[1, 1, 1, 1] gain = {2}, float low = {0}, float high = {255}> {
          t = Transpose<perm = [0, 3, 1, 2]>(x)  f = Cast<to = 1>(t)  c = Conv(f, gain)
          k = Clip(c, low, high)  y = Cast<to = 2>(k) }""")
    (y,) = ingot.run(model, {"x": np.uint8([3, 100, 200]).reshape(1, 1, 3, 1)})
    np.testing.assert_array_equal(y.ravel(), np.uint8([6, 200, 255]), strict=True)


def test_an_empty_past_and_a_token_give_the_token(ingot):
    model = ingot.save("""g (float[1, 2, n, 8] past, float[1, 2, 1, 8] token) => (float[] y)
                          { y = Concat<axis = 2>(past, token) }""")
    token = np.arange(16, dtype=np.float32).reshape(1, 2, 1, 8)
    (y,) = ingot.run(model, {"past": token[:, :, :0], "token": token})
    np.testing.assert_array_equal(y, token, strict=True)


def test_integer_products_are_exact(ingot, normal):
    model = """g (float[n, 4096] x) => (int32[] y, float[] z, float[] c)
        <uint8 zero = {131}, float scale = {0.5}, int32[2] bias = {-16777215, 7}> {
        q, s, p = DynamicQuantizeLinear(x)  y = MatMulInteger(q, w, p, zero)
        z = DequantizeLinear(w, scale, zero)  c = DequantizeLinear(bias, scale) }"""
    w = np.random.default_rng(0).integers(200, 256, (4096, 3), np.uint8)
    x = np.append(np.random.default_rng(1).integers(200, 256, 4095), 255).astype(np.float32)[None]
    y = (x.astype(np.int64) @ (w.astype(np.int64) - 131)).astype(np.int32)
    z = (w.astype(np.float32) - 131) / 2
    ingot.gives(ingot.save(model, w=w), {"x": x}, y, z, np.float32([-8388607.5, 3.5]))


@pytest.mark.parametrize("rows", [1, 3])
def test_integer_sums_of_any_length_are_exact(ingot, rows):
    random = np.random.default_rng(0)
    x, w = (random.integers(100, 230, shape, np.uint8) for shape in [(rows, 40_000), (40_000, 3)])
    model = f"g (uint8[{rows}, 40000] x) => (int32[] y) {{ y = MatMulInteger(x, w) }}"
    ingot.gives(ingot.save(model, w=w), {"x": x}, x.astype(np.int32) @ w)


@pytest.mark.parametrize("width", ["1", "n"])
def test_a_mask_of_one_column_is_for_all_keys_at_opset_23(ingot, normal, width):
    model = ingot.save(f"""<ir_version: 11, opset_import: ["": 23]>
        g (float[1, 1, 3, 4] x, float[3, {width}] mask) => (float[] y)
        {{ y = Attention(x, x, x, mask) }}""")
    x = normal(1, 1, 3, 4)
    weights = np.exp(x @ x.swapaxes(2, 3) / 2)  # Softmax ignores what is added to a whole row.
    y = weights / weights.sum(3, keepdims=True) @ x
    ingot.gives(model, {"x": x, "mask": normal(3, 1)}, y, tolerance=1e-5)


@pytest.mark.parametrize("real", [10, 16], ids=["float16", "bfloat16"])
def test_bits_come_back_from_a_real(ingot, real):
    model = ingot.save(f"""<ir_version: 13, opset_import: ["": 26]> g (uint16[n] x) => (uint16[] y)
        {{ r = BitCast<to = {real}>(x)  y = BitCast<to = 4>(r) }}""")
    x = np.arange(2**16, dtype=np.uint16)
    ingot.gives(model, {"x": x}, x)


def test_a_filter_may_be_computed_and_be_both_strided_and_dilated(ingot, normal):
    model = ingot.save("""<ir_version: 10, opset_import: ["": 20]>
        g (float[1, 4, h, w] x, float[6, 4, 3, 3] style) => (float[] y) {
        f = Tanh(style)  c = Conv<strides = [2, 3], dilations = [2, 2]>(x, f)  y = Gelu(c) }""")
    ingot.agrees(model, {"x": normal(1, 4, 13, 14), "style": normal(6, 4, 3, 3)})


def test_a_depthwise_convolution_in_bfloat16(ingot):
    model = ingot.save("""<ir_version: 10, opset_import: ["": 22]>
        g (float[1, 2, 4] x) => (float[] y) <float[2, 1, 2] w = {1, 2, 3, 4}> {
        a = Cast<to = 16>(x)  b = Cast<to = 16>(w)
        c = Conv<group = 2>(a, b)  y = Cast<to = 1>(c) }""")
    x = np.arange(8, dtype=np.float32).reshape(1, 2, 4)
    ingot.gives(model, {"x": x}, np.float32([[[2, 5, 8], [32, 39, 46]]]))


def test_a_product_is_rounded_only_after_it_is_summed(ingot):
    model = ingot.save("""g (float[1, 2] x, float[2, 1] w) => (float16[] y)
                          { p = MatMul(x, w)  y = Cast<to = 10>(p) }""")
    inputs = {"x": np.float32([[100_001, -100_000]]), "w": np.float32([[3], [3]])}
    ingot.gives(model, inputs, np.float16([[3]]))


@pytest.mark.parametrize("fill", [-np.inf, -65504])
def test_a_fully_masked_row_gives_what_the_graph_spells(ingot, normal, fill):
    model = ingot.save("""g (float16[2, 16] q, float16[16, 8] k, float16[8, 16] v, float16[2, 8] m)
        => (float16[] y) { s = MatMul(q, k)  t = Add(s, m)  p = Softmax(t)  y = MatMul(p, v) }""")
    q, k, v = (np.float16(normal(*shape)) for shape in [(2, 16), (16, 8), (8, 16)])
    mask = np.float16([[0] * 8, [fill] * 8])
    ingot.agrees(model, {"q": q, "k": k, "v": v, "m": mask}, tolerance=4e-3)


@pytest.mark.parametrize(
    "node",
    [
        "MaxRoiPool<pooled_shape = [2, 3], spatial_scale = 0.5>(x, tagged)",
        "RoiAlign<output_height = 2, output_width = 3, spatial_scale = 0.5>(x, boxes, images)",
    ],
)
def test_regions_of_any_size(ingot, normal, node):
    model = f"g (float[2, 3, 9, 11] x) => (float[] y) {{ y = {node} }}"
    tagged = np.float32(
        [[0, 0, 0, 21, 17], [1, 3, 5, 8, 6], [1, 15, 9, 40, 30], [0, 50, 50, 60, 60]]
    )
    model = ingot.save(model, tagged=tagged, boxes=tagged[:, 1:], images=np.int64(tagged[:, 0]))
    ingot.agrees(model, {"x": normal(2, 3, 9, 11)})


def test_a_determinant_of_any_size(ingot, normal):
    x = normal(2, 70, 70).astype(np.float64)
    model = ingot.save("g (double[b, n, n] x) => (double[] y) { y = Det(x) }")
    ingot.gives(model, {"x": x}, np.linalg.det(x), tolerance=1e-11)


@pytest.mark.parametrize(
    "name",
    [
        "q4_0",
        "q4_1",
        "q5_0",
        "q5_1",
        "q8_0",
        "q8_1",
        "q2_k",
        "q3_k",
        "q4_k",
        "q5_k",
        "q6_k",
        "iq4_nl",
        "mxfp4",
    ],
)
def test_packed_blocks(ingot, name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[f"gguf:{name}"]]
    model = ingot.save(f"""<ir_version: 14, opset_import: ["": 29]>
        g (uint8[{3 * size}] x) => (float[] y)
        {{ y = DequantizePacked<format = "gguf:{name}", shape = [3, {elements}]>(x) }}""")
    inputs = {"x": np.random.default_rng(0).integers(0, 256, 3 * size, np.uint8)}
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(str(ingot.folder / model)).run(None, inputs)
    np.testing.assert_allclose(ingot.run(model, inputs), expected, rtol=1e-5)


@pytest.mark.slow
def test_more_than_two_billion_elements(ingot, normal):
    model = """g (float16[1, 3, h, w] x) => (float16[] y) {
        wide = Conv<pads = [1, 1, 1, 1]>(x, u)  r = Relu(wide)  y = Conv(r, v) }"""
    model = ingot.save(model, u=np.float16(normal(64, 3, 3, 3)), v=np.float16(normal(3, 64, 1, 1)))
    x = np.tile(np.float16(normal(1, 3, 6144, 48)), 128)
    (y,) = ingot.run(model, {"x": x})
    (cropped,) = ingot.run(model, {"x": x[:, :, -9:]})
    np.testing.assert_allclose(y[:, :, -8:], cropped[:, :, -8:], rtol=2e-3, atol=0.05)
