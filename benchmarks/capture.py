"""Times `ingot build` with capture and without. It needs no GPU.

Other flags, such as --strip-weights or --quantize=int8, go to the build.
"""

import argparse
import mmap
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import HERE, INGOT, export

WORKLOADS = ["upscaler_720p", "resnet50_b1", "bert_1x128", "llama1b_decode"]


def touch_free_memory(size: int) -> None:
    """A virtual machine may give idle memory back to its host, and wait for it at the next use.

    The plain build would find enough in what the last one freed, and only the other would wait.
    """
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)  # Written files take large blocks too.
        memory[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))


def seconds_to_build(model: Path, flags: list[str], is_captured: bool) -> float:
    """Into a new folder, once earlier builds have left the disk nothing to do."""
    os.sync()
    size = sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))
    touch_free_memory(min(4 * size, os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE))
    with tempfile.TemporaryDirectory(dir=model.parent) as folder:
        environment = os.environ | {"INGOT_CAPTURE": f"{folder}/trace" if is_captured else ""}
        command = [str(INGOT), "build", str(model), "-o", f"{folder}/model.ingot", *flags]
        start = time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=WORKLOADS)
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/workloads")
    parser.add_argument("--rounds", type=int, default=15)
    args, flags = parser.parse_known_args()

    print("| Workload | Off, ms | On, ms | Ratio | Worst round |")
    print("|---|--:|--:|--:|--:|")
    for name in args.names:
        model = export(name, args.work) / "model.onnx"
        seconds_to_build(model, flags, True)  # Brings the model into memory.
        rounds = [
            (seconds_to_build(model, flags, False), seconds_to_build(model, flags, True))
            for _ in range(args.rounds)
        ]
        off, on = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
        worst = max(captured / plain for plain, captured in rounds)
        print(f"| `{name}` | {off:.0f} | {on:.0f} | {on / off:.2f} | {worst:.2f} |", flush=True)


if __name__ == "__main__":
    main()
