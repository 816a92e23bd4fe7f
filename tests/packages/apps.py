"""Apps outside the checkout, which rank sentences with MiniLM."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
SENTENCES = ["Where is the station?", "The nearest star is the Sun.", "Trains leave down the road."]


def run(*command, **environment):
    words = list(map(str, command))
    result = subprocess.run(
        words, env=os.environ | environment, cwd="/", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_app(folder, minilm, *settings):
    """Builds it, and runs it from a copy of what the build put beside it."""
    shutil.copytree(Path(__file__).with_name("consumer"), folder)
    for file in (
        ROOT / "samples/rank_sentences.cpp",
        ROOT / "samples/word_pieces.h",
        minilm / "model.onnx",
    ):
        shutil.copyfile(file, folder / file.name)
    build, shipped = folder / "build", folder / "shipped"
    run("cmake", "-GNinja", "-S", folder, "-B", build, *settings)
    run("cmake", "--build", build)
    run(build / "old_app")
    assert "model.ingot" not in run("cmake", "--build", build)
    (folder / "model.onnx").touch()
    assert "model.ingot" in run("cmake", "--build", build)

    shipped.mkdir()
    for file in [build / "app", build / "model.ingot", *build.glob("lib*.so*")]:
        file.rename(shipped / file.name)
    assert {"libingot_cpu.so", "libnvrtc.so.13"} < {file.name for file in shipped.iterdir()}
    assert f"{shipped}/libingot.so.1" in run("ldd", shipped / "app")
    ranking = run(shipped / "app", shipped / "model.ingot", minilm / "vocab.txt", *SENTENCES)
    assert ranking.splitlines()[1].endswith(SENTENCES[-1])
