"""`ingot run`, from pictures of any size to pictures and labels."""

import json

import numpy as np
import pytest
from PIL import Image, ImageCms

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 44, 4), np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
CLASSIFIER = "g (float[n,3,8,8] x) => (float[n,3] y) { m = GlobalAveragePool(x)  y = Flatten(m) }"


def identity(ingot, port="float[1, 3, h, w]"):
    return ingot.save(f"g ({port} x) => ({port} y) {{ y = Identity(x) }}")


@pytest.fixture
def photo(ingot):
    (picture := Image.fromarray(PIXELS[..., :3])).save(ingot.folder / "x.png")
    return picture


def test_a_picture_is_stretched_and_normalized_and_the_command_says_so(ingot, photo):
    model = identity(ingot, "float[1, 3, 12, 16]")
    flags = ["--input=x.png", "--mean=0.4,0.5,0.6", "--std=0.25"]
    (y,) = ingot.run(model, {}, *flags)
    expected = (np.asarray(photo.resize((16, 12))) / 255 - [0.4, 0.5, 0.6]) / 0.25
    np.testing.assert_allclose(y[0].transpose(1, 2, 0), expected, atol=1.01 / 255 / 0.25)
    assert (
        "x.png was stretched from 44 x 30 to 16 x 12" in ingot.attempt("run", model, *flags).stdout
    )
    assert "stretched" in ingot.attempt("verify", model, *flags).stderr


def test_one_that_fits_is_not_touched(ingot, photo):
    model = identity(ingot, "uint8[30, 44, 3]")
    assert ingot("run", model, "--input=x.png", "--fit=crop:0.5", "-oy.npy")["notes"] == []
    np.testing.assert_array_equal(np.load(ingot.folder / "y.npy"), photo)


def test_a_free_side_keeps_the_proportions(ingot, photo):
    (y,) = ingot.run(identity(ingot, "uint8[15, w, 3]"), {}, "--input=x.png", "--filter=bilinear")
    expected = photo.resize((22, 15), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(y.astype(int), expected, atol=1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input=x.npy"], "must have the shape [n, 3, 8, 8]"),
        (["--input=x.npy", "--fit=crop"], "change no tensor"),
        (["--input=x.png", "--fit=zoom"], "none of fit=stretch"),
        (["--input=x.png", "--mean=1,2"], "one for each of the 3 channels"),
        (["--input=x.png", "--std=0"], "--std not zero"),
        (["--input=x.png", "--output=y.png"], "is not a picture"),
        (["--input=x.png", "--output=y.txt"], "must end in .png"),
        (["--input=x.png", "--labels=two"], "has 2 labels"),
        (["--input=.", "--output=y.npy"], "have a * for"),
        (["--input=x.*", "--output=out/*.npy"], "two outputs would be written"),
        (["--input=x.npy", "--output=x.npy"], "would replace"),
    ],
)
def test_mistakes_are_found_before_a_device_is_needed(ingot, photo, flags, words):
    np.save(ingot.folder / "x.npy", np.zeros((1, 3, 9, 9), np.float32))
    (ingot.folder / "two").write_text("a\nb\n")
    ingot.fails(2, words, "run", ingot.save(CLASSIFIER), "--device=cuda:99", *flags)


@pytest.mark.parametrize(
    "contents",
    [
        "red\ngrün\nblue\n",
        "\ufeffred\r\ngrün \r\nblue\r\n\r\n",
        "red\rgrün\rblue",
        json.dumps(["red", "grün", "blue"]),
        json.dumps({"id2label": {"2": "blue", "0": "red", "1": "grün"}}),
    ],
)
def test_labels_name_the_likeliest_classes(ingot, contents):
    Image.new("RGB", (8, 8), (0, 255, 102)).save(ingot.folder / "x.png")
    (ingot.folder / "labels").write_bytes(contents.encode())
    top = ingot("run", ingot.save(CLASSIFIER), "--input=x.png", "--labels=labels")["top"]
    assert [(x["index"], x["label"]) for x in top] == [(1, "grün"), (2, "blue"), (0, "red")]
    shares = np.exp([1, 0.4, 0])
    np.testing.assert_allclose([x["score"] for x in top], shares / shares.sum(), rtol=1e-5)


def test_probabilities_are_kept_and_five_are_shown(ingot):
    (ingot.folder / "labels").write_text("\n".join("abcdefg"))
    np.save(ingot.folder / "x.npy", np.float32([0, 0.5, 0.25, 0, 0, 0, 0.25]))
    command = ["run", identity(ingot, "float[7]"), "--input=x.npy", "--labels=labels"]
    lines = ingot.attempt(*command).stdout.splitlines()[-5:]
    assert [line.split() for line in lines[:3]] == [["50.0%", "b"], ["25.0%", "c"], ["25.0%", "g"]]
    (ingot.folder / "labels").write_text("\n".join("abcdefg"), "utf-16")
    ingot.fails(3, "save it as UTF-8", *command)


