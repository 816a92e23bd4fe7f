"""Each way to get Ingot, from the last commit. See scripts/test-packages."""

import sys

from apps import ROOT, SENTENCES, check_app, run


def check_python(folder, requirement, minilm):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", requirement, "tokenizers<1")
    run(folder / "bin/ingot-exec", f"--onnx={minilm}/model.onnx", "--duration=0")
    # Both of these need NVRTC.
    engine = ROOT / "tests/formats/engine_v1.ingot"
    run(folder / "bin/ingot", "cache", "warm", engine, "--target=sm_86")
    warming = f"import ingot; ingot.CacheFile().warm(ingot.Engine.open('{engine}'), target='sm_89')"
    run(folder / "bin/python", "-c", warming, INGOT_CACHE=str(folder / "cache"))
    run(folder / "bin/python", "-c", "import ingot; ingot.onnxruntime.get_library_path()")
    ranking = run(folder / "bin/python", ROOT / "samples/search_sentences.py", minilm, *SENTENCES)
    assert ranking.splitlines()[0].endswith(SENTENCES[-1])


def test_the_archive(tmp_path, minilm):
    run("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-GTGZ", "-B", tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    run("tar", "-xf", archive, "-C", tmp_path)
    tree = tmp_path / archive.name.removesuffix(".tar.gz")
    check_app(tmp_path / "app", minilm, f"-DCMAKE_PREFIX_PATH={tree}")


def test_fetch_content(tmp_path, minilm):
    check_app(
        tmp_path / "app",
        minilm,
        f"-DINGOT_SOURCE={ROOT}",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
    )


def test_a_wheel(tmp_path, minilm):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    check_python(tmp_path / "venv", next(tmp_path.glob("ingot_rt-*.whl")), minilm)


def test_pip_from_git(tmp_path, minilm):
    check_python(tmp_path / "venv", f"git+file://{ROOT}", minilm)
