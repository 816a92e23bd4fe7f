import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
import torch

import ingot

TEXT = '<ir_version: 10, opset_import: ["": 18]> g (float[n] x) => (float[n] y) { y = %s(x) }'


def onnx_bytes(op):
    return onnx.parser.parse_model(TEXT % op).SerializeToString()


def right_answer(engine, x):
    return np.maximum(x @ engine.weight("w"), 0)


def engine_of(function, dtype, shape, **options):
    builder = ingot.Builder()
    builder.output("y", function(builder, builder.input("x", dtype, shape)))
    return builder.build(**options)


def endless_work():
    """A chain that takes seconds to plan and compile."""

    def chain(builder, x):
        for step in range(1500):
            x = builder.add("Softmax", x * (step + 1.5), axis=step % 2)
        return x

    return engine_of(chain, "float32", [8, 8])


def test_builds_loads_and_calls_in_three_lines(tmp_path):
    (tmp_path / "model.onnx").write_bytes(onnx_bytes("Neg"))
    ingot.build(tmp_path / "model.onnx").save(tmp_path / "model.ingot")
    model = ingot.load(tmp_path / "model.ingot")
    assert model(x=np.float32([1, -2]))["y"].tolist() == [-1, 2]


def test_importing_it_leaves_pytorch_alone(root):
    program = "import sys, ingot; print('torch' in sys.modules, ingot.__version__)"
    output = subprocess.check_output([sys.executable, "-c", program], cwd=root / "build/python")
    assert output.decode().split() == ["False", ingot.__version__]


def test_the_command_is_there(root):
    command = [sys.executable, "-m", "ingot", "operators"]
    assert b"MatMul" in subprocess.check_output(command, cwd=root / "build/python")


def test_an_engine_describes_itself_and_survives_copying(layer):
    assert layer.inputs == (ingot.Port("x", "float32", (None, 4)),)
    assert repr(layer) == "<ingot.Engine (x: float32[None, 4]) -> (y: float32[None, 3])>"
    assert pickle.loads(pickle.dumps(layer)).to_bytes() == layer.to_bytes()
    assert layer.plan("sm_86", shape={"x": (64, 4)})["steps"]


def test_outputs_belong_to_the_caller(layer, normal):
    model = ingot.load(layer, tf32=False)
    inputs = [normal(rows, 4) for rows in (2, 2, 0, 5)]
    outputs = [model(x)["y"] for x in inputs]
    del model
    for x, y in zip(inputs, outputs, strict=True):
        np.testing.assert_allclose(y, right_answer(layer, x), atol=1e-5, strict=True)


def test_takes_arrays_however_they_lie_in_memory(layer, normal):
    model = ingot.load(layer, tf32=False)
    x = normal(4, 4)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(4, 4)
    for view in (x.T, x[::-1], x[::2], np.broadcast_to(x[0], (3, 4)), x.astype(">f4"), unaligned):
        np.testing.assert_allclose(model(view)["y"], right_answer(layer, view), atol=1e-5)


@pytest.mark.parametrize(
    "dtype",
    [
        bool,
        np.int8,
        np.uint64,
        np.float16,
        np.float64,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.int4,
    ],
)
def test_types_come_back_as_they_went(dtype):
    model = ingot.load(engine_of(lambda builder, x: builder.add("Transpose", x), dtype, [2, 2]))
    x = np.array([[0, 1], [2, 3]]).astype(dtype)
    y = model(x)["y"]
    assert (y.dtype, y.tobytes()) == (x.dtype, x.T.tobytes())


def test_tensors_are_used_and_updated_in_place(device):
    model = ingot.load(
        engine_of(lambda _, x: x + 1, "float32", [8], alias={"y": "x"}), device=device
    )
    state = torch.zeros(8, device=device)
    assert [model(state)["y"] is state for _ in range(3)] == [True] * 3
    assert state.tolist() == [3] * 8
    with pytest.raises(ingot.ArgumentError, match="updated in place, so it must be dense"):
        model(torch.zeros(16, device=device)[::2])


def test_tensors_give_tensors_on_their_device(layer, device):
    model = ingot.load(layer, device=device, tf32=False)
    x = torch.randn(9, 4, device=device, requires_grad=True)
    for view in (x, x[::2], x.flatten()[1:5][None], x[:0], x.cpu()):
        y = model(view)["y"]
        assert y.device == view.device
        np.testing.assert_allclose(
            y.cpu(), right_answer(layer, view.detach().cpu().numpy()), atol=1e-5
        )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_works_on_the_callers_stream_without_waiting():
    model = ingot.load(engine_of(lambda _, x: x * 2, "float32", [8]), device="cuda")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x = torch.zeros(8, device="cuda")
        for _ in range(3):
            model(x)
        torch.cuda._sleep(10**9)
        y = model(x.fill_(4))["y"]
        assert not stream.query()
        assert y.tolist() == [8] * 8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cupy_arrays_are_used_in_place_on_their_stream(layer):
    cupy = pytest.importorskip("cupy")
    model = ingot.load(layer, device="cuda", tf32=False)
    counter = ingot.load(engine_of(lambda _, x: x + 1, "float32", [8], alias={"y": "x"}))
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.arange(36, dtype="float32").reshape(9, 4)
        for view in (x, x[::2], x.ravel()[1:5][None], x[:0]):
            y = model(view)["y"]
            np.testing.assert_allclose(y.get(), right_answer(layer, view.get()), atol=1e-4)
        state = cupy.zeros(8, "float32")
        assert counter(state)["y"] is state
        assert state.tolist() == [1] * 8


