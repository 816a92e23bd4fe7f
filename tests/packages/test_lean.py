"""libingot_lean has the C ABI without the builder and the ONNX reader."""

import numpy as np
import pytest
from apps import ROOT, run

APP = r"""
#include <stdio.h>
#include "ingot/ingot.h"

int main(int argc, char** argv) {
  const float x[] = {1, 2};
  const int64_t shape[] = {2};
  const ingot_tensor input = {INGOT_FLOAT32, INGOT_HOST, 1, shape, NULL, x};
  ingot_engine *stored, *engine;
  ingot_runtime* runtime;
  ingot_model* model;
  ingot_context* context;
  ingot_array* y;
  if (ingot_engine_open(argv[1], &stored) ||
      ingot_engine_refit_from_file(stored, argv[2], NULL, &engine) ||
      ingot_runtime_create(NULL, &runtime) || ingot_model_load(runtime, engine, NULL, &model) ||
      ingot_context_create(model, &context) || ingot_context_set_input(context, "x", &input) ||
      ingot_context_enqueue(context) || ingot_context_read_output(context, "y", &y))
    puts(ingot_last_error());
  else
    printf("%g", ((const float*)ingot_array_tensor(y)->data)[1]);
}
"""


def exported_by(library):
    flags = ["--dynamic", "--defined-only", "--format=just-symbols"]
    return set(run("nm", *flags, ROOT / "build/lib" / library).split())


def test_it_lacks_only_what_builds_or_reads_onnx():
    whole, lean = exported_by("libingot.so"), exported_by("libingot_lean.so")
    lacking = {name for name in whole - lean if not name.startswith("ingot_builder_")}
    assert lean < whole and not any("builder" in name for name in lean)
    assert lacking == {"ingot_array_read_onnx", "ingot_check", "ingot_operators"}
    assert "ingot::aot" not in run("nm", "--demangle", ROOT / "build/lib/libingot_lean.so")


@pytest.mark.parametrize(
    ("weights", "said"), [("w.safetensors", "14"), ("model.onnx", "or link libingot\n")]
)
def test_an_app_refits_and_runs_an_engine(ingot, weights, said):
    folder, libraries = ingot.folder, ROOT / "build/lib"
    text = "g (float[2] x) => (float[2] y) { y = Mul(x, w) }"
    ingot("build", ingot.save(text, w=np.float32([3, 4])), "-o", "engine", "--strip-weights")
    header = b'{"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}'
    contents = len(header).to_bytes(8, "little") + header + np.float32([5, 7]).tobytes()
    (folder / "w.safetensors").write_bytes(contents)
    (folder / "app.c").write_text(APP)
    flags = [f"-I{ROOT}/include", f"-L{libraries}", "-lingot_lean", f"-Wl,-rpath,{libraries}"]
    run("cc", folder / "app.c", "-o", folder / "app", *flags)
    assert run(folder / "app", folder / "engine", folder / weights).endswith(said)
