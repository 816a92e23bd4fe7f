"""The provider on the CPU, against ONNX Runtime's own."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from ingot import onnxruntime as provider

NAME = "IngotExecutionProvider"
HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "com.microsoft": 1]>'
NETWORK = """g (float[n, 3, h, 8] x) => (float[n, 4] y) {
    c = Conv <pads = [1, 1, 1, 1]> (x, filters)
    p = GlobalMaxPool(c)
    f = Flatten(p)
    y = Softmax(f)
}"""
# Ingot lacks Binarizer. The Relu needs nothing of it, and so joins the first part.
MIXED = """g (float[n, 4] x) => (float[n, 4] y, float[n, 4] z) {
    a = MatMul(x, w)
    b = ai.onnx.ml.Binarizer(a)
    z = Relu(a)
    c = MatMul(b, w)
    y = Add(c, a)
}"""


@pytest.fixture
def save(ingot):
    return lambda text, **weights: ingot.folder / ingot.save(HEADER + text, **weights)


@pytest.fixture
def network(save, normal):
    return save(NETWORK, filters=normal(4, 3, 3, 3))


@pytest.fixture
def open_session(tmp_path):
    provider.register()

    def open_one(model, entries=None, **options):
        settings = onnxruntime.SessionOptions()
        settings.enable_profiling = True
        settings.profile_file_prefix = str(tmp_path / "profile")
        for key, value in (entries or {}).items():
            settings.add_session_config_entry(key, str(value))
        cpu = [x for x in onnxruntime.get_ep_devices() if x.ep_name == NAME][-1]
        settings.add_provider_for_devices([cpu], options)
        return onnxruntime.InferenceSession(model, settings, enable_fallback=0)

    return open_one


def nodes_run(session):
    """The other providers' operators, and "Ingot" for each engine."""
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = {x["name"]: x["args"] for x in events if "provider" in x.get("args", {})}
    return sorted("Ingot" if x["provider"] == NAME else x["op_name"] for x in nodes.values())


