"""Tensors as NumPy saves them, and files for inputs that have an initializer."""

import numpy as np
import onnxruntime
import pytest

PAIR = "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"


def identity(ingot, kind):
    return ingot.save(f"g ({kind}[n, m] x) => ({kind}[n, m] y) {{ y = Identity(x) }}")


@pytest.mark.parametrize(
    ("x", "kind", "expected"),
    [
        (np.float64([0.1, np.inf, np.nan, 1e-60]), "float", np.float32),
        (np.float32([0.1, -65504, -np.inf]), "float16", np.float16),
        (np.int32([-(2**31), 7]), "int64", np.int64),
        (np.int64([2**31 - 1, -1]), "int32", np.int32),
        (np.float64([3, -0.0]), "int64", np.int64),
        (np.int64([0, 1]), "bool", np.bool_),
        (np.array([True, False]), "int64", np.int64),
        (np.int64([3, -4]), "float", np.float32),
    ],
)
def test_converts_the_type(ingot, x, kind, expected):
    np.save(ingot.folder / "x.npy", x[None])
    for flag in ["--input=x=x.npy", "--input-dir=."]:
        (y,) = ingot.run(identity(ingot, kind), {}, flag)
        np.testing.assert_array_equal(y, x[None].astype(expected), strict=True)


@pytest.mark.parametrize(
    ("value", "kind", "words"),
    [
        (np.float64(1e300), "float", "1e+300"),
        (np.float32(70000), "float16", "70000"),
        (np.float32(1000), "float8e4m3fn", "1000"),
        (np.int64(2**53 + 1), "int32", "9007199254740993"),
        (np.int64(-1), "uint64", "-1"),
        (np.int64(2049), "float16", "2049"),
        (np.int8(8), "int4", "8"),
        (np.int64(2), "bool", "2"),
        (np.float64(0.5), "int64", "0.5"),
        (np.float64(np.nan), "int64", "nan"),
        (np.float64(2**63), "int64", "9.223372036854776e+18"),
    ],
)
def test_names_a_value_that_does_not_fit(ingot, value, kind, words):
    (x := np.zeros((3, 30000), value.dtype))[2, 29999] = value
    np.save(ingot.folder / "x.npy", x)
    message = f"'x.npy' has {words} at [2, 29999], which does not fit"
    ingot.fails(2, message, "run", identity(ingot, kind), "--input=x=x.npy")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reads_npz(ingot, save):
    save(ingot.folder / "all.npz", b=[1.0, 2.0], a=[10, 30], y=[9.0, 28.0])
    save(ingot.folder / "only.npz", [5.0, 5.0])
    model = ingot.save(PAIR)
    for flags in [
        ["--input=all.npz"],
        ["--input-dir=all.npz"],
        ["--input=a=all.npz", "--input=b=all.npz"],
    ]:
        np.testing.assert_array_equal(ingot.run(model, {}, *flags), [[9, 28]])
    flags = ["--input-dir=all.npz", "--input=b=only.npz"]
    np.testing.assert_array_equal(ingot.run(model, {}, *flags), [[5, 25]])
    assert ingot("verify", model, "--input-dir=all.npz", "--expected-dir=all.npz")["ok"]
    ingot.fails(3, "no array 'a', only arr_0", "run", model, "--input-dir=only.npz")


def test_refuses_a_damaged_npz(ingot):
    np.savez(path := ingot.folder / "x.npz", x=np.float32([[1, 2]]))
    whole = path.read_bytes()
    model = identity(ingot, "float")
    for contents in [b"", whole[:-30], whole.replace(np.float32(2).tobytes(), bytes(4))]:
        path.write_bytes(contents)
        ingot.fails(3, "numpy.savez", "run", model, "--input=x=x.npz")


def test_finds_the_names_that_windows_writes(ingot):
    model = ingot.save('g (float[1] "in:0") => (float[1] y) { y = Neg("in:0") }')
    np.save(ingot.folder / "in%3A0.npy", [2.0])
    np.testing.assert_array_equal(ingot.run(model, {}, "--input-dir=."), [[-2]])


@pytest.fixture
def defaults(ingot, normal):
    """Files that differ from the initializers, and the result that ONNX Runtime has for any."""
    ingot.save(
        """g (float[40, 30] x, float[40, 30] table, float[30] gain, float bias, int64[k] axes)
           => (float[] y) {
            a = Mul(x, table)  b = Mul(a, gain)  c = Add(b, bias)  y = ReduceMax(c, axes) }""",
        table=normal(40, 30),
        gain=normal(30),
        bias=np.array(1, np.float32),
        axes=np.int64([0]),
    )
    values = {"x": normal(40, 30), "table": normal(40, 30), "gain": normal(30)}
    values |= {"bias": np.array(0.1, np.float32), "axes": np.int64([0, 1])}

    def give(*names):
        (ingot.folder / "in").mkdir()
        for name in ["x", *names]:
            np.save(ingot.folder / f"in/{name}.npy", values[name])
        session = onnxruntime.InferenceSession(ingot.folder / "model.onnx")
        return session.run(None, {name: values[name] for name in ["x", *names]})

    return give


@pytest.mark.parametrize("name", ["table", "gain", "bias", "axes"])
def test_a_file_overrides_an_initializer(ingot, defaults, name):
    expected = defaults(name)
    for flags in [["--input-dir=in"], ["--input=x=in/x.npy", f"--input={name}=in/{name}.npy"]]:
        np.testing.assert_allclose(ingot.run("model.onnx", {}, *flags), expected, 1e-6, strict=True)
    np.save(ingot.folder / "y.npy", expected[0])
    assert ingot("verify", "model.onnx", "--input-dir=in", "--expected-dir=.")["ok"]


@pytest.mark.parametrize("name", ["table", "bias"])
def test_an_engine_refuses_such_a_file_unless_it_kept_the_input(ingot, defaults, name):
    expected = defaults(name)
    ingot("build", "model.onnx", "-o", "engine")
    for flag in ["--input-dir=in", f"--input={name}=in/{name}.npy"]:
        ingot.fails(2, f"--keep-input {name}", "run", "engine", "--input=x=in/x.npy", flag)
    ingot("build", "model.onnx", "-o", "engine", f"--keep-input={name}")
    np.testing.assert_allclose(ingot.run("engine", {}, "--input-dir=in"), expected, 1e-6)


def test_such_a_file_must_have_the_inputs_shape(ingot, defaults):
    defaults()
    np.save(ingot.folder / "in/gain.npy", [1.0])
    ingot.fails(2, "'gain' is [30], and cannot be [1]", "run", "model.onnx", "--input-dir=in")
    ingot.fails(2, "no input 'x' that has", "build", "model.onnx", "-o", "e", "--keep-input=x")
