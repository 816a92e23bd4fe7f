"""Three models, as each mode of ONNX Runtime's quantizer and optimizer leaves them."""

import functools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
import trained
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

import ingot as package

LEVELS = onnxruntime.GraphOptimizationLevel


def minilm():
    ids = np.int64([[101, 1996, 4248, 2829, 4419, 14523, 102], [101, 1037, 13971, 3899, 102, 0, 0]])
    inputs = {"input_ids": ids, "attention_mask": np.int64(ids > 0), "token_type_ids": ids * 0}
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), inputs


def resnet():
    inputs = {"pixels": trained.photo(224, 224)}
    load = functools.partial(timm.create_model, "resnet18.a1_in1k", pretrained=True)
    call = torch.nn.Module.__call__
    return trained.exported("resnet18", "torchscript", load, call, inputs, {}, ["logits"]), inputs


def lstm():
    def load():
        torch.manual_seed(0)
        return torch.nn.Sequential(
            torch.nn.LSTM(32, 64, 2, bidirectional=True), torch.nn.Linear(128, 16)
        )

    def tag(model, x):
        return model[1](model[0](x)[0])

    inputs = {"x": np.random.default_rng(0).standard_normal((20, 1, 32), np.float32)}
    return trained.exported("lstm", "torchscript", load, tag, inputs, {"x": [0]}, ["tags"]), inputs


def session(file, level=LEVELS.ORT_DISABLE_ALL, saved=None):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.log_severity_level = 3
    if saved:
        options.optimized_model_filepath = str(saved)
    else:
        # Without VNNI, its sums of pairs of codes would saturate.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(file, options)


# Each step writes `result` from `source`.


def optimized(level):
    return lambda source, result, _: session(source, level, result)


def fused(*, half=False, by_heads=False):
    def step(source, result, _):
        options = FusionOptions("bert")
        options.use_multi_head_attention = by_heads
        model = optimizer.optimize_model(str(source), opt_level=0, optimization_options=options)
        if half:
            model.convert_float_to_float16(keep_io_types=True)
        model.save_model_to_file(str(result))

    return step


def dynamic(**options):
    typed = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    return lambda source, result, _: quantization.quantize_dynamic(
        source, result, extra_options=typed, reduce_range=True, **options
    )


def static(form, **options):
    def step(source, result, inputs):
        class Calibration(quantization.CalibrationDataReader):
            batches = [inputs]

            def get_next(self):
                return self.batches.pop() if self.batches else None

        model = onnx.load(source)
        if model.opset_import[0].version < 13:  # It has no scales for channels.
            model = onnx.version_converter.convert_version(model, 13)
        # A range that holds the -3e38 of an attention's mask would leave nothing of the rest.
        masked = [
            x.name for x in model.graph.node if re.match(r"/Mul$|.*/self/(Add|Softmax)$", x.name)
        ]
        quantization.quantize_static(
            model, result, Calibration(), form, nodes_to_exclude=masked, **options
        )

    return step


def weights_only(quantizer, *arguments, **options):
    def step(source, result, _):
        tool = quantizer(onnx.load(source), *arguments, **options)
        tool.process()
        onnx.save(tool.model.model, result)

    return step


UNSIGNED = {"activation_type": QuantType.QUInt8, "reduce_range": True}
SIXTEEN = {"activation_type": QuantType.QUInt16, "extra_options": {"UseQDQContribOps": True}}
EXTENDED = optimized(LEVELS.ORT_ENABLE_EXTENDED)

EXACT = {
    "basic": [optimized(LEVELS.ORT_ENABLE_BASIC)],
    "extended": [EXTENDED],
    "nbits4": [weights_only(MatMulNBitsQuantizer, bits=4, block_size=32)],
    "nbits8": [weights_only(MatMulNBitsQuantizer, bits=8, block_size=32)],
    "fp4": [weights_only(MatMulBnb4Quantizer, 0, 64)],
    "nf4": [weights_only(MatMulBnb4Quantizer, 1, 64)],
}
ROUNDING = {
    "dynamic": [dynamic()],
    "dynamic-unsigned": [dynamic(weight_type=QuantType.QUInt8)],
    "dynamic-channels-extended": [dynamic(per_channel=True), EXTENDED],
    "qdq": [static(QuantFormat.QDQ, per_channel=True, reduce_range=True)],
    "qdq-16": [static(QuantFormat.QDQ, **SIXTEEN)],
    "qdq-extended": [static(QuantFormat.QDQ, **UNSIGNED), EXTENDED],
    "qoperator": [static(QuantFormat.QOperator, **UNSIGNED)],
    "qoperator-all": [static(QuantFormat.QOperator, **UNSIGNED), optimized(LEVELS.ORT_ENABLE_ALL)],
}
each_model = pytest.mark.parametrize("model", [minilm, resnet, lstm])


