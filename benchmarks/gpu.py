"""Exports the workloads, checks Ingot's results, and times it beside PyTorch on this GPU.

Prints a Markdown table, and exits with 1 if any error is more than twice eager fp16's.
"""

import argparse
import json
import statistics
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from algorithms import ALGORITHMS
from common import HERE, INGOT, Report, columns_of, export, report_of, share_gpu, worst_error
from peers import MODES
from workloads import WORKLOADS

# On an H100, torch.compile's autotuning beats its default mode on these alone.
AUTOTUNED = {"vit_b16", "upscaler_720p"}
FLOAT32_ROUNDING = 1e-6


def mode_of(peer: str, name: str) -> str:
    if peer != "fastest":
        return peer
    if name in ALGORITHMS and not name.startswith("top"):
        return "eager"  # Inductor has no kernels for these.
    return "autotune" if name in AUTOTUNED else "compile"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--peers", nargs="+", default=["fastest"], choices=[*MODES, "fastest"])
    parser.add_argument("--targets", nargs="*", default=[], metavar="sm_86", help="older ones too")
    parser.add_argument("--no-tune", action="store_true")
    parser.add_argument("--resume", action="store_true", help="go on with a run that was cut short")
    parser.add_argument("--jobs", type=int, default=4, help="exports and peers prepared at once")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/workloads")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    return parser.parse_args()


def measure(ingot: Path, folder: Path, options: list[str], tune: bool) -> Report:
    """From an empty cache: a cold start, a warm one, and then tuning."""
    cache = folder / "kernels.sqlite"
    cache.unlink(missing_ok=True)
    flags = [folder / "engine.ingot", "--input-dir", folder / "inputs", "--cache", cache, "--json"]
    flags += ["--device=cuda", *options]

    def check(*more: str) -> Report:
        report = report_of(ingot, "run", *flags, "--output-dir", folder / "actual", *more)
        return report | {"error": worst_error(folder / "actual", folder / "expected")}

    row = {"cold": check("--compile-threads=8"), "untuned": report_of(ingot, "bench", *flags)}
    if tune:
        row["tuned"] = report_of(ingot, "bench", *flags, "--tune", "--per-kernel")
        row["checked"] = check()
    return row


def build(arguments: argparse.Namespace, name: str) -> None:
    with share_gpu():
        folder = export(name, arguments.work)
        has_state = any((folder / "inputs").glob("past_*"))
        aliases = ["--alias=present_*=past_*"] if has_state else []
        engine = folder / "engine.ingot"
        report_of(arguments.ingot, "build", folder / "model.onnx", "-o", engine, *aliases, "--json")


def run_peers(peers: list[str], name: str) -> Report:
    """Eager is last, since a capture of it may fail."""
    modes = {peer: mode_of(peer, name) for peer in [*peers, "eager"]}
    reports = report_of(sys.executable, HERE / "peers.py", name, *dict.fromkeys(modes.values()))
    return {peer: reports[mode] for peer, mode in reversed(modes.items())}


def run_ingot(arguments: argparse.Namespace, folder: Path) -> Report:
    rows = {
        column: measure(arguments.ingot, folder, options, False)
        for column, options in columns_of(arguments.targets).items()
    }
    return {"Ingot": measure(arguments.ingot, folder, [], not arguments.no_tune)} | rows


def times_of(result: Report) -> dict[str, float]:
    times = {peer: report["ms"] for peer, report in result["peers"].items()}
    for name, row in result["ingot"].items():
        times[name] = row["untuned"]["median_ms"]
        if "tuned" in row:
            times[f"{name} tuned"] = row["tuned"]["median_ms"]
    return times


def errors_of(result: Report) -> list[float]:
    reports = [report for row in result["ingot"].values() for report in row.values()]
    return [report["error"] for report in reports if "error" in report]


def is_right(result: Report) -> bool:
    # Eager has no error where it works in float32, since it is then the reference itself.
    allowed = 2 * result["peers"]["eager"]["error"] or FLOAT32_ROUNDING
    return all(error <= allowed for error in errors_of(result))


def print_table(results: dict[str, Report]) -> None:
    times = {name: times_of(result) for name, result in results.items()}
    columns = list(next(iter(times.values())))
    print("| Workload |", " | ".join(columns), "| Error | Eager's | Cold, s | Warm, s |")
    print("|---|" + "--:|" * (len(columns) + 4))
    for name, result in results.items():
        cells = [f"{times[name][column]:.3f}" for column in columns]
        cells += [f"{max(errors_of(result)):.2g}", f"{result['peers']['eager']['error']:.2g}"]
        cells += [
            f"{result['ingot']['Ingot'][start]['startup_ms'] / 1000:.2f}"
            for start in ("cold", "untuned")
        ]
        print(f"| `{name}` |", " | ".join(cells), "|")
    means = [statistics.geometric_mean(row[column] for row in times.values()) for column in columns]
    print("| Geometric mean |", " | ".join(f"{mean:.3f}" for mean in means), "| | | | |")


def main() -> int:
    arguments = parse_arguments()
    arguments.work.mkdir(parents=True, exist_ok=True)
    saved = arguments.work / "results.json"
    earlier = json.loads(saved.read_text()) if arguments.resume and saved.exists() else {}
    results: dict[str, Report] = {name: earlier.get(name, {}) for name in arguments.names}
    saving = threading.Lock()

    def record(name: str, part: str, make: Callable[[], object]) -> None:
        if part in results[name]:
            return
        made = make()
        with saving:
            results[name][part] = made
            saved.write_text(json.dumps(earlier | results))
        print(f"{name}: {part}", file=sys.stderr)

    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = []
        for name in results:
            jobs += [
                pool.submit(record, name, "engine", partial(build, arguments, name)),
                pool.submit(record, name, "peers", partial(run_peers, arguments.peers, name)),
            ]
    for job in jobs:
        job.result()
    for name in results:
        record(name, "ingot", partial(run_ingot, arguments, arguments.work / name))

    print_table(results)
    wrong = [name for name, result in results.items() if not is_right(result)]
    if wrong:
        print("Too far from the reference:", ", ".join(wrong), file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
