"""Times workloads through ONNX Runtime's provider, with I/O binding, beside `ingot bench`.

Prints a Markdown table. The provider's time is the wall clock's for a run, which waits for the GPU.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime
from common import HERE, INGOT, export, report_of, worst_error

import ingot.onnxruntime

RUNS = 2000


def through_provider(folder: Path) -> float:
    """Gives the median in µs, and writes the outputs."""
    provider = (ingot.onnxruntime.get_ep_name(), {"specialize": "eager"})
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=[provider])
    binding = session.io_binding()
    for port in session.get_inputs():
        given = np.load(folder / "inputs" / f"{port.name}.npy")
        on_gpu = onnxruntime.OrtValue.ortvalue_from_numpy(given, "cuda", 0)
        binding.bind_ortvalue_input(port.name, on_gpu)
    for port in session.get_outputs():
        binding.bind_output(port.name, "cuda")
    session.run_with_iobinding(binding)
    outputs = {x.name: y for x, y in zip(session.get_outputs(), binding.get_outputs(), strict=True)}
    for name, output in outputs.items():
        binding.bind_ortvalue_output(name, output)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    (folder / "provider").mkdir(exist_ok=True)
    for name, output in outputs.items():
        np.save(folder / "provider" / f"{name}.npy", output.numpy())
    return statistics.median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50_b1", "bert_1x128"])
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/workloads")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()
    ingot.onnxruntime.register()
    print("| Workload | `ingot bench`, µs | Provider | Difference | Error |\n|---|--:|--:|--:|--:|")
    for name in arguments.names:
        folder = export(name, arguments.work)
        bench = [arguments.ingot, "bench", folder / "model.onnx", "--input-dir", folder / "inputs"]
        direct = 1e3 * report_of(*bench, "--json")["median_ms"]
        provided = through_provider(folder)
        error = worst_error(folder / "provider", folder / "expected")
        print(
            f"| `{name}` | {direct:.0f} | {provided:.0f} | {provided - direct:.0f} | {error:.2g} |"
        )


if __name__ == "__main__":
    main()
