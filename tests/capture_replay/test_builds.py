"""Builds that were captured from the command line, repeated and rewritten."""

import json
import os
import subprocess
import time

import numpy as np
import onnx
import pytest

FLOW = """g (int64 trips, bool flag, float[n, 4] x) => (float[] y, float[] each, float[] same) {
    y, each = Loop(trips, "", x) <body = b (int64 i, bool c, float[] v)
                                        => (bool c, float[] u, float[] u) {
        u = If(flag) <then_branch = t () => (float[] p) { p = MatMul(v, w) },
                      else_branch = e () => (float[] q) <float k = {-2}> {
                          a = Mul(v, k)  q = LeakyRelu<alpha = 0.3>(a) }> }>
    same = Identity(x) }"""
AWKWARD = ['quo"te\\', "new\nline */ ??/ %s {}", "naïve\x017", ')"']


@pytest.fixture
def flow(ingot, normal):
    """If and Loop, with names that would break a careless writer of C++ or JSON."""
    model = onnx.load(ingot.folder / ingot.save(FLOW, w=normal(4, 4) / 2))
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(40), AWKWARD[0]))
    model.graph.node.extend(
        [
            onnx.helper.make_node("Elu", [AWKWARD[0]], [AWKWARD[1]], AWKWARD[2], alpha=0.1),
            onnx.helper.make_node("Neg", [AWKWARD[1]], [AWKWARD[3]], "not UTF-8: @@"),
        ]
    )
    model.graph.output.append(onnx.helper.make_tensor_value_info(AWKWARD[3], 1, [40]))
    onnx.helper.set_model_props(model, {AWKWARD[1]: AWKWARD[0]})
    (ingot.folder / "model.onnx").write_bytes(model.SerializeToString().replace(b"@@", b"\xff\xfe"))
    return ingot.folder / "model.onnx"


@pytest.mark.slow
def test_branches_and_loops_give_the_same_bytes(check_same_bytes, flow):
    check_same_bytes(flow, "--precision=fp16", "--profile=x=1x4:2x4:9x4")


@pytest.mark.slow
def test_minilm_gives_the_same_bytes(ingot, check_same_bytes, minilm):
    (ingot.folder / "model.onnx").symlink_to(minilm / "model.onnx")
    check_same_bytes(ingot.folder / "model.onnx")


def test_the_model_that_it_writes_computes_the_same(ingot, capture, normal):
    capture("build", ingot.save(FLOW, w=normal(4, 4)), "-o", "engine")
    assert ingot("replay", "trace", "--onnx=again.onnx")["written"] == ["again.onnx"]
    onnx.checker.check_model(ingot.folder / "again.onnx")
    for flag in (True, False):
        inputs = {"trips": np.int64(2), "flag": flag, "x": normal(3, 4)}
        ingot.agrees("again.onnx", inputs)
        ingot.gives("again.onnx", inputs, *ingot.run("engine", inputs, "--no-tf32"))


def test_a_trace_without_weights_holds_no_quantized_ones(ingot, capture, normal):
    w = np.clip(normal(2, 40) * 40, -127, 127).round()
    w[:, 0] = 127  # So the codes are the weights.
    graph = "g (float[1, 40] x) => (float[1, 2] y) { y = Gemm<transB = 1>(x, w) }"
    ingot("build", ingot.save(graph, w=w), "-o", "engine", "--quantize=int8")
    codes = w.astype(np.int8).tobytes()
    assert codes in (ingot.folder / "engine").read_bytes()
    capture("run", "engine", *ingot.input_flags({"x": normal(1, 40)}), options="weights=false")
    assert not any(codes in blob.read_bytes() for blob in (ingot.folder / "trace/blobs").iterdir())
    ingot("replay", "trace")


def test_a_trace_without_weights_holds_none_of_their_bytes(ingot, capture, normal):
    secrets = {name: normal(9) for name in ("w", "tensor", "floats")}
    model = onnx.load(
        ingot.folder
        / ingot.save(
            "g (float[9] x) => (float[9] y) { a = Sum(x, w, tensor, floats)  y = Mul(a, few) }",
            w=secrets["w"],
            few=np.float32([3.25]),
        )
    )
    tensor = onnx.numpy_helper.from_array(secrets["tensor"])
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["tensor"], value=tensor))
    floats = secrets["floats"].tolist()
    model.graph.node.insert(
        0, onnx.helper.make_node("Constant", [], ["floats"], value_floats=floats)
    )
    capture("build", ingot.save(model), "-o", "engine", options="weights=false")
    capture("refit", "engine", "--weights=model.onnx", "-o", "other", options="weights=false")
    files = [path for path in (ingot.folder / "trace").rglob("*") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files)
    for value in np.concatenate(list(secrets.values())):
        assert (
            value.tobytes() not in everything and repr(float(value))[:8].encode() not in everything
        )
    assert b"3.25" in everything

    for name in ("first", "second"):
        assert "seeded random" in ingot("replay", "trace", "-o", name)["notes"][0]
    assert (ingot.folder / "first").read_bytes() == (ingot.folder / "second").read_bytes()
    assert np.all(ingot.run("first", {"x": np.zeros(9, np.float32)})[0] != 0)


