"""ONNX's own test cases, and how to run one."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

MANUAL = (Path(__file__).parents[2] / "docs/operators.md").read_text()
OPERATORS = set(re.findall(r"\w+", MANUAL.split("```")[1]))
TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}

# These inputs decide shapes or attributes, so they must be known when the engine is built.
CONSTANT_INPUTS = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "Dropout": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "If": [0],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [2, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
} | {name: [1] for name in OPERATORS if name.startswith("Reduce")}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = collect_testcases(None)


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def operators_of(case):
    return {node.op_type for node in nodes_in(case.model.graph)}


def is_listed(case):
    graph = case.model.graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return operators_of(case) <= OPERATORS and types <= TYPES


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def model_and_inputs(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    inputs = {
        port.name: value for port, value in zip(graph.input, case.data_sets[0][0], strict=True)
    }
    for node in graph.node:
        for place, name in enumerate(node.input):
            if name in inputs and place in CONSTANT_INPUTS.get(node.op_type, []):
                graph.initializer.append(
                    onnx.numpy_helper.from_array(as_array(inputs.pop(name)), name)
                )
    # A case comes at the opset of its operator's last change, which may be older than Ingot reads.
    for opset in model.opset_import:
        opset.version = max(opset.version, 7)
    return model, inputs


def expected_of(case, model, inputs):
    """The case's own answer, but for those that its graph does not give."""
    # It has no pads, yet its answer counts as pads what ceil_mode hangs over the edge.
    if "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True" in case.name:
        for attribute in model.graph.node[0].attribute:
            if attribute.name == "count_include_pad":
                attribute.i = 0
        return ReferenceEvaluator(model).run(None, inputs)
    # Spelled out, log(1 + tiny) rounds to zero. The answer is that of the whole operator.
    if re.search("logsoftmax_small_log_probability_float(32|64).*expanded", case.name):
        return ReferenceEvaluator(model).run(None, inputs)
    return [as_array(value) for value in case.data_sets[0][1]]


def expect_right(case, ingot):
    model, inputs = model_and_inputs(case)
    inputs = {name: as_array(value) for name, value in inputs.items()}
    results = ingot.run(ingot.save(model), inputs, "--no-tf32")
    for actual, wanted in zip(results, expected_of(case, model, inputs), strict=True):
        is_bfloat16 = wanted.dtype.name == "bfloat16"
        wanted = wanted.astype(np.float32) if is_bfloat16 else wanted
        rtol = 2**-6 if is_bfloat16 else 2**-9 if wanted.dtype == np.float16 else case.rtol
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=case.atol, strict=True)
        else:
            np.testing.assert_array_equal(actual, wanted, strict=True)
