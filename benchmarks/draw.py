"""Draws architectures of the hunt at random, checks Ingot's untuned results, and times them beside
torch.compile on this GPU.

Prints a Markdown table, and exits with 1 if any error is more than twice eager fp16's.
"""

import argparse
import contextlib
import copy
import fcntl
import functools
import multiprocessing
import random
import statistics
import sys
import warnings
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from architectures import architectures
from common import HERE, INGOT, report_of, worst_error
from peers import as_channels_last, captured, median_ms
from torch.utils._pytree import tree_leaves
from workload import Call, Workload
from workloads import on, with_seeded_weights

import ingot.torch


class Result(NamedTuple):
    peer_ms: float
    ms: float
    error: float
    eager_error: float

    def row(self, name: str) -> str:
        return (
            f"| {name} | {self.peer_ms:.3f} | {self.ms:.3f} | {self.peer_ms / self.ms:.2f} "
            f"| {self.error:.2g} | {self.eager_error:.2g} |"
        )


def workload_of(name: str) -> Workload:
    """Its inputs are random, and its one output is the model's first."""
    model, given = architectures()[name]()
    for parameter in model.parameters():  # A head of zeros would hide all errors before it.
        if parameter.dim() > 1 and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.02)
    named = given if isinstance(given, dict) else {"x": given[0]}

    def call(module: Any, *values: torch.Tensor) -> Any:
        if isinstance(given, dict):
            return module(**dict(zip(named, values, strict=True)), return_dict=False)[0]
        return tree_leaves(module(*values))[0]

    inputs = {
        key: torch.randn_like(x) if x.is_floating_point() else torch.randint_like(x, 5, 1000)
        for key, x in named.items()
    }
    return Workload(Call(model, call), inputs)


def copy_on(workload: Workload, device: str, dtype: torch.dtype) -> tuple[Any, list[torch.Tensor]]:
    """Some models keep tensors from their first call, which would not move with them."""
    return on(copy.deepcopy(workload), device, dtype)


def write_engine(workload: Workload, reference: torch.Tensor, folder: Path) -> None:
    module, inputs = copy_on(workload, "cpu", torch.float16)
    engine = ingot.torch.export(module, inputs)
    engine.save(folder / "engine.ingot")
    for part, ports, values in [
        ("inputs", engine.inputs, inputs),
        ("expected", engine.outputs, [reference.cpu()]),
    ]:
        (folder / part).mkdir(exist_ok=True)
        for port, value in zip(ports, values, strict=True):
            np.save(folder / part / f"{port.name}.npy", value.numpy())


@torch.no_grad()
def measure(name: str, work: Path, program: Path) -> Result:
    """All prepare together, and each is then timed with the GPU to itself."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    torch._inductor.config.freezing = True
    torch._inductor.config.compile_threads = 2
    folder = work / name
    folder.mkdir(exist_ok=True)
    with (work / "gpu.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        workload = with_seeded_weights(functools.partial(workload_of, name))
        module, inputs = copy_on(workload, "cuda", torch.float32)
        reference = module(*inputs)

        write_engine(workload, reference, folder)
        flags = [folder / "engine.ingot", "--input-dir", folder / "inputs", "--json"]
        flags += ["--device=cuda", "--compile-threads=2"]
        report_of(program, "run", *flags, "--output-dir", folder / "actual")

        torch.backends.cudnn.benchmark = True
        module, inputs = as_channels_last(*copy_on(workload, "cuda", torch.float16))
        eager_error = ((module(*inputs).float() - reference).norm() / reference.norm()).item()
        call = functools.partial(torch.compile(module), *inputs)
        call()
        fcntl.flock(lock, fcntl.LOCK_EX)
        peer_ms = median_ms(captured(call).replay)
        ms = report_of(program, "bench", *flags)["median_ms"]
    return Result(peer_ms, ms, worst_error(folder / "actual", folder / "expected"), eager_error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="timm.resnet50", help="in place of a draw")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/draw")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    names = arguments.names
    if not names:
        names = random.Random(arguments.seed).sample(sorted(architectures()), arguments.count)
        print(f"The seed is {arguments.seed}.\n")

    print("| Architecture | `torch.compile` | Ingot | Speed-up | Error | Eager's |")
    print("|---|--:|--:|--:|--:|--:|")
    results = []
    with contextlib.ExitStack() as stack:

        def start(name: str) -> Future[Result]:
            """In a pool of its own, so that a crash spares the others."""
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            return stack.enter_context(pool).submit(measure, name, arguments.work, arguments.ingot)

        jobs = list(map(start, names))
        for name, job in zip(names, jobs, strict=True):
            if error := job.exception():
                print(f"| {name} fails: {' '.join(str(error).split())[:300]} |", flush=True)
            else:
                results.append(job.result())
                print(results[-1].row(name), flush=True)
    mean = statistics.geometric_mean(x.peer_ms / x.ms for x in results)
    print(f"| Geometric mean | | | {mean:.2f} | | |")
    is_right = all(x.error <= 2 * x.eager_error for x in results)
    return 0 if is_right and len(results) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
