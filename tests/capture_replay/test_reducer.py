import subprocess
import time

import numpy as np
import pytest


def test_a_fault_in_the_build_of_500_layers(ingot, capture, chain):
    capture("build", chain(500, {420: "Add(@, three)"}), "-o", "engine", code=3)
    report = ingot("replay", "trace", "--reduce", "-o", "small")
    assert report["layers"] == ["Add 'v421'"]
    assert ingot("replay", "small")["failures"][0]["what"] == report["what"]
    assert {path.name for path in ingot.folder.iterdir()} == {"model.onnx", "trace", "small"}


def test_a_reduction_that_is_killed_leaves_nothing(ingot, capture, chain):
    capture("build", chain(500, {420: "Add(@, three)"}), "-o", "engine", code=3)
    command = [ingot.program, "replay", "trace", "--reduce", "-o", "small"]
    with subprocess.Popen(command, cwd=ingot.folder, stdout=subprocess.PIPE) as reduction:
        while reduction.poll() is None and not any(ingot.folder.glob("small*")):
            time.sleep(0.001)
        reduction.kill()
        reduction.communicate()
    assert not any(ingot.folder.glob("small.*"))


@pytest.mark.slow
@pytest.mark.parametrize("size", ["4", "n"])
def test_a_fault_in_a_run_of_500_layers(ingot, capture, chain, size):
    planted = {300: "Mul(@, huge)", 301: "Cast<to = 7>(@)", 302: "Gather(x, @)"}
    ingot_input = ingot.input_flags({"x": np.float32([1, 2, 3, 4])})
    capture("build", chain(500, planted, size), "-o", "engine")
    capture("run", "engine", *ingot_input, options="data=true", code=2)
    report = ingot("replay", "trace", "--reduce", "-o", "small")
    assert (report["layers_before"], report["layers"]) == (500, ["Gather 'v303'"])
    assert "out of range" in ingot("replay", "small")["failures"][0]["what"]


@pytest.mark.slow
def test_a_difference_between_devices_in_500_layers(ingot, capture, chain):
    """The reference rounds to float16 between layers, and a fused kernel does not."""
    overflow = ["Cast<to = 10>(@)", *["Exp(@)"] * 3, "Mul(@, @)", "Sub(@, @)", "Cast<to = 1>(@)"]
    planted = dict(enumerate(overflow, 252))
    x = ingot.input_flags({"x": np.float32([1, 2, 3, 4])})
    capture("verify", chain(500, planted), *x, options="data=true", code=1)
    report = ingot("replay", "trace", "--reduce", "-o", "small")
    assert "differ" in report["what"] and len(report["layers"]) <= 5
    assert ingot("replay", "small")["differences"] == 0


@pytest.mark.parametrize("flags", [[], ["--strip-weights"]])
def test_a_fault_that_a_refit_brought(ingot, capture, flags):
    graph = """g (float[16] x) => (float[16] y) {
        a = Abs(x)  b = Mul(a, w)  c = Cast<to = 7>(b)  d = Gather(x, c)  y = Neg(d) }"""
    capture("build", ingot.save(graph, w=np.zeros(16, np.float32)), "-o", "engine", *flags)
    ingot.save(graph, "huge.onnx", w=np.full(16, 1e6, np.float32))
    ingot("refit", "engine", "--weights=huge.onnx", "-o", "refitted")
    x = ingot.input_flags({"x": np.ones(16, np.float32)})
    capture("run", "refitted", *x, options="data=true", code=2)
    report = ingot("replay", "trace", "--reduce", "-o", "small")
    assert report["layers"] == ["Gather 'd'"] and "out of range" in report["what"]


@pytest.mark.parametrize("flags", [[], ["--strip-weights"]])
def test_an_app_that_kept_its_weights_private(ingot, capture, flags):
    """The build's own weights serve if it has any, and else seeded ones."""
    source, size = ("x", 1e6) if flags else ("b", 1)
    graph = f"""g (float[16] x) => (float[16] y) {{
        b = Mul(x, w)  c = Cast<to = 7>({source})  d = Gather(b, c)  y = Neg(d) }}"""
    capture("build", ingot.save(graph, w=np.full(16, 1e6, np.float32)), "-o", "engine", *flags)
    ingot("build", "model.onnx", "-o", "shipped")
    x = ingot.input_flags({"x": np.full(16, size, np.float32)})
    capture("run", "shipped", *x, options="data=true,weights=false", code=2)
    assert ingot("replay", "trace", "--reduce", "-o", "small")["layers"] == ["Gather 'd'"]


def test_says_what_keeps_it_from_reducing(ingot, capture, chain):
    ingot("build", chain(4), "-o", "engine")
    capture("bench", "engine")
    ingot.fails(2, "lacks the build", "replay", "trace", "--reduce", "-o", "small")
    capture("build", "model.onnx", "-o", "engine")
    ingot.fails(2, "nothing to reduce", "replay", "trace", "--reduce", "-o", "small")
    ingot.fails(2, "exists", "replay", "trace", "--reduce", "-o", "engine")
