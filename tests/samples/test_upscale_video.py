import subprocess

import numpy as np
import onnxruntime
import pytest
from PIL import Image

WIDTH, HEIGHT, FRAMES = 200, 140, 3
SAME = "<pads = [1, 1, 1, 1]>"
MODEL = f"""m (float[1,3,H,W] x) => (float[1,3,A,B] y) {{
    wide = Conv {SAME} (x, first)
    bent = Relu(wide)
    phases = Conv {SAME} (bent, last)
    y = DepthToSpace <blocksize = 3> (phases)
}}"""


@pytest.fixture
def upscale(ingot, root):
    def run(*flags, frames=FRAMES):
        sizes = ["--width", WIDTH, "--height", HEIGHT, "--frames", frames]
        command = [root / "build/bin/upscale_video", "last.ppm", *map(str, [*sizes, *flags])]
        said = subprocess.check_output(command, cwd=ingot.folder, text=True)
        return said, np.asarray(Image.open(ingot.folder / "last.ppm")).astype(int)

    return run


def last_frame():
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    x += 4 * (FRAMES - 1)
    return np.stack([(x * x + y * y) // 64, x ^ y, x + 2 * y]) % 256


def test_tiles_take_over_when_memory_runs_out(upscale):
    said, whole = upscale()
    assert "3 frames, whole" in said
    shrunk = whole.reshape(HEIGHT, 2, WIDTH, 2, 3).mean((1, 3)).transpose(2, 0, 1)
    assert np.median(np.abs(shrunk - last_frame())) <= 1
    said, tiled = upscale("--memory", 1 << 18)
    assert "in tiles" in said
    assert np.abs(tiled - whole).max() <= 1


def test_an_engine_of_ones_own_gives_what_its_model_gives(ingot, upscale, normal):
    model = ingot.save(MODEL, first=normal(16, 3, 3, 3) / 5, last=normal(27, 16, 3, 3) / 12)
    flags = ["--precision=fp16", "--input-frame=x=rgba", "--output-frame=y=rgba"]
    ingot("build", model, "-o", "engine", *flags)
    x = np.float32(last_frame()[None] / 255)
    [[y]] = onnxruntime.InferenceSession(ingot.folder / model).run(None, {"x": x})
    said, tiled = upscale("--engine", "engine", "--memory", 1 << 19)
    assert "in tiles" in said
    assert np.abs(tiled - np.clip(y * 255, 0, 255).transpose(1, 2, 0)).max() < 1


@pytest.mark.slow
def test_only_the_last_frame_comes_to_the_host(ingot, upscale, mock_gpu):
    mock_gpu("MOCK_LOG", "log")
    upscale("--memory", 1 << 18, frames=300)
    assert (ingot.folder / "log").read_text().count("download") == 1


def test_its_trace_replays_to_the_same_frames(ingot, upscale, monkeypatch):
    monkeypatch.setenv("INGOT_CAPTURE", "trace")
    monkeypatch.setenv("INGOT_CAPTURE_OPTIONS", "data=true")
    upscale()
    report = ingot("replay", "trace")
    assert report["differences"] == 0 and report["equal_outputs"] == 1 + FRAMES
