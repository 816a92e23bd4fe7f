"""Every way in which a PC can differ, against a double of the driver."""

import ctypes
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

DEVICE, MEMORY = 4, 5
NO_DRIVER, OLD_DRIVER, NO_GPU, OLD_GPU, NO_NVRTC, NO_CPU_MODULE, DEVICE_LOST = range(9, 16)
RUN = ["run", "engine", "--input=x=x.npy"]


@pytest.fixture(autouse=True)
def pc(ingot, normal, mock_gpu):
    graph = "m (float[8,64] x) => (float[8,64] y) { y = MatMul(x, w) }"
    ingot("build", ingot.save(graph, w=normal(64, 64)), "-o", "engine")
    np.save(ingot.folder / "x.npy", normal(8, 64))
    mock_gpu("MOCK_LOG", str(ingot.folder / "log"))
    return lambda **settings: [mock_gpu(name, str(value)) for name, value in settings.items()]


@pytest.fixture
def nvrtc(ingot):
    """Its folder."""
    checks = {check["name"]: check["detail"] for check in ingot("doctor")["checks"]}
    return checks["nvrtc"].partition(", in ")[2]


def events(ingot):
    lines = (ingot.folder / "log").read_text().splitlines()
    return {line.partition(",")[0] for line in lines} - {"download"}


def diagnosis(ingot, *flags):
    checks = json.loads(ingot.attempt("doctor", "--json", *flags).stdout)["checks"]
    return {check["name"]: check["status"] for check in checks if not check["ok"]}


@pytest.mark.parametrize(
    ("settings", "part", "status", "words"),
    [
        ({"MOCK_REFUSE": "cuDriverGetVersion", "MOCK_ERROR": 34}, "driver", NO_DRIVER, "install"),
        ({"MOCK_CUDA": 11080}, "driver", OLD_DRIVER, "release 545"),
        ({"MOCK_REFUSE": "cuInit", "MOCK_ERROR": 100}, "driver", NO_GPU, "enabled"),
        ({"MOCK_REFUSE": "cuInit", "MOCK_ERROR": 803}, "driver", DEVICE, "restart"),
        ({"MOCK_REFUSE": "cuInit", "MOCK_ERROR": 999}, "driver", DEVICE, "restart"),
        ({"MOCK_ARCHITECTURES": 61}, "cuda:0", OLD_GPU, "sm_61 is too old"),
    ],
)
def test_without_a_gpu_that_will_do(ingot, pc, settings, part, status, words):
    pc(**settings)
    assert diagnosis(ingot, "--device=cuda").items() >= {part: status, "device": status}.items()
    ingot.fails(4, words, *RUN, "--device=cuda")
    assert ingot(*RUN)["device"] == "cpu"


def test_without_a_driver(ingot):
    (ingot.folder / "libcuda.so.1").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(ingot.folder))
        assert diagnosis(ingot) == {"driver": NO_DRIVER}


def test_a_driver_that_is_older_than_nvrtc(ingot, pc, nvrtc):
    (ingot.folder / "libnvrtc.so.13").symlink_to(f"{nvrtc}/libnvrtc.so.13")
    pc(MOCK_CUDA=12080, INGOT_NVRTC=ingot.folder)
    assert diagnosis(ingot) == {"nvrtc": OLD_DRIVER, "device": OLD_DRIVER}


def test_a_driver_that_does_not_know_the_ptx(ingot, pc):
    pc(MOCK_ARCHITECTURES=130, MOCK_REFUSE="cuModuleLoadData", MOCK_ERROR=222)
    result = ingot.attempt(*RUN)
    assert result.returncode == 4 and "Update the NVIDIA driver" in result.stderr


@pytest.mark.parametrize(("architecture", "kind"), [(86, "cubin"), (130, "ptx")])
def test_a_gpu_that_nvrtc_does_not_know_gets_ptx(ingot, pc, architecture, kind):
    pc(MOCK_ARCHITECTURES=architecture)
    assert ingot(*RUN)["device"] == "cuda:0"
    assert events(ingot) == {"open 0", f"load {kind}", "copy", "launch"}


def test_takes_the_first_gpu_that_is_new_enough(ingot, pc):
    pc(MOCK_ARCHITECTURES="61 86 86")
    assert ingot(*RUN)["device"] == "cuda:1"
    assert ingot("validate", "engine")["ok"]
    assert "open 0" not in events(ingot)
    assert ingot(*RUN, "--device=cuda:2")["device"] == "cuda:2"
    assert diagnosis(ingot) == {"cuda:0": OLD_GPU}
    assert diagnosis(ingot, "--device=cuda:3")["device"] == NO_GPU


def test_picks_a_gpu_by_its_luid(ingot, pc):
    pc(MOCK_ARCHITECTURES="86 86")
    assert ingot(*RUN, "--device=luid:000000010000abc1")["device"] == "cuda:1"
    assert diagnosis(ingot, "--device=luid:abc1")["device"] == NO_GPU
    ingot.fails(2, "luid:HEX", *RUN, "--device=luid:")


def test_without_nvrtc(ingot, pc):
    ingot(*RUN)
    pc(INGOT_NVRTC="nowhere")
    assert diagnosis(ingot) == {"nvrtc": NO_NVRTC, "device": NO_NVRTC}
    assert ingot(*RUN)["device"] == "cuda:0"
    ingot.fails(4, "INGOT_NVRTC", *RUN, "--no-cache")


