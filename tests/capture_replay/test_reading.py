"""Traces from strangers, and from other versions."""

import json
import shutil

import numpy as np
import pytest

WEIGHTED = "g (float[16] x) => (float[16] y) { y = Add(x, w) }"


@pytest.fixture
def blob(ingot, capture, normal):
    capture("build", ingot.save(WEIGHTED, w=normal(16)), "-o", "engine")
    [path] = ingot.folder.glob("trace/blobs/" + "?" * 32)
    return path


def test_opens_trace_format_version_1(ingot, root):
    report = ingot("replay", root / "tests/formats/trace_v1", "--device=cpu", "-o", "engine")
    assert (report["differences"], len(report["failures"])) == (0, 1)
    assert report["equal_outputs"] + report["close_outputs"] == 1
    inputs = {"flag": True, "x": np.ones((1, 4), np.float32)}
    ingot.gives("engine", inputs, np.float32([[24, 28, 32, 36]]))
    # The last process deferred its weight, and the first did not.
    ingot("replay", root / "tests/formats/trace_v1", "--stop=1:14", "-o", "first")
    assert (ingot.folder / "first").read_bytes() == (ingot.folder / "engine").read_bytes()


@pytest.mark.parametrize(
    ("words", "fields", "complaint"),
    [
        ("ingot_trace", {"ingot_trace": 2}, "use a newer Ingot"),
        ("add_layer", {"function": "builder_add_magic"}, "no function 'builder_add_magic'"),
        ("add_layer", {"inputs": [1, "two"]}, "'inputs' must hold a whole number"),
        ("add_layer", {"call": 1}, "cannot follow"),
        ("add_input", {"value_type": {"type": "float33"}}, "'float33' is not a type"),
        ("add_constant", {"tensor": {"type": "int8", "shape": [2], "values": [1]}}, "does not fit"),
        ("add_constant", {"tensor": {"type": "float32", "shape": [2**42]}}, "no memory"),
        ("add_constant", {"tensor": {"type": "int8", "shape": [], "blob": "../../engine"}}, "32"),
        ("weight_of", {"weight_of": 999}, "no call 999 waits for a weight"),
        ("weight_of", {"blob": "../../engine"}, "32"),
        ('"result"', {"status": "fine"}, "'fine' is not a status"),
        ('"result"', {"result": 999}, "no call 999"),
    ],
)
def test_names_the_line_that_is_wrong(ingot, blob, edit, words, fields, complaint):
    line = edit(words, **fields)
    ingot.fails(3, f"line {line} of 'trace/1.jsonl'", "replay", "trace")
    ingot.fails(3, complaint, "replay", "trace", "-o", "again")


def test_refuses_what_is_not_json(ingot, blob):
    log = ingot.folder / "trace/1.jsonl"
    log.write_text(log.read_text().replace('{"call":3', "{call:3"))
    ingot.fails(3, "line 5 of 'trace/1.jsonl': it is not a JSON object", "replay", "trace")
    ingot.fails(3, "is not a trace", "replay", ".")


def test_refuses_a_trace_that_holds_no_calls(ingot, blob):
    log = ingot.folder / "trace/1.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    ingot.fails(3, "the trace holds no call", "replay", "trace")
    log.write_text("")
    ingot.fails(3, "'trace/1.jsonl' is empty", "replay", "trace")


def test_records_what_a_pc_lacks(ingot, capture, blob, mock_gpu):
    mock_gpu("MOCK_ARCHITECTURES", "61")
    error = capture("bench", "engine", "--device=cuda", code=4).stderr
    assert "the capture ends here" not in error
    assert "old_gpu" in {call["status"] for call in ingot("replay", "trace", "--list")["calls"]}
    assert ingot("replay", "trace")["failures"][0]["what"] in error


def test_refuses_a_blob_that_is_damaged_missing_or_elsewhere(ingot, blob):
    shutil.copy(blob, ingot.folder / "outside")
    blob.write_bytes(bytes(64))
    ingot.fails(3, "is damaged", "replay", "trace")
    blob.unlink()
    ingot.fails(3, blob.name, "replay", "trace")
    blob.symlink_to(ingot.folder / "outside")
    ingot.fails(3, "may lead out of the trace", "replay", "trace")


def test_touches_none_of_the_apps_files(ingot, capture, blob):
    capture("bench", "engine", "--device=cpu", "--cache=kernels")
    capture("cache", "clear", "--cache=kernels")
    for name in ("engine", "model.onnx"):
        (ingot.folder / name).unlink()
    (ingot.folder / "kernels").write_text("precious")
    before = set(ingot.folder.rglob("*"))
    assert ingot("replay", "trace")["differences"] == 0
    assert set(ingot.folder.rglob("*")) == before
    assert (ingot.folder / "kernels").read_text() == "precious"


def test_runs_no_plugin_unless_allowed(ingot, capture):
    (ingot.folder / "same.cu").write_text(
        "#pragma ingot operator test.Same\n#pragma ingot input x[all...]\n"
        "#pragma ingot output y[all...]\ny[i] = x[i];"
    )
    model = """<ir_version: 10, opset_import: ["": 18, "test": 1]>
        m (float[2] x) => (float[2] y) { y = test.Same(x) }"""
    ingot("build", ingot.save(model), "--plugin=same.cu", "-o", "engine")
    # The CPU has no form of it, which shows that the load got past the check for code.
    error = capture("bench", "engine", "--allow-code", "--device=cpu", code=3).stderr
    assert ingot("replay", "trace", "--allow-code")["failures"][0]["what"] in error
    difference = json.loads(ingot.attempt("replay", "trace", "--json").stdout)["first_difference"]
    assert difference["function"] == "model_load" and "--allow-code" in difference["what"]


def test_an_output_that_differs_is_named(ingot, capture, chain, edit):
    x = ingot.input_flags({"x": np.float32([1, 2, 3, 4])})
    capture("run", chain(1), *x, "--device=cpu", options="data=true")
    assert ingot("replay", "trace")["equal_outputs"] == 1
    nearly = {"type": "float32", "shape": [4], "values": (np.tanh([1, 2, 3, 4]) + 1e-4).tolist()}
    edit('"specialized"', outputs=[{"name": "v1", "tensor": nearly}])
    result = ingot.attempt("replay", "trace")
    assert result.returncode == 1 and "context_enqueue, differs: the output 'v1'" in result.stdout
    edit(
        '"hardware"',
        hardware="Another",
        device="cuda:0",
        target="sm_86",
        sms=8,
        shared_memory=65536,
    )
    report = ingot("replay", "trace", "--device=cpu")
    assert report["close_outputs"] == 1 and "recorded on Another as sm_86" in report["notes"][0]


def test_another_version_may_word_an_error_otherwise(ingot, root):
    shutil.copytree(root / "tests/formats/trace_v1", ingot.folder / "trace")
    for log in ingot.folder.glob("trace/*.jsonl"):
        log.write_text(log.read_text().replace("convert it first", "in other words"))
    report = ingot("replay", "trace", "--device=cpu")
    assert (report["differences"], len(report["failures"])) == (0, 1)