def expect_agreement(session, model, **inputs):
    own = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    for actual, wanted in zip(session.run(None, inputs), own.run(None, inputs), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_naming_it_in_the_list_of_providers_is_enough(network, normal):
    provider.register()
    provider.register()
    session = onnxruntime.InferenceSession(network, providers=[(NAME, {"tf32": False})])
    assert session.get_providers()[0] == provider.get_ep_name() == NAME
    expect_agreement(session, network, x=normal(2, 3, 5, 8))


def test_a_model_is_one_engine_for_all_its_shapes(open_session, network, normal):
    session = open_session(network)
    for batch, height in [(1, 5), (3, 9), (1, 5)]:
        expect_agreement(session, network, x=normal(batch, 3, height, 8))
    assert nodes_run(session) == ["Ingot"]


def test_what_ingot_lacks_is_left_between_the_fewest_engines(open_session, save, normal):
    model = save(MIXED, w=normal(4, 4))
    session = open_session(model)
    expect_agreement(session, model, x=normal(3, 4))
    assert nodes_run(session) == ["Binarizer", "Ingot", "Ingot"]


def test_so_is_a_node_that_only_fails_to_build(open_session, save, normal):
    model = save("""g (float[n, 4] x, int64[k] sizes) => (float[a, b] y, float[n, 4] z) {
        e = Exp(x)
        y = Reshape(e, sizes)
        z = Neg(e)
    }""")
    session = open_session(model)
    expect_agreement(session, model, x=normal(3, 4), sizes=np.int64([2, 6]))
    assert nodes_run(session) == ["Ingot", "Reshape"]


def test_operators_can_be_excluded(open_session, network, normal):
    session = open_session(network, nv_op_types_to_exclude="Softmax,Gemm")
    expect_agreement(session, network, x=normal(2, 3, 5, 8))
    assert nodes_run(session) == ["Ingot", "Softmax"]


def test_sizes_that_the_file_has_wrong_within_are_not_believed(open_session, save, normal):
    model = save(
        """g (float[n, 4] x) => (float[n, 4] y) <float[1, 4] b> {
            b = ai.onnx.ml.Binarizer(x)
            y = Exp(b)
        }"""
    )
    session = open_session(model)
    expect_agreement(session, model, x=normal(3, 4))
    assert nodes_run(session) == ["Binarizer", "Ingot"]


LOOP = """g (float[4] x, int64 trips, bool flag) => (float[4] y) {
    start = Exp(x)
    y = Loop(trips, , start) <body = body (int64 i, bool c, float[4] s) => (bool d, float[4] t) {
        d = Identity(c)
        t = If(flag) <
            then_branch = yes () => (float[4] p) { q = %s(s)  p = MatMul(q, w) },
            else_branch = no () => (float[4] m) { m = Sub(s, x) }>
    }>
}"""


@pytest.mark.parametrize(
    ("op", "nodes"),
    [("Tanh", {"Ingot"}), ("ai.onnx.ml.Binarizer", {"Binarizer", "If", "Ingot", "Loop"})],
)
def test_a_loop_is_taken_whole_or_else_from_within(open_session, save, normal, op, nodes):
    model = save(LOOP % op, w=normal(4, 4))
    session = open_session(model)
    for flag in (True, False):
        expect_agreement(session, model, x=normal(4), trips=np.array(3), flag=np.array(flag))
    assert set(nodes_run(session)) - {"Identity"} == nodes


def test_a_sequence_stays_on_one_side(open_session, save, normal):
    model = save("""g (float[n] x) => (seq(float[n]) all, float[m] joined) {
        e = Exp(x)
        first = SequenceConstruct(e)
        all = SequenceInsert(first, x)
        own = SequenceConstruct(e, e)
        joined = ConcatFromSequence <axis = 0> (own)
    }""")
    session = open_session(model)
    x = normal(3)
    items, joined = session.run(None, {"x": x})
    np.testing.assert_allclose(
        [*items, *joined.reshape(2, 3)], [np.exp(x), x, np.exp(x), np.exp(x)], rtol=1e-6
    )
    assert nodes_run(session) == ["Ingot", "SequenceConstruct", "SequenceInsert"]


def test_data_may_decide_an_outputs_size(open_session, save):
    model = save("g (float[n] x) => (int64[1, k] y) { y = NonZero(x) }")
    session = open_session(model)
    for x in ([0, 1, 2], [0, 0], [5]):
        expect_agreement(session, model, x=np.float32(x))


def test_an_initializer_that_is_an_input_can_be_given(open_session, save):
    model = save(
        "g (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=np.float32([2, 3])
    )
    session = open_session(model)
    expect_agreement(session, model, x=np.float32([1, 1]))
    expect_agreement(session, model, x=np.float32([1, 1]), w=np.float32([5, 7]))


def test_bound_memory_may_be_misaligned_or_an_inputs(open_session, save, normal):
    session = open_session(save("g (float[64, 64] x) => (float[64, 64] y) { y = Transpose(x) }"))
    memory = normal(3 * 4096)
    for source, target in [(1, 4099), (0, 0), (4, 8)]:
        x, y = (memory[start : start + 4096].reshape(64, 64) for start in (source, target))
        expected = x.T.copy()
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(y, expected)


def test_many_threads_run_one_session(open_session, save, normal):
    session = open_session(save("g (float[n, 64] x) => (float[n, 64] y) { y = Neg(x) }"))
    inputs = [normal(1 + i % 7, 64) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda x: session.run(None, {"x": x})[0], inputs)
        assert all(np.array_equal(y, -x) for x, y in zip(inputs, outputs, strict=True))


def test_a_failed_run_names_its_cause_and_spoils_nothing(open_session, save):
    model = save("g (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    session = open_session(model)
    with pytest.raises(Exception, match="INVALID_ARGUMENT.*Gather.*range"):
        session.run(None, {"x": np.float32([1, 2, 3]), "i": np.int64([3])})
    expect_agreement(session, model, x=np.float32([1, 2, 3]), i=np.int64([2]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nv_cache": "1"}, "unknown option 'nv_cache'"),
        ({"precision": "fp17"}, "fp17"),
        ({"specialize": "soon"}, "soon"),
        ({"device_id": "3"}, "device_id is 3"),
        ({"enable_cuda_graph": "yes"}, "true or false"),
        ({"nv_profile_min_shapes": "x=1"}, "NAME:1x3x224x224"),
        ({"nv_profile_min_shapes": "x:1x3x5x8"}, "as many shapes"),
    ],
)
def test_a_bad_option_is_refused(open_session, network, options, words):
    with pytest.raises(Exception, match=words):
        open_session(network, **options)


def test_nvidias_options_reach_the_engine_and_the_cache(open_session, network, ingot, normal):
    shapes = {
        "min": "x:1x3x1x8,x:5x3x1x8",
        "opt": "x:2x3x5x8,x:6x3x5x8",
        "max": "x:4x3x9x8,x:8x3x9x8",
    }
    session = open_session(
        network,
        {"ep.context_enable": 1},
        nv_runtime_cache_path=str(ingot.folder / "kernels"),
        nv_max_workspace_size="1024",
        **{f"nv_profile_{key}_shapes": value for key, value in shapes.items()},
    )
    expect_agreement(session, network, x=normal(2, 3, 5, 8))
    (engine,) = ingot.folder.glob("*.ingot")
    assert len(ingot("inspect", engine)["profiles"]) == 2
    assert ingot("cache", "stats", "--cache=kernels/ingot-kernels.sqlite")["kernels"] > 0


@pytest.mark.parametrize("embeds", [0, 1])
def test_a_context_model_holds_the_engines_and_can_be_moved(open_session, save, normal, embeds):
    model = save(MIXED, w=normal(4, 4))
    first = model.with_name("Прокат")
    first.mkdir()
    entries = {"ep.context_enable": 1, "ep.context_embed_mode": embeds}
    open_session(model, entries | {"ep.context_file_path": first / "m.onnx"})
    moved = first.rename(model.with_name("鋳塊")) / "m.onnx"
    assert sorted(x.op_type for x in onnx.load(moved).graph.node) == [
        "Binarizer",
        *["EPContext"] * 2,
    ]
    assert len(list(moved.parent.glob("*.ingot"))) == (0 if embeds else 2)
    expect_agreement(open_session(moved), model, x=normal(5, 4))
    from_memory = open_session(
        moved.read_bytes(), {} if embeds else {"ep.context_file_path": moved}
    )
    expect_agreement(from_memory, model, x=normal(5, 4))


WRAPPER = """g (float[n, 3, h, 8] x) => (float[n, 4] %s) {
    %s = com.microsoft.EPContext <source = "IngotExecutionProvider", embed_mode = 0,
                                  ep_cache_context = "%s"> (x)
}"""


def test_a_context_model_may_name_any_engine_in_its_folder(open_session, network, ingot, normal):
    ingot("build", network, "-o", "own.ingot")

    def wrapping(file, output="y"):
        return ingot.folder / ingot.save(HEADER + WRAPPER % (output, output, file), "wrapper.onnx")

    expect_agreement(open_session(wrapping("own.ingot")), network, x=normal(2, 3, 5, 8))
    for file, output, words in [
        (f"../{ingot.folder.name}/own.ingot", "y", "must lie in the model's folder"),
        (ingot.folder / "own.ingot", "y", "must lie in the model's folder"),
        ("none.ingot", "y", "none.ingot"),
        ("own.ingot", "other", "the engine has 'y'"),
    ]:
        with pytest.raises(Exception, match=words):
            open_session(wrapping(file, output))
    with pytest.raises(Exception, match="ep.context_file_path"):
        open_session(wrapping("own.ingot").read_bytes())
