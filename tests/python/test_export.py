import numpy as np
import pytest
import torch
import transformers
from torch import nn
from torch.export import Dim

import ingot as package
from ingot.torch import export


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y=None):
        return self.function(x) if y is None else self.function(x, y)


def load(engine):
    return package.load(engine, tf32=False)


@pytest.mark.slow
def test_a_llama_runs_without_pytorch_at_any_length(ingot):
    config = transformers.LlamaConfig(
        vocab_size=50,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        intermediate_size=48,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    sizes = {"input_ids": {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}}
    export(model, {"input_ids": torch.randint(50, (2, 5))}, sizes).save(ingot.folder / "engine")
    for shape in [(1, 1), (3, 12)]:
        ids = torch.randint(50, shape)
        ingot.gives("engine", {"input_ids": ids}, model(ids).logits.numpy(), tolerance=1e-5)


def test_ports_and_weights_have_the_models_names():
    model = nn.Sequential(nn.Linear(3, 2))
    engine = export(model, torch.ones(1, 3)).refit(
        {"0.weight": torch.ones(2, 3), "0.bias": torch.zeros(2)}
    )
    assert load(engine)(input=np.float32([[1, 2, 3]]))["output"].tolist() == [[6, 6]]
    for function, names in [
        (lambda x: (x + 1, None, [x]), ["output.0", "output.2.0"]),
        (lambda x: {"a": x, "b": (-x,)}, ["a", "b.0"]),
    ]:
        assert [port.name for port in export(Function(function), torch.ones(2)).outputs] == names


def test_an_updated_buffer_stays_on_the_device():
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.zeros(2))

        def forward(self, x):
            return self.total.add_(x) * 10

    engine = export(Total(), torch.ones(2))
    assert engine.aliases == {"total.next": "total"}
    context, x = load(engine).context(), np.float32([1, 2])
    context(x=x, total=np.zeros(2, np.float32))
    assert context(x=x)["output"].tolist() == [20, 40]


def test_complex_ports_have_an_axis_of_two():
    z = torch.randn(3, dtype=torch.complex64)
    model = load(export(Function(lambda z: z * z), z))
    torch.testing.assert_close(torch.view_as_complex(model(torch.view_as_real(z))["output"]), z * z)


def test_sizes_may_depend_on_data():
    model = load(
        export(
            Function(lambda x: (x.nonzero(), x.new_ones(x.sum().item()))), torch.tensor([1, 1, 0])
        )
    )
    assert [y.tolist() for y in model(np.int64([0, 2, 1])).values()] == [[[1], [2]], [1, 1, 1]]


@pytest.mark.filterwarnings("ignore:The tensor attributes")
@pytest.mark.parametrize("projection", [0, 3])
def test_recurrent_layers(projection):
    """One with a projection is written out step by step."""
    layer, x = nn.LSTM(4, 6, 2, bidirectional=True, proj_size=projection), torch.randn(3, 2, 4)
    engine = export(layer, x)
    assert ("recurrence" in {node["op"] for node in engine.describe()["nodes"]}) == (not projection)
    y, states = layer(x)
    torch.testing.assert_close(list(load(engine)(x).values()), [y, *states])


def test_a_branch_and_a_loop_with_dynamic_sizes():
    def function(x):
        (y,) = torch.while_loop(lambda y: y.sum() < 99, lambda y: (y * 2 + y.shape[0],), (x + 1,))
        return torch.cond(x.shape[0] > 4, lambda: y.sqrt(), lambda: y + x)

    model = load(export(Function(function), torch.ones(3), ({0: Dim.AUTO},)))
    for x in (torch.rand(3), torch.rand(6), torch.rand(2) + 99):
        torch.testing.assert_close(model(x)["output"], function(x))


def test_an_engine_without_weights_takes_them_later():
    network, x = nn.Sequential(nn.Linear(32, 4), nn.BatchNorm1d(4)).eval(), torch.randn(3, 32)
    engine = export(network, x, strip_weights=True)
    whole = engine.refit(network.state_dict(), ignore_unknown=True)
    torch.testing.assert_close(load(whole)(x)["output"], network(x))


