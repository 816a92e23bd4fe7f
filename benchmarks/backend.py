"""Times workloads through `torch.compile`, with Ingot and with Inductor's CUDA graphs.

Prints a Markdown table. It exits with 1 if Ingot's default is slower than Inductor, or if an error
of Ingot's is more than twice eager fp16's.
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
from typing import Any, NamedTuple

import torch
from common import HERE, INGOT, export, report_of
from workload import Workload
from workloads import first, load, on

import ingot.torch

ROUNDS, CALLS = 15, 50


class Result(NamedTuple):
    """Times are the wall clock's, in ms for a call."""

    in_a_row: float
    host: float  # Until calls in a row have returned.
    awaited: float  # With a wait for the GPU after each.
    error: float

    def row(self) -> str:
        return f"{self.in_a_row:.3f} | {self.host:.3f} | {self.awaited:.3f} | {self.error:.2g}"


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


def measure(
    module: torch.nn.Module, inputs: list[torch.Tensor], reference: torch.Tensor, **how: Any
) -> Result:
    torch.compiler.reset()
    call = functools.partial(torch.compile(module, **how), *inputs)
    error = error_of(first(call()), reference)
    in_a_row, host = median_ms(call)
    awaited, _ = median_ms(lambda: (call(), torch.cuda.synchronize()))
    return Result(in_a_row, host, awaited, error)


def compare(name: str, workload: Workload) -> bool:
    """Ingot gets the model as it comes, and Inductor in the layout that suits it best."""
    module, inputs = on(workload, "cuda", torch.float32)
    reference = first(module(*inputs))
    module, inputs = on(workload, "cuda", torch.float16)
    eager_error = error_of(first(module(*inputs)), reference)
    ours = functools.partial(measure, module, inputs, reference, backend=ingot.torch.backend)
    default, frozen = ours(), ours(options={"freeze": "all"})
    if workload.channels_last:
        module = module.to(memory_format=torch.channels_last)
        inputs = [x.to(memory_format=torch.channels_last) if x.dim() == 4 else x for x in inputs]
    peer = measure(module, inputs, reference, mode="reduce-overhead")
    print(f"| `{name}` | Eager | | | | {eager_error:.2g} |")
    print(f"| | Inductor, `reduce-overhead` | {peer.row()} |")
    print(f"| | Ingot | {default.row()} |")
    print(f"| | Ingot, `freeze=all` | {frozen.row()} |")
    is_fast = default.in_a_row <= peer.in_a_row and default.awaited <= peer.awaited
    return is_fast and all(x.error <= 2 * eager_error for x in (default, frozen))


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50_b1", "bert_1x128"])
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/workloads")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()
    warnings.simplefilter("error", ingot.torch.FallbackWarning)
    torch.backends.cudnn.allow_tf32 = False

    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(lambda name: export(name, arguments.work), arguments.names))
    print("| Workload | | In a row | The host's part | Each awaited | Error |")
    print("|---|---|--:|--:|--:|--:|")
    passes = True
    for name, folder in zip(arguments.names, folders, strict=True):
        passes &= compare(name, load(name))
        flags = ["--input-dir", folder / "inputs", "--json"]
        alone = report_of(arguments.ingot, "bench", folder / "model.onnx", *flags)["median_ms"]
        print(f"| | `ingot bench` of its export | {alone:.3f} | | | |", flush=True)
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
