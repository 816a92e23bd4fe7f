import json
import os
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.slow

DOUBLE = """m (float[1,3,H,W] x) => (float[1,3,A,B] y) <float[4] s = {1, 1, 2, 2}>
    { y = Resize <mode = "linear"> (x, , s) }"""


@pytest.mark.parametrize(
    ("pixels", "space", "span", "words"),
    [
        ("yuv420p", "smpte170m", "pc", "nv12,bt601,full"),
        ("yuv420p10le", "bt2020nc", "tv", "p010,bt2020,limited"),
    ],
)
def test_keeps_the_frames_the_colours_and_the_sound(ingot, root, pixels, space, span, words):
    def output_of(*command, **options):
        return subprocess.check_output(command, cwd=ingot.folder, **options)

    def streams(file):
        report = output_of("ffprobe", "-v", "error", "-show_streams", "-of", "json", file)
        return json.loads(report)["streams"]

    def frames(file):
        raw = ["-s", "64x48", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
        return np.frombuffer(output_of("ffmpeg", "-v", "error", "-i", file, *raw), np.uint8)

    sources = [
        "-f",
        "lavfi",
        "-i",
        "gradients=64x48:d=1:r=10:seed=1:c0=orange:c1=teal",
        "-f",
        "lavfi",
        "-i",
        "sine=d=1",
    ]
    tags = ["-pix_fmt", pixels, "-colorspace", space, "-color_range", span]
    output_of("ffmpeg", "-v", "error", *sources, *tags, "-c:v", "ffv1", "-c:a", "flac", "small.mkv")
    sample = [sys.executable, root / "samples/upscale_film.py", ingot.save(DOUBLE)]
    environment = os.environ | {"PYTHONPATH": str(root / "build/python")}
    said = output_of(*sample, "small.mkv", "large.mkv", "-c:v", "ffv1", env=environment, text=True)

    assert said == f"10 frames, as {words}\n"
    video, sound = streams("large.mkv")
    keys = ["width", "height", "pix_fmt", "color_space", "color_range"]
    assert [video[key] for key in keys] == [128, 96, pixels, space, span]
    assert sound["codec_name"] == "flac"
    assert np.abs(frames("large.mkv").astype(int) - frames("small.mkv")).mean() < 1.5
