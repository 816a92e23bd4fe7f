import subprocess

import numpy as np
import pytest
import torch
from checkpoints import talkative

APP = r"""
#include <stdio.h>
#include "ingot/ingot.h"

int main(int argc, char** argv) {
  const ingot_option options[] = {{"device", argv[1]}, {"cache", ""},
                                  {"shipped_cache", "kernels.sqlite"}, {0}};
  const float x[] = {1, 2};
  const int64_t shape[] = {2};
  const ingot_tensor input = {INGOT_FLOAT32, INGOT_HOST, 1, shape, NULL, x};
  ingot_engine* engine;
  ingot_runtime* runtime;
  ingot_model* model;
  ingot_context* context;
  ingot_array* y;
  if (ingot_engine_open("engine", &engine) || ingot_runtime_create(options, &runtime) ||
      ingot_model_load(runtime, engine, NULL, &model) || ingot_context_create(model, &context) ||
      ingot_context_set_input(context, "x", &input) || ingot_context_enqueue(context) ||
      ingot_context_read_output(context, "y", &y))
    return puts(ingot_last_error());
  printf("%g", ((const float*)ingot_array_tensor(y)->data)[1]);
}
"""


@pytest.fixture
def engine(ingot):
    ingot("build", ingot.save("g (float[n] x) => (float[n] y) { y = Mul(x, x) }"), "-o", "engine")
    return "engine"


def names_in(report):
    return {file["name"] for file in report["files"]}


def test_an_app_needs_nothing_else(ingot, engine, root, mock_gpu, monkeypatch):
    report = ingot("bundle", engine, "-o", "out/app/", "--target=sm_86", "--cpu")
    folder = (ingot.folder / "out/app").rename(ingot.folder / "moved")
    assert not list((ingot.folder / "out").iterdir())
    sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
    assert {file["name"]: file["bytes"] for file in report["files"]} == sizes
    assert set(sizes) == {
        "NOTICES.txt",
        "engine",
        "kernels.sqlite",
        "libingot_cpu.so",
        "libingot_lean.so.1",
    }
    assert report["added_bytes"] == report["bytes"] - sizes["engine"]
    assert [(x["device"], x["result"]) for x in report["checks"]] == [
        ("cuda:0", "ran"),
        ("cpu", "ran"),
    ]
    assert sizes["libingot_cpu.so"] <= 45e6
    assert b"LLVM" not in subprocess.check_output(["ldd", folder / "libingot_cpu.so"])

    notices = (folder / "NOTICES.txt").read_text()
    for title in ("FlatBuffers", "fmt", "LLVM", "NVIDIA's NVRTC", "spdlog", "SQLite", "xxHash"):
        assert f"======== {title} ========" in notices

    (folder / "app.c").write_text(APP)
    flags = [f"-I{root}/include", "libingot_lean.so.1", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(["cc", "app.c", *flags], cwd=folder, check=True)
    monkeypatch.setenv("INGOT_NVRTC", "nowhere")
    for device, printed in [("cpu", b"4"), ("cuda", b"0")]:  # The double's kernels do nothing.
        assert subprocess.check_output(["./a.out", device], cwd=folder) == printed


def test_it_serves_every_geforce_card_unless_told_otherwise(ingot, engine, mock_gpu):
    mock_gpu("MOCK_ARCHITECTURES", "75 80 86 89 120")
    report = ingot("bundle", engine, "-o", "app")
    assert report["targets"] == ["sm_75", "sm_86", "sm_89", "sm_120"]
    assert [x["device"] for x in report["checks"]] == ["cuda:0", "cuda:2", "cuda:3", "cuda:4"]


def test_nvrtc_takes_the_place_of_the_cache(ingot, engine):
    (ingot.folder / "app").mkdir()
    names = names_in(ingot("bundle", engine, "-o", "app", "--nvrtc"))
    assert {"libnvrtc.so.13", "libnvrtc-builtins.so.13.0"} < names and "kernels.sqlite" not in names


def test_it_says_when_nothing_could_run(ingot, engine, mock_gpu):
    printed = ingot.attempt("bundle", engine, "-o", "app", "--target=sm_89").stdout
    assert "engine opened from the bundle, but did not run" in printed and "MB  in all" in printed


def test_an_engine_that_takes_no_made_up_inputs_is_only_loaded(ingot):
    text = "g (float[n] x) => (float[] y) { y = Reshape(x, s) }"
    ingot("build", ingot.save(text, s=np.int64([-1, 3])), "-o", "engine")
    checks = ingot("bundle", "engine", "-o", "app", "--target=sm_86", "--cpu")["checks"]
    assert checks[-1]["result"] == "loaded"


@pytest.mark.slow
def test_a_language_model_gets_the_tasks(ingot):
    with torch.no_grad():
        talkative(ingot.folder / "checkpoint")
    ingot("build", "checkpoint", "-o", "engine")
    names = names_in(ingot("bundle", "engine", "-o", "app", "--target=sm_86", "--cpu"))
    assert {"libingot.so.1", "libingot_tasks.so.1"} < names and "libingot_lean.so.1" not in names


def test_a_failure_leaves_nothing_and_replaces_nothing(ingot, engine):
    (ingot.folder / "other").mkdir()
    (ingot.folder / "other/engine").hardlink_to(ingot.folder / engine)
    ingot.fails(2, "new or empty", "bundle", engine, "-o", "other")
    ingot.fails(2, "new or empty", "bundle", engine, "-o", engine)
    ingot.fails(
        2,
        "two files would be named",
        "bundle",
        engine,
        "other/engine",
        "-o",
        "app",
        "--target=sm_86",
    )
    ingot.fails(2, "unknown target", "bundle", engine, "-o", "app", "--target=sm_1")
    ingot.fails(3, "model.onnx", "bundle", "model.onnx", "-o", "app")
