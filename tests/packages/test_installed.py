import re
import shutil
import sys
from pathlib import Path

import pytest
from apps import ROOT, check_app, run
from PIL import Image

pytestmark = pytest.mark.slow

COMPONENTS = ["runtime", "development", "inspector"]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """It has been moved since it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    for component in [*COMPONENTS, "nvrtc"]:
        run(
            "cmake",
            "--install",
            ROOT / "build",
            "--prefix",
            folder / "first",
            "--component",
            component,
        )
    yield (folder / "first").rename(folder / "second")
    shutil.rmtree(folder)


def test_the_library_exports_the_listed_symbols_and_no_other(tree):
    library = tree / "lib/libingot.so"
    exported = run(
        "nm",
        "--dynamic",
        "--defined-only",
        "--format=just-symbols",
        "--without-symbol-versions",
        library,
    ).split()
    listed = Path(__file__).with_name("symbols.txt").read_text().split()
    declared = re.findall(
        r"^INGOT_API [^(]*\b(ingot_\w+)\(",
        (tree / "include/ingot/ingot.h").read_text(),
        re.MULTILINE,
    )
    assert (
        [name for name in exported if not name.startswith("INGOT_")]
        == sorted(listed)
        == sorted(declared)
    )
    assert "Library soname: [libingot.so.1]" in run("readelf", "--dynamic", library)


def test_programs_use_their_own_tree(tree):
    for program in ("ingot", "ingot-exec", "ingot-inspector"):
        assert f"{tree}/bin/../lib/libingot.so.1" in run("ldd", tree / "bin" / program)
    assert "sm_86" in run(
        tree / "bin/ingot",
        "cache",
        "warm",
        ROOT / "tests/formats/engine_v1.ingot",
        "--target=sm_86",
    )


def test_a_wheel_takes_the_libvips_that_pip_put_beside_it(tree, ingot, monkeypatch):
    """The system's is hidden, and stands in for pip's."""
    site = ingot.folder / "site-packages"
    (site / "ingot/bin").mkdir(parents=True)
    (site / "ingot/lib").symlink_to(tree / "lib")
    ingot.program = shutil.copy(tree / "bin/ingot", site / "ingot/bin")
    library = re.search(r"libvips.so.42 .* => (.*)", run("/sbin/ldconfig", "-p"))[1]
    (site / "pyvips_binary.libs").mkdir()
    (site / "pyvips_binary.libs/libvips-0123abcd.so.42").symlink_to(library)
    (ingot.folder / "libvips.so.42").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(ingot.folder))
    Image.new("RGB", (1, 1), (1, 2, 3)).save(ingot.folder / "x.png")
    model = ingot.save("g (uint8[h, w, 3] x) => (uint8[] y) { y = Identity(x) }")
    assert ingot.run(model, {}, "--input=x=x.png", "--device=cpu")[0].ravel().tolist() == [1, 2, 3]


def test_cmake_finds_it(tree, tmp_path, minilm):
    check_app(tmp_path / "app", minilm, f"-DCMAKE_PREFIX_PATH={tree}")


def test_pkg_config_finds_it(tree, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "ingot", PKG_CONFIG_PATH=f"{tree}/lib/pkgconfig"
    )
    run("cc", ROOT / "samples/run_from_c.c", "-o", tmp_path / "app", *flags.split())
    assert run(tmp_path / "app", LD_LIBRARY_PATH=f"{tree}/lib") == "0 2 0 4\n"


def test_the_extension_builds_alone(tree, tmp_path):
    settings = [
        f"-DINGOT_LIBRARY={tree}/lib/libingot.so",
        f"-DPython_EXECUTABLE={sys.executable}",
        "-DCMAKE_BUILD_TYPE=None",
    ]
    run("cmake", "-GNinja", "-S", ROOT / "python", "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path)
    program = "import ingot; ingot.operators(); print(open('/proc/self/maps').read())"
    assert f"{tree}/lib/libingot.so" in run(sys.executable, "-c", program, PYTHONPATH=str(tmp_path))


def test_each_component_has_a_deb(tmp_path):
    run(
        "cpack",
        "--config",
        ROOT / "build/CPackConfig.cmake",
        "-GDEB",
        "-B",
        tmp_path,
        "-D",
        f"CPACK_COMPONENTS_ALL={';'.join(COMPONENTS)}",
    )
    for name, file, need in [
        ("runtime", "lib/libingot.so.1", "libc6"),
        ("runtime", "bin/ingot", "libvips42"),
        ("dev", "include/ingot/ingot.h", "ingot-runtime"),
        ("inspector", "bin/ingot-inspector", "libqt6widgets6"),
    ]:
        (deb,) = tmp_path.glob(f"ingot-{name}_*.deb")
        assert f"./usr/{file}" in run("dpkg-deb", "--contents", deb)
        assert need in run("dpkg-deb", "--field", deb, "Depends")
