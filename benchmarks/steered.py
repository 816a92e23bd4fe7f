"""Times whole models that their data steers, and checks them against ONNX Runtime."""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from common import HERE, INGOT, report_of
from huggingface_hub import hf_hub_download
from torchvision.models import detection

Inputs = dict[str, np.ndarray]

# The quick brown fox jumps over the lazy dog. Twice, that lasts over 5 s.
PHONEMES = " ".join(["ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."] * 2)


def piper(file: Path) -> Inputs:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copy(hf_hub_download("rhasspy/piper-voices", voice), file)
    config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_text())
    ids = [config["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    scales = np.array([0, 1, 0], np.float32)  # No noise, so that results can be compared.
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def kokoro(file: Path) -> Inputs:
    name = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copy(hf_hub_download(name, "onnx/model.onnx"), file)
    ids = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_text())["model"]["vocab"]
    return {
        "input_ids": np.array([[0, *(ids[symbol] for symbol in PHONEMES), 0]]),
        "style": np.zeros((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }


def silero(file: Path) -> Inputs:
    file.write_bytes((files("silero_vad.data") / "silero_vad.onnx").read_bytes())
    sound = np.random.default_rng(0).standard_normal((1, 576), np.float32) / 10
    return {"input": sound, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}


def detector(file: Path, model: torch.nn.Module, classifier: str, deviation: float) -> Inputs:
    """Its norms are fitted to the image, and its logits spread so that thousands of boxes pass."""
    image = torch.nn.functional.interpolate(torch.rand(1, 3, 60, 80), scale_factor=8)[0]
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.train()
    head = model.get_submodule(classifier)
    spreads: list[float] = []
    hook = head.register_forward_hook(lambda _head, _inputs, y: spreads.append(float(y.std())))
    with torch.no_grad():
        model([image])
        hook.remove()
        head.get_parameter("weight").mul_(deviation / spreads[0])
    torch.onnx.export(model.eval(), ([image],), file, dynamo=False, input_names=["image"])
    return {"image": image.numpy()}


def retinanet(file: Path) -> Inputs:
    model = detection.retinanet_resnet50_fpn(weights_backbone=None)
    return detector(file, model, "head.classification_head.cls_logits", 0.55)


def mask_rcnn(file: Path) -> Inputs:
    model = detection.maskrcnn_resnet50_fpn(weights_backbone=None)
    return detector(file, model, "roi_heads.box_predictor.cls_score", 1)


MODELS: dict[str, Callable[[Path], Inputs]] = {
    make.__name__: make for make in (piper, kokoro, silero, retinanet, mask_rcnn)
}


def prepare(folder: Path) -> None:
    """A model that is there from an earlier run is used again."""
    for part in ("inputs", "expected"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    if not any((folder / "inputs").iterdir()):
        torch.manual_seed(0)
        for name, value in MODELS[folder.name](folder / "model.onnx").items():
            np.save(folder / "inputs" / name, value)
    onnxruntime.set_default_logger_severity(3)  # Mask R-CNN's loop draws a warning at each trip.
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    inputs = {file.stem: np.load(file) for file in folder.glob("inputs/*.npy")}
    for port, value in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        np.save(folder / "expected" / f"{port.name}.npy", value)


def in_order_of(expected: list[np.ndarray], actual: list[np.ndarray]) -> list[np.ndarray]:
    """A detector's outputs. Boxes whose scores differ by a rounding may come in either order."""
    theirs, ours = (np.column_stack([x for x in xs if x.ndim <= 2]) for xs in (expected, actual))
    places = np.abs(theirs[:, None] - ours).max(-1).argmin(-1)
    return [x[places] for x in actual]


def error_of(folder: Path) -> float:
    names = [file.name for file in folder.glob("expected/*.npy")]
    expected, actual = (
        [np.load(folder / x / name) for name in names] for x in ("expected", "actual")
    )
    if (folder / "inputs/image.npy").exists():
        actual = in_order_of(expected, actual)
    pairs = zip(actual, expected, strict=True)
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs)


def measure(program: Path, folder: Path) -> list[str]:
    engine = folder / "model.ingot"
    subprocess.run(
        [program, "build", folder / "model.onnx", "-o", engine], check=True, stdout=sys.stderr
    )
    flags = [engine, "--device=cuda", "--input-dir", folder / "inputs", "--json"]
    report = report_of(program, "bench", *flags)
    report_of(program, "run", *flags, "--no-tf32", "--output-dir", folder / "actual")
    return [f"{report['median_ms']:.3g}", str(report.get("waits", "")), f"{error_of(folder):.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--beside", type=Path, help="another release's ingot")
    arguments = parser.parse_args()
    folders = [HERE.parent / "build/steered" / name for name in arguments.names]
    with ProcessPoolExecutor() as pool:
        list(pool.map(prepare, folders))
    programs = [*filter(None, [arguments.beside]), INGOT]
    print("| Model |" + " ms | Waits | Error |" * len(programs))
    print("|---|" + "--:|--:|--:|" * len(programs))
    for folder in folders:
        cells = [cell for program in programs for cell in measure(program, folder)]
        print(f"| {folder.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
