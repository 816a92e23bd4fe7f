"""Trained models give what ONNX Runtime gives. `scripts/test-models` runs this."""

import numpy as np
import onnx
import onnxruntime
import pytest
import trained
import transformers
from scipy import signal

TOLERANCE = 1e-3

with_each_exporter = pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])


def error_of(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    print(f"{expected.shape}: {error:.1e}")
    return error


class Pair:
    """One model, in both runtimes."""

    def __init__(self, ingot, file):
        self.ingot, self.engine = ingot, f"{id(self)}.ingot"
        self.peer = onnxruntime.InferenceSession(file)
        ingot("build", file, "-o", self.engine)

    def both(self, inputs):
        return self.ingot.run(self.engine, inputs, "--no-tf32"), self.peer.run(None, inputs)

    def agreed(self, inputs):
        ours, theirs = self.both(inputs)
        assert max(error_of(*pair) for pair in zip(ours, theirs, strict=True)) <= TOLERANCE
        return ours


def test_piper(ingot):
    file, inputs, _ = trained.piper()
    Pair(ingot, file).agreed(inputs)


def test_kokoro(ingot):
    """Two of its steps blow up rounding errors: the sine of a phase near 20,000, and the angle of a
    spectrum. The angle of a real bin is pi or -pi by the sign of its imaginary part, which is zero
    for us and rounding noise for ONNX Runtime. Given an exact STFT, ONNX Runtime's own spectrogram
    changes wholly; with 1e-7 added to the style, by a quarter. So both steps start from its values,
    and ours up to there are compared.
    """
    file, inputs = trained.kokoro()
    assert np.isfinite(ingot.run(file, inputs)).all()

    model = onnx.load(file)
    source = "/decoder/decoder/generator/m_source/l_sin_gen"
    cuts = {f"{source}/Transpose_3_output_0": 3, "/decoder/decoder/generator/STFT_output_0": 4}
    for name in ["/encoder/Gather_output_0", *cuts]:
        model.graph.output.add(name=name)
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    their_audio, their_durations, *theirs = peer.run(None, inputs)
    for (name, rank), value in zip(cuts.items(), theirs, strict=True):
        given = onnx.helper.make_tensor_value_info(f"{name}_given", 1, [None] * rank)
        model.graph.input.append(given)
        inputs[given.name] = value
        for node in model.graph.node:
            node.input[:] = [given.name if read == name else read for read in node.input]

    audio, durations, *ours = ingot.run(ingot.save(model), inputs, "--no-tf32")
    np.testing.assert_array_equal(durations, their_durations, strict=True)
    spectrograms = [abs(signal.stft(x, nperseg=1024)[2]) for x in (audio, their_audio)]
    for pair in [*zip(ours, theirs, strict=True), spectrograms]:
        assert error_of(*pair) <= TOLERANCE


def test_quantized_kokoro(ingot):
    """A code that rounds the other way changes all that follows, down to the number of samples. So
    each quantized LSTM is compared on ONNX Runtime's input for it."""
    file, inputs = trained.kokoro("model_quantized.onnx")
    model = onnx.load(file)
    layers = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLSTM"]
    for name in [*(node.input[0] for node in layers), *(node.output[0] for node in layers)]:
        model.graph.output.add(name=name)
    their_audio, *theirs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    (audio,) = ingot.run(file, inputs)
    assert np.isfinite(audio).all() and audio.size == pytest.approx(their_audio.size, rel=0.05)

    del model.graph.output[: 1 + len(layers)]
    for i, node in enumerate(layers):
        node.input[0] = f"given{i}"
        model.graph.input.append(onnx.helper.make_tensor_value_info(f"given{i}", 1, [None] * 3))
        inputs[f"given{i}"] = theirs[i]
    ours = ingot.run(ingot.save(model), inputs, "--no-tf32")
    assert max(map(error_of, ours, theirs[len(layers) :])) < 0.02


@with_each_exporter
def test_whisper_writes_down_what_piper_says(ingot, exporter):
    file, inputs, rate = trained.piper()
    speech = signal.resample_poly(ingot.run(file, inputs)[0].ravel(), 16_000, rate)
    processor = transformers.WhisperProcessor.from_pretrained(trained.WHISPER)
    features = processor(speech, sampling_rate=16_000, return_tensors="np").input_features
    (heard,) = Pair(ingot, trained.whisper_encoder(exporter)).agreed({"features": features})

    decoder = Pair(ingot, trained.whisper_decoder(exporter))
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens = processor.tokenizer.convert_tokens_to_ids(prompt)
    past = trained.past_of(0)
    while tokens[-1] != processor.tokenizer.eos_token_id and len(tokens) < 30:
        unseen = np.int64([tokens[past["key0"].shape[2] :]])
        logits, *grown = decoder.agreed({"tokens": unseen, "heard": heard} | past)
        past = dict(zip(past, grown, strict=True))
        tokens.append(int(logits[0, -1].argmax()))
    assert processor.decode(tokens, skip_special_tokens=True).startswith(" The quick brown")


@with_each_exporter
@pytest.mark.parametrize("model", [trained.detr, trained.dinov2])
def test_takes_photos_of_any_size(ingot, model, exporter):
    pair = Pair(ingot, model(exporter))
    for size in [(427, 640), (350, 266)]:
        pair.agreed({"pixels": trained.photo(*size)})