LOOK_UP = """
import numpy as np, ingot
builder = ingot.Builder()
builder.output("y", builder.add("Gather", np.float32([1, 2]), builder.input("x", "int64", [1])))
context = ingot.load(builder.build()).context()
context.set_input("x", np.int64([7]))
context._handle.enqueue()  # A call that does not wait, as on a GPU.
"""
EMBED = """
import torch, ingot.torch
fast = torch.compile(torch.nn.Embedding(2, 4).cuda(), backend=ingot.torch.backend)
with torch.no_grad():
    fast(torch.tensor([7]).cuda())
"""
NEVER_DESTROY = "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))"


@pytest.mark.parametrize(
    ("program", "reports"),
    [
        (LOOK_UP + NEVER_DESTROY, 1),
        (LOOK_UP + "del context", 1),
        (LOOK_UP + "try: context.wait()\nexcept ingot.Error: pass", 0),
        pytest.param(
            EMBED,
            1,
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
        ),
    ],
    ids=["alive at exit", "let go", "heard", "compiled"],
)
def test_a_fault_of_the_last_call_is_reported_once(program, reports, root):
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, cwd=root / "build/python", capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("out of range")) == (0, reports), result.stderr


def test_mistakes_say_what_is_wrong(layer, normal, tmp_path):
    model = ingot.load(layer)
    for kind, words, mistake in [
        (ingot.ArgumentError, "float64", lambda: model(np.zeros((1, 4)))),
        (ingot.ArgumentError, "'x' has not been given", model),
        (ingot.ArgumentError, "given twice", lambda: model(normal(1, 4), x=normal(1, 4))),
        (ingot.ArgumentError, "'z'", lambda: model(normal(1, 4), z=normal(1))),
        (ingot.ArgumentError, "complex64", lambda: model(np.zeros((1, 4), np.complex64))),
        (ingot.ArgumentError, "tf33", lambda: ingot.load(layer, tf33=True)),
        (ingot.FileError, "absent", lambda: ingot.load(tmp_path / "absent")),
        (ingot.UnsupportedError, "Frobnicate", lambda: ingot.build(onnx_bytes("Frobnicate"))),
    ]:
        with pytest.raises(kind, match=words):
            mistake()
    assert model(normal(1, 4))["y"].shape == (1, 3)


def test_the_builder_takes_branches():
    def magnitude(builder, x):
        builder.begin_graph()
        negated = builder.end_graph(-x)
        builder.begin_graph()
        same = builder.end_graph(x * 1)
        return builder.add("If", x < 0, then_branch=negated, else_branch=same)

    model = ingot.load(engine_of(magnitude, "int32", []))
    assert [model(np.int32(x))["y"] for x in (-3, 4)] == [3, 4]


def test_a_refit_changes_the_weights(layer):
    model = ingot.load(layer)
    model.refit({"w": torch.ones(4, 3)})
    assert model(np.ones((1, 4), np.float32))["y"].tolist() == [[4, 4, 4]]
    assert model.needs({"x": (1, 4)}).weights > 0


def test_a_branch_that_the_shapes_rule_out_needs_no_memory():
    text = """<ir_version: 10, opset_import: ["": 18]> g (float[1, n] x) => (float[] y)
        <int64 few = {2000}> {
        count = Size(x)  is_short = Less(count, few)
        y = If(is_short) <
            then_branch = t () => (float[] a) {
                column = Transpose(x)  all = MatMul(column, x)  p = Softmax(all)
                square = MatMul(p, p)  a = MatMul(x, square) },
            else_branch = e () => (float[] b) { b = Neg(x) }> }"""
    model = ingot.load(ingot.build(onnx.parser.parse_model(text).SerializeToString()))
    assert model.needs({"x": (1, 1000)}).scratch >= 4 * 1000**2
    assert model.needs({"x": (1, 200_000)}).scratch < 1 << 20


