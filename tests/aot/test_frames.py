import numpy as np
import onnxruntime
import pytest

SAME = "<pads = [1, 1, 1, 1]>"
MODEL = f"""m (float[1,3,H,W] x) => (float[1,3,H,W] y) {{
    wide = Conv {SAME} (x, first)
    bent = Relu(wide)
    y = Conv {SAME} (bent, last)
}}"""


@pytest.fixture
def model(ingot, normal):
    return ingot.save(MODEL, first=normal(16, 3, 3, 3) / 5, last=normal(3, 16, 3, 3) / 12)


def build(ingot, model, given, made, *flags):
    flags = [f"--input-frame=x={given}", f"--output-frame=y={made}", *flags]
    return ingot("build", model, "-o", "engine", *flags)


def test_a_frame_on_the_host_gives_what_the_model_gives(ingot, model):
    mean, deviation = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    report = build(ingot, model, "bgra,mean=0.485:0.456:0.406,std=0.229:0.224:0.225", "rgb")
    assert [port["type"] for port in report["inputs"] + report["outputs"]] == ["uint8"] * 2
    frame = np.random.default_rng(0).integers(256, size=(1, 9, 11, 4), dtype=np.uint8)
    x = ((frame[..., 2::-1] / np.float32(255) - mean) / deviation).transpose(0, 3, 1, 2)
    [y] = onnxruntime.InferenceSession(ingot.folder / model).run(None, {"x": x})
    [made] = ingot.run("engine", {"x": frame}, "--no-tf32")
    assert np.abs(made - np.clip(y * 255, 0, 255).transpose(0, 2, 3, 1)).max() < 0.501


def test_opens_engine_format_version_1_with_frames(ingot, root):
    """Its model is y = 2x, from `bgra,mean=0:0.1:0.2,std=0.25` to `planar,float16,scale=2`."""
    frame = np.arange(0, 240, 10, dtype=np.uint8).reshape(1, 2, 3, 4)
    colors = (frame[..., 2::-1] / 255 - [0, 0.1, 0.2]) * 4
    engine = root / "tests/formats/engine_v1_frames.ingot"
    ingot.gives(engine, {"x": frame}, np.float16(colors).transpose(0, 3, 1, 2), tolerance=1e-3)


def test_a_model_may_have_its_channels_last_or_only_one(ingot):
    model = ingot.save("m (float[1,2,5,1] x) => (float[1,2,5,1] y) { y = Neg(x) }")
    build(ingot, model, "gray,planar,scale=255", "gray,float16,scale=-2")
    frame = np.arange(10, dtype=np.uint8).reshape(1, 1, 2, 5)
    ingot.gives("engine", {"x": frame}, (frame / np.float16(2)).reshape(1, 2, 5, 1))


@pytest.mark.parametrize("target", ["sm_75", "sm_86", "sm_90"])
@pytest.mark.parametrize(
    ("words", "shape"),
    [
        ("rgba", "1x64x64x4"),
        ("bgra,planar", "1x4x64x64"),
        ("bgr,mean=0.5:0.4:0.3", "1x64x64x3"),
        ("float16,planar", "1x3x64x64"),
    ],
)
def test_conversions_cost_no_kernel(ingot, model, target, words, shape):
    def kernels(shape):
        report = ingot("inspect", "engine", f"--target={target}", f"--shape=x={shape}")
        return len(report["plan"]["steps"])

    ingot("build", model, "-o", "engine", "--precision=fp16")
    plain = kernels("1x3x64x64")
    build(ingot, model, words, words, "--precision=fp16")
    assert kernels(shape) == plain


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input-frame=z=rgb"], "for one of: x"),
        (["--input-frame=x=yuv"], "'yuv' is none of"),
        (["--input-frame=x=gray"], "no picture of floats with 1 channels"),
        (["--input-frame=x=rgb,mean=1:2"], "2 numbers for the model's 3 channels"),
        (["--input-frame=x=rgb,std=0"], "divide by zero"),
        (["--input-frame=x=rgb,std=inf"], "must give a number"),
        (["--output-frame=y=rgb", "--output-frame=y=bgr"], "given twice"),
    ],
)
def test_a_wrong_format_is_refused(ingot, model, flags, words):
    ingot.fails(2, words, "build", model, "-o", "engine", *flags)


def test_a_frame_cannot_share_its_memory(ingot):
    model = ingot.save("m (float[1,3,2,2] x) => (float[1,3,2,2] y) { y = Neg(x) }")
    flags = ["--input-frame=x=rgb", "--output-frame=y=rgb", "--alias=y=x"]
    ingot.fails(2, "leave out the alias", "build", model, "-o", "engine", *flags)
