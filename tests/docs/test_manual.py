"""Runs the manual's examples, and follows its links.

A page's Python is one program, and so is its C++. Of its shell lines, those that use Ingot's
programs run. Those that build and install Ingot are what tests/packages does.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers
from PIL import Image

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CLASSIFIER = """g (float[n, 3, 224, 224] image) => (float[n, 4] logits) {
    c = Conv<strides = [32, 32]>(image, w)
    p = GlobalAveragePool(c)
    logits = Flatten(p)
}"""
PAIR_SUMS = """<ir_version: 10, opset_import: ["": 18, "com.example": 1]>
g (float[4] x) => (float[2] y) { y = com.example.PairSums(x) }"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell_lines(page):
    lines = "".join(blocks(page, "sh")).replace("build/bin/", "").splitlines()
    return [line for line in lines if line.startswith(("ingot", "INGOT_"))]


def pages_with(examples_in):
    return pytest.mark.parametrize(
        "page", [x for x in PAGES if examples_in(x)], ids=lambda x: x.stem
    )


def programs(page):
    return [block for block in blocks(page, "cpp") if "#include" in block]


@pytest.fixture
def run(ingot, normal):
    """In a folder with the files that the examples name."""
    folder = ingot.folder
    ingot("build", ingot.save(CLASSIFIER, w=normal(4, 3, 4, 4)), "-o", "model.ingot")
    Image.new("RGB", (224, 224), "teal").save(folder / "photo.png")
    (folder / "inputs").mkdir()
    np.save(folder / "inputs/image.npy", normal(1, 3, 224, 224))
    (folder / "app").write_text("#!/bin/sh\n! ingot build model.onnx -o none --alias logits=image")
    (folder / "app").chmod(0o755)
    environment = os.environ | {
        "PATH": f"{ROOT}/build/bin:{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT}/build/python",
        "QT_QPA_PLATFORM": "offscreen",
    }
    return lambda *command: subprocess.run(command, cwd=folder, env=environment, check=True)


@pytest.mark.slow
@pages_with(lambda page: blocks(page, "python"))
def test_python(page, run, tmp_path):
    config = transformers.GPT2Config(vocab_size=99, n_embd=32, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "checkpoint")
    run(sys.executable, "-c", "".join(blocks(page, "python")))


@pages_with(programs)
def test_cpp(page, run, tmp_path):
    includes, _, body = "".join(programs(page)).partition("\n\n")
    pixels = "const std::vector<float> pixels(3 * 224 * 224);"
    (tmp_path / "example.cpp").write_text(f"{includes}\nint main() {{ {pixels}\n{body} }}")
    library = f"{ROOT}/build/lib"
    run(
        "c++",
        "-std=c++20",
        f"-I{ROOT}/include",
        "example.cpp",
        f"-L{library}",
        "-lingot",
        f"-Wl,-rpath,{library}",
    )
    run("./a.out")


@pages_with(shell_lines)
def test_shell(page, run, ingot):
    lines = shell_lines(page)
    if page.stem == "plugins":
        ingot.save(PAIR_SUMS)
        (ingot.folder / "pair_sums.cu").write_text(blocks(page, "cpp")[0])
        np.save(ingot.folder / "x.npy", np.float32([1, 2, 3, 4]))
        if ingot.attempt("doctor", "--device=cuda").returncode != 0:  # It can only be compiled.
            lines[-1] = "ingot cache warm model.ingot --allow-code --target sm_86"
    run("bash", "-ec", "\n".join(lines))


def test_cmake_is_that_of_the_tested_app():
    project = (ROOT / "tests/packages/consumer/CMakeLists.txt").read_text()
    lines = [
        line for page in PAGES for block in blocks(page, "cmake") for line in block.splitlines()
    ]
    assert lines and all(line in project for line in lines)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]
