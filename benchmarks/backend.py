"""Times workloads through `torch.compile(backend="ingot")`, beside `ingot bench` of their exports.

Prints a Markdown table, and exits with 1 if any error is more than twice eager fp16's.
"""

import argparse
import functools
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from common import HERE, INGOT, export, report_of
from workloads import first, load, on

import ingot.torch

ROUNDS, CALLS = 15, 50


def median_ms(call: Callable[[], object]) -> tuple[float, float]:
    """Until the GPU is done, and until the calls have returned."""
    times, own_times = [], []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        for _ in range(CALLS):
            call()
        own_times.append((time.perf_counter() - began) / CALLS * 1e3)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - began) / CALLS * 1e3)
    return statistics.median(times), statistics.median(own_times)


def error_of(result: torch.Tensor, reference: torch.Tensor) -> float:
    return float((result.float() - reference).norm() / reference.norm())


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50_b1", "bert_1x128"])
    parser.add_argument("--freeze", default="tracked")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/workloads")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()
    warnings.simplefilter("error", ingot.torch.FallbackWarning)
    torch.backends.cudnn.allow_tf32 = False

    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(lambda name: export(name, arguments.work), arguments.names))
    print("| Workload | `ingot bench` | `torch.compile` | Host | Error | Eager's |")
    print("|---|--:|--:|--:|--:|--:|")
    is_right = True
    for name, folder in zip(arguments.names, folders, strict=True):
        workload = load(name)
        module, inputs = on(workload, "cuda", torch.float32)
        reference = first(module(*inputs))
        module, inputs = on(workload, "cuda", torch.float16)
        fast = torch.compile(
            module, backend=ingot.torch.backend, options={"freeze": arguments.freeze}
        )
        error, eager = (error_of(first(run(*inputs)), reference) for run in (fast, module))
        ms, host = median_ms(functools.partial(fast, *inputs))
        flags = ["--input-dir", folder / "inputs", "--json"]
        alone = report_of(arguments.ingot, "bench", folder / "model.onnx", *flags)["median_ms"]
        print(
            f"| `{name}` | {alone:.3f} | {ms:.3f} | {host:.3f} | {error:.2g} | {eager:.2g} |",
            flush=True,
        )
        is_right &= error <= 2 * eager
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
