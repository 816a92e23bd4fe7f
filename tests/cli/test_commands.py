import subprocess

import numpy as np
import onnx
import pytest

DENSE = """g (float[rows, 3] x) => (float[rows, 2] y) <float[3, 2] w = {1, -1, 2, 0, 0, 3}>
           { p = MatMul(x, w)  y = Relu(p) }"""
X = np.array([[1, 2, 3], [4, -5, 1]], np.float32)
Y = [[5, 8], [0, 0]]


@pytest.mark.slow
def test_builds_the_same_bytes_twice_and_without_the_runtime(ingot, root):
    ingot("build", ingot.save(DENSE), "-o", "first")
    (ingot.folder / "模型 folder").mkdir()
    ingot.program = root / "build-aot/bin/ingot"
    ingot("build", ingot.save(DENSE, "模型 folder/other.onnx"), "-o", "second")
    assert (ingot.folder / "first").read_bytes() == (ingot.folder / "second").read_bytes()


def test_the_library_exports_only_the_c_abi_and_needs_no_cuda(root):
    def output(*command):
        return subprocess.check_output([*command, root / "build/lib/libingot.so"], text=True)

    symbols = output("nm", "-D", "--defined-only", "-j").split()
    assert "ingot_version" in symbols and all(name.startswith("ingot_") for name in symbols)
    assert not any(name in output("objdump", "-p") for name in ["cuda", "nvrtc", "LLVM", "sqlite"])


def test_opens_engine_format_version_1(ingot, root):
    engine = root / "tests/formats/engine_v1.ingot"
    report = ingot("inspect", engine)
    assert (report["metadata"], report["aliases"]) == ({"kind": "test"}, {"present": "past"})
    inputs = dict(np.load(engine.with_suffix(".npz")))
    expected = [inputs.pop(output["name"]) for output in report["outputs"]]
    for actual, wanted in zip(ingot.run(engine, inputs, "--no-tf32"), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5, strict=True)


def test_reads_external_data(ingot):
    model = onnx.load(ingot.folder / ingot.save(DENSE))
    weight = model.graph.initializer[0]
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), "w"))
    options = {"save_as_external_data": True, "location": "w.data", "size_threshold": 0}
    onnx.save(model, ingot.folder / "apart.onnx", **options)
    np.testing.assert_array_equal(ingot.run("apart.onnx", {"x": X}), [Y])
    (ingot.folder / "w.data").write_bytes(b"short")
    ingot.fails(3, "w.data", "build", "apart.onnx", "-o", "engine")


@pytest.mark.parametrize("x", [X, X.astype(">f4"), np.asfortranarray(X)], ids=["C", "big", "F"])
def test_reads_npy_in_any_order(ingot, x):
    np.save(ingot.folder / "x.npy", x)
    ingot("run", ingot.save(DENSE), "--input-dir", ".", "--output-dir", "out")
    np.testing.assert_array_equal(np.load(ingot.folder / "out/y.npy"), Y)


def test_reads_raw_bytes_once_their_shape_is_given(ingot):
    X.tofile(ingot.folder / "x.bin")
    model = ingot.save(DENSE)
    ingot.fails(2, "--shape x=", "run", model, "--input=x=x.bin")
    ingot.fails(2, "takes 36 bytes", "run", model, "--input=x=x.bin", "--shape=x=3x3")
    np.testing.assert_array_equal(ingot.run(model, {}, "--input=x=x.bin", "--shape=x=2x3"), [Y])


def test_takes_several_aliases_with_one_star_each(ingot):
    model = ingot.save("""g (float[2] a, float[2] old_b) => (float[2] c, float[2] new_b)
                          { c = Neg(a)  new_b = Abs(old_b) }""")
    report = ingot("build", "--alias", "c=a", "--alias", "new_*=old_*", model, "-o", "engine")
    assert report["aliases"] == {"c": "a", "new_b": "old_b"}
    ingot.fails(2, "only one", "build", model, "-o", "other", "--alias=*_*=old_*")


def test_takes_any_names(ingot):
    model = onnx.load(ingot.folder / ingot.save(DENSE))
    model.graph.input[0].name = model.graph.node[0].input[0] = "scope/输入 = x:0"
    model.graph.output[0].name = model.graph.node[1].output[0] = "../y"
    np.testing.assert_array_equal(ingot.run(ingot.save(model), {"scope/输入 = x:0": X}), [Y])


def test_a_seed_repeats_the_draws(ingot):
    model = ingot.save("g (float[2, 3] x) => (float[2, 3] y) { y = RandomNormalLike(x) }")
    first, again, other = (ingot.run(model, {"x": X}, f"--seed={n}")[0] for n in [7, 7, 8])
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    ingot.run(model, {"x": X}, "--seed=7")
    assert ingot("verify", model, "--seed=7", "--expected-dir=out")["ok"]


