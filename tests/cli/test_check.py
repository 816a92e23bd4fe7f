import json

GOOD = "g (float[n, 3] x) => (float[n, 3] y) { y = Relu(x) }"
BAD = """g (float[2, 3] x, string[1] words) => (float[] y, float[] z, float[] w) {
    a = Mystery(x)  b = Relu(a)  y = com.example.Other(b)
    z = MatMul(x, x)
    c = Neg(x)  w = Relu<surprise = 1>(c) }"""


def findings(ingot, *arguments):
    result = ingot.attempt("check", *arguments, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0 if report["ok"] else 3, "")
    return report


def test_lists_every_blocker_by_name(ingot):
    report = findings(ingot, ingot.save(BAD))
    assert [(blocker["name"], blocker["op"]) for blocker in report["blockers"]] == [
        ("words", ""),
        ("a", "Mystery"),
        ("y", "Other"),
        ("z", "MatMul"),
        ("w", "Relu"),
    ]
    assert all(f"'{blocker['name']}'" in blocker["message"] for blocker in report["blockers"])
    assert report["unchecked"] == 1
    lines = ingot.attempt("check", "model.onnx").stdout.splitlines()
    assert lines[:-1] == [blocker["message"] for blocker in report["blockers"]]


def test_passes_a_good_model_and_its_engine(ingot):
    ingot("build", ingot.save(GOOD), "-o", "engine")
    assert findings(ingot, "model.onnx", "--shape=x=4x3")["ok"]
    assert findings(ingot, "engine")["ok"]


def test_an_engine_needs_its_weights(ingot):
    model = "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    ingot("build", ingot.save(model), "-o", "engine", "--strip-weights")
    assert "without its weights" in findings(ingot, "engine")["blockers"][0]["message"]


def test_a_file_that_cannot_be_read_is_an_error(ingot):
    (ingot.folder / "page.onnx").write_text("<html>")
    ingot.fails(3, "web page", "check", "page.onnx")
