"""The model's own graph, as `check_file` reports it for the inspector."""

import pytest

import ingot as package

MODEL = """<ir_version: 10, opset_import: ["": 18, "local": 1]>
g (float[n, 3] x, bool flag) => (float y) {
    [call] twice = local.Twice(x)
    [choice] chosen = If(flag) <
        then_branch = a () => (float p) { [up] p = LeakyRelu<alpha = 0.1>(twice) },
        else_branch = b () => (float q) { [odd] q = Unheard(x) }>
    [last] y = Add(chosen, w)
}
<domain: "local", opset_import: ["": 18]>
Twice (u) => (v) { [sum] v = Add(u, u) }"""


def test_has_branches_calls_and_the_types_before_a_blocker(ingot, normal):
    report = package.check(ingot.folder / ingot.save(MODEL, w=normal(3)), graph=True)
    assert [blocker["name"] for blocker in report["blockers"]] == ["odd"]
    call, up, odd, choice, _ = report["graph"]["nodes"]
    assert call["origins"] == ["call", "call/sum"]
    assert (up["owner"], up["graph"], up["attributes"]) == (3, "then_branch", ["alpha = 0.1"])
    assert (odd["graph"], set(choice["captures"])) == ("else_branch", {"twice", "x", "p", "q"})
    types = {value["name"]: value["type"] for value in report["graph"]["values"]}
    assert (types["x"], types["w"]) == ("float32 [n, 3]", "float32 [3]") and "y" not in types


def test_an_engine_has_none(ingot):
    ingot("build", ingot.save("g (float[2] x) => (float y) { y = Relu(x) }"), "-o", "engine")
    with pytest.raises(package.ArgumentError, match="is for a model"):
        package.check(ingot.folder / "engine", graph=True)