def test_a_second_start_compiles_nothing(ingot):
    command = ["run", ingot.save(DENSE), *ingot.input_flags({"x": X})]
    cold, warm = (ingot(*command, "--cache=kernels") for _ in range(2))
    assert cold["kernels_compiled"] == warm["kernels_cached"] > 0
    assert cold["kernels_cached"] == warm["kernels_compiled"] == 0
    assert ingot(*command, "--no-cache")["kernels_cached"] == 0
    assert warm["kernels"] == 1 and warm["startup_ms"] > 0 and warm["device_bytes"] > 0


def test_times_an_engine_without_weights(ingot):
    assert ingot("build", ingot.save(DENSE), "-o", "bare", "--strip-weights")["stripped"]
    ingot.fails(2, "without its weights", "bench", "bare", "--shape=x=4x3")
    ingot.fails(2, "--shape x=", "bench", "bare", "--random-weights")
    report = ingot("bench", "bare", "--random-weights", "--shape=x=4x3", "--per-kernel", "--tune")
    assert report["median_ms"] > 0
    assert [step["family"] for step in report["steps"] if step["us"] > 0] == ["matmul"]


def test_inspects_a_plan_without_a_gpu(ingot):
    ingot("build", ingot.save(DENSE), "-o", "engine", "--shape=x=64x3")
    report = ingot("inspect", "engine", "--target=sm_86", "--source")
    assert report["outputs"][0]["shape"] == [64, 2] and report["weights"][0]["name"] == "w"
    product = report["plan"]["steps"][-1]
    assert product["origins"] == ["p", "y"] and "matmul<Config" in product["source"]
    assert "matmul" in ingot.attempt("inspect", "engine", "--graph", "--target=sm_75").stdout


def test_doctor_says_what_is_missing(ingot, monkeypatch):
    monkeypatch.setenv("INGOT_NVRTC", str(ingot.folder))
    checks = {check["name"]: check for check in ingot("doctor", "--device=cpu")["checks"]}
    assert checks["cpu"]["ok"] and checks["cache"]["ok"]
    assert not checks["nvrtc"]["ok"] and "scripts/setup" in checks["nvrtc"]["detail"]
    assert ingot.attempt("doctor", "--device=cuda:99").returncode == 4


def test_refuses_an_unsupported_operator(ingot):
    model = ingot.save('g (float[2] x) => (float[2] y) { ["odd one"] y = Mystery(x) }')
    ingot.fails(3, "Mystery 'odd one'", "build", model, "-o", "engine")


def test_refuses_inputs_that_do_not_fit(ingot):
    def fails(words, x):
        flags = list(ingot.input_flags({"x": x}))
        ingot.fails(2, words, "run", ingot.save(DENSE), *flags, "--output-dir=out")

    fails("[rows, 3], but was given [3, 2]", X.T)
    fails("1e+300 at [0, 0], which does not fit the float32 of 'x'", X.astype(float) * 1e300)
    ingot.fails(2, "'x' is missing", "run", "model.onnx")
    ingot.fails(3, "nothing.npy", "run", "model.onnx", "--input=x=nothing.npy")


def test_refuses_wrong_usage(ingot):
    model = ingot.save(DENSE)
    ingot.fails(2, "unknown command", "forge")
    ingot.fails(2, "--output", "build", model)
    ingot.fails(2, "which this command reads", "build", model, "-o", model)
    ingot.fails(2, "NAME=1x3x224x224", "build", model, "-o", "engine", "--shape=x=2,3")
    ingot.fails(2, "sm_75", "inspect", model, "--target=sm_61")
    ingot.fails(2, "unknown device", "bench", model, "--shape=x=1x3", "--device=tpu")
    ingot.fails(4, "cannot write", "build", model, "-o", "no/such/folder")
    ingot.fails(4, "", "bench", model, "--shape=x=1x3", "--device=cuda:99")


def test_refuses_damaged_files(ingot):
    ingot("build", ingot.save(DENSE), "-o", "engine")
    np.save(ingot.folder / "x.npy", X)
    for name, command in {
        "model.onnx": ["build", "model.onnx", "-o", "other"],
        "x.npy": ["run", "engine", "--input-dir=."],
        "engine": ["inspect", "engine"],
    }.items():
        whole = (ingot.folder / name).read_bytes()
        for contents in [b"", whole[:9], whole[: len(whole) // 2], whole[:-1], b"<html>" + whole]:
            (ingot.folder / name).write_bytes(contents)
            ingot.fails(3, name, *command)


@pytest.mark.slow
def test_no_change_to_a_model_crashes_the_compiler(ingot):
    whole = (ingot.folder / ingot.save(DENSE)).read_bytes()
    for place in range(len(whole)):
        for byte in [0x00, 0x7F, 0xFF]:
            changed = whole[:place] + bytes([byte]) + whole[place + 1 :]
            (ingot.folder / "model.onnx").write_bytes(changed)
            result = ingot.attempt("build", "model.onnx", "-o", "engine")
            assert result.returncode in (0, 3), (place, byte, result.stderr)
