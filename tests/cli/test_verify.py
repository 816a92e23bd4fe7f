import json

import numpy as np
import pytest

LAYERS = """g (float[n, 32] x) => (float[] y) <float small = {1e-6}> {
    first = MatMul(x, u)  r = Relu(first)  second = MatMul(r, v)  s = Mul(second, small)
    y = Softmax(s) }"""


def verdict(ingot, *arguments):
    result = ingot.attempt("verify", *arguments, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0 if report["ok"] else 1, "")
    return report


@pytest.fixture
def model(ingot, normal):
    return ingot.save(LAYERS, u=normal(32, 32), v=normal(32, 32) * 1e4)


@pytest.mark.parametrize("reference", ["cpu", "interpreter"])
def test_passes_what_is_right(ingot, model, reference):
    report = verdict(ingot, model, "--shape=x=5x32", f"--reference={reference}")
    assert report["ok"] and report["reference"] == reference


def test_names_the_node_that_overflows(ingot, normal):
    layers = LAYERS.replace("s = Mul(second,", "third = MatMul(second, w)  s = Mul(third,")
    model = ingot.save(layers, u=normal(32, 32), v=normal(32, 32) * 1e4, w=normal(32, 32) / 100)
    ingot("build", model, "-o", "engine", "--precision=fp16")
    kernel = verdict(ingot, "engine", "--shape=x=5x32")["kernel"]
    assert kernel["overflows"] and kernel["origins"] == ["second"]
    assert "second" in ingot.attempt("verify", "engine", "--shape=x=5x32").stdout
    ingot("build", model, "-o", "engine", "--precision=fp16", "--keep-fp32=*d")
    assert verdict(ingot, "engine", "--shape=x=5x32")["ok"]


def test_names_the_first_kernel_beyond_the_tolerance(ingot, normal):
    ingot(
        "build",
        ingot.save(LAYERS, u=normal(32, 32), v=normal(32, 32) * 1e3),
        "-o",
        "engine",
        "--precision=bf16",
    )
    (y,) = ingot.run("model.onnx", {"x": (x := normal(5, 32))}, "--no-tf32")
    flags = [*ingot.input_flags({"x": x}), "--expected-dir=out"]
    assert verdict(ingot, "engine", *flags)["ok"]
    report = verdict(ingot, "engine", *flags, "--tolerance=1e-5")
    assert not report["ok"] and not report["kernel"]["overflows"]
    assert report["outputs"][0]["error"] == pytest.approx(
        np.linalg.norm(ingot.run("engine", {"x": x})[0] - y) / np.linalg.norm(y), rel=1e-3
    )


def test_follows_a_loop(ingot):
    model = ingot.save("""g (float16[2] x) => (float16[] y) <int64 trips = {30}> {
        y = Loop(trips, "", x) <body = b (int64 i, bool c, float16[] v) => (bool c, float16[] twice)
            { twice = Add(v, v) }> }""")
    kernel = verdict(ingot, model)["kernel"]
    assert kernel["overflows"] and "twice" in kernel["origins"]


def test_refuses_an_unknown_reference(ingot, model):
    ingot.fails(2, "cpu or interpreter", "verify", model, "--shape=x=5x32", "--reference=gpu")


def test_blames_no_kernel_for_expected_outputs_that_are_wrong(ingot):
    model = ingot.save("g (float[2] x) => (float[2] y, float[2] z) { y = Neg(x)  z = Abs(x) }")
    for name in "xyz":
        np.save(ingot.folder / f"{name}.npy", np.float32([1, 2]))
    flags = [model, "--input-dir=.", "--expected-dir=."]
    assert "kernel" not in verdict(ingot, *flags)
    assert ingot.attempt("verify", *flags).stdout.splitlines()[1:] == [
        "NO  y has an error of 2",
        "ok  z is the same",
        "every kernel agrees with the reference: check that the expected outputs are of this model "
        "and these inputs",
    ]


def test_an_overflow_on_both_sides_is_no_error_of_0(ingot):
    model = ingot.save("g (float16[1] x) => (float16[1] y) { y = Mul(x, x) }")
    result = ingot.attempt("verify", model, *ingot.input_flags({"x": np.float16([300])}))
    assert result.returncode == 1 and "overflows" in result.stdout
    assert "error of 0" not in result.stdout
