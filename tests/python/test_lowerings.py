"""Each function must run wholly in Ingot, and give what PyTorch gives."""

import math
import warnings

import pytest
import torch
from torch import fft
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves
from torchvision import ops

import ingot
from ingot.torch import FallbackWarning, export

ODD = [0.0, -0.0, 1.0, -1.0, 2.5, -3.5, 0.1, math.inf, -math.inf, math.nan]


def real(*shape):
    return torch.randn(shape)


def whole(limit, *shape):
    return torch.randint(limit, shape)


def imaginary(*shape):
    return torch.randn(shape, dtype=torch.complex64)


def each(names, *operands, of=torch):
    return [getattr(of, name)(*operands) for name in names.split()]


def case(*makers):
    def enter(function):
        CASES.append(pytest.param(function, makers, id=function.__name__))

    return enter


CASES = []


@case(lambda: torch.tensor(ODD))
def unary(x):
    return each(
        "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp exp2 expm1 floor frac isfinite "
        "isinf isnan log log10 log1p log2 logical_not nan_to_num neg reciprocal relu round rsqrt "
        "sigmoid sign sin sinh sqrt square tan tanh trunc",
        x,
    )


@case(lambda: real(40) * 4)
def activations(x):
    names = """celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid
        mish relu6 selu silu softplus"""
    return [
        *each(names, x, of=F),
        F.gelu(x, approximate="tanh"),
        F.prelu(x, x[:1]),
        x.clamp(max=x.flip(0)),
    ]


@case(lambda: torch.tensor(ODD)[:, None], lambda: torch.tensor(ODD))
def binary(x, y):
    names = """add atan2 div eq floor_divide fmod ge gt le logical_xor lt maximum minimum mul ne pow
        remainder sub"""
    return [*each(names, x, y), torch.div(x, y, rounding_mode="trunc"), x.sub(y, alpha=3)]


@case(lambda: torch.arange(-7, 8)[:, None], lambda: torch.tensor([-3, -1, 2, 5], dtype=torch.int32))
def integers(x, y):
    names = "bitwise_and bitwise_or bitwise_xor div floor_divide fmod remainder"
    shifts = [x << y.abs(), x >> y.abs()]
    return [
        *each(names, x, y),
        x.div(y, rounding_mode="trunc"),
        ~x,
        x**2,
        2 ** y.abs(),
        x.sin(),
        x.ceil(),
        x.sign(),
        *shifts,
    ]


@case(lambda: real(6) > 0, lambda: whole(9, 6).to(torch.uint8), lambda: real(6).half())
def promotion(flags, small, half):
    logic = [
        flags + flags.flip(0),
        flags * flags.flip(0),
        ~flags,
        flags > flags.flip(0),
        flags.sum(),
        flags.cumsum(0),
    ]
    mixed = [
        small - 5,
        small * 0.5,
        small < 2.5,
        small.sum(),
        half * small,
        half.int(),
        half.bool(),
    ]
    return [
        *logic,
        *mixed,
        half * 1e-6 * 1e5,
        half.bfloat16() * 0.1,
        torch.where(flags, half, 2),
        half.view(torch.int16) + 1,
    ]


