"""Trained models on photos, from the file to the answer. Pass -s to see the figures.

The photos are scikit-learn's, and the wallpapers of Debian's packages.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import trained
import transformers
from PIL import Image
from sklearn.datasets import load_sample_images

ROOT = Path(__file__).parents[2]
WALLPAPERS = ["mate-backgrounds", "lomiri-wallpapers-16.04", "lomiri-wallpapers-20.04"]
NORMALIZED = ["--mean=0.485,0.456,0.406", "--std=0.229,0.224,0.225"]


def run_sample(name, folder, *arguments):
    command = [sys.executable, ROOT / "samples" / name, *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@pytest.fixture(scope="module")
def photos():
    folder = trained.EXPORTS / "wallpapers"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "usr").exists():
        subprocess.run(["apt-get", "download", *WALLPAPERS], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, folder], check=True)
    # One picture comes in three sizes.
    found = [x for x in folder.rglob("*.jpg") if not x.is_symlink() and "Elephants_" not in x.name]
    return sorted([*found, *map(Path, load_sample_images().filenames)], key=lambda x: x.name)


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    run_sample("fetch_classifier.py", folder)
    return folder


@pytest.fixture(scope="module")
def classify():
    """As timm does. A crop needs only the last two of its steps."""
    network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(network)).transforms

    @torch.no_grad()
    def logits_of(picture, is_crop=False):
        for step in steps[-2:] if is_crop else steps:
            picture = step(picture)
        return network(picture[None])[0]

    return logits_of


def test_the_readme_classifies_its_photo(fetched):
    session = re.search(
        r"```console\n\$ (.*?[^\\])\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    )
    command, quoted = session.groups()
    (fetched / "build").symlink_to(ROOT / "build")
    printed = subprocess.check_output(command, shell=True, cwd=fetched, text=True)
    for line in quoted.splitlines():
        assert line == "..." or line in printed.splitlines()


def test_resnet_gives_timms_answers_from_jpeg_files(ingot, fetched, photos, classify):
    files = ["--input", *photos, "--output=logits/*.npy"]
    frame = "rgb,fit=crop:0.95,mean=0.485:0.456:0.406,std=0.229:0.224:0.225"
    ingot("build", fetched / "resnet50.onnx", "-o", "engine", f"--input-frame=image={frame}")
    expected = [classify(Image.open(x).convert("RGB")).numpy() for x in photos]
    for way in [[fetched / "resnet50.onnx", "--fit=crop:0.95", *NORMALIZED], ["engine"]]:
        ingot("run", *way, *files, "--no-tf32")
        actual = [np.load(ingot.folder / f"logits/{x.stem}.npy")[0] for x in photos]
        errors = np.linalg.norm(np.subtract(actual, expected), axis=1) / np.linalg.norm(
            expected, axis=1
        )
        print(f"{len(photos)} photos, the worst error is {errors.max():.2%}")
        assert errors.max() < 0.02
        np.testing.assert_array_equal(np.argmax(actual, 1), np.argmax(expected, 1))


def crops_of(photos):
    random = np.random.default_rng(0)
    pictures = [Image.open(x) for x in photos]
    for picture in pictures:
        picture.thumbnail((900, 900))
    while True:
        for picture in pictures:
            side = int(min(picture.size) * random.uniform(0.4, 1))
            left, top = (int(random.integers(size - side + 1)) for size in picture.size)
            yield (
                picture.crop((left, top, left + side, top + side)).convert("RGB").resize((224, 224))
            )


def test_resnet_in_int8_keeps_its_answers(ingot, fetched, photos, classify):
    for name in ["samples", "others"]:
        (ingot.folder / name).mkdir()
    for i, crop in zip(range(32), crops_of(photos[0::2]), strict=False):
        crop.save(ingot.folder / f"samples/{i:03}.png")
    answers = []
    others = crops_of(photos[1::2])
    while len(answers) < 200:
        share, answer = classify(crop := next(others), is_crop=True).softmax(0).max(0)
        if share > 0.5:
            crop.save(ingot.folder / f"others/{len(answers):03}.png")
            answers.append(int(answer))

    flags = ["--quantize=int8", "--calibrate=samples", *NORMALIZED]
    report = ingot("build", fetched / "resnet50.onnx", "-o", "engine", *flags)["calibration"]
    labels = f"--labels={fetched}/labels.txt"
    files = ingot("run", "engine", "--input=others", labels, *NORMALIZED)["files"]
    kept = np.sum(np.equal([x["top"][0]["index"] for x in files], answers))
    exempt = [x["name"] for x in report["activations"] if not x["quantized"]]
    print(f"{kept} of 200 are kept; {report['outputs']}; of {len(report['activations'])}: {exempt}")
    assert kept >= 0.97 * 200


def test_draw_boxes_finds_what_transformers_finds(tmp_path, photos):
    (file,) = (x for x in photos if x.name.startswith("Kleiber"))
    (photo := Image.open(file)).thumbnail((900, 900))
    photo.save(tmp_path / "photo.png")
    lines = run_sample("draw_boxes.py", tmp_path, "photo.png", "boxes.png").splitlines()

    name = "facebook/detr-resnet-50"
    processor = transformers.DetrImageProcessor.from_pretrained(
        name, size={"height": 640, "width": 640}
    )
    network = transformers.DetrForObjectDetection.from_pretrained(name)
    with torch.no_grad():
        outputs = network(**processor(photo, return_tensors="pt"))
    (found,) = processor.post_process_object_detection(outputs, 0.9, [photo.size[::-1]])
    assert [line.split()[0] for line in lines] == ["bird"] * len(found["boxes"]) != []
    boxes = [[int(x) for x in line.split()[-4:]] for line in lines]
    np.testing.assert_allclose(boxes, found["boxes"], atol=2)
    assert Image.open(tmp_path / "boxes.png").getpixel(tuple(boxes[0][2:])) == (255, 0, 0)
