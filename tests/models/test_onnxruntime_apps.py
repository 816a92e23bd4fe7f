"""Programs that were written for ONNX Runtime give the same once their sessions name Ingot."""

import numpy as np
import onnxruntime
import pytest
import torch
import trained
from magika import Magika
from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR
from scipy import signal
from silero_vad import get_speech_timestamps, load_silero_vad

import ingot.onnxruntime


@pytest.fixture
def both(monkeypatch):
    """Runs a program as it is, and then with every node of its sessions in Ingot."""
    ingot.onnxruntime.register()
    name = ingot.onnxruntime.get_ep_name()
    start = onnxruntime.InferenceSession.__init__
    sessions = []

    def start_with_ingot(session, model, sess_options=None, **_):
        options = sess_options or onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        start(session, model, options, providers=[(name, {"tf32": False})], enable_fallback=0)
        sessions.append(session)

    def run_both(program):
        expected = program()
        monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", start_with_ingot)
        actual = program()
        assert sessions and all(x.get_providers()[0] == name for x in sessions)
        return actual, expected

    return run_both


def test_rapidocr(both):
    page = Image.new("RGB", (640, 240), "white")
    lines = "Invoice 2041, due in March\nTotal: 318.50 EUR\nThank you"
    ImageDraw.Draw(page).text((20, 20), lines, "black", ImageFont.load_default(36), spacing=24)
    actual, expected = both(lambda: RapidOCR()(np.array(page)))
    assert actual.txts == expected.txts and "318.50" in actual.txts[1]
    np.testing.assert_array_equal(actual.boxes, expected.boxes)
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-4)


def test_magika(both, root):
    files = [
        root / x
        for x in ("README.md", "aot/builder.cpp", "scripts/lint.py", "docs/images/graph.png")
    ]
    actual, expected = both(
        lambda: [(str(x.output.label), x.score) for x in Magika().identify_paths(files)]
    )
    assert (
        [x[0] for x in actual] == [x[0] for x in expected] == ["markdown", "cpp", "python", "png"]
    )
    np.testing.assert_allclose([x[1] for x in actual], [x[1] for x in expected], atol=1e-5)


def test_silero_vad(both):
    file, inputs, rate = trained.piper()
    speech = onnxruntime.InferenceSession(file).run(None, inputs)[0].ravel()
    sound = torch.from_numpy(signal.resample_poly(np.tile(np.pad(speech, rate), 2), 16000, rate))

    def program():
        model = load_silero_vad(onnx=True)
        return get_speech_timestamps(sound, model), model.audio_forward(sound, 16000)

    actual, expected = both(program)
    assert actual[0] == expected[0] and len(actual[0]) >= 2
    torch.testing.assert_close(actual[1], expected[1], rtol=0, atol=1e-4)
