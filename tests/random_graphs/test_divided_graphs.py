"""Random graphs, divided at random between Ingot's provider and ONNX Runtime's own."""

import random

import onnxruntime
import pytest

import ingot.onnxruntime

from .checking import compare
from .patterns import generate


@pytest.mark.parametrize(
    "seeds", [range(10), pytest.param(range(10, 200), marks=pytest.mark.slow)], ids=str
)
def test_the_parts_give_the_wholes_results(seeds, capfd):
    ingot.onnxruntime.register()
    (*_, cpu) = [x for x in onnxruntime.get_ep_devices() if x.ep_vendor == "Ingot"]
    for seed in seeds:
        graph = generate(seed, may_use_tf32=False)
        operators = sorted({node.op for node in graph.nodes})
        excluded = random.Random(seed).sample(operators, len(operators) // 3)
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices([cpu], {"nv_op_types_to_exclude": ",".join(excluded)})
        session = onnxruntime.InferenceSession(
            graph.model().SerializeToString(), options, enable_fallback=0
        )
        for run in range(graph.runs):
            assert compare(graph, run, session.run(None, graph.feeds(run))) is None, f"seed {seed}"
        assert "Ingot" not in capfd.readouterr().err, f"seed {seed}"
