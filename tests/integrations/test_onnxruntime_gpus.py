"""The provider on the double of the driver, whose memory is the host's."""

import os
import subprocess
import sys
import textwrap

import pytest

START = """
import ctypes, numpy as np, onnxruntime as ort, ingot.onnxruntime
ingot.onnxruntime.register()
NAME = ingot.onnxruntime.get_ep_name()
x = np.arange(8, dtype=np.float32).reshape(2, 4)
def open_session(**options):
    return ort.InferenceSession("model.onnx", providers=[(NAME, options)], enable_fallback=0)
"""
WHOLE = "g (float[2, 4] x) => (float[2, 4] y) { y = Exp(x) }"
MIXED = """<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
g (float[2, 4] x) => (float[2, 4] y) { e = Exp(x)  b = ai.onnx.ml.Binarizer(e)  y = Neg(b) }"""


@pytest.fixture
def run(ingot, mock_gpu, root):
    """Gives what the program printed, and what the driver was asked for."""

    def run_program(program, model=WHOLE):
        ingot.save(model)
        files = {"MOCK_LOG": "log", "MOCK_STREAMS": "streams", "PYTHONPATH": f"{root}/build/python"}
        (ingot.folder / "log").write_text("")
        command = [sys.executable, "-c", START + textwrap.dedent(program)]
        printed = subprocess.check_output(
            command, cwd=ingot.folder, env=os.environ | files, text=True
        )
        return printed.strip(), (ingot.folder / "log").read_text().splitlines()

    return run_program


def test_it_offers_each_usable_gpu_and_opens_none(run, mock_gpu):
    mock_gpu("MOCK_ARCHITECTURES", "61 86 120")
    printed, heard = run("""
        own = [x for x in ort.get_ep_devices() if x.ep_name == NAME]
        print(*("{device}/{target}/".format(**x.ep_metadata) + x.device.type.name for x in own))
    """)
    assert (printed, heard) == ("cuda:1/sm_86/GPU cuda:2/sm_120a/GPU cpu/cpu/CPU", [])


@pytest.mark.parametrize(("options", "gpu"), [("", 0), ("device_id=1", 1)])
def test_a_session_runs_on_the_gpu_that_it_names(run, mock_gpu, options, gpu):
    mock_gpu("MOCK_ARCHITECTURES", "86 86")
    _, heard = run(f"open_session({options}).run(None, dict(x=x))")
    assert {line for line in heard if line.startswith("open")} == {f"open {gpu}"}
    assert any(line.startswith("launch") for line in heard)


def test_tensors_go_to_the_gpu_and_back(run):
    printed, _ = run("""
        on_gpu = ort.OrtValue.ortvalue_from_numpy(x, "cuda", 0)
        print(on_gpu.device_name(), on_gpu.data_ptr() != x.ctypes.data, (on_gpu.numpy() == x).all())
    """)
    assert printed == "cuda True True"


def test_bound_tensors_are_used_in_place_on_the_apps_stream(run, ingot):
    """No kernel writes the output here, so any copy to it would show."""
    printed, heard = run("""
        session = open_session(user_compute_stream=4242, has_user_compute_stream=1)
        y = np.full((2, 4), 7, np.float32)
        binding = session.io_binding()
        binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("y", "cuda", 0, np.float32, y.shape, y.ctypes.data)
        for _ in range(3):
            session.run_with_iobinding(binding)
        print(y.min(), y.max())
    """)
    assert printed == "7.0 7.0" and "wait for all" not in heard
    assert (ingot.folder / "streams").read_text().split() == ["4242"] * 3


def test_graphs_can_be_turned_off(run, ingot):
    _, heard = run("open_session(enable_cuda_graph=False).run(None, dict(x=x))")
    assert any(line.startswith("launch") for line in heard)
    assert not (ingot.folder / "streams").exists()


def test_synchronizing_waits_for_the_apps_work(run):
    _, heard = run("open_session().io_binding().synchronize_inputs()")
    assert "wait for all" in heard


def test_a_node_on_the_cpu_lies_between_two_engines(run):
    printed, heard = run(
        "print(open_session(user_compute_stream=4242).run(None, dict(x=x))[0].shape)", MIXED
    )
    assert printed == "(2, 4)" and "wait for all" in heard
    assert len([line for line in heard if line.startswith("launch")]) == 2
    assert heard.count("copy, 32") == 4, "each engine's input goes up, and its output comes down"