@case(lambda: real(2, 3, 4))
def shapes(x):
    views = [
        x.flatten(),
        x.mT,
        x[:, None],
        x[1, ::2, -3:],
        x[..., -1],
        x[:, 5:],
        x[:1].expand(5, 3, 4),
        x.unfold(2, 2, 1),
        x.diagonal(-1, 2, 0),
        *x.chunk(2, 1),
        *x.unbind(),
    ]
    copies = [
        x.repeat(2, 1, 1, 2),
        x.flip(0, 2),
        x.roll(1, 1),
        x.tril(),
        torch.stack([x, x], -1),
        torch.cat([x, x.int()], 1),
        x.repeat_interleave(2, 0),
    ]
    pads = [
        F.pad(x, (1, -2, 0, 1), value=7),
        *(F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")),
    ]
    return [y * 2 for y in views + copies + pads]


@case(lambda: real(3))
def makers(x):
    like = {"device": x.device}
    made = [
        torch.arange(2, 11, 3, **like),
        torch.arange(0, 1, 0.3, **like),
        torch.eye(3, **like),
        torch.linspace(0, 1, 7, **like),
    ]
    return [
        *made,
        x.new_full((2, 2), 4),
        torch.ones_like(x, dtype=torch.bool),
        x + torch.tensor([1, 2, 3], **like),
        x.clone(),
    ]


@case(lambda: real(3, 4, 5, 2), lambda: whole(3, 2, 1), lambda: whole(4, 3) - 4)
def reading(x, i, j):
    picks = [
        x[i],
        x[:, j],
        x[i, j],
        x[:, i, j],
        x[i, :, j],
        x[:, i, :, j % 2],
        x.index_select(2, i[:, 0]),
    ]
    return [
        *picks,
        x.gather(1, i[..., None, None].expand(2, 1, 5, 2)),
        F.embedding(i, x[0, 0]),
        x.take(j),
    ]


@case(lambda: real(4, 5), lambda: torch.tensor([3, 0]), lambda: torch.tensor([[1, 1, 2]]))
def writing(x, i, j):
    a, b, c, d = (x.clone() for _ in range(4))
    a[1:, ::2] = 5
    a[-1] += 1
    b[:, i] = x[:, :2] * 3
    c[i, i + 1] = x[0, :2]
    d[x > 0] = 0
    scatters = [x.scatter(1, i[None], 9), x.scatter_add(1, j, x), x.scatter_reduce(0, j, x, "amax")]
    return [
        a,
        b,
        c,
        d,
        *scatters,
        x.index_copy(0, i, x[:2]),
        x.index_add(0, j[0], x[:3]),
        x.masked_fill(x < 0, 1),
    ]


@case(lambda: real(3, 4, 5))
def reductions(x):
    names = (
        "amax amin argmax argmin cumprod cumsum log_softmax logsumexp mean prod softmax std sum var"
    )
    results = (
        each(names, x, 1)
        + each("argmax max mean min norm prod sum var", x)
        + each("all any", x > -1, 2)
    )
    pairs = [
        *x.max(0),
        *x.min(-1, True),
        *x.topk(2),
        *x.sort(1, True),
        *torch.var_mean(x, (0, 2), correction=0),
    ]
    return [
        *results,
        *pairs,
        x.sum((0, -1), True),
        x[0, 0, 0].sum(0),
        x[0, 0, 0].softmax(0),
        (x > 9).any(),
        x[:0].sum(0),
    ]


@case(lambda: real(2, 3, 8), lambda: real(8, 8))
def products(x, w):
    return [
        x @ w,
        x @ x.mT,
        w @ w[0],
        w[0] @ w[1],
        F.linear(x, w, w[0]),
        torch.addmm(w, w, w, beta=0.5, alpha=2),
        torch.einsum("bij,jk->kb", x, w),
    ]


@case(lambda: real(2, 4, 9, 8), lambda: real(4, 2, 3, 3))
def convolutions(x, w):
    return [
        F.conv2d(x, w, w[:, 0, 0, 0], 2, (1, 0), groups=2),
        F.conv2d(x[0, :2], w, padding="same", dilation=2),
        F.conv1d(x[:, :2, 0], w[:, :, 0]),
        F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1),
        F.unfold(x, 2),
    ]


@case(lambda: real(2, 4, 9, 8))
def pools(x):
    return [
        *F.max_pool2d(x, 3, 2, 1, return_indices=True),
        F.max_pool2d(x[0], 2, ceil_mode=True),
        F.max_pool1d(x[0], 2, dilation=2),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        F.avg_pool3d(x, 2),
        F.adaptive_avg_pool2d(x, (4, 3)),
    ]


@case(lambda: real(2, 3, 14, 10))
def resampling_with_antialiasing(x):
    return [
        F.interpolate(x.float(), **size, mode=mode, antialias=True).to(x.dtype)
        for mode in ("bilinear", "bicubic")
        for size in ({"size": (5, 17)}, {"size": (14, 3)}, {"scale_factor": 0.5})
    ]


