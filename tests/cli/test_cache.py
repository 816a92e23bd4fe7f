import os
import pty
import re
import sqlite3
import subprocess

import numpy as np
import pytest


@pytest.fixture
def model(ingot, normal):
    graph = "m (float[n,16] x) => (float[n,8] y) { p = MatMul(x, w)  y = Softmax(p) }"
    return ingot.save(graph, w=normal(16, 8))


def start(ingot, model, *flags):
    report = ingot("bench", model, "--shape=x=3x16", "--specialize=none", *flags)
    return report["kernels_compiled"], report["kernels_cached"]


def kernels_in(ingot, cache, *action):
    return ingot("cache", *(action or ["stats"]), f"--cache={cache}")["entries"]


def test_is_looked_after(ingot, model):
    assert kernels_in(ingot, "a") == 0 and not (ingot.folder / "a").exists()
    count, _ = start(ingot, model, "--cache=a")
    assert kernels_in(ingot, "b", "merge", "a") == count > 1
    assert start(ingot, model, "--no-cache", "--shipped-cache=b") == (0, count)

    with sqlite3.connect(ingot.folder / "b") as database:
        database.execute("UPDATE entries SET data = 'x' WHERE rowid = 1")
    entries = ingot("cache", "list", "--cache=b")["list"]
    assert sum(entry["damaged"] for entry in entries) == 1
    assert "1 damaged" in ingot.attempt("cache", "list", "--cache=b").stdout
    assert ingot("cache", "prune", "--cache=b", "--unused-days=1")["damaged"] == 0
    assert kernels_in(ingot, "b") == count - 1
    assert kernels_in(ingot, "b", "prune", "--limit=1K") == 0
    assert kernels_in(ingot, "a", "clear") == 0
    assert start(ingot, model, "--cache=a") == (count, 0)


@pytest.mark.parametrize("action", ["stats", "prune", "clear"])
def test_another_file_is_left_alone(ingot, model, action):
    before = (ingot.folder / model).read_bytes()
    ingot.fails(3, "not a cache", "cache", action, f"--cache={model}")
    assert (ingot.folder / model).read_bytes() == before


def test_one_of_zeros_heals(ingot, model):
    count, _ = start(ingot, model, "--cache=a")
    for mend in (["bench", model, "--shape=x=3x16"], ["cache", "clear"]):
        for name in ("a", "a-journal", "a-wal", "a-shm"):
            (ingot.folder / name).write_bytes(bytes(40960))
        ingot(*mend, "--cache=a")
        start(ingot, model, "--cache=a")
        assert start(ingot, model, "--cache=a") == (0, count)


def test_a_short_name_in_a_deep_folder(ingot, model):
    model = ingot.folder / model
    ingot.folder = ingot.folder.joinpath(*["x" * 200] * 4)
    ingot.folder.mkdir(parents=True)
    count, _ = start(ingot, model, "--cache=a")
    assert start(ingot, model, "--cache=a") == (0, count)


def test_four_processes_start_cold_on_one(ingot, model, normal):
    inputs = {"x": normal(5, 16)}
    command = [ingot.program, "run", model, *ingot.input_flags(inputs), "--cache=shared"]
    processes = [
        subprocess.Popen([*command, f"--output-dir={i}"], cwd=ingot.folder, stderr=subprocess.PIPE)
        for i in range(4)
    ]
    assert [process.communicate()[1] for process in processes] == [b""] * 4
    (expected,) = ingot.run(model, inputs, "--no-cache")
    for i in range(4):
        np.testing.assert_array_equal(np.load(ingot.folder / f"{i}/y.npy"), expected)
    assert start(ingot, model, "--cache=shared")[0] == 0


def test_is_warmed_without_a_gpu(ingot, model):
    warm = ["cache", "warm", model, "--target=sm_75", "--target=sm_120"]
    first, again = (ingot(*warm, "--cache=warm")["targets"] for _ in range(2))
    assert [target["kernels_compiled"] for target in again] == [0, 0]
    assert ingot("cache", "stats", "--cache=warm")["targets"] == {
        target["target"]: target["kernels_compiled"] for target in first
    }
    assert ingot(*warm, "--cache=warm", "--shape=x=3x16")["targets"][0]["kernels_compiled"] > 0
    ingot.fails(2, "name a target", "cache", "warm", model, "--cache=warm")
    result = ingot.attempt(*warm, f"--cache={model}")
    assert result.returncode == 4 and "not a cache" in result.stderr


def test_a_warmed_one_needs_no_nvrtc(ingot, model, normal, monkeypatch):
    target = ingot("bench", model, "--shape=x=1x16")["target"]
    if target == "cpu":
        pytest.skip("there is no GPU")
    ingot(
        "cache", "warm", model, f"--target={target}", "--no-tf32", "--cache=warm", "--shape=x=3x16"
    )
    inputs = {"x": normal(77, 16)}
    (expected,) = ingot.run(model, inputs, "--no-tf32")
    monkeypatch.setenv("INGOT_NVRTC", "nowhere")
    for flags in [["--sms=8"], ["--sms=60", "--specialize=eager"]]:
        (y,) = ingot.run(model, inputs, "--no-tf32", "--no-cache", "--shipped-cache=warm", *flags)
        np.testing.assert_allclose(y, expected, atol=1e-5)
    assert ingot("bench", model, "--shape=x=3x16", "--no-tf32", "--cache=warm", "--sms=8")[
        "specialized"
    ]


@pytest.mark.slow
def test_a_terminal_shows_progress(ingot, model):
    ours, theirs = pty.openpty()
    targets = [f"--target=sm_{number}" for number in (75, 86, 89, 90, 120)]
    command = [ingot.program, "cache", "warm", model, *targets, "--cache=warm"]
    subprocess.run(command, cwd=ingot.folder, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    os.close(theirs)
    assert re.search(rb"compile +\[#* *\] \d+/\d+", os.read(ours, 4000))
