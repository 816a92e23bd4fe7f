"""Pictures as people save them. Pillow says what each holds."""

import os
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 7, 4), np.uint8)
DEEP = np.random.default_rng(0).integers(0, 65536, (6, 7), np.uint16)


def read(ingot, file, port="uint8[h, w, 3]"):
    model = ingot.save(f"g ({port} x) => ({port} y) {{ y = Identity(x) }}")
    return ingot.run(model, {}, f"--input=x={file}")[0]


def shown(path, mode="RGB"):
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(path)).convert("RGBA").convert(mode))


@pytest.mark.parametrize("file", ["x.png", "x.jpg"])
def test_reads_pictures_in_the_inputs_layout(ingot, file):
    pixels = np.add.outer(np.arange(8 * 16).reshape(8, 16), [0, 50, 100]).astype(np.uint8)
    Image.fromarray(pixels).save(ingot.folder / file, quality=100, subsampling=0)
    planar, packed = read(ingot, file, "float[1, 3, h, w]"), read(ingot, file)
    np.testing.assert_allclose(packed.astype(int), pixels, atol=0 if "png" in file else 3)
    np.testing.assert_allclose(planar[0] * 255, packed.transpose(2, 0, 1), rtol=1e-6)


@pytest.mark.parametrize("stored", ["1", "L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("wanted", ["L", "RGB", "RGBA"])
def test_reads_any_kind_of_png_into_any_channels(ingot, stored, wanted):
    Image.fromarray(PIXELS).convert(stored).save(path := ingot.folder / "x.png")
    y = read(ingot, path, f"uint8[h, w, {len(wanted)}]")
    # Libraries round a weighted sum of colours differently.
    np.testing.assert_allclose(y.astype(int), shown(path, wanted), atol=1 if wanted == "L" else 0)


@pytest.mark.parametrize(
    ("file", "kind", "mode"),
    [
        ("x.webp", "webp", "RGBA"),
        ("x.bmp", "bmp", "RGB"),
        ("x.bmp", "bmp", "P"),
        ("x.bmp", "bmp", "1"),
        ("x.tif", "tiff", "RGB"),
        ("x.tif", "tiff", "P"),
        ("x.tif", "tiff", "CMYK"),
        ("x.gif", "gif", "P"),
        ("x.jpg", "jpeg", "CMYK"),
        ("x.jfif", "jpeg", "RGB"),
        ("download", "png", "RGB"),
        ("misnamed.jpg", "webp", "RGB"),
    ],
)
def test_reads_other_formats_by_their_contents(ingot, file, kind, mode):
    picture = Image.frombytes("CMYK", (7, 6), PIXELS) if mode == "CMYK" else Image.fromarray(PIXELS)
    picture.convert(mode).save(path := ingot.folder / file, kind, lossless=True)
    # Libraries round a product of inks differently.
    np.testing.assert_allclose(read(ingot, file).astype(int), shown(path), atol=int(mode == "CMYK"))


def test_passes_over_the_private_tags_of_a_tiff(ingot):
    Image.fromarray(PIXELS).save(ingot.folder / "x.tif", tiffinfo={65000: "a scanner's"})
    np.testing.assert_array_equal(read(ingot, "x.tif"), PIXELS[..., :3])


@pytest.mark.parametrize(
    ("file", "orientation"),
    [*(("x.jpg", x) for x in range(10)), ("x.png", 6), ("x.webp", 8), ("x.tif", 6)],
)
def test_turns_a_photo_upright(ingot, file, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(PIXELS[..., :3]).save(path := ingot.folder / file, exif=exif, lossless=True)
    np.testing.assert_array_equal(read(ingot, file), shown(path), strict=True)


@pytest.mark.parametrize("file", ["x.png", "x.tif"])
def test_keeps_16_bits(ingot, file):
    Image.fromarray(DEEP).save(ingot.folder / file)
    np.testing.assert_allclose(read(ingot, file, "float[1, h, w]")[0], DEEP / 65535, rtol=1e-7)
    np.testing.assert_array_equal(read(ingot, file, "uint16[1, h, w]")[0], DEEP)
    np.testing.assert_array_equal(read(ingot, file, "uint8[1, h, w]")[0], np.round(DEEP / 257))


def test_keeps_floats(ingot, normal):
    Image.fromarray(depth := normal(6, 7)).save(ingot.folder / "x.tif")
    np.testing.assert_array_equal(read(ingot, "x.tif", "float[1, h, w]")[0], depth)


@pytest.mark.parametrize("words", ["rgb", "bgr", "bgra", "bgra,planar", "bgr,float16,planar"])
def test_a_frame_gets_its_own_order_of_channels(ingot, words):
    """The model swaps them too, which must not be mistaken for the frame's doing."""
    model = ingot.save("""g (float16[1, 3, 4, 3] x) => (float16[] y)
        <int64[1] last = {2}, int64[1] end = {-9}, int64[1] axis = {1}, int64[1] step = {-1}>
        { y = Slice(x, last, end, axis, step) }""")
    Image.fromarray(pixels := PIXELS[:4, :3, :3]).save(ingot.folder / "x.png")
    for order in [words, words.replace("bgr", "rgb")]:
        ingot("build", model, "-o", "engine", f"--input-frame=x={order}")
        (y,) = ingot.run("engine", {}, "--input=x=x.png")
        np.testing.assert_allclose(y[0, ::-1].transpose(1, 2, 0), pixels / 255, atol=1e-3)


def test_so_does_the_frame_of_an_older_engine(ingot, root):
    """It negates three frames, which have the formats that they are named for."""
    Image.fromarray(pixels := PIXELS[..., :3]).save(ingot.folder / "x.png")
    flags = [f"--input={name}=x.png" for name in ["bgr", "bgra_planar", "rgb"]]
    outputs = ingot.run(root / "tests/cli/frames_v1.engine", {}, *flags)
    np.testing.assert_allclose(outputs, [[pixels.transpose(2, 0, 1) / -255]] * 3, rtol=1e-6)


@pytest.mark.parametrize("file", ["x.png", "x.jpg", "x.webp", "x.bmp", "x.tif", "x.gif"])
def test_refuses_a_picture_that_is_cut_off(ingot, file):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(pixels).save(path := ingot.folder / file)
    path.write_bytes(path.read_bytes()[:-500])
    model = ingot.save("g (uint8[h, w, 3] x) => (uint8[] y) { y = Identity(x) }")
    ingot.fails(3, "not a whole", "run", model, f"--input=x={file}")


def test_refuses_a_png_with_a_changed_bit(ingot):
    Image.new("RGB", (8, 8)).save(path := ingot.folder / "x.png", compress_level=0)
    contents = bytearray(path.read_bytes())
    contents[-50] ^= 1
    path.write_bytes(contents)
    model = ingot.save("g (uint8[h, w, 3] x) => (uint8[] y) { y = Identity(x) }")
    for _ in range(20):  # The decoder's threads race.
        ingot.fails(3, "not a whole", "run", model, "--input=x=x.png")


def test_refuses_too_many_pixels(ingot):
    Image.new("1", (16384, 8193)).save(ingot.folder / "x.png", compress_level=1)
    model = ingot.save("g (uint8[h, w, 3] x) => (uint8[] y) { y = Identity(x) }")
    ingot.fails(3, "over 134217728 pixels", "run", model, "--input=x=x.png")


@pytest.mark.parametrize(
    "contents", ["", "1,2,3", '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>']
)
def test_text_is_no_picture(ingot, contents):
    (ingot.folder / "x.png").write_text(contents)
    model = ingot.save("g (uint8[h, w, 3] x) => (uint8[] y) { y = Identity(x) }")
    ingot.fails(3, "save it as a PNG", "run", model, "--input=x=x.png")


def test_only_pictures_need_libvips(ingot, root, monkeypatch):
    for file in ["bin/ingot", "bin/ingot-exec", "lib/libingot.so"]:
        assert "vips" not in subprocess.check_output(["ldd", root / "build" / file], text=True)
    (ingot.folder / "libvips.so.42").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(ingot.folder), prepend=os.pathsep)
    np.save(ingot.folder / "x.npy", PIXELS[..., :3])
    np.testing.assert_array_equal(read(ingot, "x.npy"), PIXELS[..., :3])
    Image.fromarray(PIXELS).save(ingot.folder / "x.png")
    ingot.fails(3, "apt install libvips42", "run", "model.onnx", "--input=x=x.png")