@case(lambda: real(2, 3, 6, 10))
def stretching(x):
    sizes = [{"scale_factor": s} for s in (2, 3.0, 0.5, (1, 4), 0.7)] + [{"size": (1, 13)}]
    modes = [{"mode": mode} for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")]
    modes += [{"mode": mode, "align_corners": True} for mode in ("bilinear", "bicubic")]
    return [
        *(F.interpolate(x, **size, **mode) for size in sizes for mode in modes),
        F.interpolate(x[0], 7, mode="linear"),
        F.interpolate(x[None], scale_factor=2, mode="trilinear"),
        F.interpolate(x.contiguous(memory_format=torch.channels_last), scale_factor=2),
    ]


@case(lambda: real(2, 3, 9, 40))
def windows_taken_and_added_up(x):
    window = {"kernel_size": (3, 2), "dilation": (1, 2), "padding": (1, 2), "stride": (2, 1)}
    columns = F.unfold(x, **window)
    return [columns, F.fold(columns, (9, 40), **window), F.fold(columns[0], (9, 40), **window)]


@case(lambda: real(2, 9, 8), lambda: real(2, 9, 9))
def sums_into_slices_and_products(x, bias):
    y = torch.baddbmm(bias, x, x.mT, beta=0.5, alpha=2)
    y[:, 1:, 2:-1] += x[:, 1:, :6]
    y[:, -7:] *= 2
    return [y, torch.einsum("bid,bjd->bij", x, x), x.abs() ** 0.5]


@case(lambda: real(1, 4, 5, 6), lambda: real(1, 3, 3, 2))
def resampling(x, grid):
    resized = [
        F.interpolate(x, (7, 9), mode=mode)
        for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
    ]
    return [
        *resized,
        F.pixel_shuffle(x, 2),
        F.grid_sample(x, grid, padding_mode="border", align_corners=True),
    ]


@case(lambda: real(2, 4, 6), lambda: real(4), lambda: real(6))
def norms(x, c, w):
    return [
        F.layer_norm(x, [6], w, w),
        F.layer_norm(x, [4, 6]),
        F.group_norm(x, 2, c),
        F.instance_norm(x),
        F.rms_norm(x, [6], w),
        F.batch_norm(x, c, c * c, bias=c),
        F.normalize(x),
    ]


@case(lambda: real(2, 4, 5, 8), lambda: real(2, 4, 7, 8), lambda: real(5, 7))
def attention(q, k, mask):
    attend = F.scaled_dot_product_attention
    return [
        attend(q, k, k, mask),
        attend(q, k, k, mask > 1),
        attend(q, k, k, mask[:, :1]),
        attend(q, k, k, is_causal=True, scale=0.2),
        attend(q, k[:, :2], k[:, 2:], enable_gqa=True),
        attend(q[0], k[0], k[0]),
    ]


@case(lambda: imaginary(3, 4), lambda: real(3, 4, 2))
def complex_numbers(z, x):
    w = torch.view_as_complex(x)
    made = [torch.polar(x[..., 0], x[..., 1]), torch.complex(x[..., 0], x[0, :, 1]), x.to(z.dtype)]
    sums = [
        z + w,
        z - 2j,
        z + x[..., 0],
        z * w,
        z * 0.5j,
        z / w,
        1 / z,
        z @ w.mH,
        z.sum(0),
        torch.cat([z, w])[1::2] * 2,
    ]
    return [
        *made,
        *sums,
        *each("abs angle exp", z),
        z.real * z.imag,
        torch.view_as_real(z.conj() * w),
        torch.where(z.real > 0, z, 1),
    ]


@case(lambda: imaginary(3, 4), lambda: real(2, 6))
def fourier(z, x):
    return [
        fft.fft(z),
        fft.ifft2(z, norm="ortho"),
        fft.rfft2(x),
        fft.fft(x, norm="forward"),
        fft.irfft(fft.rfft(x) * 2, 6),
    ]


@case(lambda: real(2, 4, 3, 5), lambda: real(40))
def strides_diagonals_and_histograms(x, y):
    pooled = F.adaptive_avg_pool2d(x.contiguous(memory_format=torch.channels_last), 1)
    return [
        pooled * 2,
        torch.diagonal_scatter(x, x[:, :3, 0, :3] * 2, -1, 1, 3),
        torch.histc(y, 5, -1, 1),
        torch.histc(y.round(), 3, -1, 1),
    ]


@case(lambda: real(9, 8).bfloat16(), lambda: real(3, 16, 8).bfloat16())
def grouped_products(x, stack):
    return torch._grouped_mm(x, stack.mT, x.new_tensor([4, 4, 9], dtype=torch.int32))


@case(lambda: real(3, 4), lambda: whole(3) + 2)
def branches_and_loops(x, count):
    def step(i, y):
        return i + 1, torch.cond(i % 2 == 0, lambda: y.sin() + x, lambda: y * 2)

    chosen = torch.cond(x.sum() > 0, lambda: (x + 1, x.T.exp()), lambda: (x - 1, x.T.cos()))
    return *chosen, *torch.while_loop(lambda i, _: i < count, step, (count * 0, x * 3))


@case(lambda: real(2, 3, 12, 12), lambda: torch.rand(20, 4) * 6, lambda: real(20))
def detection(image, numbers, scores):
    boxes = torch.cat([numbers[:, :2], numbers[:, :2] + numbers[:, 2:]], 1)
    kept = ops.nms(boxes, scores, 0.2)
    regions = torch.cat([(scores > 0)[:, None], boxes], 1)
    return [
        kept,
        ops.roi_align(image, regions[kept], 3, sampling_ratio=2),
        ops.roi_align(image, regions, (2, 3), 0.8, aligned=True),
    ]


@pytest.mark.parametrize(("function", "makers"), CASES)
def test_agrees_with_pytorch(function, makers, device):
    inputs = [make().to(device) for make in makers]
    with warnings.catch_warnings():
        warnings.simplefilter("error", FallbackWarning)
        actual = torch.compile(function, backend="ingot", fullgraph=True)(*inputs)
    with sdpa_kernel(SDPBackend.MATH):  # On a GPU, the others refuse some masks.
        expected = function(*inputs)
    torch.testing.assert_close(actual, expected, equal_nan=True)


def in_pairs(values):
    return [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in values]


class WithRealPorts(torch.nn.Module):
    """An engine takes and gives no complex tensors."""

    def __init__(self, function, examples):
        super().__init__()
        self.function = function
        self.are_complex = [x.is_complex() for x in examples]

    def forward(self, inputs):
        pairs = zip(inputs, self.are_complex, strict=True)
        given = [torch.view_as_complex(x) if is_complex else x for x, is_complex in pairs]
        return in_pairs(tree_leaves(self.function(*given)))


@pytest.mark.parametrize(("function", "makers"), CASES)
def test_agrees_with_pytorch_when_exported(function, makers):
    examples = [make() for make in makers]
    module, inputs = WithRealPorts(function, examples), in_pairs(examples)
    results = ingot.load(export(module, [inputs]), device="cpu")(*inputs)
    actual = [torch.from_dlpack(x) for x in results.values()]
    torch.testing.assert_close(actual, module(inputs), equal_nan=True)
