"""The graphs that the driver is given, against what their kernels read and write."""

import itertools
import json
import re

import numpy as np
import pytest

# Three branches of two kernels, a join, and a tail whose buffers can take the branches' memory.
BRANCHES = """g (float16[64, 64] x, float16[64, 64] y, float16[64, 64] z) => (float16[] out) {
    a = MatMul(x, w)  b = MatMul(y, w)  c = MatMul(z, w)
    d = Softmax(a)  e = Softmax<axis = 0>(b)  f = MatMul(c, w)
    g = MatMul(d, e)  h = MatMul(g, f)  i = Softmax(h)  j = MatMul(i, w)  out = MatMul(j, d) }"""

# The second output is written over an input, which the first one's kernels still read.
STATE = """g (float16[64, 64] x, float16[64, 64] state) => (float16[] out, float16[64, 64] next) {
    a = MatMul(x, w)  b = MatMul(a, state)  out = Softmax(b)  next = Relu(x) }"""


def last_graph(ingot):
    """Without the numbers that kernels have within a module."""
    text = (ingot.folder / "graphs").read_text().splitlines()[-1]
    return json.loads(re.sub(r'_\d"', '"', text))


class Launched:
    """An engine's plan, and the graph that ran it."""

    def __init__(self, ingot, architecture):
        card = [f"--target=sm_{architecture}", "--sms=28", "--shared-memory=99K"]
        plan = ingot("inspect", "engine", *card)["plan"]
        ingot("bench", "engine", "--device=cuda")
        self.steps, self.buffers = plan["steps"], plan["buffers"]
        self.nodes = last_graph(ingot)
        self.ancestors = []
        for node in self.nodes:
            parents = node["parents"]
            self.ancestors.append(set(parents).union(*(self.ancestors[i] for i in parents)))

    def overlap(self, a, b):
        x, y = self.buffers[a], self.buffers[b]
        if "offset" not in x or "offset" not in y:
            return a == b
        return x["offset"] < y["offset"] + y["bytes"] and y["offset"] < x["offset"] + x["bytes"]

    def conflict(self, i, j):
        """Whether one of the two steps writes memory that the other touches."""
        return any(
            self.overlap(a, b)
            for writer, other in itertools.permutations([self.steps[i], self.steps[j]])
            for a in writer["writes"]
            for b in other["reads"] + other["writes"]
        )

    def pairs(self):
        return itertools.combinations(range(len(self.steps)), 2)


@pytest.fixture
def launch(ingot, normal, mock_gpu):
    def run(model, *flags, architecture=86):
        weight = normal(64, 64).astype(np.float16)
        ingot("build", ingot.save(model, w=weight), "-o", "engine", *flags)
        mock_gpu("MOCK_ARCHITECTURES", str(architecture))
        mock_gpu("MOCK_GRAPHS", str(ingot.folder / "graphs"))
        return Launched(ingot, architecture)

    return run


def test_each_step_is_a_node(launch):
    graph = launch(BRANCHES)
    nodes = [(node["function"], node["blocks"]) for node in graph.nodes]
    assert nodes == [(f"ingot_{step['family']}", step["blocks"]) for step in graph.steps]


def test_kernels_that_share_memory_are_ordered(launch):
    graph = launch(BRANCHES)
    conflicts = [(i, j) for i, j in graph.pairs() if graph.conflict(i, j)]
    assert len(conflicts) > len(graph.steps)
    assert [(i, j) for i, j in conflicts if i not in graph.ancestors[j]] == []


def test_small_kernels_wait_only_for_what_they_read(launch):
    graph = launch(BRANCHES)
    assert sum(not node["parents"] for node in graph.nodes) == 3
    for node, step in zip(graph.nodes, graph.steps, strict=True):
        assert all(set(graph.steps[i]["writes"]) & set(step["reads"]) for i in node["parents"])


def test_an_input_is_overwritten_after_all_else(launch):
    graph = launch(STATE, "--alias=next=state")
    assert graph.ancestors[-1] == set(range(len(graph.nodes) - 1))


@pytest.mark.parametrize(("architecture", "has_pdl"), [(89, False), (120, True)])
def test_a_kernel_starts_early_only_behind_another(launch, architecture, has_pdl):
    for node in launch(BRANCHES, architecture=architecture).nodes:
        assert node["early"] == (has_pdl and bool(node["parents"]))
        assert node["carveout"] == has_pdl


def test_a_large_kernel_starts_late_and_keeps_its_cache(launch):
    model = """g (float16[64, 64] x, float16[4096, 64, 64] y) => (float16[] out) {
        a = MatMul(x, w)  b = Softmax(a)  out = Add(b, y) }"""
    last = launch(model, architecture=120).nodes[-1]
    assert last["parents"] and not (last["early"] or last["carveout"])


STEERED = """g (float[8] x, bool c) => (float[] y) <float ten = {10}> {
    [grow] y = Loop("", c, x) <body = b (int64 i, bool d, float[] v) => (bool e, float[] w) {
        top = ReduceMax<keepdims = 0>(v)  e = Less(top, ten)
        [pick] w = If(e) <then_branch = s () => (float[] k) { k = Add(v, v) },
                          else_branch = z () => (float[] k) { k = Neg(v) }> }> }"""


def outline(nodes):
    return [
        {node["function"]: outline(node["body"])}
        if "body" in node
        else node["function"].removeprefix("ingot_")
        for node in nodes
    ]


def test_loops_and_branches_are_conditional_nodes(ingot, mock_gpu):
    mock_gpu("MOCK_GRAPHS", str(ingot.folder / "graphs"))
    report = ingot("bench", ingot.save(STEERED), "--device=cuda")
    assert (report["graph"], report["waits"]) == (True, 0)
    nodes = last_graph(ingot)
    arm = ["steer", {"if": ["map"]}]
    trip = ["reduce", *arm, *arm, "handover", "steer", "handover"]
    assert outline(nodes) == ["map", "steer", "handover", {"while": trip}, "map"]


def test_a_driver_that_refuses_conditional_nodes_has_the_host_steer(ingot, mock_gpu):
    mock_gpu("MOCK_REFUSE", "cuGraphAddNode")
    report = ingot("bench", ingot.save(STEERED), "--device=cuda")
    assert report["why_no_graph"] == "the driver refused the graph"
    assert report["waits"] > 0


@pytest.mark.parametrize(("flags", "context"), [([], "plain"), (["--sms=8"], "green")])
def test_conditional_nodes_are_in_the_context_of_their_kernels(flags, context, ingot, mock_gpu):
    mock_gpu("MOCK_LOG", "log")
    assert ingot("bench", ingot.save(STEERED), "--device=cuda", *flags)["graph"]
    heard = (ingot.folder / "log").read_text().splitlines()
    assert {x for x in heard if x.startswith("conditional")} == {f"conditional, {context}"}


@pytest.mark.parametrize(
    ("length", "waits"),
    [(1000, []), (100_000, ["as that size's bound would take too much memory"])],
)
def test_the_plan_says_where_the_host_waits(ingot, length, waits):
    model = ingot.save("""g (bool[n] x) => (int64[] y) {
        [find] places = NonZero(x)  column = Transpose(places)  y = Sub(places, column) }""")
    plan = ingot("inspect", model, "--target=sm_86", f"--shape=x={length}")["plan"]
    start = "the host waits for what 'find' decides, "
    assert [wait["why"].removeprefix(start) for wait in plan["waits"]] == waits
