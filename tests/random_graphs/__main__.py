"""Runs random graphs through Ingot, and compares their outputs with ONNX Runtime's.

A graph that fails is reduced, and kept in a folder named for its seed: `ingot run model.onnx
--input-dir run0` runs it, and report.txt shows it.
"""

import argparse
import collections
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnx
from aot.run_models import Runner

from .checking import check, reduced
from .generator import LARGE, SMALL
from .patterns import generate

ROOT = Path(__file__).resolve().parents[2]


def seeds_of(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def parse_options():
    parser = argparse.ArgumentParser(prog="scripts/test-random-graphs", description=__doc__)
    add = parser.add_argument
    add("seeds", type=seeds_of, help="one, or FIRST:END, without END")
    add("--device", default="cpu", help="cpu, emulator, cuda, or a list such as cpu,cpu")
    add("--target", help="such as sm_86: the emulator's, or one that is older than the GPU")
    add("--large", action="store_true", help="sizes that fill a GPU's tiles")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=float("inf"), help="after which no graph is started")
    add("--keep", type=Path, default=ROOT / "build/random-graphs", help="the folder for failures")
    add("--whole", action="store_true", help="keep failures as they are, which is quicker")
    add("--bin", type=Path, default=ROOT / "build/bin", help="the folder of ingot_run_models")
    options = parser.parse_args()
    if options.device == "emulator" and not options.target:
        parser.error("the emulator needs a --target")
    options.deadline = time.monotonic() + options.seconds
    return options


def verdict_on(seed, runner, options):
    def complaint_about(graph):
        with tempfile.TemporaryDirectory() as folder:
            return check(graph, runner, Path(folder))

    graph = generate(seed, LARGE if options.large else SMALL, "cpu" not in options.device)
    if not (complaint := complaint_about(graph)):
        return "passed"
    if not options.whole:
        graph = reduced(graph, lambda x: time.monotonic() < options.deadline and complaint_about(x))
    folder = options.keep / str(seed)
    complaint = check(graph, runner, folder) or f"only at times: {complaint}"
    listing = onnx.printer.to_text(graph.model())
    (folder / "report.txt").write_text(f"{complaint}\n\ntf32: {graph.tf32}\n{listing}\n")
    ops = " ".join(node.op for node in graph.nodes)
    print(f"seed {seed} [{ops}] {complaint.splitlines()[0][:300]}", flush=True)
    return "failed"


def work(options, job):
    verdicts = collections.Counter()
    with Runner(options.bin / "ingot_run_models", options.device, options.target) as runner:
        for seed in options.seeds[job :: options.jobs]:
            is_late = time.monotonic() > options.deadline
            verdicts["not started" if is_late else verdict_on(seed, runner, options)] += 1
    return verdicts


def main():
    options = parse_options()
    start = time.monotonic()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        jobs = [pool.submit(work, options, job) for job in range(options.jobs)]
        verdicts = sum((job.result() for job in jobs), collections.Counter())
    counts = ", ".join(f"{verdicts[word]} {word}" for word in ("passed", "failed", "not started"))
    print(f"{counts}, in {time.monotonic() - start:.0f} s")
    return 0 if verdicts["passed"] and not verdicts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
