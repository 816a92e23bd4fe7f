"""Every attribute of the recurrent layers, against ONNX Runtime."""

import numpy as np
import pytest

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BOTH = 'direction = "bidirectional"'


@pytest.mark.parametrize(("length", "label"), [(3, 3), (11, "n")])
@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", 'direction = "reverse", clip = 0.5'),
        (
            "RNN",
            f'{BOTH}, activations = ["Relu", "ScaledTanh"], '
            "activation_alpha = [0.5], activation_beta = [2.0]",
        ),
        ("GRU", BOTH),
        ("GRU", "linear_before_reset = 1, clip = 0.7"),
        (
            "GRU",
            'activations = ["HardSigmoid", "Softsign"], '
            "activation_alpha = [0.3], activation_beta = [0.4]",
        ),
        ("LSTM", BOTH),
        ("LSTM", 'direction = "reverse", input_forget = 1'),
        ("LSTM", "clip = 0.6"),
    ],
)
def test_sequences_of_several_lengths(ingot, normal, kind, attributes, length, label):
    ways, width = (2 if BOTH in attributes else 1), GATES[kind] * 8
    weights = {"w": (width, 5), "r": (width, 8), "b": (2 * width,), "h": (3, 8)}
    if kind == "LSTM":
        weights |= {"c": (3, 8), "p": (24,)}
    outputs = ["y", "last", "cell"][: 3 if kind == "LSTM" else 2]
    model = f"""g (float[{label}, 3, 5] x, int32[3] lengths)
        => (float[] {", float[] ".join(outputs)}) {{
        {", ".join(outputs)} = {kind}<hidden_size = 8, {attributes}>
            (x, w, r, b, lengths, {", ".join([*weights][3:])}) }}"""
    model = ingot.save(model, **{name: normal(ways, *shape) / 3 for name, shape in weights.items()})
    ingot.agrees(model, {"x": normal(length, 3, 5), "lengths": np.int32([length, 1, length - 1])})


@pytest.mark.parametrize("length", [-1, 7])
def test_a_length_beyond_the_input_fails_the_run(ingot, normal, length):
    model = """g (float[6, 1, 2] x, int32[1] lengths) => (float[] y)
               { y = RNN<hidden_size = 2>(x, w, w, "", lengths) }"""
    flags = ingot.input_flags({"x": normal(6, 1, 2), "lengths": np.int32([length])})
    ingot.fails(2, "sequence_lens", "run", ingot.save(model, w=normal(1, 2, 2)), *flags)
