"""ONNX's own cases, through ONNX Runtime with Ingot as its provider."""

import ctypes

import onnx
import onnxruntime
from node_cases import as_written, expect_right, expected_of, inputs_of, model_of, tensors_at
from onnxruntime import OrtValue
from test_node_cases import RIGHT, SAMPLE, each_of

import ingot


def to_ort(array):
    """Whatever its type, from the bytes that an ONNX file would have."""
    stored = onnx.numpy_helper.from_array(array)
    value = OrtValue.ortvalue_from_shape_and_type(list(array.shape), stored.data_type)
    if array.size:
        ctypes.memmove(value.data_ptr(), stored.raw_data, len(stored.raw_data))
    return value


def from_ort(value):
    size = value.tensor_size_in_bytes()
    stored = onnx.TensorProto(dims=value.shape(), data_type=value.element_type())
    stored.raw_data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return onnx.numpy_helper.to_array(stored)


def has_only_tensors(graph):
    return all(x.type.HasField("tensor_type") for x in [*graph.input, *graph.output])


def open_session(model):
    """With only tensors at its edge, no node may be left to ONNX Runtime."""
    ingot.onnxruntime.register()
    options = onnxruntime.SessionOptions()
    is_whole = has_only_tensors(model.graph)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(is_whole)))
    (*_, cpu) = [x for x in onnxruntime.get_ep_devices() if x.ep_vendor == "Ingot"]
    options.add_provider_for_devices([cpu], {})
    return onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=0)


def run_whole(model, inputs):
    values = {name: to_ort(x) for name, x in inputs.items()}
    return map(from_ort, open_session(model).run_with_ort_values(None, values))


def as_context_model(case):
    engine = ingot.build(model_of(case).SerializeToString())
    inputs, outputs = (
        inputs_of(case),
        dict(zip([x.name for x in engine.outputs], expected_of(case), strict=True)),
    )
    node = onnx.helper.make_node(
        "EPContext",
        inputs,
        outputs,
        domain="com.microsoft",
        source=ingot.onnxruntime.get_ep_name(),
        ep_cache_context=engine.to_bytes(),
    )
    ports = [
        [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), None
            )
            for name, x in side.items()
        ]
        for side in (inputs, outputs)
    ]
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(
        onnx.helper.make_graph([node], "g", *ports), opset_imports=opsets, ir_version=10
    )


def is_beyond_onnx_runtime(case):
    """It loads no model of opset 29, and has no kernels for the optionals of 28."""
    opsets = {x.domain: x.version for x in case.model.opset_import}
    reads_optionals = case.name.startswith("test_optional_") and not has_only_tensors(
        case.model.graph
    )
    return opsets.get("", 0) > 28 or reads_optionals


QUICK = set(sorted(SAMPLE)[::8])


@each_of([case for case in RIGHT if not is_beyond_onnx_runtime(case)], QUICK)
def test_is_right(case):
    model = model_of(case)
    if has_only_tensors(model.graph):
        results = run_whole(model, inputs_of(case))
    else:
        names = [x.name for x in model.graph.input]
        outputs = open_session(model).run(None, dict(zip(names, case.data_sets[0][0], strict=True)))
        results = tensors_at(model.graph.output, outputs).values()
    expect_right(case, map(as_written, results))


@each_of([case for case in RIGHT if is_beyond_onnx_runtime(case)], QUICK)
def test_is_right_from_a_context_model(case):
    expect_right(case, map(as_written, run_whole(as_context_model(case), inputs_of(case))))
