import json
import re
import subprocess

import numpy as np
import pytest
import torch
from checkpoints import talkative

pytestmark = pytest.mark.slow

NO_DRIVER, NO_NVRTC, NO_CPU_MODULE = 9, 13, 14
NETWORK = """m (float[n,3,16,16] x) => (float[n,10] y) {
    c = Conv <pads = [1, 1, 1, 1]> (x, filters)
    s = Sigmoid(c)
    f = Flatten(s)
    p = MatMul(f, w)
    y = Softmax(p)
}"""
RUN = ["run", "engine", "--input=x=x.npy"]
# An engine holds what is folded at its build, so the two systems' arithmetic must agree.
FOLDED = """m (float[8] x) => (float[8] y) {
    e = Exp(k)  s = Sin(e)  t = Tanh(s)  l = Log(e)  r = Erf(l)  p = Pow(e, t)
    y = Sum(x, e, s, t, l, r, p)
}"""


@pytest.fixture
def model(ingot, normal):
    np.save(ingot.folder / "x.npy", normal(2, 3, 16, 16))
    file = ingot.save(NETWORK, filters=normal(8, 3, 3, 3), w=normal(2048, 10))
    ingot("build", file, "-o", "engine")
    return file


def bytes_of(ingot, name):
    return (ingot.folder / name).read_bytes()


def heard(ingot, *events):
    """What the driver has been asked for since the last time."""
    log = ingot.folder / "log"
    lines = log.read_text().splitlines()
    log.unlink()
    return [line for line in lines if line.startswith(events)]


def expect_the_same_engine(ingot, windows, *arguments):
    ingot("build", *arguments, "-o", "linux")
    windows("build", *arguments, "-o", "windows")
    assert bytes_of(ingot, "windows") == bytes_of(ingot, "linux")


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--precision=fp16", "--input-frame=x=bgra,mean=0.4:0.5:0.6,std=0.3"],
        ["--precision=bf16", "--quantize=int4", "--profile=x=1x3x16x16:2x3x16x16:8x3x16x16"],
    ],
)
def test_a_build_gives_the_same_bytes(ingot, windows, model, flags):
    expect_the_same_engine(ingot, windows, model, *flags)


def test_so_does_a_checkpoint_with_its_tokenizer(ingot, windows):
    with torch.no_grad():
        talkative(ingot.folder / "checkpoint")
    expect_the_same_engine(ingot, windows, "checkpoint", "--dtype=float16", "--quantize=int8")


def test_so_does_one_that_folds_constants(ingot, windows, normal):
    expect_the_same_engine(ingot, windows, ingot.save(FOLDED, k=normal(8)))


def test_so_does_a_trained_model(ingot, windows, minilm):
    expect_the_same_engine(ingot, windows, minilm / "model.onnx", "--precision=fp16")


@pytest.mark.parametrize("flags", [["--graph"], ["--target=sm_86", "--source"], ["--target=sm_90"]])
def test_inspecting_gives_the_same_report(ingot, windows, model, root, flags):
    shape = ["--shape=x=2x3x16x16"] * flags[0].startswith("--target")
    assert windows("inspect", "engine", *flags, *shape) == ingot(
        "inspect", "engine", *flags, *shape
    )


def test_the_files_of_each_format_open(ingot, windows, root):
    for engine in (root / "tests/formats").glob("*.ingot"):
        assert windows("inspect", engine, "--graph") == ingot("inspect", engine, "--graph")


def test_a_cache_from_linux_drives_the_same_launches_without_nvrtc(ingot, windows, model, mock_gpu):
    ingot("cache", "warm", "engine", "--target=sm_86", "--cache=shipped")
    mock_gpu("INGOT_NVRTC", "nowhere")
    launches = []
    for system in [ingot, windows]:
        report = system(*RUN, "--shipped-cache=shipped", "--no-cache")
        assert (report["device"], report["kernels_compiled"]) == ("cuda:0", 0)
        launches.append(heard(ingot, "launch"))
    assert len(launches[0]) >= 3 and launches[0] == launches[1]


def test_the_cache_commands(ingot, windows, model):
    ingot("cache", "warm", "engine", "--target=sm_86", "--cache=shipped")
    kernels = ingot("cache", "stats", "--cache=shipped")["kernels"]
    windows("cache", "merge", "shipped")
    assert windows("cache", "list")["list"] == ingot("cache", "list")["list"]
    assert windows("cache", "stats")["kernels"] == kernels > 0
    windows("cache", "prune", "--unused-days=1")
    assert windows("cache", "stats")["kernels"] == kernels
    windows("cache", "clear")
    assert ingot("cache", "stats")["entries"] == 0


def test_nvrtc_is_found_beside_the_library(windows, model, wine, with_nvrtc, monkeypatch):
    """And the only file that is left is the cache, in the user's own folder."""
    monkeypatch.delenv("INGOT_CACHE")
    [user] = [x for x in (wine / "drive_c/users").iterdir() if x.name != "Public"]
    cache = user / "AppData/Local/ingot/kernels.sqlite"
    cache.unlink(missing_ok=True)
    before = set(user.rglob("*"))
    assert windows(*RUN)["kernels_compiled"] > 0
    assert windows(*RUN)["kernels_compiled"] == 0
    assert {x for x in set(user.rglob("*")) - before if x.is_file()} == {cache}


