"""Times Ingot's CPU device beside ONNX Runtime, in fp32 and with equal threads."""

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
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {difference:.1e} |")


def main() -> None:
    print("| Model | Ingot, ms | ONNX Runtime, ms | Ratio | Largest difference |")
    print("|---|--:|--:|--:|--:|")
    minilm = subprocess.check_output([HERE.parent / "scripts/fetch-minilm"], text=True).strip()
    for shape in [(1, 16), (1, 128), (8, 64), (4, 384)]:
        ids = np.random.default_rng(0).integers(0, 30000, shape)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        compare(f"MiniLM, {shape[0]} × {shape[1]}", Path(minilm) / "model.onnx", inputs)
    folder = export("resnet50_b1", HERE.parent / "build/workloads-fp32", "--dtype=float32")
    compare("ResNet-50", folder / "model.onnx", {"input": np.load(folder / "inputs/input.npy")})


if __name__ == "__main__":
    main()
