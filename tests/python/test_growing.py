"""Exports whose cache grows with each step, run in place."""

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot

HEADER = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
PORTS = """g (float[1, n, 32] x, int64[1, total] mask, float[1, 2, p, 16] past_k,
              float[1, 2, p, 16] past_v) => (float[] y, float[] present_k, float[] present_v)"""
BODIES = {
    "concat": """<int64[4] split = {0, 0, 2, 16}> {
        rows = Reshape(x, split)
        q = Transpose<perm = [0, 2, 1, 3]>(rows)
        v = Sin(q)
        present_k = Concat<axis = 2>(past_k, q)
        present_v = Concat<axis = 2>(past_v, v)
        keys = Transpose<perm = [0, 1, 3, 2]>(present_k)
        scores = MatMul(q, keys)
        bias = Cast<to = 1>(mask)
        biased = Add(scores, bias)
        weights = Softmax(biased)
        y = MatMul(weights, present_v) }""",
    "groups": """<int64 one = {1}, int64[1] axes = {1}> {
        v = Sin(x)
        count = ReduceSum<keepdims = 0>(mask, axes)
        last = Sub(count, one)
        ends = Cast<to = 6>(last)
        shape = Shape(mask)
        size = Gather(shape, one)
        longest = Cast<to = 6>(size)
        y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 2,
            kv_num_heads = 2>(x, x, v, past_k, past_v, ends, longest) }""",
}


@pytest.fixture(params=BODIES)
def export(request, tmp_path):
    onnx.save(onnx.parser.parse_model(HEADER + PORTS + BODIES[request.param]), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def shapes_of(engine, count, used, capacity):
    shapes = {"x": (1, count, 32), "mask": (1, used + count), "past_length": (used, 0)}
    shapes |= dict.fromkeys(["past_k", "past_v"], (1, 2, capacity, 16))
    return {port.name: shapes[port.name] for port in engine.inputs}


def zeros_for(engine, *sizes):
    shapes = shapes_of(engine, *sizes)
    return {port.name: np.zeros(shapes[port.name], port.dtype) for port in engine.inputs}


def test_each_step_agrees_and_compiles_nothing(export, device, normal):
    engine = ingot.build(export, alias="present_*=past_*")
    model = ingot.load(engine, device=device, tf32=False, cache="")
    context, reference = model.context(), onnxruntime.InferenceSession(export)
    k = v = np.zeros((1, 2, 0, 16), np.float32)
    compiled = []
    for count in (5, 1, 1, 1, 1, 1):
        used = k.shape[2]
        step = {"x": normal(1, count, 32), "mask": np.ones((1, used + count), np.int64)}
        y, k, v = reference.run(None, step | {"past_k": k, "past_v": v})
        inputs = zeros_for(engine, count, used, 10) | step
        if used > 0:
            del inputs["past_k"], inputs["past_v"]
        outputs = context(**inputs)
        np.testing.assert_allclose(outputs["y"], y, atol=1e-5)
        np.testing.assert_allclose(outputs["present_v"][:, :, : v.shape[2]], v, atol=1e-6)
        compiled.append(context.describe()["kernels_compiled"])
    assert compiled[1] == compiled[-1]
    with pytest.raises(ingot.ArgumentError, match="room for 10 rows, but needs 11"):
        context(**zeros_for(engine, 1, 10, 10))


def test_the_work_does_not_depend_on_the_capacity(export):
    engine = ingot.build(export, alias="present_*=past_*")
    small, large = (engine.plan("sm_86", shape=shapes_of(engine, 1, 20, n)) for n in (32, 10**6))
    assert [(x["name"], x["blocks"]) for x in small["steps"]] == [
        (x["name"], x["blocks"]) for x in large["steps"]
    ]
    assert large["arena_bytes"] <= small["arena_bytes"]