def test_shapes_that_the_trace_does_not_cover_are_refused():
    half = Dim("half", min=3, max=8)
    model = load(
        export(
            Function(lambda x, y: x.view(-1, 2).sum(1) + y[1:]),
            (torch.ones(8), torch.ones(5)),
            ({0: 2 * half}, {0: half + 1}),
        )
    )
    assert model(torch.ones(12), torch.ones(7))["output"].tolist() == [3] * 6
    for sizes in [(4, 3), (18, 10), (12, 2)]:
        with pytest.raises(package.ArgumentError, match="the export assumed"):
            model(*map(torch.ones, sizes))


def test_the_branch_that_was_traced_is_required():
    model = load(
        export(
            Function(lambda x: x + 1 if x.shape[0] % 3 == 0 else x - 1),
            torch.ones(6),
            ({0: Dim.AUTO},),
        )
    )
    assert model(torch.ones(9))["output"].tolist() == [2] * 9
    with pytest.raises(package.ArgumentError, match="the export assumed"):
        model(torch.ones(7))


def test_all_that_cannot_be_exported_is_named():
    with pytest.raises(
        package.UnsupportedError, match=r"(?s)torch.compile.*aten.digamma.*aten.lgamma"
    ):
        export(Function(lambda x: x.lgamma().digamma()), torch.ones(2))


def test_the_attention_that_pytorch_chooses_for_cuda():
    def attend(q, bias):
        aten = torch.ops.aten
        return (
            aten._scaled_dot_product_flash_attention(q, q, q, 0.0, True, scale=0.5)[0],
            aten._scaled_dot_product_efficient_attention(q, q, q, bias, False, scale=0.5)[0],
            aten._scaled_dot_product_cudnn_attention(q, q, q, bias, False, scale=0.5)[0],
        )

    q, bias = torch.randn(2, 3, 5, 8), torch.randn(2, 3, 5, 5)
    model = load(export(Function(attend), (q.to("meta"), bias.to("meta"))))
    plain = nn.functional.scaled_dot_product_attention
    expected = [plain(q, q, q, is_causal=True, scale=0.5), *[plain(q, q, q, bias, scale=0.5)] * 2]
    torch.testing.assert_close(list(model(q, bias).values()), expected)


def test_a_mapping_whose_keys_pytorch_does_not_know_names_the_outputs():
    class Results(dict):
        pass

    torch.utils._pytree.register_pytree_node(
        Results,
        lambda x: (list(x.values()), list(x)),
        lambda values, keys: Results(zip(keys, values, strict=True)),
        serialized_type_name="Results",
    )

    class Model(torch.nn.Module):
        def forward(self, x):
            return x + 1, Results(sample=x * 2)

    engine = export(Model(), torch.ones(2))
    assert [port.name for port in engine.outputs] == ["output.0", "output.1.sample"]


def by_einsum(x):
    weights = torch.einsum("bid,bjd->bij", x, x).softmax(-1)
    return torch.einsum("bij,bjd->bid", weights, x)


def by_cosines(x):
    unit = nn.functional.normalize(x, dim=-1)
    return (unit @ unit.mT * x[:, :1, :1]).softmax(-1) @ x


def with_added_product(x):
    return torch.baddbmm(x[:, :, :1], x, x.mT).softmax(-1) @ x


def resized(mode):
    return lambda x: nn.functional.interpolate(x[None], scale_factor=2, mode=mode)


@pytest.mark.parametrize(
    ("function", "families"),
    [
        (by_einsum, ["attention"]),
        (by_cosines, ["reduce", "attention"]),
        (with_added_product, ["attention"]),
        (resized("bilinear"), ["sample"]),
        (resized("bicubic"), ["sample"]),
        (lambda x: nn.functional.fold(x, (9, 9), 2), ["reduce"]),
    ],
)
def test_what_pytorch_spells_out_gets_its_own_kernel(function, families):
    x = torch.randn(3, 48, 64).half()
    engine = export(Function(function), x)
    assert [step["family"] for step in engine.plan("sm_86")["steps"]] == families
    (actual,) = load(engine)(x.numpy()).values()
    np.testing.assert_allclose(actual, function(x.float()), rtol=0.01, atol=0.01)


def test_one_hot_is_exported_and_refuses_a_label_out_of_range():
    one_hot = Function(lambda x: nn.functional.one_hot(x, 5))
    labels = torch.tensor([[0, 4, 2], [1, 1, 3]])
    model = load(export(one_hot, labels))
    np.testing.assert_array_equal(model(labels.numpy())["output"], one_hot(labels), strict=True)
    for label in (-1, 5):
        with pytest.raises(package.Error, match="index"):
            model(np.full((2, 3), label))
