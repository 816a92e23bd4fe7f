"""Upscales a video file. FFmpeg decodes and encodes it, through pipes, and the sound is copied.

python upscale_film.py MODEL.onnx SMALL.mkv LARGE.mkv [FFmpeg's options for the result]

The model takes RGB from 0 to 1. Its engine takes and gives the frames as they are in the pipes:
NV12, or P010 if the video has more than 8 bits.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ingot

model, source, target, *encoding = sys.argv[1:]
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]

probe = ["ffprobe", "-v", "error", "-select_streams", "v:0", "-show_streams", "-of", "json"]
(video,) = json.loads(subprocess.check_output([*probe, f"file:{source}"]))["streams"]
height, width = video["height"], video["width"]
if any(side.get("rotation", 0) % 180 for side in video.get("side_data_list", [])):
    height, width = width, height  # FFmpeg turns it upright.
rate = video["r_frame_rate"]
is_deep = video["pix_fmt"].endswith(("le", "be"))
word, pixel_format, sample = ("p010", "p010le", "<u2") if is_deep else ("nv12", "nv12", "u1")
span = "full" if video.get("color_range") == "pc" else "limited"
space = video.get("color_space", "bt709" if height >= 720 else "smpte170m")  # As players guess.
matrix = {"bt470bg": "bt601", "smpte170m": "bt601", "bt2020nc": "bt2020"}.get(space, "bt709")
keep_colors = "scale=" + ":".join(
    f"{x}_color_matrix={matrix}:{x}_range={span}" for x in ("in", "out")
)

plain = ingot.build(model, strip_weights=True)
(given,), (made,) = ([port.name for port in ports] for ports in (plain.inputs, plain.outputs))
words = f"{word},{matrix},{span}"
upscale = ingot.Runtime().load(
    ingot.build(model, precision="fp16", input_frame={given: words}, output_frame={made: words})
)


def decoded() -> Iterator[dict[str, NDArray[Any]]]:
    command = [*FFMPEG, "-i", f"file:{source}", "-map", "0:v:0", "-vf", keep_colors]
    command += ["-r", rate, "-f", "rawvideo", "-pix_fmt", pixel_format, "-"]
    chroma = (1, (height + 1) // 2, (width + 1) // 2, 2)
    size = (height * width + int(np.prod(chroma))) * np.dtype(sample).itemsize
    with subprocess.Popen(command, stdout=subprocess.PIPE) as decoder:
        assert decoder.stdout
        while frame := decoder.stdout.read(size):
            luma, uv = np.split(np.frombuffer(frame, sample), [height * width])
            yield {given: luma.reshape(1, height, width, 1), f"{given}.uv": uv.reshape(chroma)}
    if decoder.returncode != 0:
        sys.exit(f"FFmpeg could not read {source}")


def start_encoder(rows: int, columns: int) -> subprocess.Popen[bytes]:
    tags = ["-color_range", "pc" if span == "full" else "tv"]
    tags += ["-colorspace", {"bt601": "smpte170m", "bt2020": "bt2020nc"}.get(matrix, matrix)]
    for flag, key in [("-color_primaries", "color_primaries"), ("-color_trc", "color_transfer")]:
        tags += [flag, video[key]] if key in video else []
    command = [*FFMPEG, "-n", "-f", "rawvideo", "-pix_fmt", pixel_format, "-r", rate, *tags]
    command += ["-s", f"{columns}x{rows}", "-i", "-", "-i", f"file:{source}"]
    command += ["-map", "0:v", "-map", "1:a?", "-c:a", "copy", *tags]
    aspect = video.get("sample_aspect_ratio", "1").replace(":", "/")
    command += ["-vf", f"{keep_colors},setsar={aspect}", "-pix_fmt", f"yuv420p{'10le' * is_deep}"]
    return subprocess.Popen([*command, *encoding, f"file:{target}"], stdin=subprocess.PIPE)


encoder, count = None, 0
for planes in decoded():
    large = upscale(**planes)
    encoder = encoder or start_encoder(*large[made].shape[1:3])
    assert encoder.stdin
    encoder.stdin.write(large[made].tobytes() + large[f"{made}.uv"].tobytes())
    count += 1
if encoder:
    encoder.communicate()
if not encoder or encoder.returncode != 0:
    sys.exit(f"FFmpeg could not write {target}")
print(f"{count} frames, as {words}")
