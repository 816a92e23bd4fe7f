"""Runs a graph through Ingot, and reduces it if it fails."""

import numpy as np
from aot.run_models import Failure

from . import reference

TWINS = 16
MARGIN = 4  # An output may be this many times as far off as that of the farthest twin.


def distance(a, b):
    """The largest difference. A NaN is infinitely far from anything."""
    if np.isnan(a).any():
        return np.inf
    differs = a != b  # Equal infinities have no difference to take.
    return np.abs(a[differs].astype(np.float64) - b[differs]).max(initial=0)


def compare(graph, run, outputs):
    """What is wrong with the outputs of this run, if anything."""
    answers = reference.answers(graph, run)
    for value, output, answer in zip(graph.outputs, outputs, answers, strict=True):
        if (output.dtype, output.shape) != (value.dtype, answer.shape):
            wanted = f"{value.dtype} {answer.shape}"
            return f"{value.name} is {output.dtype} {output.shape}, not {wanted}"

    errors = np.array([*map(distance, outputs, answers)])
    allowed = np.zeros_like(errors)
    for twin in range(TWINS):
        strays = np.array([*map(distance, reference.answers(graph, run, twin), answers)])
        assert np.isfinite(strays).all(), "the graph is too wild to judge"
        allowed = np.maximum(allowed, MARGIN * strays)
        if (errors <= allowed).all():  # More twins would only allow more.
            return None
    i = np.argmax(errors > allowed)
    return f"{graph.outputs[i].name} is off by {errors[i]:.3g}, and {allowed[i]:.3g} is allowed"


def check(graph, runner, folder):
    """What is wrong, if anything. The model and its inputs are left in `folder`.

    A dynamic graph's runs are on its generic kernels. The last is repeated on special ones.
    """
    runs = [(run, False) for run in range(graph.runs)]
    if any(isinstance(dim, tuple) for value in graph.inputs for dim in value.dims):
        runs.append((graph.runs - 1, True))
    stage = "loading"
    try:
        runner.load(graph.model(), folder, graph.tf32)
        for run, special in runs:
            stage = f"run{run}, specialized" if special else f"run{run}"
            outputs = runner.run(graph.feeds(run), folder / f"run{run}", special)
            if complaint := compare(graph, run, outputs):
                return f"{stage}: {complaint}"
    except Failure as failure:
        return f"{stage}: {failure}"
    return None


def reduced(graph, fails):
    """Without every node that it can lose and still fail."""
    for node in [*reversed(graph.nodes)] * 2:
        is_read = node.outputs[0] not in graph.outputs
        # A shape would turn into data, which is another kind of graph.
        if node not in graph.nodes or len(graph.nodes) == 1 or (node.op == "Shape" and is_read):
            continue
        if fails(smaller := graph.without(node)):
            graph = smaller
    return graph
