import numpy as np
import pytest
import timm
import torch
import transformers
from torch import nn
from torch.nn import functional as F

import ingot
from ingot.torch import FallbackWarning

pytestmark = pytest.mark.filterwarnings("error::ingot.torch.FallbackWarning")


@pytest.fixture
def engines(monkeypatch):
    """Those that are built during the test."""
    built = []
    build = ingot.Builder.build

    def record(self, **options):
        built.append(build(self, **options))
        return built[-1]

    monkeypatch.setattr(ingot.Builder, "build", record)
    return built


def compiled(function, **keywords):
    return torch.compile(function, backend="ingot", fullgraph=True, **keywords)


@pytest.mark.slow
def test_a_resnet_is_one_engine(device, engines):
    model = timm.create_model("resnet10t", zero_init_last=False).eval().to(device)
    x = torch.randn(2, 3, 40, 40, device=device)
    torch.testing.assert_close(compiled(model)(x), model(x), atol=1e-4, rtol=1e-4)
    assert len(engines) == 1


@pytest.mark.slow
def test_a_bert_takes_any_shape_with_one_engine(device, engines):
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
    )
    model = transformers.BertModel(config).eval().to(device)
    fast = compiled(model, dynamic=True)
    for shape in [(3, 9), (2, 20), (5, 4)]:
        ids = torch.randint(50, shape, device=device)
        torch.testing.assert_close(
            dict(fast(ids, ids > 5)), dict(model(ids, ids > 5)), atol=1e-4, rtol=1e-4
        )
    (engine,) = engines
    plan = engine.plan("sm_86", shape={x.name: (2, 64) for x in engine.inputs if None in x.shape})
    assert [step["family"] for step in plan["steps"]].count("attention") == 1


