"""torchvision's detectors, with seeded weights, give what ONNX Runtime gives."""

import importlib

import numpy as np
import onnxruntime
import pytest
import torch


@pytest.fixture
def steered(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks")
    return importlib.import_module("steered")


@pytest.mark.parametrize(("name", "count", "waits"), [("retinanet", 300, 0), ("mask_rcnn", 100, 2)])
def test_finds_the_same_boxes(ingot, steered, name, count, waits):
    torch.manual_seed(0)
    file = ingot.folder / "model.onnx"
    inputs = steered.MODELS[name](file)
    ours = ingot.run(file, inputs, "--no-tf32")
    theirs = onnxruntime.InferenceSession(file).run(None, inputs)
    assert len(ours[0]) == count
    for actual, expected in zip(steered.in_order_of(theirs, ours), theirs, strict=True):
        assert np.linalg.norm(actual - expected) <= 1e-3 * np.linalg.norm(expected)
    assert len(ingot("inspect", file, "--target=sm_86")["plan"]["waits"]) == waits
