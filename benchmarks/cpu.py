"""Times Ingot's CPU device beside ONNX Runtime, in fp32 and with equal threads."""

import argparse
import os
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
from common import HERE, INGOT, export, report_of

THREADS = len(os.sched_getaffinity(0))
USUAL = [
    "minilm",
    "resnet50_b1",
    "nms_2000",
    "top50_of_128k",
    "stft_30s",
    "inpainter_fft",
    "bilstm_300",
]


def compare(name: str, model: Path, inputs: dict[str, np.ndarray]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for key, value in inputs.items():
            np.save(f"{folder}/{key}.npy", value)
        flags = [model, "--device=cpu", f"--threads={THREADS}", "--input-dir", folder, "--json"]
        output = report_of(INGOT, "run", *flags, "--output-dir", folder)["outputs"][0]["name"]
        actual = np.load(f"{folder}/{output}.npy")
        ours = report_of(INGOT, "bench", *flags)["median_ms"]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    difference = np.abs(actual - session.run(None, inputs)[0]).max()
    rounds = timeit.repeat(lambda: session.run(None, inputs), number=3, repeat=15)
    theirs = 1000 * statistics.median(rounds) / 3
    print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {difference:.1e} |")


def compare_minilm() -> None:
    minilm = subprocess.check_output([HERE.parent / "scripts/fetch-minilm"], text=True).strip()
    for shape in [(1, 16), (1, 128), (8, 64), (4, 384)]:
        ids = np.random.default_rng(0).integers(0, 30000, shape)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        compare(f"MiniLM, {shape[0]} × {shape[1]}", Path(minilm) / "model.onnx", inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=USUAL, help="minilm, or any of the workloads")
    print("| Model | Ingot, ms | ONNX Runtime, ms | Ratio | Largest difference |")
    print("|---|--:|--:|--:|--:|")
    for name in parser.parse_args().names:
        if name == "minilm":
            compare_minilm()
            continue
        folder = export(name, HERE.parent / "build/workloads-fp32", "--dtype=float32")
        inputs = {file.stem: np.load(file) for file in folder.glob("inputs/*.npy")}
        compare(f"`{name}`", folder / "model.onnx", inputs)


if __name__ == "__main__":
    main()
