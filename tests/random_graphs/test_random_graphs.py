"""A few of the graphs that scripts/test-random-graphs runs by the thousand."""

import collections

import numpy as np
import onnx
import pytest
from aot.run_models import Runner

from . import reference
from .checking import check, compare, reduced
from .patterns import generate


@pytest.mark.parametrize(
    ("device", "target", "seeds"),
    [
        ("cpu", None, range(40)),
        ("cpu", None, range(40, 80)),
        ("cpu,cpu,cpu", None, range(80, 120)),
        pytest.param("emulator", "sm_75", range(100, 103), marks=pytest.mark.slow),
        ("emulator", "sm_86", range(103, 106)),
        pytest.param("emulator", "sm_90", range(106, 109), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_ingot_agrees_with_onnx_runtime(device, target, seeds, root, tmp_path):
    with Runner(root / "build/bin/ingot_run_models", device, target) as runner:
        for seed in seeds:
            graph = generate(seed, may_use_tf32="cpu" not in device)
            assert check(graph, runner, tmp_path / str(seed)) is None, f"seed {seed}"


@pytest.fixture(scope="module")
def graphs():
    return [generate(seed) for seed in range(200)]


def test_a_seed_gives_one_valid_model(graphs):
    for seed, graph in enumerate(graphs[:30]):
        onnx.checker.check_model(graph.model())
        assert generate(seed).model() == graph.model()


def test_every_heavy_operator_reads_an_expansion(graphs):
    most_read = collections.defaultdict(int)
    for graph in graphs:
        expansions = {node.outputs[0] for node in graph.nodes if node.op == "Expand"}
        for node in graph.nodes:
            most_read[node.op] = max(most_read[node.op], len(expansions.intersection(node.inputs)))
    assert all(most_read[op] >= 2 for op in ("MatMul", "Conv", "Attention"))
    assert all(most_read[op] >= 1 for op in ("Gemm", "Softmax", "LayerNormalization", "ReduceMean"))


@pytest.mark.slow
def test_one_wrong_element_is_noticed(graphs):
    noticed = 0
    for graph in graphs[:50]:
        answers = zip(reference.answers(graph, 0), graph.outputs, strict=True)
        outputs = [answer.astype(value.dtype) for answer, value in answers]
        assert compare(graph, 0, outputs) is None
        outputs[-1].flat[-1] += 0.05 * np.abs(outputs[-1]).max() or 1  # All may be zeros.
        noticed += compare(graph, 0, outputs) is not None
        outputs[-1].flat[-1] = np.nan
        assert "off by inf" in compare(graph, 0, outputs)
    assert noticed >= 45


def test_a_failure_is_reduced_to_its_cause(graphs):
    def has_product(graph):
        return any(node.op == "MatMul" for node in graph.nodes)

    graph = max(filter(has_product, graphs), key=lambda graph: len(graph.nodes))
    assert [node.op for node in reduced(graph, has_product).nodes] == ["MatMul"]