def test_sizes_and_numbers_may_change(device):
    def function(x, count, gain):
        rows, columns = x.shape
        padded = F.pad(x, (0, -columns % 4)).view(rows, -1, 4)
        return (
            padded.sum(2) / columns**0.5 * gain,
            x.new_ones(count + rows // 2) * (count - 5),
            rows * 2,
        )

    fast = compiled(function, dynamic=True)
    for shape, count, gain in [((3, 5), 2, 0.5), ((6, 11), 7, 1.5), ((4, 8), 3, 2.5)]:
        x = torch.randn(shape, device=device)
        torch.testing.assert_close(fast(x, count, gain), function(x, count, gain))


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = nn.Buffer(torch.zeros(6, 4))
        self.count = nn.Buffer(torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        before = self.rows.sum(0)
        self.rows[self.count] = x
        self.count.add_(1)
        return before + self.rows.amax(0)


def test_buffers_are_updated_in_place(device, engines):
    model, twin = Cache().to(device), Cache().to(device)
    fast = compiled(model)
    for x in torch.randn(4, 1, 4, device=device):
        torch.testing.assert_close(fast(x), twin(x))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    assert [len(engine.aliases) for engine in engines] == [2]


def test_inputs_are_updated_however_they_lie(device):
    def swap(a, b):
        old = a.clone()
        a.copy_(b)
        b.copy_(old * 2)

    for views in (lambda x, y: (x, y), lambda x, y: (x.T, y[1:]), lambda x, y: (x[::2], y[1::2])):
        actual, expected = (
            [torch.arange(9.0 + 3 * i, device=device).view(-1, 3) + i for i in (0, 1)]
            for _ in range(2)
        )
        a, b = views(*actual)
        compiled(swap, dynamic=False)(a, b[: len(a)])
        a, b = views(*expected)
        swap(a, b[: len(a)])
        torch.testing.assert_close(actual, expected)


def test_layouts_and_views_are_pytorchs(device):
    def function(x):
        y = x.relu()
        return y, y[0], x.transpose(0, 1)

    x = torch.randn(2, 3, 4, 5, device=device).to(memory_format=torch.channels_last)
    y, first, turned = actual = compiled(function)(x)
    torch.testing.assert_close(actual, function(x), check_stride=True)
    assert (first.data_ptr(), turned.data_ptr()) == (y.data_ptr(), x.data_ptr())


def fused_step(model):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.AdamW(model.parameters(), lr=0.5, fused=True).step()


def write_through_dlpack(model):
    torch.from_dlpack(model[0].weight.detach())[1, 2] += 1


REPORTED = {
    "in place": lambda model: model[0].weight.mul_(2),
    "replaced": lambda model: setattr(model[0], "bias", nn.Parameter(model[0].bias + 1)),
    "new data": lambda model: setattr(model[0].weight, "data", model[0].weight + 1),
    "trained": lambda model: model[1].train()(torch.randn_like(model[0].weight)) is model.eval(),
    "loaded": lambda model: model.load_state_dict(
        {name: x + 1 for name, x in model.state_dict().items()}
    ),
}
UNREPORTED = {
    "fused step": fused_step,
    "merged": lambda model: model[0].weight.data.add_(torch.randn_like(model[0].weight)),
    "buffer": lambda model: model[1].running_var.data.mul_(2),
    "turned": lambda model: setattr(model[0].weight, "data", model[0].weight.data.T),
    "dlpack": write_through_dlpack,
    "storage": lambda model: (
        model[0].bias.untyped_storage().copy_(torch.randn(4).untyped_storage())
    ),
}


def check_follows(changes, device, **keywords):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).eval().to(device)
    fast, x = compiled(model, **keywords), torch.randn(3, 4, device=device)
    for change in changes:
        before = fast(x)
        change(model)
        assert not torch.allclose(before, model(x))
        torch.testing.assert_close(fast(x), model(x))


@pytest.mark.parametrize("change", REPORTED | UNREPORTED)
def test_every_change_to_a_weight_is_seen(change, device):
    check_follows([(REPORTED | UNREPORTED)[change]] * 2, device)


@pytest.mark.parametrize("change", REPORTED)
def test_a_frozen_weight_thaws_when_pytorch_reports_a_change(change, device):
    check_follows([REPORTED[change]] * 2, device, options={"freeze": "tracked"})


def test_a_weights_new_layout_is_seen_where_dynamo_does_not_look(device):
    options = {"guard_filter_fn": lambda guards: [False] * len(guards)}
    check_follows([UNREPORTED["turned"]] * 3, device, options=options)


def test_changing_weights_builds_nothing(device, engines):
    check_follows([REPORTED["new data"], REPORTED["loaded"], fused_step], device)
    assert len(engines) == 1


def test_weights_that_must_be_copied_are_copied_at_each_call(device):
    model, flat = nn.Linear(4, 4).to(device), torch.randn(40, device=device)
    model.weight.data, model.bias.data = flat[1:17].view(4, 4), flat[20:28:2]
    fast, x = compiled(model), torch.randn(3, 4, device=device)
    for _ in range(3):
        torch.testing.assert_close(fast(x), model(x))
        flat.normal_()


def test_a_write_through_numpy_is_seen():
    model, x = nn.Linear(4, 4), torch.randn(3, 4)
    fast = compiled(model)
    first = fast(x)
    model.bias.detach().numpy()[2] += 1
    torch.testing.assert_close(fast(x) - first, torch.tensor([[0.0, 0, 1, 0]] * 3))


def test_a_constant_is_frozen_unless_it_is_an_arrays_memory(engines):
    array, x = np.ones(4, np.float32), torch.randn(4)

    @torch.compiler.allow_in_graph
    def function(x):
        return x * torch.from_numpy(array) + torch.tensor([1.0, 2, 3, 4])

    fast = compiled(lambda x: function(x))
    for _ in range(2):
        torch.testing.assert_close(fast(x), function(x))
        array += 1
    assert len(engines[0].inputs) == 2


@pytest.mark.parametrize(
    ("switch", "options", "freezes"),
    [
        (False, {}, False),
        (False, {"freeze": "all"}, True),
        (True, {}, True),
        (True, {"freeze": "none"}, False),
    ],
)
def test_weights_are_frozen_only_on_request(switch, options, freezes, device, engines):
    model, x = nn.Linear(4, 4).to(device), torch.randn(3, 4, device=device)
    with torch._inductor.config.patch(freezing=switch):
        torch.testing.assert_close(compiled(model, options=options)(x), model(x))
    assert len(engines[0].inputs) == (1 if freezes else 3)


def test_quantizing_needs_frozen_weights(device, engines):
    model, x = nn.Linear(32, 8).to(device), torch.randn(3, 32, device=device)
    with pytest.raises(Exception, match="'quantize' rounds a copy.*freeze='all'"):
        compiled(model, options={"quantize": "int8"})(x)
    actual = compiled(model, options={"quantize": "int8", "freeze": "all"})(x)
    torch.testing.assert_close(actual, model(x), atol=2e-2, rtol=0)
    assert engines[0].describe()["quantized"]


def test_the_statistics_of_batch_norms_cost_one_kernel(device, engines):
    def block(**options):
        norm = nn.BatchNorm2d(8, **options)
        nn.init.uniform_(norm.running_var, 0.1, 2)
        nn.init.normal_(norm.running_mean)
        return nn.Sequential(nn.Conv2d(8, 8, 3), norm, nn.ReLU())

    model = nn.Sequential(block(), block(eps=0.5), block(affine=False)).eval().to(device)
    x = torch.randn(2, 8, 12, 12, device=device)
    for freeze in ["all", "tracked"]:
        fast = compiled(model, options={"freeze": freeze, "tf32": False})
        torch.testing.assert_close(fast(x), model(x), atol=1e-3, rtol=1e-3)
    frozen, tracked = (len(engine.plan("sm_86")["steps"]) for engine in engines)
    assert tracked == frozen + 1


@pytest.mark.parametrize("freeze", ["none", "tracked"])
def test_modules_that_share_a_graph_keep_their_own_weights(freeze, device):
    with torch.inference_mode():
        untracked = nn.Linear(4, 4).to(device)
    x = torch.randn(3, 4, device=device)
    apply = compiled(lambda model: model(x), options={"freeze": freeze})
    for model in [nn.Linear(4, 4).to(device), nn.Linear(4, 4).to(device), untracked] * 2:
        torch.testing.assert_close(apply(model), model(x))


def test_what_cannot_be_compiled_stays_in_pytorch(device, engines):
    def function(x):
        return torch.lgamma(x.exp()).T.sin() + torch.rand(3, device=x.device)

    x = torch.randn(3, 3, device=device)
    torch.manual_seed(1)
    with pytest.warns(
        FallbackWarning,
        match=r"(?s)aten.lgamma.*test_compile.py.*no lowering.*aten.rand.*random numbers",
    ):
        actual = compiled(function)(x)
    torch.manual_seed(1)
    torch.testing.assert_close(actual, function(x))
    assert len(engines) == 2


@pytest.mark.parametrize("setting", ["stride", "padding", "dilation"])
def test_a_setting_that_varies_with_a_size_stays_in_pytorch(setting, device):
    def function(x, w):
        return nn.functional.conv2d(x, w, **{setting: x.size(2) // 6}).relu()

    x, w = torch.randn(2, 3, 12, 10, device=device), torch.randn(4, 3, 1, 1, device=device)
    with pytest.warns(FallbackWarning, match="setting that depends on a dynamic size"):
        actual = torch.compile(function, backend="ingot", dynamic=True)(x, w)
    torch.testing.assert_close(actual, function(x, w))


def test_random_numbers_follow_pytorchs_seed(device):
    def function(x):
        y = x.sigmoid()
        return (
            y + torch.randn_like(y),
            F.dropout(y),
            torch.bernoulli(y),
            y.clone().uniform_(),
            torch.randint_like(y, 1000),
            torch.multinomial(y, 8),
            y[torch.randperm(64, device=x.device)],
        )

    def draw(seed):
        torch.manual_seed(seed)
        return fast(x)

    fast, x = compiled(function), torch.randn(64, device=device)
    with pytest.warns(FallbackWarning, match="random numbers"):
        first = draw(1)
    for others in (fast(x), draw(2)):
        assert not any(map(torch.equal, first, others))
    torch.testing.assert_close(draw(1), first, atol=0, rtol=0)


class Stack(nn.ModuleList):
    """Dynamo gives up on a whole function that has a graph break in a loop."""

    def forward(self, x):
        for layer in self:
            x, _ = layer(x)
        return x


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize(
    "around", [lambda x: x, lambda x: nn.Sequential(nn.Linear(4, 4), x), lambda x: Stack([x, x])]
)
def test_a_recurrent_layer_stays_in_pytorch_with_a_warning(kind, around, device):
    model, x = around(kind(4, 4)).to(device), torch.randn(5, 2, 4, device=device)
    with pytest.warns(FallbackWarning) as heard:
        actual = torch.compile(model, backend="ingot")(x)
    assert any(f"{kind.__name__}(4, 4): Dynamo does not" in str(x.message) for x in heard)
    torch.testing.assert_close(actual, model(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True),
        lambda: nn.GRU(4, 6, bias=False),
        lambda: nn.RNN(4, 6, nonlinearity="relu"),
    ],
)
def test_a_recurrent_layer_that_dynamo_may_trace_stays_whole(make, device, engines):
    model, x = Stack([make()]).to(device), torch.randn(5, 2, 4, device=device)
    with torch._dynamo.config.patch(allow_rnn=True):
        torch.testing.assert_close(compiled(model)(x), model(x))
    assert "recurrence" in {node["op"] for node in engines[0].describe()["nodes"]}


def test_a_recurrent_layer_that_compiles_itself_warns_too():
    model = nn.LSTM(4, 4)
    model.compile(backend="ingot")
    with pytest.warns(FallbackWarning, match="LSTM"):
        model(torch.randn(5, 2, 4))


@pytest.mark.filterwarnings("ignore:The tensor attributes")
def test_a_recurrent_layer_is_quiet_and_whole_elsewhere():
    model, x = nn.LSTM(4, 4), torch.randn(5, 2, 4)
    expected = model(x)
    exported = torch.export.export(model, (x,), strict=False).module()
    for other in (torch.compile(model, backend="eager"), exported):
        torch.testing.assert_close(other(x), expected)


def test_what_dynamo_keeps_at_a_graph_break_is_named(device):
    def function(x):
        return x.exp().nonzero() + 1

    x = torch.randn(9, device=device)
    with pytest.warns(FallbackWarning, match=r"test_compile.py.*in function: Dynamo breaks the"):
        torch.testing.assert_close(torch.compile(function, backend="ingot")(x), function(x))


def test_a_size_from_data_passes_between_sections(device):
    def function(x):
        picked = x[(x > 0).nonzero()[:, 0]]
        return picked.exp() + picked.shape[0], x.lgamma() + x.new_ones(picked.shape[0]).sum()

    fast = compiled(function)
    with pytest.warns(FallbackWarning, match=r"^.*\n  aten.lgamma.*$"):
        fast(torch.randn(9, device=device))
    for x in (torch.randn(9, device=device), -torch.rand(9, device=device)):
        torch.testing.assert_close(fast(x), function(x))


def test_a_number_from_data_is_read_by_pytorch(device):
    def function(x):
        return x.new_ones((x > 0).sum().item()).cumsum(0)

    x = torch.randn(9, device=device)
    with pytest.warns(FallbackWarning, match="a Python number"):
        torch.testing.assert_close(compiled(function)(x), function(x))


def test_training_stays_in_pytorch():
    model = nn.Linear(2, 1)
    with torch.enable_grad(), pytest.warns(FallbackWarning, match="no_grad"):
        compiled(model)(torch.ones(3, 2)).sum().backward()
    assert model.weight.grad.tolist() == [[3, 3]]


def test_options_reach_the_build_and_the_runtime(device, engines):
    model, x = nn.Linear(16, 16).to(device), torch.randn(4, 16, device=device)
    for freeze in ("all", "none"):
        options = {"precision": "fp16", "tune": True, "cache": "", "freeze": freeze}
        actual = compiled(model, options=options)(x)
        torch.testing.assert_close(actual, model(x), atol=1e-2, rtol=0)
    assert "float16" in str(engines[0].describe()["weights"])
    assert "float16" in str(engines[1].describe()["nodes"])
    with pytest.raises(ingot.ArgumentError, match="speed"):
        compiled(lambda x: x + 1, options={"speed": 11})(x)
