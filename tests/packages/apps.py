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


def build_app(folder, *settings):
    shutil.copytree(Path(__file__).with_name("consumer"), folder)
    for name in ("rank_sentences.cpp", "word_pieces.h"):
        shutil.copy(ROOT / "samples" / name, folder)
    run("cmake", "-GNinja", "-S", folder, "-B", folder / "build", *settings)
    run("cmake", "--build", folder / "build")
    return folder / "build/app"


def check_app(app, compiler, minilm):
    engine = app.with_name("minilm.ingot")
    run(compiler, "build", minilm / "model.onnx", "-o", engine)
    ranking = run(app, engine, minilm / "vocab.txt", *SENTENCES).splitlines()
    assert ranking[1].endswith(SENTENCES[-1])
