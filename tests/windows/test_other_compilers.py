import subprocess

import pytest
from apps import run

pytestmark = pytest.mark.slow

# It has no C library, since Microsoft's is not to be had here.
APP = r"""
#include "ingot/ingot.h"

int start(void) {
  ingot_engine* engine;
  size_t count = 0;
  if (ingot_engine_open("missing", &engine) != INGOT_ERROR_FILE) return 1;
  if (ingot_engine_open("engine", &engine) != INGOT_OK) return 2;
  return (int)ingot_engine_inputs(engine, &count)[0].shape[0];
}
"""


def test_a_program_of_clang_cl_links_and_runs(ingot, unpacked, installed, wine):
    folder = ingot.folder
    ingot("build", ingot.save("g (float[42] x) => (float[42] y) { y = Neg(x) }"), "-o", "engine")
    (folder / "app.c").write_text(APP)
    (folder / "ingot.dll").symlink_to(installed / "ingot.dll")
    compiler = [
        "clang-19",
        "--driver-mode=cl",
        "/c",
        "/GS-",
        "/W4",
        "/WX",
        "-Xclang",
        "-ffreestanding",
    ]
    run(*compiler, f"/I{unpacked}/include", f"/Fo{folder}/app.obj", "--", folder / "app.c")
    flags = ["/entry:start", "/subsystem:console", "/nodefaultlib", f"/out:{folder}/app.exe"]
    run("lld-link-19", *flags, folder / "app.obj", unpacked / "lib/ingot.lib")
    assert subprocess.run(["wine", "app.exe"], cwd=folder).returncode == 42
