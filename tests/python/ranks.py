"""Programs that each of several processes runs as one rank. They start quickly, without PyTorch."""

import ctypes
import itertools
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import ingot


class Team:
    """Ranks that share one device. Calling it runs a program, and gives each rank's result."""

    def __init__(self, folder, device):
        self.folder, self.device = folder, device

    def __call__(self, count, program, *arguments, **options):
        options |= {"device": self.device, "tf32": False, "ranks": count, "threads": 1}
        (self.folder / "id").unlink(missing_ok=True)
        (self.folder / "task").write_bytes(pickle.dumps((program.__name__, arguments, options)))
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        processes = [
            subprocess.Popen(
                [sys.executable, __file__, str(rank)],
                cwd=self.folder,
                env=os.environ | paths | {"NCCL_HOSTID": f"host{rank}"},
                stdout=subprocess.PIPE,
            )
            for rank in range(count)
        ]
        try:
            results = [x.communicate(timeout=200)[0].partition(b"result:")[2] for x in processes]
        finally:
            for process in processes:
                process.kill()
        return [pickle.loads(result) if result else None for result in results]


def run_all(options, engine, rounds):
    """Each round has the inputs of all the ranks, along their first axis."""
    context = ingot.load(engine, **options).context()
    results = [context(**{k: x[options["rank"]] for k, x in each.items()}) for each in rounds]
    return results, context.describe()


def run_with_own_communicator(options, engine, x):
    class Id(ctypes.Structure):
        _fields_ = [("bytes", ctypes.c_ubyte * 128)]

    rank, ranks, name = (options.pop(key) for key in ("rank", "ranks", "nccl_id"))
    runtime = ingot.Runtime(**options)
    nccl, handle = ctypes.CDLL(os.environ["INGOT_NCCL"]), ctypes.c_void_p()
    identity = Id.from_buffer_copy(bytes.fromhex(name))
    assert nccl.ncclCommInitRankConfig(ctypes.byref(handle), ranks, identity, rank, None) == 0
    runtime.set_communicator(handle.value)
    result = runtime.load(engine)(x[rank])
    del runtime
    assert nccl.ncclCommDestroy(handle) == 0
    return result


def run_with_a_mishap(options, engine, x, mishap):
    """The second rank has it. Gives the errors of two calls, and how long the first took."""
    is_second = options["rank"] == 1
    if is_second and mishap == "never comes":
        return None
    errors, start = [], time.monotonic()
    try:
        model = ingot.load("other" if is_second and mishap == "other engine" else engine, **options)
        model(x)
        if is_second and mishap == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if is_second and mishap == "hangs":
            return time.sleep(options["rank_timeout"] + 3)
        start = time.monotonic()
        model(x[1:] if is_second and mishap == "other shape" else x)
    except ingot.Error as error:
        errors.append(error)
    seconds = time.monotonic() - start
    try:
        model(x)
    except (ingot.Error, UnboundLocalError) as error:
        errors.append(error)
    return errors, seconds


def logits_of_each(options, engines, tokens, first):
    """As `checkpoints.logits_after` gives them, with the bytes of the rank's weights."""
    runtime, results = ingot.Runtime(**options), []
    for engine in engines:
        llm = ingot.llm.Llm(runtime.load(engine))
        text, rows = llm.conversation(), []
        for start, end in itertools.pairwise([0, *range(first, len(tokens) + 1)]):
            text.add_tokens(tokens[start:end])
            rows.append(llm.logits([text])[0])
        results.append((rows, llm.describe()["weight_bytes"]))
    return results


def reply_after_restoring(options, engine, tokens):
    """The first rank saves a text, and all restore it into a model whose cache is empty."""
    model = ingot.load(engine, **options)
    text = ingot.llm.Llm(model).conversation()
    text.add_tokens(tokens)
    text.reply(max_tokens=1)
    if options["rank"] == 0:
        text.save("saved")
    text.reply(max_tokens=5)
    again = ingot.llm.Llm(model).conversation()
    again.restore("saved")
    again.reply(max_tokens=5)
    return text.describe()["tokens"], again.describe()["tokens"]


if __name__ == "__main__":
    program, arguments, options = pickle.loads(Path("task").read_bytes())
    rank = int(sys.argv[1])
    if rank == 0:
        Path("id.part").write_text(ingot.nccl_id())
        Path("id.part").rename("id")
    while not Path("id").exists():
        time.sleep(0.01)
    options |= {"rank": rank, "nccl_id": Path("id").read_text()}
    sys.stdout.buffer.write(b"result:" + pickle.dumps(globals()[program](options, *arguments)))