def test_a_failing_build_fails_at_the_same_call(ingot, capture, chain):
    error = capture("build", chain(20, {11: "Add(@, three)"}), "-o", "engine", code=3).stderr
    (ingot.folder / "model.onnx").unlink()
    [failure] = ingot("replay", "trace")["failures"]
    assert failure["function"] == "builder_add_layer" and failure["what"] in error
    calls = ingot("replay", "trace", "--list")["calls"]
    assert [call["subject"] for call in calls if call["call"] == failure["call"]] == [
        "builder1 Add 'v12'"
    ]
    assert ingot("replay", "trace", f"--stop={failure['call'] - 1}")["failures"] == []


def test_a_model_that_cannot_be_read_fails_in_the_same_words(ingot, capture, chain):
    model = ingot.folder / chain(20)
    model.write_bytes(model.read_bytes()[:-30])
    error = capture("build", model, "-o", "engine", code=3).stderr
    model.unlink()
    assert error.endswith(f"\nerror: {ingot('replay', 'trace')['failures'][0]['what']}\n")


def test_a_killed_build_replays_up_to_there(ingot, chain):
    command = [ingot.program, "build", chain(30000), "-o", "engine"]
    log = ingot.folder / "trace/1.jsonl"
    with subprocess.Popen(
        command, cwd=ingot.folder, env=os.environ | {"INGOT_CAPTURE": "trace"}
    ) as build:
        while build.poll() is None and not (log.exists() and log.stat().st_size > 50_000):
            time.sleep(0.001)
        build.kill()
    assert not (ingot.folder / "engine").exists()
    with log.open("a") as file:
        file.write('{"call":99999999,"thr')
    calls = ingot("replay", "trace", "--list")["calls"]
    report = ingot("replay", "trace")
    assert report["differences"] == 0 and report["repeated"] == len(calls) - 1 > 200


def test_large_weights_give_the_engine_that_a_plain_build_does(ingot, capture, normal):
    model = ingot.save(
        "g (float[1,256] x) => (float[] y) { a = MatMul(x, u) b = MatMul(a, v) y = MatMul(b, w) }",
        u=normal(256, 256),
        v=normal(256, 256),
        w=normal(256, 512),
    )
    ingot("build", model, "-o", "plain")
    capture("build", model, "-o", "captured")
    assert ingot("replay", "trace", "-o", "replayed")["differences"] == 0
    engines = {(ingot.folder / name).read_bytes() for name in ["plain", "captured", "replayed"]}
    assert len(engines) == 1


def test_processes_share_a_trace_and_its_blobs(ingot, normal):
    ingot.save(FLOW, w=normal(4, 4))
    environment = os.environ | {"INGOT_CAPTURE": "trace"}
    command = [ingot.program, "build", "model.onnx", "-o"]
    builds = [
        subprocess.Popen([*command, str(i)], cwd=ingot.folder, env=environment) for i in range(4)
    ]
    assert [build.wait() for build in builds] == [0] * 4
    assert len(list(ingot.folder.glob("trace/blobs/" + "?" * 32))) == 1
    whole = ingot("replay", "trace")
    assert whole["differences"] == 0
    assert ingot("replay", "trace", "--stop=2:9999")["repeated"] * 2 == whole["repeated"]


def test_an_edited_trace_shows_the_first_call_that_differs(ingot, capture, chain, edit):
    capture("build", chain(4), "-o", "engine")
    edit('"Sigmoid"', op="Neg")
    result = ingot.attempt("replay", "trace", "-o", "edited", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["first_difference"]["function"] == "builder_build"
    x = np.float32([1, 2, 3, 4])
    ingot.gives("edited", {"x": x}, -(np.tanh(x) + x) / 2, tolerance=1e-6)


@pytest.mark.slow
def test_a_build_server_repeats_the_builds(ingot, capture, chain, root):
    capture("bench", chain(4), "--device=cpu")
    ingot.program = root / "build-aot/bin/ingot"
    report = ingot("replay", "trace", "-o", "engine")
    assert report["differences"] == 0 and "only builds" in report["notes"][0]


def test_a_trace_that_cannot_be_written_fails_no_build(ingot, capture, chain):
    (ingot.folder / "trace").write_text("a file")
    assert "the capture ends here" in capture("build", chain(4), "-o", "engine").stderr
    assert (ingot.folder / "engine").exists()
