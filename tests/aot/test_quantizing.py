"""`ingot build --quantize`."""

import numpy as np
import onnx
import pytest

LAYERS = """g (float[n, 70] x) => (float[n, 5] y) {
    [first] h = MatMul(x, w)
    [second] y = Gemm<transB = 1>(h, v)
}"""


def nearest(rows, bits):
    """What docs/quantization.md says that each row becomes."""
    if bits == 8:
        scale = (abs(rows).max(1, keepdims=True).astype(float) / 127).astype(np.float32)
        return (np.round(rows / scale.astype(float)) * scale).astype(np.float32)
    blocks = []
    for block in np.split(rows.astype(float), range(32, rows.shape[1], 32), 1):
        low, high = block.min(1, keepdims=True, initial=0), block.max(1, keepdims=True, initial=0)
        scale = ((high - low) / 15).astype(np.float32)
        zero = np.round(-low / scale)
        blocks.append((np.clip(np.round(block / scale) + zero, 0, 15) - zero) * scale)
    return np.hstack(blocks).astype(np.float32)


def errors(report):
    return {x["name"]: x["error"] for x in report["quantized"]}


@pytest.fixture
def weights(normal):
    return {"w": normal(70, 33), "v": normal(5, 33)}


@pytest.mark.parametrize("bits", [8, 4])
def test_rounds_to_the_nearest_and_reports_each_error(ingot, weights, normal, bits):
    build = ["build", ingot.save(LAYERS, **weights), "-o", "engine", f"--quantize=int{bits}"]
    rounded = {"w": nearest(weights["w"].T, bits).T, "v": nearest(weights["v"], bits)}
    expected = {n: np.linalg.norm(rounded[n] - w) / np.linalg.norm(w) for n, w in weights.items()}
    assert errors(ingot(*build)) == pytest.approx(expected, rel=1e-4)
    assert f"int{bits}, error {100 * expected['w']:5.2f}%: w\n" in ingot.attempt(*build).stdout
    x = normal(3, 70)
    ingot.gives("engine", {"x": x}, x @ rounded["w"] @ rounded["v"].T, tolerance=1e-5)


def test_filters_get_eight_bits_and_zeros_stay_zeros(ingot, normal):
    w, x = normal(3, 4, 3, 3), normal(1, 4, 3, 3)
    expected = np.float32([*(nearest(w[:2].reshape(2, 36), 8) @ x.ravel()), 0])
    w[2] = 0
    model = ingot.save("g (float[1, 4, 3, 3] x) => (float[1, 3, 1, 1] y) { y = Conv(x, w) }", w=w)
    assert ingot("build", model, "-o", "engine", "--quantize=int4")["quantized"][0]["bits"] == 8
    ingot.gives("engine", {"x": x}, expected.reshape(1, 3, 1, 1), tolerance=1e-5)


@pytest.mark.parametrize("codes", ["int4", "nvfp4"])
@pytest.mark.parametrize("precision", ["model", "fp16", "bf16"])
def test_a_refit_gives_the_engine_that_a_build_would(ingot, weights, codes, precision):
    model = ingot.save(LAYERS, **weights)
    build = ["build", model, f"--quantize={codes}", f"--precision={precision}"]
    ingot(*build, "-o", "built")
    ingot(*build, "-o", "weightless", "--strip-weights")
    assert (ingot.folder / "weightless").stat().st_size < (
        (ingot.folder / "built").stat().st_size - 70 * 33 / 2
    )
    ingot("refit", "weightless", "--weights=model.onnx", "-o", "refitted")
    assert (ingot.folder / "refitted").read_bytes() == (ingot.folder / "built").read_bytes()


def test_a_node_can_be_exempt_and_what_has_no_integers_is_refused(ingot, weights):
    weights["v"][1, 2] = np.inf
    build = ["build", ingot.save(LAYERS, **weights), "-o", "engine"]
    ingot.fails(2, "'v' has an infinity", *build, "--quantize=int8")
    ingot.fails(2, "int8, int4, fp8 or nvfp4, not 'int3'", *build, "--quantize=int3")
    ingot.fails(2, "nothing to quantize", *build, "--quantize=int8", "--keep-fp32=*")
    ingot.fails(2, "no node named 'third'", *build, "--quantize=int8", "--keep-fp32=third")
    assert list(errors(ingot(*build, "--quantize=int8", "--keep-fp32=second"))) == ["w"]


def test_fp8_weights_are_the_nearest_codes(ingot, normal):
    w = normal(64, 64) * np.float32(2) ** -np.arange(64, dtype=np.float32)[:, None].clip(0, 20)
    model = ingot.save("m (float[64,64] x) => (float[64,64] y) { y = MatMul(x, w) }", w=w)
    assert "fp8, error" in ingot.attempt("build", model, "-o", "engine", "--quantize=fp8").stdout
    scales = np.abs(w).max(0) / np.float32(448)
    float8 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN)
    (y,) = ingot.run("engine", {"x": np.eye(64, dtype=np.float32)}, "--no-tf32")
    np.testing.assert_allclose(y, np.float32((w / scales).astype(float8)) * scales, rtol=1e-6)


def test_nvfp4_weights_are_the_nearest_codes_on_the_nearest_scales(ingot, normal):
    def nearest_in(kind, x):
        return np.float64(np.float32(x).astype(onnx.helper.tensor_dtype_to_np_dtype(kind)))

    w = normal(64, 48) * np.float32(2) ** -(np.arange(64, dtype=np.float32)[:, None] // 8)
    model = ingot.save("m (float[64,64] x) => (float[64,48] y) { y = MatMul(x, w) }", w=w)
    printed = ingot.attempt("build", model, "-o", "engine", "--quantize=nvfp4").stdout
    assert "nvfp4, error" in printed
    blocks = w.reshape(4, 16, 48)
    of_rows = np.abs(w).max(0) / (448 * 6)
    peaks = np.abs(blocks).max(1, keepdims=True)
    scales = nearest_in(onnx.TensorProto.FLOAT8E4M3FN, peaks / 6 / of_rows) * of_rows
    expected = nearest_in(onnx.TensorProto.FLOAT4E2M1, blocks / scales) * scales
    (y,) = ingot.run("engine", {"x": np.eye(64, dtype=np.float32)}, "--no-tf32")
    np.testing.assert_allclose(y, expected.reshape(w.shape), rtol=1e-6)


@pytest.mark.parametrize("codes", ["fp8", "int4", "nvfp4"])
def test_a_tied_table_gets_int8(ingot, normal, codes):
    graph = "m (int64[3] i) => (float[3,64] y) { x = Gather(w, i)  y = Gemm<transB = 1>(x, w) }"
    model = ingot.save(graph, w=normal(64, 32))
    report = ingot("build", model, "-o", "engine", f"--quantize={codes}")
    assert [x["format"] for x in report["quantized"]] == ["int8"]


def test_opens_engine_format_version_1_with_quantized_weights(ingot, root):
    engine = root / "tests/formats/engine_v1_quantized.ingot"
    graph = "g (float[n, 64] x) => (float[n, 2] y) { y = MatMul(x, w) }"
    x, w = np.eye(64, dtype=np.float32), np.float32(np.arange(128).reshape(64, 2) ** 2)
    assert list(errors(ingot("inspect", engine))) == ["w"]
    ingot.gives(engine, {"x": x}, nearest(w.T, 4).T, tolerance=1e-6)
    ingot("refit", engine, "--weights", ingot.save(graph, w=-w), "-o", "refitted")
    ingot.gives("refitted", {"x": x}, nearest(-w.T, 4).T, tolerance=1e-6)
