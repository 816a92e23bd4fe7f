"""`ingot build --calibrate`."""

import numpy as np
import onnxruntime
import pytest
from PIL import Image

SAME = "<pads = [1, 1, 1, 1]>"
RESIDUAL = f"""m (float[n,16,8,8] x) => (float[n,16,8,8] y) {{
    [stem] a = Conv {SAME} (x, w0)  b = Relu(a)
    [inner] c = Conv {SAME} (b, w1)  d = Relu(c)
    [outer] e = Conv {SAME} (d, w2)  f = Add(e, b)  y = Relu(f)
}}"""
LAYERS = """m (float[n,64] x, float[n,64] z) => (float[n,64] y) {
    [first] a = MatMul(x, w0)  [second] b = MatMul(z, w1)  [third] c = MatMul(x, w2)
    y = Sum(a, b, c)
}"""


def error_of(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean())


def write_samples(ingot, samples):
    (ingot.folder / "samples").mkdir()
    for i, sample in enumerate(samples):
        np.savez(ingot.folder / f"samples/{i}.npz", **sample)


@pytest.mark.parametrize(("kind", "bound"), [("int8", 0.03), ("fp8", 0.08)])
def test_reports_the_error_that_the_engine_has(ingot, normal, kind, bound):
    model = ingot.save(RESIDUAL, **{f"w{i}": normal(16, 16, 3, 3) / 12 for i in range(3)})
    x = normal(6, 16, 8, 8)
    write_samples(ingot, [{"x": part} for part in np.split(x, 3)])
    flags = [f"--quantize={kind}", "--calibrate=samples"]
    report = ingot("build", model, "-o", "engine", *flags)["calibration"]
    sites = {site["name"]: site for site in report["activations"]}
    assert all(sites[name]["quantized"] for name in ["stem", "inner", "outer"])
    np.testing.assert_allclose([sites["stem"]["least"], sites["stem"]["most"]], [x.min(), x.max()])

    (expected,) = onnxruntime.InferenceSession(ingot.folder / model).run(None, {"x": x})
    error = error_of(ingot.run("engine", {"x": x})[0], expected)
    assert bound / 10 < error < bound
    assert report["outputs"] == [{"name": "y", "error": pytest.approx(error, rel=0.02)}]

    plan = ingot("inspect", "engine", "--target=sm_89", "--shape=x=2x16x8x8")["plan"]
    between = [x["type"] for x in plan["buffers"] if x["space"] == "arena"]
    assert len(plan["steps"]) == 4 and set(between) <= {"int8", "uint8", "float8e4m3fn"}

    ingot("refit", "engine", "--weights", model, "-o", "again")
    assert (ingot.folder / "again").read_bytes() == (ingot.folder / "engine").read_bytes()


def test_a_result_that_waits_to_be_added_is_stored_as_bytes(ingot, normal):
    text = f"""m (float[1,16,8,8] x) => (float[1,16,8,8] y) {{
        [main] a = Conv {SAME} (x, w0)  [skip] b = Conv <pads = [2, 2, 2, 2]> (x, w1)  y = Add(a, b)
    }}"""
    model = ingot.save(text, w0=normal(16, 16, 3, 3), w1=normal(16, 16, 5, 5))
    write_samples(ingot, [inputs := {"x": normal(1, 16, 8, 8)}])
    report = ingot("build", model, "-o", "engine", "--quantize=int8", "--calibrate=samples")
    names = {x["name"] for x in report["calibration"]["activations"]}
    assert names == {"main + skip", "the result of main"}
    (expected,) = onnxruntime.InferenceSession(ingot.folder / model).run(None, inputs)
    assert error_of(ingot.run("engine", inputs)[0], expected) < 0.02
    buffers = ingot("inspect", "engine", "--target=sm_86")["plan"]["buffers"]
    assert {x["type"] for x in buffers if x["space"] == "arena"} == {"int8"}


def test_a_sensitive_layer_stays_in_16_bits(ingot, normal):
    """One feature of z is huge and has no effect, so codes lose all the others."""
    weights = {f"w{i}": normal(64, 64) / 8 for i in range(3)}
    weights["w1"][0] = 0
    inputs = {"x": normal(16, 64), "z": normal(16, 64)}
    inputs["z"][:, 0] = 1000
    write_samples(ingot, [inputs])
    build = ["build", ingot.save(LAYERS, **weights), "--quantize=int8", "--calibrate=samples"]
    report = ingot(*build, "-o", "engine")
    sites = report["calibration"]["activations"]
    assert [(x["name"], x["quantized"]) for x in sites] == [
        ("second", False),
        ("first + third", True),
    ]
    types = {x["name"]: x["type"] for x in ingot("inspect", "engine")["weights"]}
    assert (types["w0.codes"], types["w1"]) == ("int8", "float16")
    expected = inputs["x"] @ (weights["w0"] + weights["w2"]) + inputs["z"] @ weights["w1"]
    assert error_of(ingot.run("engine", inputs)[0], expected) < 0.02
    ingot.fails(2, "every layer is too sensitive", *build, "-o", "none", "--tolerance=0.001")


def test_pictures_are_fitted_and_normalized(ingot, normal):
    model = ingot.save(
        "m (float[1,3,8,8] x) => (float[] y) { y = Conv(x, w) }", w=normal(4, 3, 4, 4)
    )
    Image.new("RGB", (20, 30), (0, 255, 255)).save(ingot.folder / "a.png")
    build = ["build", model, "-o", "engine", "--quantize=int8", "--calibrate=*.png"]
    for flags in [["--mean=0.25", "--std=0.5"], ["--input-frame=x=fit=crop,mean=0.25,std=0.5"]]:
        (site,) = ingot(*build, *flags)["calibration"]["activations"]
        np.testing.assert_allclose([site["least"], site["most"]], [-0.5, 1.5], rtol=1e-5)


def test_bad_samples_are_refused(ingot, normal):
    model = ingot.save(LAYERS, **{f"w{i}": normal(64, 64) for i in range(3)})
    build = ["build", model, "-o", "engine", "--calibrate=samples"]
    write_samples(ingot, [{"x": normal(2, 64), "z": np.full((2, 64), np.nan)}])
    ingot.fails(2, "quantize to int8 or fp8", *build)
    ingot.fails(2, "sample 1 gives 'second' an infinity or a NaN", *build, "--quantize=int8")
    np.save(ingot.folder / "samples/1.npy", normal(2, 64))
    ingot.fails(3, "must be a .npz file", *build, "--quantize=int8")
