"""Times a language model by the wall clock, through the public calls, beside llama.cpp.

    python benchmarks/language.py MODEL.gguf [--targets sm_86] [--llama-bench PROGRAM]

It prints one JSON object. Prompts are random tokens, so the file needs no vocabulary.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ingot

DEPTHS = [16, 512, 3584, 16384]
TOKENS = 128
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "ignore_end": True}


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def settled(measure: Callable[[], float]) -> float:
    """The median of three, after two that warm it up."""
    return statistics.median([measure() for _ in range(5)][2:])


class Bench:
    def __init__(self, engine: Path, options: dict[str, Any]) -> None:
        self.llm = ingot.llm.Llm(engine, **options)
        self.words = self.llm.describe()["words"]

    def text(self, length: int) -> ingot.llm.Conversation:
        conversation = self.llm.conversation()
        conversation.add_tokens(random.choices(range(self.words), k=length))
        return conversation

    def reading(self, length: int) -> float:
        text = self.text(length)
        return length / seconds_of(lambda: text.reply(max_tokens=1, **SAMPLING))

    def writing(self, depths: list[int]) -> float:
        """Tokens a second of all the conversations, once each has its first."""
        texts = [self.text(depth) for depth in depths]

        def measure() -> float:
            for text, depth in zip(texts, depths, strict=True):
                text.rewind(depth)
            streams = [text.stream(max_tokens=TOKENS + 1, **SAMPLING) for text in texts]
            for stream in streams:
                next(stream)
            return len(texts) * TOKENS / seconds_of(lambda: list(map(list, streams)))

        # Kernels are specialized in the background, during the first replies.
        for _ in range(50):
            measure()
            if self.llm.describe()["specialized"]:
                break
        return settled(measure)

    def short_turn(self, depth: int) -> float:
        """Milliseconds to the first token after twelve more."""
        text = self.text(depth)

        def measure() -> float:
            text.reply(max_tokens=1, **SAMPLING)
            text.add_tokens(random.choices(range(self.words), k=12))
            return 1e3 * seconds_of(lambda: text.reply(max_tokens=1, **SAMPLING))

        return settled(measure)


def time_ingot(model: Path, options: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        engine = Path(folder) / "model.ingot"
        build = seconds_of(lambda: ingot.llm.build(model).save(engine))
        bench = Bench(engine, options)
        results: dict[str, Any] = {
            "build_s": build,
            "writing": {depth: bench.writing([depth]) for depth in DEPTHS},
            "reading": {n: settled(lambda n=n: bench.reading(n)) for n in DEPTHS[1:]},  # type: ignore[misc]
            "eight": bench.writing(list(range(64, 513, 64))),
            "short_turn_ms": bench.short_turn(3584),
        }
        del bench
        probe = ingot.Runtime()
        free = probe.describe()["free_bytes"]
        start = time.perf_counter()
        bench = Bench(engine, options)
        bench.reading(16)
        results["warm_start_s"] = time.perf_counter() - start
        text = bench.text(3584)
        text.reply(max_tokens=TOKENS, **SAMPLING)
        used = free - probe.describe()["free_bytes"]
        beyond = used - model.stat().st_size - bench.llm.describe()["cache_bytes_in_use"]
        return results | {"megabytes_beyond_file_and_cache": beyond / 1e6}


def time_peer(program: str, model: Path) -> dict[str, Any]:
    def rates(key: str, *flags: str) -> dict[int, float]:
        command = [program, "-m", str(model), "-fa", "1", "-r", "3", "-o", "json", *flags]
        return {run[key]: run["avg_ts"] for run in json.loads(subprocess.check_output(command))}

    depths = ",".join(map(str, DEPTHS))
    return {
        "writing": rates("n_depth", "-p", "0", "-n", str(TOKENS), "-d", depths),
        "reading": rates("n_prompt", "-n", "0", "-p", depths.partition(",")[2]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--targets", nargs="*", default=[], help="older architectures to time too")
    parser.add_argument("--llama-bench", help="the peer's program")
    arguments = parser.parse_args()
    results = {
        x or "ingot": time_ingot(arguments.model, {"target": x, "fp16_sums": False})
        for x in [None, *arguments.targets]
    }
    if arguments.llama_bench:
        results["llama.cpp"] = time_peer(arguments.llama_bench, arguments.model)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
