"""Hunts for cliffs: kernels of public architectures that are far slower than their floor.

It exports each without weights, times its kernels on this GPU, and prints those that lose the
largest share of their model's time. Without a GPU, or for a card that is named, the times are the
cost model's estimates.
"""

import argparse
import fnmatch
import json
import multiprocessing
import os
import subprocess
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from architectures import architectures
from common import HERE, INGOT, Report

import ingot
import ingot.torch

LAUNCH_US = 3


class WithoutWeights(torch.overrides.TorchFunctionMode):
    """Nothing is drawn for a parameter, so its memory is never touched."""

    def __torch_function__(self, call: Any, _: Any, first: Any = (), named: Any = None) -> Any:
        if call is torch.fft.fft:  # Of a constant. The CPU has none for float16.
            return call(first[0].float(), *first[1:], **named or {})
        target = first[0] if first else (named or {}).get("tensor")
        is_drawn = call.__name__.endswith(("normal_", "uniform_", "erfinv_"))
        return target if is_drawn else call(*first, **named or {})


class Loss(NamedTuple):
    """Of a model's kernels that have one name and tactic."""

    share: float
    model: str
    steps: list[Report]

    def is_cliff(self) -> bool:
        return any(x["us"] > 5 * x["floor_us"] + LAUNCH_US for x in self.steps)

    def row(self) -> str:
        step = self.steps[0]
        return (
            f"| {self.share:.0%} | {self.model} | {len(self.steps)} × {step['us']:.0f} "
            f"| {step['floor_us']:.1f} | {step['name']} | {step['tactic']} "
            f"| {next(iter(step['origins']), '')} |"
        )


def export(name: str, engine: Path) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float16)
    # That draws until all its numbers are in range, and so would never end.
    with WithoutWeights(), mock.patch("torch.nn.init._no_grad_trunc_normal_"):
        model, inputs = architectures()[name]()
    ingot.torch.export(model.half().eval(), inputs, strip_weights=True).save(engine)


def bench(program: Path, engine: Path, *flags: str) -> Report:
    command = [str(program), "bench", str(engine), "--random-weights", "--json", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return dict(json.loads(result.stdout))


def estimate(engine: Path, card: str) -> Report:
    plan = ingot.Engine.open(engine).plan(card, fp16_sums=False)
    return {"steps": [step | {"us": step["estimated_us"]} for step in plan["steps"]]}


def prepare(name: str, engine: Path, program: Path, card: str | None) -> str | None:
    """Leaves its kernels in the cache. Gives the reason if it fails."""
    try:
        if not engine.exists():
            export(name, engine)
        if card:
            estimate(engine, card)
        else:
            bench(program, engine, "--compile-threads=2")
    except Exception as error:
        return " ".join(str(error).split())[:300]
    return None


def losses_in(model: str, report: Report) -> list[Loss]:
    alike = defaultdict(list)
    for step in report["steps"]:
        alike[step["name"], step["tactic"]].append(step)
    whole = sum(x["us"] for x in report["steps"])
    return [
        Loss(sum(x["us"] - x["floor_us"] - LAUNCH_US for x in steps) / whole, model, steps)
        for steps in alike.values()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'timm.*'")
    parser.add_argument("--most", type=int, default=40, help="rows to print")
    parser.add_argument("--card", metavar="rtx4060", help="estimate for it, and measure nothing")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/hunt")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    names = [x for x in architectures() if any(fnmatch.fnmatch(x, p) for p in arguments.patterns)]
    engines = [arguments.work / f"{name}.ingot" for name in names]
    program = arguments.ingot
    card = arguments.card or ("rtx4070" if ingot.devices()[0]["device"] == "cpu" else None)
    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        failures = list(pool.map(partial(prepare, program=program, card=card), names, engines))

    losses = []
    for name, engine, failure in zip(names, engines, failures, strict=True):
        if failure:
            print(f"{name} fails: {failure}", flush=True)
        else:
            report = estimate(engine, card) if card else bench(program, engine, "--per-kernel")
            engine.with_suffix(".json").write_text(json.dumps(report))
            losses += losses_in(name, report)
    print(f"{failures.count(None)} of {len(names)} architectures work.")
    if losses:
        print(f"Times are estimates for {card}." if card else "Times are measured.")
        print("\n| Lost | Model | µs | Floor | Kernel | Tactic | Layer |")
        print("|--:|---|--:|--:|---|---|---|")
    # The cost model knows how a kernel's tiles waste work, but not what makes a cliff.
    shown = [loss for loss in losses if loss.share > 0 and (card or loss.is_cliff())]
    for loss in sorted(shown, key=lambda x: -x.share)[: arguments.most]:
        print(loss.row())


if __name__ == "__main__":
    main()
