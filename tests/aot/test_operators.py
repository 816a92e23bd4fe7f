"""ONNX's own test cases, for each operator that docs/operators.md lists."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

MANUAL = (Path(__file__).parents[2] / "docs/operators.md").read_text()
OPERATORS = set(re.findall(r"\w+", MANUAL.split("```")[1]))
TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}

# These inputs decide shapes or attributes, so they must be known when the engine is built.
CONSTANT_INPUTS = {
    "ConstantOfShape": [0],
    "Dropout": [1, 2],
    "Expand": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "Unsqueeze": [1],
} | {name: [1] for name in OPERATORS if name.startswith("Reduce")}

# The limits that the manual states. These must be refused, and all other cases must be right.
BEYOND = re.compile(
    "|".join(
        [
            "attention.*(past|softcap|qk_matmul|padded_kv|nonpad|window)",
            "batchnorm.*training|training_dropout",
            "gemm_(linear_(vector|rank|empty)|high_rank)",
            "maxpool_with_argmax",
            "negative_pad_(axes|reflect|wrap)",
            "resize.*(cubic|crop|antialias|not_larger|not_smaller|_symmetric)",
            "scatter.*(mean|add|multiply|max|min|duplicate|reduction)",
            "spacetodepth.*mode",
        ]
    )
)


def is_listed(case):
    graph = case.model.graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return len(graph.node) == 1 and graph.node[0].op_type in OPERATORS and types <= TYPES


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [case for case in collect_testcases(None) if is_listed(case)]


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


# This case has no pads, yet its answer counts as pads what ceil_mode hangs over the edge.
OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def without_counting_pads(model, inputs):
    for attribute in model.graph.node[0].attribute:
        if attribute.name == "count_include_pad":
            attribute.i = 0
    return ReferenceEvaluator(model).run(None, inputs)


def test_average_pool_counts_pads_but_not_the_overhang(ingot):
    model = ingot.save("""g (float[1, 1, 4, 4] x) => (float[1, 1, 3, 3] y) {
        y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1],
                        ceil_mode = 1, count_include_pad = 1>(x) }""")
    (y,) = ingot.run(model, {"x": np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)})
    np.testing.assert_allclose(y.ravel(), [14 / 9, 30 / 9, 2, 57 / 9, 11, 6, 4.5, 7.5, 4], 1e-6)


def test_every_listed_operator_has_a_case():
    assert {case.model.graph.node[0].op_type for case in CASES} == OPERATORS


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_operator(case, ingot):
    graph = case.model.graph
    given, expected = ([as_array(value) for value in values] for values in case.data_sets[0])
    inputs = {port.name: value for port, value in zip(graph.input, given, strict=True)}
    for place, name in enumerate(graph.node[0].input):
        if name and place in CONSTANT_INPUTS.get(graph.node[0].op_type, []):
            graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(name), name))
    # A case comes at the opset of its operator's last change, which may be one that Ingot lacks.
    opset = case.model.opset_import[0]
    opset.version = min(max(opset.version, 7), 25)
    model = ingot.save(case.model)
    if case.name == OVERHANG:
        expected = without_counting_pads(case.model, inputs)

    if BEYOND.search(case.name):
        ingot.fails(3, graph.node[0].op_type, "build", model, "-o", "engine")
        return
    for actual, wanted in zip(ingot.run(model, inputs, "--no-tf32"), expected, strict=True):
        is_bfloat16 = wanted.dtype.name == "bfloat16"
        wanted = wanted.astype(np.float32) if is_bfloat16 else wanted
        rtol = 2**-6 if is_bfloat16 else 2**-9 if wanted.dtype == np.float16 else case.rtol
        np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=case.atol, strict=True)
