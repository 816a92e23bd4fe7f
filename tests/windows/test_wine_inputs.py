"""Pictures through WIC, and archives. Wine's WIC has no WebP, and reads no metadata of a JPEG."""

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.slow

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 7, 4), np.uint8)


@pytest.fixture
def read(ingot, windows):
    """The double of the driver runs no kernels, so an output over the input shows that input."""

    def tensor_in(file, port="uint8[h, w, 3]"):
        model = ingot.save(f"g ({port} x) => ({port} y) {{ y = Mul(x, x) }}")
        ingot("build", model, "-o", "engine", "--alias=y=x")
        ingot("cache", "warm", "engine", "--target=sm_86", "--cache=shipped")
        return windows.run("engine", {}, f"--input=x={file}", "--shipped-cache=shipped")[0]

    return tensor_in


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("png", "P"),
        ("bmp", "RGB"),
        ("gif", "P"),
        ("tiff", "RGB"),
        ("jpeg", "RGB"),
        ("jpeg", "CMYK"),
    ],
)
def test_reads_a_picture_by_its_contents(ingot, read, kind, mode):
    picture = Image.frombytes("CMYK", (7, 6), PIXELS) if mode == "CMYK" else Image.fromarray(PIXELS)
    picture.convert(mode).save(path := ingot.folder / "фото", kind, subsampling=0)
    expected = Image.open(path).convert("RGBA").convert("RGB")
    # Libraries round a JPEG's colours differently.
    np.testing.assert_allclose(read(path.name).astype(int), expected, atol=int(kind == "jpeg"))


def test_keeps_16_bits_and_turns_a_picture_upright(ingot, read):
    deep = np.random.default_rng(0).integers(0, 65536, (6, 7), np.uint16)
    Image.fromarray(deep).save(ingot.folder / "x.tif", tiffinfo={0x0112: 6})
    np.testing.assert_allclose(read("x.tif", "float[1, h, w]")[0], np.rot90(deep, -1) / 65535, 1e-7)


def test_reads_npz(ingot, read):
    np.savez_compressed(ingot.folder / "数.npz", x=PIXELS[..., :3].astype(np.int64))
    np.testing.assert_array_equal(read("数.npz"), PIXELS[..., :3], strict=True)
