"""ONNX's own test cases, and how to run one."""

import re
import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def operators_of(case):
    return {node.op_type for node in nodes_in(case.model.graph)}


def is_numeric(case):
    """Whether it does without strings, image decoding and training."""
    graph = case.model.graph
    return not (
        any(
            f"elem_type: {onnx.TensorProto.STRING}\n" in str(x)
            for x in [*graph.input, *graph.output]
        )
        or any(node.domain.endswith(".training") for node in nodes_in(graph))
        or "ImageDecoder" in operators_of(case)
    )


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    ALL_CASES = collect_testcases(None)
CASES = [case for case in ALL_CASES if is_numeric(case)]


def model_of(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    # A case comes at the opset of its operator's last change, which may be older than Ingot reads.
    for opset in model.opset_import:
        if not opset.domain:
            opset.version = max(opset.version, 7)
    return model


def tensors_for(name, kind, value):
    """By name, the tensors that stand for a value at an engine's edge."""
    if kind.HasField("optional_type"):
        content = tensors_for(name, kind.optional_type.elem_type, value)
        return content | {f"{name}.present": np.array(value is not None)}
    if kind.HasField("sequence_type"):
        items = value or []
        dtype = onnx.helper.tensor_dtype_to_np_dtype(
            kind.sequence_type.elem_type.tensor_type.elem_type
        )
        width = max((item.ndim for item in items), default=0)
        rows = [item.shape + (-1,) * (width - item.ndim) for item in items]
        return {
            name: np.concatenate([np.empty(0, dtype), *(item.ravel() for item in items)]),
            f"{name}.shapes": np.array(rows, np.int64).reshape(len(items), width),
        }
    if value is None:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type)
        return {name: np.zeros([size.dim_value for size in kind.tensor_type.shape.dim], dtype)}
    is_proto = isinstance(value, onnx.TensorProto)
    return {name: onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)}


def tensors_at(ports, values):
    pairs = zip(ports, values, strict=True)
    return {
        k: v for port, value in pairs for k, v in tensors_for(port.name, port.type, value).items()
    }


def inputs_of(case):
    return tensors_at(case.model.graph.input, case.data_sets[0][0])


def expected_of(case):
    """The case's own answer, but for those that its graph does not give."""
    model = model_of(case)
    # It has no pads, yet its answer counts as pads what ceil_mode hangs over the edge.
    if "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True" in case.name:
        for attribute in model.graph.node[0].attribute:
            if attribute.name == "count_include_pad":
                attribute.i = 0
        return ReferenceEvaluator(model).run(None, inputs_of(case))
    # Spelled out, log(1 + tiny) rounds to zero. The answer is that of the whole operator.
    if re.search("logsoftmax_small_log_probability_float(32|64).*expanded", case.name):
        return ReferenceEvaluator(model).run(None, inputs_of(case))
    # Its answer has the rounding errors of NumPy's float32 where the sum is exactly zero.
    if case.name.startswith("test_dft_inverse"):
        signal = inputs_of(case)["x"].astype(np.float64).view(np.complex128)
        return [np.fft.ifft(signal, axis=1).view(np.float64).astype(np.float32)]
    return list(tensors_at(model.graph.output, case.data_sets[0][1]).values())


def as_written(array):
    """In the type that a .npy file has for it."""
    if array.dtype.isbuiltin == 1:
        return array
    name = array.dtype.name
    return array.astype(np.float32 if "float" in name else re.sub(r"\d", "8", name))


def expect_right(case, results):
    for actual, wanted in zip(results, expected_of(case), strict=True):
        rtol = {"bfloat16": 2**-6, "float16": 2**-9}.get(wanted.dtype.name, case.rtol)
        wanted = as_written(wanted)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=case.atol, strict=True)
        else:
            np.testing.assert_array_equal(actual, wanted, strict=True)