def distance(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def after(steps, model, folder):
    file, inputs = model()
    for i, step in enumerate(steps):
        source, file = file, folder / f"{i}.onnx"
        step(source, file, inputs)
    return file, inputs


def distances(ingot, model, steps):
    """From ONNX Runtime's result for the file: of Ingot's, and of the original model's."""
    file, inputs = after(steps, model, ingot.folder)
    (original,) = session(model()[0]).run(None, inputs)
    (theirs,) = session(file).run(None, inputs)
    (ours,) = ingot.run(file, inputs, "--no-tf32")
    found = distance(ours, theirs), distance(original, theirs)
    print("Ingot: {:.1e}; the original: {:.1e}".format(*found))
    return found


@each_model
@pytest.mark.parametrize("mode", EXACT)
def test_modes_whose_activations_stay_real(ingot, model, mode):
    assert distances(ingot, model, EXACT[mode])[0] < 1e-4


@pytest.mark.parametrize("by_heads", [False, True])
def test_the_optimizer_for_transformers(ingot, by_heads):
    assert distances(ingot, minilm, [fused(by_heads=by_heads)])[0] < 1e-4


def test_float16(ingot):
    assert distances(ingot, minilm, [fused(half=True)])[0] < 2**-8


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        *(
            pytest.param(model, steps, id=f"{mode}-{model.__name__}")
            for mode, steps in ROUNDING.items()
            for model in (minilm, resnet, lstm)
        ),
        pytest.param(minilm, [fused(), dynamic(weight_type=QuantType.QUInt8)], id="fused-dynamic"),
    ],
)
def test_modes_that_round_activations(ingot, model, steps):
    """One code that rounds the other way changes all that follows it. So the two runtimes need only
    be closer to each other than the quantized model is to the original."""
    ours, original = distances(ingot, model, steps)
    assert ours < original


def test_onnx_runtime_is_as_far_from_itself_on_a_static_minilm(ingot):
    file, inputs = after(ROUNDING["qdq"], minilm, ingot.folder)
    levels = LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL
    plain, fast = (session(file, level).run(None, inputs)[0] for level in levels)
    (ours,) = ingot.run(file, inputs, "--no-tf32")
    assert distance(ours, plain) < distance(fast, plain)


@each_model
@pytest.mark.parametrize("mode", [mode for mode in ROUNDING if mode.startswith("q")])
def test_each_layer_of_a_static_model(tmp_path, model, mode):
    """When each layer starts from ONNX Runtime's codes, none of its own is off by more than 1."""
    file, inputs = after(ROUNDING[mode], model, tmp_path)
    whole = onnx.load(file)
    graph = whole.graph
    names = [name for node in graph.node for name in node.output if name]
    del graph.output[:]
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    values = session(whole.SerializeToString()).run(None, inputs)
    codes = {
        name: x
        for name, x in zip(names, values, strict=True)
        if x.dtype.kind in "iu" and x.itemsize < 4 and x.size > 1
    }
    del graph.output[:]
    for name, x in codes.items():
        graph.output.add(name=name)
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(f"{name}'", element, x.shape))
    for node in graph.node:
        node.input[:] = [f"{name}'" if name in codes else name for name in node.input]

    engine = package.build(whole.SerializeToString(), shape={n: x.shape for n, x in inputs.items()})
    given = inputs | {f"{name}'": x for name, x in codes.items()}
    ours = package.load(engine, tf32=False)(**given)
    steps = np.concatenate([abs(np.int32(ours[name]) - x).ravel() for name, x in codes.items()])
    print(f"{len(codes)} tensors, of whose codes {steps.mean():.2%} differ")
    assert steps.max() <= 1


@pytest.mark.parametrize("model", [minilm, lstm])
def test_all_optimizations(ingot, model):
    """Convolutions of reals would be laid out for one processor, which is refused."""
    assert distances(ingot, model, [optimized(LEVELS.ORT_ENABLE_ALL)])[0] < 1e-4
