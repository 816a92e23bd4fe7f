"""torchvision's detectors, with seeded weights, give what ONNX Runtime gives."""

import numpy as np
import onnxruntime
import pytest


@pytest.fixture
def detector(root, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(root / "benchmarks")
    import steered
    import torch

    def make(name):
        torch.manual_seed(0)
        return tmp_path / "model.onnx", steered.MODELS[name](tmp_path / "model.onnx")

    return make


@pytest.mark.parametrize(("name", "count", "waits"), [("retinanet", 300, 0), ("mask_rcnn", 100, 2)])
def test_finds_the_same_boxes(ingot, detector, name, count, waits):
    file, inputs = detector(name)
    ours = ingot.run(file, inputs, "--no-tf32")
    theirs = onnxruntime.InferenceSession(file).run(None, inputs)
    assert len(ours[0]) == count
    # Two boxes whose scores differ by a rounding may come in either order.
    places = np.abs(theirs[0][:, None] - ours[0]).max(-1).argmin(-1)
    assert sorted(places) == list(range(count))
    for actual, expected in zip(ours, theirs, strict=True):
        assert np.linalg.norm(actual[places] - expected) <= 1e-3 * np.linalg.norm(expected)
    assert len(ingot("inspect", file, "--target=sm_86")["plan"]["waits"]) == waits
