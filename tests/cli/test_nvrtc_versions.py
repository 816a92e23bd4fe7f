"""The versions of NVRTC that users have, and the drivers that can load what each makes.

scripts/test-nvrtc compiles every kind of kernel with each.
"""

import json
import subprocess
import sys

import numpy as np
import pytest

import ingot as api

pytestmark = pytest.mark.slow

# A process has room for one NVRTC of each major version.
COMPILE = """
import ctypes, sys
report = ctypes.c_char_p()
options = (ctypes.c_char_p * 4)(b"target", sys.argv[2].encode())
compile_kernel = ctypes.CDLL(sys.argv[1]).ingot_compile_kernel
assert compile_kernel(sys.stdin.buffer.read(), options, ctypes.byref(report)) == 0
print(report.value.decode())
"""
RUN = ["run", "engine", "--input=x=x.npy", "--device=cuda"]
SHIPPED = ["--no-cache", "--shipped-cache=warm"]


@pytest.fixture
def use_nvrtc(root, mock_gpu):
    def use(version):
        folder = subprocess.check_output([root / "scripts/fetch-other-nvrtc", version], text=True)
        mock_gpu("INGOT_NVRTC", folder.strip())

    return use


@pytest.fixture
def engine(ingot):
    model = ingot.save("m (float[8,64] x) => (float[8,64] y) { y = Softmax(x) }")
    ingot("build", model, "-o", "engine")
    np.save(ingot.folder / "x.npy", np.zeros((8, 64), np.float32))


def warm(ingot, cache="warm"):
    return ingot("cache", "warm", "engine", "--target=sm_86", f"--cache={cache}")["targets"][0]


def obstacles(ingot, *flags):
    report = json.loads(ingot.attempt("validate", "engine", "--json", *flags).stdout)
    return {obstacle["kind"]: obstacle["message"] for obstacle in report["obstacles"]}


@pytest.mark.parametrize("version", ["12.8", "12.9", "13.5"])
def test_each_compiles_a_gated_layer_without_spills(ingot, normal, use_nvrtc, root, version):
    model = ingot.save(
        """m (float[4000,256] x) => (float[4000,1024] y)
        { a = MatMul(x, v)  b = MatMul(x, w)  s = Sigmoid(a)  t = Mul(s, a)  y = Mul(t, b) }""",
        v=normal(256, 1024),
        w=normal(256, 1024),
    )
    use_nvrtc(version)
    for target, tf32 in [("sm_120", False), ("sm_90a", True), ("sm_75", True)]:
        (step,) = api.build(ingot.folder / model).plan(target, tf32=tf32, source=True)["steps"]
        command = [sys.executable, "-c", COMPILE, root / "build/lib/libingot.so", target]
        kernel = json.loads(subprocess.check_output(command, input=step["source"].encode()))
        assert kernel["registers"] > 0 and kernel["spill_bytes"] == 0, (target, step["tactic"])
        assert f"release {version}" in kernel["ptx"]


def test_a_cache_for_a_newer_driver_is_refused_beforehand(ingot, engine, use_nvrtc, mock_gpu):
    use_nvrtc("13.5")
    assert warm(ingot)["oldest_driver"] == "release 580"
    mock_gpu("INGOT_NVRTC", "nowhere")
    assert obstacles(ingot, *SHIPPED, "--full") == {}
    assert ingot(*RUN, *SHIPPED)["kernels_compiled"] == 0

    mock_gpu("MOCK_CUDA", "12080")
    for depth in ([], ["--full"]):
        assert "release 580" in obstacles(ingot, *SHIPPED, *depth)["driver"]
    ingot.fails(4, "release 580", *RUN, *SHIPPED)


def test_its_status_at_load_is_that_of_an_old_driver(ingot, engine, use_nvrtc, mock_gpu, root):
    use_nvrtc("13.5")
    warm(ingot)
    app = """
import ingot
try:
    ingot.load("engine", device="cuda", cache="", shipped_cache="warm")
except ingot.Error as error:
    print(type(error).__name__)
"""
    mock_gpu("INGOT_NVRTC", "nowhere")
    mock_gpu("MOCK_CUDA", "12080")
    mock_gpu("PYTHONPATH", str(root / "build/python"))
    said = subprocess.check_output([sys.executable, "-c", app], cwd=ingot.folder, text=True)
    assert said == "OldDriverError\n"


def test_an_older_driver_gets_kernels_that_it_can_load(ingot, engine, use_nvrtc, mock_gpu):
    use_nvrtc("13.5")
    count = warm(ingot)["kernels_compiled"]
    warm(ingot, "again")
    use_nvrtc("12.9")
    mock_gpu("MOCK_CUDA", "12030")
    assert ingot(*RUN, *SHIPPED)["kernels_cached"] == 0

    again = warm(ingot, "again")
    assert (again["kernels_compiled"], again["oldest_driver"]) == (count, "release 545")
    mock_gpu("INGOT_NVRTC", "nowhere")
    both = [*SHIPPED, "--shipped-cache=again"]
    assert obstacles(ingot, *both, "--full") == {} and "driver" not in obstacles(ingot, *both)
    assert ingot(*RUN, *both)["kernels_cached"] > 0


def test_ptx_needs_a_driver_as_new_as_its_compiler(ingot, engine, use_nvrtc, mock_gpu):
    use_nvrtc("12.9")
    mock_gpu("MOCK_CUDA", "12080")
    assert obstacles(ingot) == {}
    assert "release 575" in obstacles(ingot, "--target=sm_75")["nvrtc"]


def test_one_without_its_builtins_is_an_obstacle(ingot, engine, root, mock_gpu):
    folder = subprocess.check_output([root / "scripts/fetch-other-nvrtc", "12.9"], text=True)
    (ingot.folder / "libnvrtc.so.12").symlink_to(f"{folder.strip()}/libnvrtc.so.12")
    mock_gpu("INGOT_NVRTC", str(ingot.folder))
    assert "libnvrtc-builtins.so.12.9" in obstacles(ingot)["nvrtc"]
