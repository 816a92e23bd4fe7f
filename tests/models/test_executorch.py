"""A .pte file gives PyTorch's results in ExecuTorch's own runtime."""

import re

import pytest
import timm
import torch
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.runtime import Runtime
from torch.export import Dim

import ingot.executorch
from ingot.executorch import IngotPartitioner


@pytest.fixture(autouse=True)
def registered():
    ingot.executorch.register(tf32=False)
    with torch.no_grad():
        yield


def lowered(module, example, dynamic_shapes=None, **options):
    """Gives the file's bytes, its number of engines, and the operators that ExecuTorch kept."""
    exported = torch.export.export(module.eval(), example, dynamic_shapes=dynamic_shapes)
    edge = to_edge_transform_and_lower(exported, partitioner=[IngotPartitioner(**options)])
    program = edge.to_executorch()
    (plan,) = program.executorch_program.execution_plan
    return program.buffer, len(plan.delegates), {x.name for x in plan.operators}


def method_of(file):
    program = Runtime.get().load_program(file)
    method = program.load_method("forward")
    return lambda *inputs, kept=program: method.execute(inputs)


def expect_close(actual, wanted):
    wanted = wanted if isinstance(wanted, tuple) else (wanted,)
    torch.testing.assert_close(tuple(actual), wanted, rtol=1e-4, atol=1e-4)


def test_resnet18_with_any_batch():
    module = timm.create_model("resnet18.a1_in1k", pretrained=True)
    file, engines, kept = lowered(module, (torch.rand(2, 3, 224, 224),), [{0: Dim("n", max=4)}])
    assert (engines, kept) == (1, set())
    run = method_of(file)
    for batch in (1, 4, 2):
        x = torch.rand(batch, 3, 224, 224)
        expect_close(run(x), module(x))


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(50, 32)
        self.norm = torch.nn.RMSNorm(32)
        self.qkv = torch.nn.Linear(32, 96)
        self.head = torch.nn.Linear(32, 50)
        self.register_buffer("keys", torch.zeros(1, 2, 16, 16))
        self.register_buffer("values", torch.zeros(1, 2, 16, 16))
        self.register_buffer("calls", torch.full((1,), 3.0))

    def forward(self, tokens, places):
        x = self.embed(tokens)
        q, k, v = self.qkv(self.norm(x)).view(1, -1, 3, 2, 16).permute(2, 0, 3, 1, 4)
        self.keys[:, :, places] = k
        self.values[:, :, places] = v
        self.calls.add_(1)
        mask = torch.arange(16) <= places[:, None]
        y = torch.nn.functional.scaled_dot_product_attention(q, self.keys, self.values, mask)
        return self.head(torch.nn.functional.gelu(x + y.transpose(1, 2).flatten(2))) * self.calls


@pytest.mark.parametrize("keeps_state", [True, False])
def test_a_decoder_reads_a_prompt_and_then_a_token_at_a_time(keeps_state):
    module, length = Decoder(), Dim("length", max=8)
    example = (torch.zeros(1, 3, dtype=torch.int64), torch.arange(3))
    file, engines, kept = lowered(
        module, example, [{1: length}, {0: length}], keeps_state=keeps_state
    )
    assert (engines, kept) == (1, set() if keeps_state else {"aten::copy_"})
    run, tokens = method_of(file), torch.randint(50, (1, 12))
    for start, end in [(0, 5), (5, 6), (6, 7), (7, 12)]:
        inputs = (tokens[:, start:end].contiguous(), torch.arange(start, end))
        expect_close(run(*inputs), module(*inputs))


def test_by_default_methods_may_share_a_buffer():
    class Total(torch.nn.Module):
        def __init__(self, gain):
            super().__init__()
            self.gain = gain
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            return self.total.add_(x * self.gain) + 1

    one = torch.ones(2)
    methods = {name: torch.export.export(Total(n), (one,)) for name, n in [("a", 2), ("b", 10)]}
    edge = to_edge_transform_and_lower(methods, partitioner=[IngotPartitioner()])
    sharing = MemoryPlanningPass(share_mutable_buffers=True)
    file = edge.to_executorch(ExecutorchBackendConfig(memory_planning_pass=sharing)).buffer
    program = Runtime.get().load_program(file)
    loaded = {name: program.load_method(name) for name in methods}
    assert [loaded[name].execute([one])[0][0].item() for name in "abab"] == [3, 13, 15, 25]


class Function(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.forward = forward


def test_what_ingot_lacks_stays_with_executorch():
    def forward(x):
        twice = torch.cat([x, x.exp()])
        distances = torch.cdist(twice, twice[:3], p=1.5)
        return distances.tanh().reshape(2, -1, 3).sum(0) + x[:, :3]

    file, engines, kept = lowered(
        Function(forward), (torch.rand(3, 4),), [{0: Dim("n", min=2, max=9)}]
    )
    assert engines == 2 and any("cdist" in name for name in kept)
    x = torch.rand(5, 4)
    expect_close(method_of(file)(x), forward(x))


def test_channels_may_come_last():
    module = torch.nn.Conv2d(3, 5, 3).to(memory_format=torch.channels_last)
    x = torch.rand(2, 3, 8, 8).to(memory_format=torch.channels_last)
    expect_close(method_of(lowered(module, (x,))[0])(x), module(x))


def test_a_builds_options_reach_the_engine():
    module, x = torch.nn.Linear(512, 512), torch.rand(1, 512)
    whole, rounded = (lowered(module, (x,), **options)[0] for options in ({}, {"quantize": "int8"}))
    assert len(rounded) < len(whole) / 3
    torch.testing.assert_close(method_of(rounded)(x)[0], module(x), rtol=0, atol=0.02)


def test_a_failed_inference_and_a_damaged_engine_are_errors():
    module = torch.nn.Embedding(50, 64)
    file = lowered(module, (torch.tensor([1, 2]),))[0]
    run = method_of(file)
    with pytest.raises(RuntimeError):
        run(torch.tensor([1, 50]))
    expect_close(run(torch.tensor([3, 4])), module(torch.tensor([3, 4])))
    place = file.index(module.weight[7].numpy().tobytes())
    with pytest.raises(RuntimeError):
        method_of(file[:place] + b"damage" + file[place + 6 :])


def test_the_manuals_example(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        re.search(r"```py\n(.*?)```", (root / "docs/executorch.md").read_text(), re.DOTALL)[1],
        names,
    )
    assert names["features"].shape == (5, 8, 62, 62)


def test_a_branch_is_taken_whole():
    def forward(x):
        return torch.cond(x.sum() > 0, lambda x: x.exp() + 1, lambda x: x.tanh() * 2, (x,))

    file, engines, kept = lowered(Function(forward), (torch.rand(3),))
    assert (engines, kept) == (1, set())
    for x in (torch.rand(3), -torch.rand(3)):
        expect_close(method_of(file)(x), forward(x))


def test_a_stored_file_still_runs(root):
    """It was made of `calls.add_(1); return x * calls`, where `calls` starts as 3."""
    run = method_of((root / "tests/formats/delegate_v1.pte").read_bytes())
    assert [run(torch.ones(2))[0].tolist() for _ in range(2)] == [[4, 4], [5, 5]]
