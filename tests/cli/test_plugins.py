PLUGIN = """#pragma ingot operator test.Twice
#pragma ingot input x[all...]
#pragma ingot output y[all...]
y[i] = x[i] + fminf(x[i], sqrt(x[i]));
"""
USES_PLUGIN = """<ir_version: 10, opset_import: ["": 18, "test": 1]>
    m (float16[n] x) => (float16[n] y) { y = test.Twice(x) }"""


def test_code_needs_permission(ingot):
    (ingot.folder / "twice.cu").write_text(PLUGIN, encoding="utf-8-sig", newline="\r\n")
    assert ingot("build", ingot.save(USES_PLUGIN), "--plugin=twice.cu", "-o", "engine")[
        "plugins"
    ] == ["test.Twice"]
    validity = ingot.attempt("validate", "engine", "--device=cpu", "--full")
    assert validity.returncode == 3 and validity.stdout.startswith("code ")
    ingot.fails(3, "--allow-code", "bench", "engine", "--shape=x=4")
    warm = ["cache", "warm", "engine", "--target=sm_86", "--cache=warm"]
    ingot.fails(3, "--allow-code", *warm)
    assert ingot(*warm, "--allow-code")["targets"][0]["kernels_compiled"] > 0

    (ingot.folder / "twice.cu").write_text(PLUGIN + "nonsense;")
    ingot("build", "model.onnx", "--plugin=twice.cu", "-o", "engine")
    result = ingot.attempt(*warm, "--allow-code")
    assert result.returncode == 3 and "test.Twice(5)" in result.stderr


def test_opens_engine_format_version_1_with_a_plugin_and_a_profile(ingot, root):
    engine = root / "tests/formats/engine_v1_plugin.ingot"
    report = ingot("inspect", engine)
    assert report["plugins"] == ["test.Twice"]
    assert report["profiles"] == [{"x": {"least": [1], "usual": [4], "most": [9]}}]
    plan = ingot("inspect", engine, "--target=sm_86", "--shape=x=4", "--source")["plan"]
    assert "y[i] = x[i] + x[i];" in plan["steps"][0]["source"]