def test_a_child_forked_just_after_an_inference_exits(root):
    program = """
import os, signal, sys, numpy as np, ingot
builder = ingot.Builder()
builder.output("y", builder.add("Exp", builder.input("x", "float32", [1 << 20])))
engine, x = builder.build(), np.ones(1 << 20, np.float32)
model = ingot.load(engine, device="cpu", threads=2)
for _ in range(8):
    model(x)
    if os.fork() == 0:
        signal.alarm(20)
        ingot.load(engine, device="cpu", threads=2)(x)
        sys.exit()
    assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], cwd=root / "build/python", check=True)


def test_kernels_are_kept_in_the_cache(layer, tmp_path):
    def compiled(**options):
        return ingot.load(layer, **options).runtime.describe()["kernels_compiled"]

    file = tmp_path / "kernels.sqlite"
    assert compiled(cache=file) > 0 and compiled(cache=file) == 0
    cache = ingot.CacheFile(file)
    assert cache.warm(layer, target=["sm_86"])["targets"][0]["target"] == "sm_86"
    cache.clear()
    assert cache.describe()["entries"] == 0


def test_a_context_profiles_times_and_verifies(layer, normal):
    context = ingot.load(layer).context(specialize="eager")
    y = context(normal(16, 4))["y"]
    assert any(
        "rectify" in kernel.origins and kernel.milliseconds > 0 for kernel in context.profile()
    )
    context.tune(candidates=2)
    assert context.bench(rounds=1)["median_ms"] > 0
    assert context.verify()["ok"] and not context.verify({"y": y + 1})["ok"]


def test_a_capture_replays(root, tmp_path):
    with ingot.capture(tmp_path / "trace", data=True):
        ingot.load(ingot.build(onnx_bytes("Exp")))(np.float32([1, 2]))
    replay = [root / "build/bin/ingot", "replay", tmp_path / "trace"]
    assert subprocess.run(replay).returncode == 0
    assert b"context_enqueue" in subprocess.check_output([*replay, "--list"])


@pytest.mark.parametrize("allows", [False, True])
def test_a_capture_from_outside_has_what_is_in_memory_only_if_allowed(allows, root, tmp_path):
    program = f"""
import numpy as np, ingot
if {allows}: ingot.allow_capture()
builder = ingot.Builder()
w = builder.constant("w", np.arange(100, 164, dtype=np.float32))
builder.output("y", builder.input("x", "float32", [64]) * w)
ingot.load(builder.build())(np.arange(200, 264, dtype=np.float32))
"""
    capture = {"INGOT_CAPTURE": str(tmp_path), "INGOT_CAPTURE_OPTIONS": "data=true"}
    command = [sys.executable, "-c", program]
    subprocess.run(command, cwd=root / "build/python", env=os.environ | capture, check=True)
    trace = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"context_enqueue" in trace
    for start in (100, 200):
        assert (np.arange(start, start + 64, dtype=np.float32).tobytes() in trace) == allows


def test_each_context_draws_a_seed_unless_it_is_given_one():
    noise = engine_of(lambda builder, x: builder.add("RandomNormalLike", x), "float32", [16])
    model = ingot.load(noise)

    def draw(**options):
        return model.context(**options)(np.zeros(16, np.float32))["y"].tolist()

    assert draw(seed=7) == draw(seed=7) != draw(seed=8)
    assert draw() != draw()


def test_a_trace_reduces_with_the_weights_that_the_model_had(root, tmp_path):
    with ingot.capture(tmp_path / "trace", data=True):
        builder = ingot.Builder()
        x = builder.input("x", "float32", [16])
        places = builder.add("Cast", x * builder.placeholder("w", "float32", [16]), to=7)
        builder.output("y", builder.add("Neg", builder.add("Gather", x, places, name="pick")))
        model = ingot.load(builder.build().refit({"w": np.zeros(16, np.float32)}), device="cpu")
        model.refit({"w": np.full(16, 1e6, np.float32)})
        with pytest.raises(ingot.Error, match="out of range"):
            model(np.ones(16, np.float32))
    command = [root / "build/bin/ingot", "replay", "trace", "--reduce", "-o", "small"]
    assert "1 of 4 layers" in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_cancelling_while_weights_are_recorded_leaves_the_capture_on(tmp_path, normal):
    model = onnx.load_from_string(onnx_bytes("Exp"))
    weights = [onnx.numpy_helper.from_array(normal(1 << 16), f"w{i}") for i in range(32)]
    model.graph.initializer.extend(weights)
    answers = [False]

    def refuse_once(*_):
        time.sleep(0.01)  # The next report is then due at once.
        is_recording = any(tmp_path.glob("trace/blobs/*"))
        return answers.pop() if is_recording and answers else True

    with ingot.capture(tmp_path / "trace"):
        with ingot.progress(refuse_once), pytest.raises(ingot.CancelledError):
            ingot.build(model.SerializeToString())
        ingot.build(onnx_bytes("Erf"))
    log = (tmp_path / "trace/1.jsonl").read_text()
    assert '"status":"cancelled"' in log and '"op":"Erf"' in log


def test_threads_share_a_model(layer, normal):
    model = ingot.load(layer, tf32=False)
    inputs = [normal(1 + i % 7, 4) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(inputs, pool.map(model, inputs), strict=True):
            np.testing.assert_allclose(outputs["y"], right_answer(layer, x), atol=1e-5)


def test_progress_can_cancel_and_raise(layer):
    with ingot.progress(lambda *_: False), pytest.raises(ingot.CancelledError):
        ingot.load(layer, cache="")
    with ingot.progress(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        ingot.load(layer, cache="")


def test_ctrl_c_stops_a_load_which_leaves_the_gil_to_others():
    engine = endless_work()
    # A shell's background jobs start with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread needs the GIL to send the signal.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        ingot.load(engine, cache="", compile_threads=1)
    assert time.monotonic() - start < 2