def test_paths_may_be_long_and_in_any_script(ingot, windows, model, with_nvrtc, monkeypatch):
    far = "/".join(["Ünïcödé 模型 🙂 " + "x" * 60] * 5)
    (ingot.folder / far).mkdir(parents=True)
    (ingot.folder / model).rename(ingot.folder / far / "модель.onnx")
    monkeypatch.setenv("INGOT_CAPTURE", f"{far}/ίχνος")
    windows("build", f"{far}/модель.onnx", "-o", f"{far}/引擎".replace("/", "\\"))
    assert bytes_of(ingot, f"{far}/引擎") == bytes_of(ingot, "engine")
    monkeypatch.delenv("INGOT_CAPTURE")
    assert windows("replay", f"{far}/ίχνος")["differences"] == 0
    flags = ["--input=x=x.npy", f"--cache={far}/é/缓存", f"--output-dir={far}/résultats"]
    compiled = windows("run", f"{far}/引擎", *flags)["kernels_compiled"]
    assert windows("cache", "stats", f"--cache={far}/é/缓存")["kernels"] == compiled > 0
    assert np.load(ingot.folder / far / "résultats/y.npy").shape == (2, 10)
    windows.fails(3, "cannot open 'нет'", "inspect", "нет")


def test_an_engine_is_replaced_while_it_is_open(ingot, windows, model):
    ingot("build", model, "-o", "refitted", "--strip-weights")
    before = set(ingot.folder.iterdir())
    windows("refit", "refitted", "--weights", model, "-o", "refitted")
    assert bytes_of(ingot, "refitted") == bytes_of(ingot, "engine")
    assert set(ingot.folder.iterdir()) == before


def test_a_trace_of_either_system_replays_on_the_other(ingot, windows, model, monkeypatch):
    for name, recorder in {"from-linux": ingot, "from-windows": windows}.items():
        monkeypatch.setenv("INGOT_CAPTURE", name)
        recorder("build", model, "-o", "built")
    monkeypatch.delenv("INGOT_CAPTURE")
    (ingot.folder / model).unlink()
    for player in [ingot, windows]:
        for trace in ["from-linux", "from-windows"]:
            assert player("replay", trace, "-o", "again")["differences"] == 0
            assert bytes_of(ingot, "again") == bytes_of(ingot, "engine")


def test_a_run_replays_to_the_same_launches(ingot, windows, model, with_nvrtc, monkeypatch):
    monkeypatch.setenv("INGOT_CAPTURE", "trace")
    windows(*RUN)
    monkeypatch.delenv("INGOT_CAPTURE")
    launches = heard(ingot, "launch")
    assert windows("replay", "trace")["differences"] == 0
    assert launches and heard(ingot, "launch") == launches


def test_a_gpu_is_picked_by_its_luid(windows, model, with_nvrtc, monkeypatch):
    monkeypatch.setenv("MOCK_ARCHITECTURES", "86 89")
    assert windows(*RUN, "--device=luid:000000010000abc1")["target"] == "sm_89"


def test_the_doctor_names_what_is_missing(windows, installed):
    (installed / "nvcuda.dll").unlink()
    checks = json.loads(windows.attempt("doctor", "--json").stdout)["checks"]
    assert {x["name"]: x["status"] for x in checks if not x["ok"]} == {
        "driver": NO_DRIVER,
        "nvrtc": NO_NVRTC,
        "cpu": NO_CPU_MODULE,
        "device": NO_DRIVER,
    }


def test_ingot_exec_builds_and_times(ingot, windows, installed, model, with_nvrtc):
    flags = [f"--onnx={model}", "--saveEngine=saved", "--shapes=x:2x3x16x16", "--duration=0"]
    command = ["wine", installed / "ingot-exec.exe", *flags, "--warmUp=0"]
    assert "&&&& PASSED" in subprocess.check_output(command, cwd=ingot.folder, text=True)
    assert ingot("check", "saved")["ok"]


def test_an_app_imports_the_handles_of_vulkan_and_direct3d(ingot, windows, installed, with_nvrtc):
    command = ["wine", installed / "sharing_app.exe", *"1234567"]
    assert subprocess.check_output(command, cwd=ingot.folder, text=True) == ""
    assert heard(ingot, "import") == [
        *(f"import memory, {kind}, 77, 64, {own}" for kind, own in ["20", "21", "40", "51"]),
        *(f"import semaphore, {kind}, 77" for kind in [2, 10, 4]),
    ]


def test_the_library_exports_the_c_api_and_needs_only_the_system(unpacked, root):
    listing = ["x86_64-w64-mingw32-objdump", "-p", unpacked / "bin/ingot.dll"]
    headers = subprocess.check_output(listing, text=True)
    names = headers.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    symbols = (root / "tests/packages/symbols.txt").read_text().split()
    assert set(re.findall(r"(\w+)$", names, re.MULTILINE)) - {"Name"} == set(symbols)
    needed = set(re.findall(r"DLL Name: (.*)\.dll", headers.replace("KERNEL32", "kernel32")))
    assert needed <= {"ADVAPI32", "kernel32", "msvcrt", "SHELL32"}


def test_two_cards_divide_by_layers_and_collectives_are_refused(
    windows, ingot, model, with_nvrtc, monkeypatch
):
    monkeypatch.setenv("MOCK_ARCHITECTURES", "86 75")
    report = windows(*RUN, "--device=cuda:0,cuda:1")
    assert [x["target"] for x in report["devices"]] == ["sm_86", "sm_75"]
    assert report["crossing_bytes"] > 0
    with torch.no_grad():
        talkative(ingot.folder / "checkpoint")
    chat = ["chat", "checkpoint", "--prompt=a", "--device=cuda:0,cuda:1", "--tensor-parallel"]
    windows.fails(3, "which Windows lacks: divide an engine without collectives by layers", *chat)