def test_without_the_cpu_module(ingot, pc, root, nvrtc):
    for file in ["bin/ingot", "lib/libingot.so.1", "lib/libingot_tasks.so.1"]:
        (ingot.folder / file).parent.mkdir(exist_ok=True)
        shutil.copy(root / "build" / file, ingot.folder / file)
    ingot.program = ingot.folder / "bin/ingot"
    pc(INGOT_NVRTC=nvrtc)
    assert diagnosis(ingot) == {"cpu": NO_CPU_MODULE}
    assert diagnosis(ingot, "--device=cpu")["device"] == NO_CPU_MODULE
    pc(MOCK_ARCHITECTURES=61)
    assert diagnosis(ingot)["device"] == OLD_GPU


def test_without_an_asynchronous_allocator(ingot, pc):
    pc(MOCK_REFUSE="cuMemPoolCreate")
    assert ingot(*RUN)["device"] == "cuda:0"
    assert "launch" in events(ingot)


@pytest.mark.parametrize(
    ("refused", "error"),
    [
        ("cuStreamBeginCapture", 801),
        ("cuStreamUpdateCaptureDependencies", 901),
        ("cuStreamGetCaptureInfo", 801),
        ("cuStreamEndCapture", 901),
        ("cuGraphInstantiateWithFlags", 2),
        ("cuGraphExecKernelNodeSetParams", 1),
        ("cuGraphLaunch", 801),
    ],
)
def test_a_graph_that_the_driver_refuses_is_done_without(ingot, pc, root, refused, error):
    app = """
import numpy, ingot, pathlib
context = ingot.load("negation").context(specialize="none")
for size in (8, 8, 100_000, 8, 8):  # The large one moves the buffers.
    pathlib.Path("log").write_text("")
    context(x=numpy.ones(size, "f4"))
print(context.describe()["why_no_graph"], pathlib.Path("log").read_text().count("launch"))
context.bench(rounds=1, per_kernel=True)
"""
    model = ingot.save("m (float[n] x) => (float[n] y) { y = Neg(x) }")
    ingot("build", model, "-o", "negation")
    pc(MOCK_REFUSE=refused, MOCK_ERROR=error, PYTHONPATH=root / "build/python")
    said = subprocess.check_output([sys.executable, "-c", app], cwd=ingot.folder, text=True)
    assert said == "the driver refused the graph 1\n"


def test_a_gpu_that_is_lost_in_a_graph_is_not_tried_again(ingot, pc):
    pc(MOCK_REFUSE="cuGraphLaunch", MOCK_ERROR=700)
    result = ingot.attempt(*RUN)
    assert result.returncode == 4 and "The GPU is lost" in result.stderr


def test_a_gpu_may_be_lost_at_any_call(ingot, pc):
    for calls in range(1000):
        pc(MOCK_LOST_AFTER=calls, MOCK_ERROR=702)
        result = ingot.attempt(*RUN, "--device=cuda")
        if result.returncode == 0:
            break
        assert result.returncode == 4 and "The GPU is lost" in result.stderr, calls
    assert calls > 10 and result.returncode == 0


def test_an_app_outlives_its_gpu(ingot, pc, root):
    app = """
import numpy, ingot
model = ingot.load("engine")
runs = 0
try:
    while True:
        model(x=numpy.load("x.npy"))
        runs += 1
except ingot.DeviceLostError as error:
    assert isinstance(error, ingot.DeviceError) and runs > 3
    print(error.user_message)
del model
assert ingot.load("engine", device="cpu")(x=numpy.load("x.npy"))["y"].any()
"""
    pc(MOCK_LOST_AFTER=300, MOCK_ERROR=999, PYTHONPATH=root / "build/python")
    said = subprocess.check_output([sys.executable, "-c", app], cwd=ingot.folder, text=True)
    assert said.startswith("The graphics card stopped responding")


def test_each_status_has_a_sentence_of_its_own(root):
    message = ctypes.CDLL(root / "build/lib/libingot.so").ingot_user_message
    message.restype = ctypes.c_char_p
    statuses = [DEVICE, MEMORY, *range(NO_DRIVER, DEVICE_LOST + 1), -1]
    assert len({message(status) for status in statuses}) == len(statuses)


@pytest.mark.parametrize(("name", "instruction"), [("GTX 1660", "fma"), ("RTX 2060", "mma")])
def test_turing_with_and_without_tensor_cores(ingot, pc, normal, name, instruction):
    graph = "m (float16[64,64] x) => (float16[64,64] y) { y = MatMul(x, w) }"
    model = ingot.save(graph, w=normal(64, 64).astype(np.float16))
    ingot("cache", "warm", model, "--target=sm_75", "--cache=warm")
    pc(MOCK_ARCHITECTURES=75, MOCK_NAME=f"NVIDIA GeForce {name}", INGOT_NVRTC="nowhere")
    flags = ["--device=cuda", "--no-cache", "--shipped-cache=warm", "--per-kernel"]
    [step] = ingot("bench", model, *flags)["steps"]
    assert step["tactic"].startswith(instruction)
