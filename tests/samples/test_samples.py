import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_images


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_run_from_c(root):
    assert output_of(root / "build/bin/run_from_c") == "0 2 0 4\n"


def test_own_stream(root, ingot):
    if ingot.attempt("doctor", "--device=cuda").returncode != 0:
        pytest.skip("there is no GPU")
    assert output_of(root / "build/bin/own_stream") == "1 4\n1 4 9\n1 4 9 16\n"


def test_any_size(root):
    lines = ["4x100: 0.25, generic", "10x33: 0.1, generic", "200x320: 0.005, specialized"]
    assert output_of(root / "build/bin/any_size").splitlines() == lines


def test_swap_weights(root):
    assert output_of(root / "build/bin/swap_weights") == "2 4 8\n3.5 3.5 3.5\n"


def test_own_operator(root):
    assert output_of(root / "build/bin/own_operator").split() == ["3", "5", "7"]


def test_find_edges_draws_a_ring(root):
    rows = output_of(root / "build/bin/find_edges").split()
    assert rows == rows[::-1] == [row[::-1] for row in rows]
    assert rows[7].replace("##", "#").split("#")[1] == "." * 20


def test_rank_sentences_puts_meaning_before_words(root, ingot, minilm):
    ingot("build", minilm / "model.onnx", "-o", "engine")
    sample = [root / "build/bin/rank_sentences", ingot.folder / "engine", minilm / "vocab.txt"]
    sentences = ["Where is the nearest train station?", "The nearest star is the Sun.", "Purr."]
    answer = "Trains leave from the railway terminal down the road."
    assert output_of(*sample, *sentences, answer).splitlines()[1].endswith(answer)


@pytest.mark.slow
def test_one_minilm_engine_matches_onnx_runtime_at_any_size(ingot, minilm):
    ingot("build", minilm / "model.onnx", "-o", "engine")
    oracle = onnxruntime.InferenceSession(minilm / "model.onnx")
    random = np.random.default_rng(1)
    for shape in [(1, 1), (1, 9), (3, 17), (8, 64), (2, 512)]:
        lengths = random.integers(1, shape[1] + 1, (shape[0], 1))
        inputs = {
            "input_ids": random.integers(0, 30522, shape),
            "attention_mask": (np.arange(shape[1]) < lengths).astype(np.int64),
            "token_type_ids": random.integers(0, 2, shape),
        }
        actual = ingot.run("engine", inputs, "--no-tf32")
        np.testing.assert_allclose(actual, oracle.run(None, inputs), rtol=0, atol=1e-4)


def test_minilm_takes_seven_launches_a_layer(ingot, minilm):
    shapes = [f"--shape={name}=2x30" for name in ["input_ids", "attention_mask", "token_type_ids"]]
    steps = ingot("inspect", minilm / "model.onnx", "--target=sm_86", *shapes)["plan"]["steps"]
    families = [step["family"] for step in steps]
    assert families.count("attention") == 6 and len(families) <= 6 * 7 + 2
    products = [name for step in steps for name in step["origins"] if "MatMul" in name]
    assert len(products) == len(set(products)) == 6 * 8


@pytest.fixture
def python_sample(root, tmp_path):
    def run(name, *arguments):
        command = [sys.executable, root / "samples" / name, *arguments]
        environment = os.environ | {"PYTHONPATH": str(root / "build/python")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return run


def test_search_sentences(python_sample, minilm):
    sentences = ["My cat is hungry.", "My car is in Hungary.", "The kitten wants its dinner."]
    assert (
        python_sample("search_sentences.py", minilm, *sentences)
        .splitlines()[0]
        .endswith(sentences[2])
    )


@pytest.mark.slow
def test_classify_photo_agrees_with_pytorch(python_sample):
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    photo = load_sample_images().filenames[1]  # A dahlia, by vultilion (CC BY 2.0).
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        share, label = network(prepare(Image.open(photo))[None])[0].softmax(0).max(0)
    answer = f"{timm.data.ImageNetInfo().index_to_description(int(label))} ({share:.0%})"
    assert python_sample("classify_photo.py", photo) == f"compiled: {answer}\nexported: {answer}\n"
