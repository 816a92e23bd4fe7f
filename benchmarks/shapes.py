"""Times new shapes and generic kernels on this GPU, with an upscaler and BERT at random shapes."""

import argparse
import json
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from common import HERE, INGOT, Report, report_of
from library import Context, listed
from workloads import load, on

Inputs = dict[str, torch.Tensor]


def frame() -> Inputs:
    return {"frame": torch.rand(1, 3, random.randint(64, 1080), random.randint(64, 1920)).half()}


def sentences() -> Inputs:
    shape = (random.randint(1, 8), random.randint(8, 512))
    mask = torch.arange(shape[1]) < torch.randint(1, shape[1] + 1, (shape[0], 1))
    return {"input_ids": torch.randint(30000, shape), "attention_mask": mask.long()}


MODELS: dict[str, tuple[str, Callable[[], Inputs], list[int]]] = {
    "upscaler": ("upscaler_720p", frame, [2, 3]),
    "bert": ("bert_8x512", sentences, [0, 1]),
}


def build(name: str, folder: Path) -> torch.nn.Module:
    """Writes the engine, and gives the module in float32."""
    source, _, axes = MODELS[name]
    workload = load(source)
    module, inputs = on(workload, "cuda", torch.float16)
    dynamic = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    torch.onnx.export(
        module,
        tuple(inputs),
        str(folder / f"{name}.onnx"),
        input_names=list(workload.inputs),
        output_names=["output"],
        dynamic_shapes=((dynamic,) * len(inputs),) if len(inputs) > 1 else (dynamic,),
        verbose=False,
    )
    report_of(INGOT, "build", folder / f"{name}.onnx", "-o", folder / f"{name}.ingot", "--json")
    return module.float()


def measure(name: str, folder: Path, count: int) -> Report:
    module = build(name, folder)
    context = Context(HERE.parent / "build/lib/libingot.so.1", folder / f"{name}.ingot", cache="")
    inputs = [{k: x.cuda() for k, x in MODELS[name][1]().items()} for _ in range(count + 1)]
    expected = [
        module(*(x.float() if x.is_floating_point() else x for x in each.values()))
        for each in inputs
    ]
    outputs = [torch.empty_like(each, dtype=torch.float16) for each in expected]
    errors = []

    def once(i: int) -> float:
        outputs[i].zero_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        context.run(inputs[i], outputs[i])
        elapsed = 1000 * (time.perf_counter() - start)
        errors.append(float((outputs[i] - expected[i]).norm() / expected[i].norm()))
        return elapsed

    def steady(i: int, strategy: str) -> float:
        context.configure(specialize=strategy)
        once(i)
        return float(context.report("bench", listed({"rounds": "5"}))["median_ms"])

    once(count)
    # The second run of a shape sets the compilers going, so all the others run beside them.
    first, second = zip(*((once(i), once(i)) for i in range(count)), strict=True)
    special, generic = zip(
        *((steady(i, "eager"), steady(i, "none")) for i in range(count)), strict=True
    )
    figures = {
        "first_run_adds_ms": [a - b for a, b in zip(first, generic, strict=True)],
        "second_run_adds_ms": [a - b for a, b in zip(second, generic, strict=True)],
        "generic_over_specialized": [a / b for a, b in zip(generic, special, strict=True)],
        "error": errors,
    }
    shapes = [list(next(iter(each.values())).shape) for each in inputs]
    (folder / f"{name}.json").write_text(json.dumps(figures | {"shapes": shapes, "ms": special}))
    return {key: {"median": statistics.median(x), "most": max(x)} for key, x in figures.items()}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/workloads")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.backends.cudnn.allow_tf32 = False
    for name in arguments.names:
        random.seed(0)
        print(name, json.dumps(measure(name, arguments.work, arguments.count), indent=1))


if __name__ == "__main__":
    main()
