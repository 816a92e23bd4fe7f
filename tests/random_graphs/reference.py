"""The right answers: ONNX Runtime's, node by node, in float32 and with no optimization.

No fixed tolerance suits every graph, since some cancel or amplify errors. So a graph is also run as
*twins*, in which each node's inputs and outputs get noise a little larger than its rounding. How
far the twins stray is how far a right answer may.
"""

from functools import lru_cache

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from .graph import model_of

REFUSALS = (errors.Fail, errors.InvalidArgument, errors.NotImplemented, errors.RuntimeException)

PRODUCTS = {"Attention", "Conv", "ConvTranspose", "GRU", "Gemm", "LSTM", "MatMul", "RNN"}
EXACT = {
    *("Concat", "Expand", "Flatten", "Gather", "Pad", "Reshape", "Shape", "Slice", "Split"),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze", "Where"),
    *("Compress", "GatherElements", "Greater", "NonMaxSuppression", "NonZero", "TopK"),
}

FLOAT16_NOISE = 2**-10  # And tf32's, which has as many bits.
FLOAT32_NOISE = 2**-16  # With room for long sums, and for polynomials in place of functions.
ABSOLUTE_NOISE = 2**-22


def widened(array):
    return array.astype(np.float32) if array.dtype == np.float16 else array


def evaluate(op, inputs, attributes, count):
    """The `count` outputs of one node. An input that is left out is None."""
    if op == "Cast":
        return inputs
    types = tuple(None if x is None else x.dtype.str for x in inputs)
    frozen = tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in attributes.items())
    feeds = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
    return session_for(op, types, frozen, count).run(None, feeds)


@lru_cache(maxsize=1024)
def session_for(op, types, attributes, count):
    """It declares no shapes, so that many graphs can share it."""
    names = [f"x{i}" if dtype else "" for i, dtype in enumerate(types)]
    node = helper.make_node(op, names, [f"y{i}" for i in range(count)], **dict(attributes))
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
        for name, dtype in zip(names, types, strict=True)
        if name
    ]
    model = model_of([node], inputs, [onnx.ValueInfoProto(name=name) for name in node.output])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)


def noise_of(node, tf32):
    if node.op in EXACT:
        return 0
    is_narrow = node.outputs[0].dtype == np.float16 or (tf32 and node.op in PRODUCTS)
    return FLOAT16_NOISE if is_narrow else FLOAT32_NOISE


def shaken(array, size, random):
    if not size or array is None or array.dtype != np.float32:
        return array
    noise = random.random(array.shape, np.float32) * 2 - 1
    return np.asarray(array * (1 + size * noise) + ABSOLUTE_NOISE * noise, np.float32)


def answers(graph, run, twin=None):
    """The graph's outputs in one of its runs, or those of the twin with this number."""
    random = np.random.default_rng(twin)
    arrays = {value: widened(value.array(run)) for value in graph.given}
    for node in graph.nodes:
        noise = 0 if twin is None else noise_of(node, graph.tf32)
        inputs = [arrays.get(value) for value in node.inputs]
        # Their scales decide a shape, and their boxes a number of samples.
        rounded = 1 if node.op in ("Resize", "RoiAlign") else len(inputs)
        inputs[:rounded] = [shaken(x, noise, random) for x in inputs[:rounded]]
        outputs = evaluate(node.op, inputs, node.attributes, len(node.outputs))
        arrays.update(zip(node.outputs, (shaken(y, noise, random) for y in outputs), strict=True))
    return [arrays[value] for value in graph.outputs]