def test_a_picture_keeps_its_alpha_and_its_profile(ingot):
    (given := Image.fromarray(PIXELS)).save(ingot.folder / "x.png", icc_profile=PROFILE)
    model = ingot.save("""g (float[1,3,h,w] x) => (float[1,3,a,b] y) <float[4] s = {1, 1, 2, 2}>
        { y = Resize <mode = "nearest"> (x, , s) }""")
    report = ingot("run", model, "--input=x.png", "--output=y.png", "--output=y=y.jpg")
    made = Image.open(ingot.folder / "y.png")
    np.testing.assert_array_equal(np.asarray(made)[::2, ::2, :3], PIXELS[..., :3])
    alpha = np.asarray(given.getchannel("A").resize((88, 60)), int)
    np.testing.assert_allclose(made.getchannel("A"), alpha, atol=1)
    jpeg = Image.open(ingot.folder / "y.jpg")
    assert (jpeg.format, jpeg.size) == ("JPEG", (88, 60)) and "no alpha" in report["notes"][0]
    assert made.info["icc_profile"] == jpeg.info["icc_profile"] == PROFILE
    assert np.abs(np.asarray(jpeg, int) - np.asarray(made)[..., :3]).mean() < 6


def test_a_mask_keeps_neither(ingot):
    Image.fromarray(PIXELS).save(ingot.folder / "x.png", icc_profile=PROFILE)
    model = ingot.save("""g (float[1,3,h,w] x) => (float[1,1,h,w] y) <int64[1] axis = {1}>
        { m = ReduceMax(x, axis)  y = Neg(m) }""")
    ingot("run", model, "--input=x.png", "--output=y.png", "--output-range=0,-1")
    made = Image.open(ingot.folder / "y.png")
    np.testing.assert_array_equal(made, PIXELS[..., :3].max(2), strict=True)
    assert "icc_profile" not in made.info


def test_a_picture_keeps_16_bits_and_is_upright(ingot):
    deep = np.random.default_rng(0).integers(0, 65536, (6, 7), np.uint16)
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(deep).save(ingot.folder / "x.png", exif=exif)
    ingot("run", identity(ingot, "float[1, 1, h, w]"), "--input=x.png", "--output=y.png")
    made = Image.open(ingot.folder / "y.png")
    np.testing.assert_array_equal(made, np.rot90(deep, -1), strict=True)
    assert made.getexif().get(0x0112, 1) == 1


@pytest.mark.parametrize(
    "given", [["in"], ["x=in/*g"], ["in/a b.PNG", "in/bad.jpg", "in/c.d.png"]], ids=str
)
def test_many_files_run_past_a_bad_one(ingot, given):
    (folder := ingot.folder / "in").mkdir()
    pictures = {"a b.PNG": PIXELS[:9, :, :3], "c.d.png": PIXELS[..., 1:]}
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / name)
    for name in ["bad.jpg", "._c.d.png", "Thumbs.db"]:
        (folder / name).write_text("?")
    result = ingot.attempt("run", identity(ingot), "--input", *given, "--output=out", "--json")
    assert result.returncode == 3 and result.stderr.count("\n") == 1 and "bad.jpg" in result.stderr
    *_, bad, good = files = json.loads(result.stdout)["files"]
    assert "not a whole picture" in bad["error"] and good["written"] == ["out/c.d.png"]
    assert len(files) == (2 if "*" in given[0] else 3)
    for made in (ingot.folder / "out").iterdir():
        np.testing.assert_array_equal(
            Image.open(made), pictures[made.name.replace("b.png", "b.PNG")]
        )


def test_each_of_many_files_has_a_folder_of_tensors(ingot):
    for i in range(2):
        np.save(ingot.folder / f"x{i}.npy", np.float32([i]))
    model = ingot.save("g (float[1] x, float[1] k) => (float[1] y) { y = Sub(x, k) }")
    ingot("run", model, "--input=x=x*.npy", "--input=k=x1.npy", "--output-dir=out")
    assert [np.load(ingot.folder / f"out/x{i}/y.npy")[0] for i in range(2)] == [-1, 0]
    ingot.fails(3, "no file matches", "run", model, "--input=x=z*.npy", "--input=k=x1.npy")
    ingot.fails(2, "only one input may", "run", model, "--input=x=x*.npy", "--input=k=.")
