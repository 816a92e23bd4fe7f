"""The wheels for Linux, each in a bare Python. Those for Arm run under QEMU, on glibc 2.28."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from apps import ROOT, run
from node_cases import expect_right, expected_of, inputs_of, model_of
from test_node_cases import RIGHT, SAMPLE

PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


@pytest.fixture(scope="module", params=PLATFORMS)
def machine(request):
    run(ROOT / "scripts/build-wheels", f"manylinux-{request.param}", "-DINGOT_WERROR=ON")
    return request.param


def wheel_for(machine, version):
    tag = "cp311-cp311" if version == "3.11" else "cp312-abi3"
    return max(
        ROOT.glob(f"dist/*-{tag}-manylinux_2_28_{machine}.whl"), key=lambda x: x.stat().st_mtime
    )


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_auditwheel_agrees_with_the_tag(machine, version):
    run(sys.executable, "-m", "pip", "install", "auditwheel")
    report = run(sys.executable, "-m", "auditwheel", "show", "--json", wheel_for(machine, version))
    facts = json.loads(report)
    assert not facts["external_libs"]
    assert int(facts["overall_tag"].split("_")[2]) <= 28


def arm_system(folder):
    """QEMU would show this machine's list of processors, which LLVM and ONNX Runtime both read."""
    (folder / "proc").mkdir(parents=True)
    for part in ROOT.glob(".deps/manylinux-aarch64/toolchain/*/sysroot/*"):
        (folder / part.name).symlink_to(part)
    core = (
        "Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm asimddp\n"
        "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x4\n"
        "CPU part\t: 0xd0b\nCPU revision\t: 1\n\n"
    )
    cores = (f"processor\t: {i}\n{core}" for i in range(os.cpu_count()))
    (folder / "proc/cpuinfo").write_text("".join(cores))
    return folder


class Python:
    def __init__(self, folder, machine, version):
        self.folder, self.launcher = folder, []
        run(
            sys.executable,
            ROOT / "scripts/conda_forge.py",
            folder,
            PLATFORMS[machine],
            f"python {version}.*",
            "libstdcxx",  # For ONNX Runtime.
        )
        self.packages = folder / f"lib/python{version}/site-packages"
        platforms = [f"--platform=manylinux_2_{x}_{machine}" for x in range(5, 29)] + [
            f"--platform=manylinux2014_{machine}",
            f"--platform=manylinux2010_{machine}",
        ]
        flags = [*platforms, f"--python-version={version}", "--only-binary=:all:", "--no-compile"]
        run(
            sys.executable,
            "-m",
            "pip",
            "install",
            *flags,
            "--target",
            self.packages,
            f"{wheel_for(machine, version)}[onnxruntime]",
        )
        if machine == "aarch64":
            flags = ["-L", arm_system(folder / "system"), "-E", f"LD_LIBRARY_PATH={folder}/lib"]
            self.launcher = ["qemu-aarch64", "-cpu", "cortex-a76", *flags]

    def __call__(self, cwd, *arguments):
        command = [*self.launcher, self.folder / "bin/python", "-I", *arguments]
        return subprocess.check_output(command, cwd=cwd, text=True)


def has_numpys_types(case):
    return all(x.dtype.isbuiltin == 1 for x in [*inputs_of(case).values(), *expected_of(case)])


# The one for 3.12 serves later versions too.
@pytest.mark.parametrize(("version", "every"), [("3.11", 20), ("3.13", 1)])
def test_it_gives_onnxs_answers_and_compiles_for_gpus(
    machine, version, every, ingot, minilm, tmp_path_factory
):
    python, folder = Python(tmp_path_factory.mktemp("python"), machine, version), ingot.folder
    cases = [case for case in RIGHT if case.name in SAMPLE and has_numpys_types(case)][::every]
    for case in cases:
        onnx.save(model_of(case), folder / f"{case.name}.onnx")
        np.savez(folder / f"{case.name}.npz", **inputs_of(case))
    tokens = np.int64([[101, 2073, 2003, 1996, 2276, 1029, 102]])
    sentence = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    shutil.copy(minilm / "model.onnx", folder / "minilm.onnx")
    np.savez(folder / "minilm.npz", **sentence)
    targets = ["sm_87", "sm_110", "sm_121a"]
    python(folder, ROOT / "tests/packages/wheel_app.py", "cpu", *targets)

    for case in cases:
        expect_right(case, np.load(folder / f"{case.name}.out.npz").values())
    ingot.gives(
        "minilm.onnx", sentence, *np.load(folder / "minilm.out.npz").values(), tolerance=1e-5
    )
    ingot("build", "minilm.onnx", "-o", "here")
    assert (folder / "here").read_bytes() == (folder / "minilm.ingot").read_bytes()
    assert set(ingot("cache", "stats", "--cache=kernels.sqlite")["targets"]) == {"cpu", *targets}

    program = """if True:
        import ingot, numpy, onnxruntime
        ingot.onnxruntime.register()
        session = onnxruntime.InferenceSession("minilm.onnx", providers=["IngotExecutionProvider"])
        (result,) = session.run(None, dict(numpy.load("minilm.npz")))
        assert session.get_providers()[0] == "IngotExecutionProvider"
        assert numpy.allclose(result, numpy.load("minilm.out.npz")["arr_0"], atol=1e-4)
        print(open("/proc/self/maps").read())
    """
    libraries = python(folder, "-c", program)
    assert (
        f"{python.packages}/ingot/lib/libingot_cpu.so" in libraries and "libLLVM" not in libraries
    )

    ingot.program, ingot.launcher = python.packages / "ingot/bin/ingot", python.launcher
    (nvrtc,) = python.packages.glob("nvidia/cu13/lib")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_NVRTC_PATH", str(nvrtc))
        report = ingot("bundle", f"{cases[0].name}.ingot", "-o", "app", "--target=sm_87", "--cpu")
    assert report["checks"][-1]["device"] == "cpu"
