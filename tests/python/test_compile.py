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


def test_a_resnet_is_one_engine(device, engines):
    model = timm.create_model("resnet10t", zero_init_last=False).eval().to(device)
    x = torch.randn(2, 3, 40, 40, device=device)
    torch.testing.assert_close(compiled(model)(x), model(x), atol=1e-4, rtol=1e-4)
    assert len(engines) == 1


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
    plan = engine.plan("sm_86", shape={port.name: (2, 64) for port in engine.inputs})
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


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model[0].weight.mul_(2),
        lambda model: setattr(model[0], "bias", nn.Parameter(model[0].bias + 1)),
        lambda model: model[1].train()(torch.randn_like(model[0].weight)) is model.eval(),
        lambda model: model.load_state_dict(
            {name: x + 1 for name, x in model.state_dict().items()}
        ),
    ],
)
def test_changed_weights_are_noticed(change, device):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).eval().to(device)
    fast, x = compiled(model), torch.randn(3, 4, device=device)
    for _ in range(3):
        torch.testing.assert_close(fast(x), model(x))
        change(model)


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


def test_without_freezing_even_hidden_writes_are_seen(device):
    model = nn.Linear(4, 4).to(device)
    fast, x = compiled(model, options={"freeze": "none"}), torch.randn(3, 4, device=device)
    fast(x)
    model.weight.data.mul_(2)
    torch.testing.assert_close(fast(x), model(x))


def test_modules_that_share_a_graph_keep_their_own_weights(device):
    with torch.inference_mode():
        untracked = nn.Linear(4, 4).to(device)
    x = torch.randn(3, 4, device=device)
    apply = compiled(lambda model: model(x))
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


def test_a_size_from_data_passes_between_sections(device):
    def function(x):
        picked = x[(x > 0).nonzero()[:, 0]]
        return picked.exp() + picked.shape[0]

    x = torch.randn(9, device=device)
    with pytest.warns(FallbackWarning, match="data decides"):
        torch.testing.assert_close(compiled(function)(x), function(x))


def test_training_stays_in_pytorch():
    model = nn.Linear(2, 1)
    with torch.enable_grad(), pytest.warns(FallbackWarning, match="no_grad"):
        compiled(model)(torch.ones(3, 2)).sum().backward()
    assert model.weight.grad.tolist() == [[3, 3]]


def test_options_reach_the_build_and_the_runtime(device, engines):
    model, x = nn.Linear(16, 16).to(device), torch.randn(4, 16, device=device)
    actual = compiled(model, options={"precision": "fp16", "tune": True, "cache": ""})(x)
    torch.testing.assert_close(actual, model(x), atol=1e-2, rtol=0)
    assert "float16" in str(engines[0].describe()["weights"])
    with pytest.raises(ingot.ArgumentError, match="speed"):
        compiled(lambda x: x + 1, options={"speed": 11})(x)
