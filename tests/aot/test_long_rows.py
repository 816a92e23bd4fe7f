"""Operators whose method changes with the length, which ONNX's short cases do not reach."""

import numpy as np
import onnx
import pytest
from run_models import Runner


def fixed_and_dynamic(*lengths):
    pairs = [(length, label) for length in lengths for label in (length, "n")]
    return pytest.mark.parametrize(("length", "label"), pairs)


@fixed_and_dynamic(1, 700, 50_257)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_takes_the_first_of_equals(ingot, normal, length, label, largest):
    model = ingot.save(f"""g (float[{label}, 2] x, int64[1] k) => (float[] y, int64[] i)
                           {{ y, i = TopK<axis = 0, largest = {largest}>(x, k) }}""")
    x, k = normal(length, 2).round(2), length - length // 3
    order = np.argsort(-x if largest else x, 0, kind="stable")[:k]
    ingot.gives(model, {"x": x, "k": np.int64([k])}, np.take_along_axis(x, order, 0), order)


@fixed_and_dynamic(0, 129, 100_003)
def test_running_sums(ingot, length, label):
    model = ingot.save(f"""g (int64[2, {label}] x) => (int64[] y, int64[] z) <int64 axis = {{1}}>
        {{ y = CumSum(x, axis)  z = CumSum<exclusive = 1, reverse = 1>(x, axis) }}""")
    x = np.random.default_rng(0).integers(-9, 99, (2, length))
    ingot.gives(model, {"x": x}, x.cumsum(1), x.sum(1, keepdims=True) - x.cumsum(1))


@fixed_and_dynamic(1, 400, 1009, 1 << 17)
def test_fourier_transforms(ingot, normal, length, label):
    model = ingot.save(f"""g (float[2, {label}, 2] x) => (float[] y, float[] back)
                           {{ y = DFT(x)  back = DFT<inverse = 1>(y) }}""")
    x = normal(2, length, 2)
    y = np.fft.fft(x.astype(np.float64).view(np.complex128), axis=1).view(np.float64)
    ingot.gives(model, {"x": x}, y.astype(np.float32), x, tolerance=1e-6)


@pytest.mark.parametrize("device", [("cpu",), ("emulator", "sm_86")], ids=lambda x: x[0])
def test_a_quiet_bin_keeps_its_phase(root, tmp_path, device):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
        g (float[1, n, 1] x, float[20] window) => (float[] tangent) <int64 step = {5}> {
            z = STFT(x, step, window)
            real, imaginary = Split<axis = -1, num_outputs = 2>(z)
            tangent = Div(imaginary, real) }""")
    x = np.full((1, 20, 1), 0.1, np.float32)
    window = np.roll(np.hanning(21)[:20], 1).astype(np.float32)
    exact = np.fft.rfft(x.ravel().astype(np.float64) * window)[[0, 1, 2, 3, 4, 6, 7, 8, 9, 10]]
    assert np.abs(exact[2:]).max() < 1e-7
    with Runner(root / "build/bin/ingot_run_models", *device) as runner:
        runner.load(model, tmp_path)
        (tangent,) = runner.run({"x": x, "window": window}, tmp_path)
    actual = np.delete(tangent.ravel(), 5)  # That one is a right angle.
    np.testing.assert_allclose(actual, exact.imag / exact.real, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(ingot, normal, is_sorted):
    model = ingot.save(f"""g (float[n] x) => (float[] y, int64[] i, int64[] j, int64[] c)
                           {{ y, i, j, c = Unique<sorted = {is_sorted}>(x) }}""")
    ingot.agrees(model, {"x": normal(5000).round(2) + 8})


@fixed_and_dynamic(0, 3, 20_000)
@pytest.mark.parametrize(("reduction", "function"), [("add", np.add), ("max", np.maximum)])
def test_every_update_of_one_place_counts(ingot, normal, length, label, reduction, function):
    model = ingot.save(f"""g (float[5, 2] x, int64[{label}, 1] i, float[{label}, 2] u)
        => (float[] y, float[] z) {{ y = ScatterND<reduction = "{reduction}">(x, i, u)
            s = Shape(u)  j = Expand(i, s)
            z = ScatterElements<reduction = "{reduction}">(x, j, u) }}""")
    x, updates = normal(5, 2).round(), (normal(length, 2) * 9).round()
    rows = np.random.default_rng(0).choice([-1, 1, 4], (length, 1))
    y = x.copy()
    function.at(y, rows[:, 0], updates)
    ingot.gives(model, {"x": x, "i": rows, "u": updates}, y, y)
