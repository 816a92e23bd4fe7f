"""Runs the manual's examples, and follows its links.

A page's Python is one program, and so is its block of C++ that has an #include. Of its shell
lines, those that use Ingot's programs run. Those that build and install Ingot are what
tests/packages does. A console block has commands, and pieces of what they print.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from checkpoints import talkative
from PIL import Image

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CLASSIFIER = """g (float[n, 3, 224, 224] image) => (float[n, 4] logits) {
    c = Conv<strides = [32, 32]>(image, w)
    p = GlobalAveragePool(c)
    logits = Flatten(p)
}"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell_lines(page):
    lines = "".join(blocks(page, "sh")).replace("build/bin/", "").splitlines()
    return [line for line in lines if line.startswith(("ingot ", "ingot-", "INGOT_"))]


def pages_with(examples_in):
    return pytest.mark.parametrize(
        "page", [x for x in PAGES if examples_in(x)], ids=lambda x: x.stem
    )


def programs(page):
    return [block for block in blocks(page, "cpp") if "#include" in block]


@pytest.fixture
def run(ingot, normal, page):
    """In a folder with the files that the examples name."""
    folder = ingot.folder
    ingot("build", ingot.save(CLASSIFIER, w=normal(4, 3, 4, 4)), "-o", "model.ingot")
    Image.new("RGB", (224, 224), "teal").save(folder / "photo.png")
    (folder / "inputs").mkdir()
    np.save(folder / "inputs/image.npy", normal(1, 3, 224, 224))
    (folder / "app").write_text("#!/bin/sh\n! ingot build model.onnx -o none --alias logits=image")
    (folder / "app").chmod(0o755)
    if page.stem == "llm":
        with torch.no_grad():
            talkative(folder / "checkpoint")
    environment = os.environ | {
        "PATH": f"{ROOT}/build/bin:{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT}/build/python",
        "QT_QPA_PLATFORM": "offscreen",
    }
    return lambda *command: subprocess.run(command, cwd=folder, env=environment, check=True)


@pytest.mark.slow
@pages_with(lambda page: blocks(page, "python"))
def test_python(page, run):
    run(sys.executable, "-c", "".join(blocks(page, "python")))


@pytest.mark.slow
@pages_with(programs)
def test_cpp(page, run, tmp_path):
    (program,) = programs(page)
    (tmp_path / "example.cpp").write_text(program)
    library = f"{ROOT}/build/lib"
    run(
        "c++",
        "-std=c++20",
        f"-I{ROOT}/include",
        "example.cpp",
        f"-L{library}",
        "-lingot_tasks",
        "-lingot",
        f"-Wl,-rpath,{library}",
    )
    run("./a.out")


@pages_with(shell_lines)
def test_shell(page, run, ingot):
    lines = shell_lines(page)
    if page.stem == "plugins":
        run(sys.executable, "-c", *blocks(page, "python"))
        (ingot.folder / "pair_sums.cu").write_text(blocks(page, "cpp")[0])
        if ingot.attempt("doctor", "--device=cuda").returncode != 0:  # It can only be compiled.
            lines[-1] = "ingot cache warm model.ingot --allow-code --target sm_86"
    run("bash", "-ec", "\n".join(lines))


def stable(text):
    """Without its spacing, and without the grids and tiles that a cost model chooses."""
    text = re.sub(r"\d+ blocks .*  |(?<=INGOT_KERNEL)\(.*?\)", "", text)
    text = re.sub(r"(constexpr int \w+) = \d+", r"\1", text)
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines())


def test_the_walk_through_quotes_todays_output(tmp_path, mock_gpu, monkeypatch):
    page = ROOT / "docs/architecture.md"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{ROOT}/build/bin", prepend=os.pathsep)
    mock_gpu("MOCK_ARCHITECTURES", "86")
    exec("".join(blocks(page, "python")), {})
    sessions = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    assert sessions
    for session in sessions:
        command, _, quoted = session.partition("\n")
        printed = subprocess.check_output(command, shell=True, stderr=subprocess.STDOUT, text=True)
        rest = stable(printed)
        for piece in stable(quoted).split("...\n"):
            assert piece in rest, command
            rest = rest[rest.index(piece) + len(piece) :]


def test_the_family_that_is_walked_through_is_quoted_as_it_is():
    source = "".join(file.read_text() for file in (ROOT / "codegen/cuda/scan").iterdir())
    quoted = "".join(blocks(ROOT / "docs/contributing.md", "cpp")).splitlines()
    assert quoted and not set(quoted) - set(source.splitlines())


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
