"""What graphs are made of. A pattern adds a few nodes after `x`, and gives their result.

All are continuous in what is computed, so that rounding moves a result only a little. Those that
choose among elements do so by an input of their own, which no rounding touches.
"""

import math

import numpy as np
from onnx import TensorProto

from .generator import SMALL, Generator, Unfit, is_static, largest, require, smallest
from .graph import Graph

FAR = 2**62

# Views.


def expand(g, x):
    """Stretches axes of size 1, some of which are made for it, and may add one in front."""
    if 1 not in x.dims or g.odds(0.2):
        x = g.op("Slice", x, [0], [1], [g.axis(x)])
    dims = [g.pick(1, 2, g.length(4), g.length(20)) if dim == 1 else dim for dim in x.dims]
    return g.expand(x, [g.length(3), *dims] if len(dims) < 4 and g.odds(0.3) else dims)


def transpose(g, x):
    return g.op("Transpose", x, perm=g.sample(range(len(x.dims)), len(x.dims)))


def reshape(g, x):
    return g.op("Reshape", x, [0] * g.axis(x) + g.pick([-1], [2, -1], [-1, 2], [1, -1], [-1, 1]))


def squeeze(g, x):
    if 1 in x.dims and g.odds():
        return g.op("Squeeze", x, [x.dims.index(1)])
    return g.op("Unsqueeze", x, [g.randint(0, len(x.dims))])


def slice_(g, x):
    axis, step = g.axis(x), g.pick(1, 1, 2, 3, -1, -1, -2)
    half = smallest(x.dims[axis]) // 2
    low, high = g.pick(0, 1, -1, -half, -FAR), g.pick(1, -1, half, FAR, FAR)
    start, end = (low, high) if step > 0 else (high, low)
    return g.op("Slice", x, [start], [end], [axis], [step])


def pad(g, x):
    axis, mode = g.axis(x), g.pick("constant", "constant", "edge", "reflect", "wrap")
    most = 2 if mode in ("constant", "edge") else min(2, smallest(x.dims[axis]) - 1)
    return g.op("Pad", x, [g.randint(0, most), g.randint(0, most)], None, [axis], mode=mode)


def concat(g, x):
    axis = g.axis(x)
    dims = [*x.dims[:axis], g.pick(1, 3, 8, g.length(5)), *x.dims[axis + 1 :]]
    parts = [x, g.operand(dims, x.dtype), g.like(x)][: g.pick(2, 3)]
    return g.op("Concat", *g.sample(parts, len(parts)), axis=axis)


def split(g, x):
    count = g.pick(2, 3)
    return g.op("Split", x, count=count, axis=g.axis(x), num_outputs=count)


def gather(g, x):
    axis = g.axis(x)
    size = smallest(x.dims[axis])
    indices = g.numbers.integers(-size, size, g.pick([], [1], [5], [16], [2, 3]))
    return g.op("Gather", x, g.constant(indices), axis=axis)


def tile(g, x):
    return g.op("Tile", x, [g.pick(1, 1, 2, 3) for _ in x.dims])


def resize(g, x):
    require(len(x.dims) == 4)
    scales = g.constant([1, 1, *g.choices((0.5, 1, 2, 2, 4), k=2)], np.float32)
    return g.op("Resize", x, None, scales, mode=g.pick("nearest", "linear"))


# Elementwise operators.


def unary(g, x):
    ops = ["Relu", "Sigmoid", "Tanh", "Gelu", "Neg", "HardSwish", "LeakyRelu", "Softplus", "Exp"]
    return g.op(g.choice(ops), x)


def cast(g, x):
    return g.op("Cast", x, to=TensorProto.FLOAT if x.dtype == np.float16 else TensorProto.FLOAT16)


def binary(g, x):
    other = g.broadcast(x.dims, x.dtype) if g.odds(0.6) else g.like(x)
    pair = g.sample([x, other], 2)
    if g.odds(0.15):
        return g.op("Where", g.broadcast(x.dims, bool), *pair)
    return g.op(g.pick("Add", "Add", "Mul", "Mul", "Sub", "Max"), *pair)


# Heavy operators.


def deviation_for(*depth):
    """Of weights that keep a sum of this many terms near 1."""
    return math.prod(map(largest, depth)) ** -0.5


def matmul(g, x):
    """`x` is either operand. The other's batch axes may be fewer or more, and broadcast or not."""
    batch = [g.pick(1, g.length(3)) if dim == 1 else dim for dim in x.dims[:-2]]
    batch = g.pick([], batch, g.narrowed(batch), batch[1:], [g.length(3), *batch])
    is_left = len(x.dims) == 1 or g.odds(0.75)
    depth, free = x.dims[-1 if is_left else -2], g.pick(g.width(), g.width(), g.length())
    dims = [*batch, depth, free] if is_left else [*batch, free, depth]
    dims = [depth] if g.odds(0.07) else dims
    other = g.operand(dims, x.dtype, deviation_for(depth), is_input=g.odds(0.3))
    return g.op("MatMul", x, other) if is_left else g.op("MatMul", other, x)


def gemm(g, x):
    if len(x.dims) != 2:
        x = g.op("Flatten", x, axis=g.pick(1, -1))
    flips = {"transA": int(g.odds(0.3)), "transB": g.pick(0, 1)}
    rows, depth = reversed(x.dims) if flips["transA"] else x.dims
    columns = g.width()
    dims = [columns, depth] if flips["transB"] else [depth, columns]
    w = g.operand(dims, x.dtype, deviation_for(depth), is_input=g.odds(0.2))
    bias = [g.broadcast([rows, columns], x.dtype)] if g.odds(0.7) else []
    return g.op("Gemm", x, w, *bias, alpha=g.pick(1.0, 0.5), beta=g.pick(1.0, 0.5), **flips)


def window(g, x):
    """A kernel's shape, and the attributes that place it. It fits in every run."""
    require(len(x.dims) >= 3)
    kernel = [g.pick(1, 1, 2, 3, 3, 3, 5) for _ in x.dims[2:]]
    is_plain = g.odds(0.6)
    strides = [g.pick(1, 1, 2)] * len(kernel) if is_plain else g.choices((1, 2, 3), k=len(kernel))
    dilations = [1 if is_plain else g.pick(1, 2) for _ in kernel]
    pads = [size // 2 if is_plain else g.randrange(size) for size in kernel * 2]
    for i, dim in enumerate(x.dims[2:]):
        require(smallest(dim) + sum(pads[i :: len(kernel)]) > (kernel[i] - 1) * dilations[i])
    return kernel, {"strides": strides, "dilations": dilations, "pads": pads}


def convolution(g, x):
    kernel, placing = window(g, x)
    channels = x.dims[1]
    require(is_static([channels]))
    groups = g.pick(1, 1, channels, g.choice([n for n in (1, 2, 3, 4) if channels % n == 0]))
    filters = g.width() if groups == 1 else g.pick(1, 1, 2, 8)  # In each group.
    op = g.pick("Conv", "Conv", "Conv", "ConvTranspose")
    dims = [filters * groups, channels // groups] if op == "Conv" else [channels, filters]
    deviation = deviation_for(channels // groups, *kernel)
    w = g.operand([*dims, *kernel], x.dtype, deviation, is_input=g.odds(0.1))
    bias = [g.tensor([filters * groups], x.dtype)] if g.odds() else []
    return g.op(op, x, w, *bias, group=groups, **placing)


def pool(g, x):
    kernel, placing = window(g, x)
    del placing["dilations"]  # With them, a window may hold nothing but padding.
    op = g.pick("MaxPool", "AveragePool")
    return g.op(op, x, kernel_shape=kernel, ceil_mode=g.pick(0, 1), **placing)


def heads(g, x):
    """Queries, keys and values, as [batch, heads, length, size]."""
    if len(x.dims) == 4:
        batch, count, length, size = x.dims
        dims = [batch, g.pick(count, count, 1), g.pick(length, g.length()), size]
        return x, g.operand(dims, x.dtype, is_input=True), g.operand(dims, x.dtype, is_input=True)
    require(len(x.dims) == 3)
    count, size = g.pick(1, 2, 3), g.pick(1, 8, 20, 32, 64, 80, 128)

    def project():
        w = g.tensor([x.dims[2], count * size], x.dtype, deviation_for(x.dims[2]))
        y = g.op("Reshape", g.op("MatMul", x, w), [0, 0, count, size])
        return g.op("Transpose", y, perm=[0, 2, 1, 3])

    q = project()
    if g.odds(0.3):
        return q, project(), project()
    return heads(g, q)


def attention(g, x):
    q, k, v = heads(g, x)
    dims = [g.pick(1, q.dims[0]), g.pick(1, q.dims[1]), q.dims[2], k.dims[2]]
    mask = [g.operand(dims, g.pick(x.dtype, bool), is_input=g.odds())] if g.odds() else []
    return g.op("Attention", q, k, v, *mask, is_causal=g.pick(0, 1), scale=0.125)


def spelled_attention(g, x):
    q, k, v = heads(g, x)
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2]))
    scores = g.op("Mul", scores, g.constant(deviation_for(q.dims[3]), x.dtype))
    if g.odds(0.3):
        scores = g.op("Add", scores, g.broadcast(scores.dims, x.dtype))
    elif g.odds(0.4):
        scores = g.op("Where", g.broadcast(scores.dims, bool), scores, g.constant(-np.inf, x.dtype))
    return g.op("MatMul", g.op("Softmax", scores, axis=-1), v)


def layer_norm(g, x):
    op, axis = g.pick("LayerNormalization", "RMSNormalization"), g.pick(g.axis(x), -1, -1)
    count = 1 if op == "RMSNormalization" else g.pick(1, 2)
    weights = [g.operand(x.dims[axis:], x.dtype) for _ in range(count)]
    return g.op(op, x, *weights, axis=axis, epsilon=0.01)


def spelled_norm(g, x):
    axis = g.pick(g.axis(x), -1)
    centred = g.op("Sub", x, g.op("ReduceMean", x, [axis]))
    variance = g.op("ReduceMean", g.op("Mul", centred, centred), [axis])
    return g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, g.constant(0.01, x.dtype))))


def channel_norm(g, x):
    require(len(x.dims) >= 3 and is_static(x.dims[1:2]))
    weights = [g.tensor(x.dims[1:2], x.dtype) for _ in range(2)]
    if g.odds():
        return g.op("InstanceNormalization", x, *weights, epsilon=0.01)
    groups = g.choice([n for n in (1, 2, 8, x.dims[1]) if x.dims[1] % n == 0])
    return g.op("GroupNormalization", x, *weights, num_groups=groups, epsilon=0.01)


def softmax(g, x):
    return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.pick(g.axis(x), -1))


def reduction(g, x):
    op = "Reduce" + g.pick("Sum", "Mean", "Mean", "Max", "Min", "L2", "LogSumExp")
    keepdims = g.pick(0, 1, 1)
    y = g.op(op, x, sorted({g.axis(x), g.axis(x)}), keepdims=keepdims)
    return g.op("Sub", x, y) if keepdims and g.odds(0.4) else y


def cumulative_sum(g, x):
    return g.op("CumSum", x, g.constant(g.axis(x)), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


def tied(g, dims, has_nans=True):
    """An input of few different numbers."""
    keys = g.tensor(dims, np.float32, is_input=True)
    keys.arrays = [np.array(array.round()) for array in keys.arrays]
    for array in keys.arrays if has_nans else []:
        array[array == -1] = np.nan
    return keys


def top_k(g, x):
    """ONNX Runtime has no order for NaNs."""
    axis = g.axis(x)
    k = g.pick(1, smallest(x.dims[axis]), g.randint(1, smallest(x.dims[axis])))
    keys = g.pick(x, tied(g, x.dims, has_nans=False))
    g.op("TopK", keys, [k], count=2, axis=axis, largest=g.pick(0, 1))
    values, places = g.nodes[-1].outputs
    return values if keys is x else g.op("GatherElements", x, places, axis=axis)


def in_order(g, x, axis):
    """A total along an axis that may be empty, to which earlier elements count for more."""
    return g.op("ReduceSum", g.op("CumSum", x, g.constant(axis)), [axis])


def compaction(g, x):
    axis = g.axis(x)
    is_kept = g.op("Greater", tied(g, [x.dims[axis]]), g.constant(g.pick(0, 1, 9), np.float32))
    return in_order(g, g.op("Compress", x, is_kept, axis=axis), axis)


def non_zero(g, x):
    axis = g.axis(x)
    places = g.op("NonZero", tied(g, [g.length(3), x.dims[axis]]))
    return in_order(g, g.op("Gather", x, g.op("Gather", places, g.constant(1)), axis=axis), axis)


def unique(g, x):
    axis = g.axis(x)
    keys = g.tensor([x.dims[axis]], np.int64, 3, is_input=True)
    g.op("Unique", keys, count=2, sorted=g.pick(0, 1))
    return in_order(g, g.op("Gather", x, g.nodes[-1].outputs[1], axis=axis), axis)


def regions(g, x):
    """Those that a mask keeps, which may be none."""
    require(len(x.dims) == 4)
    count = g.length(6)
    all_boxes = g.tensor([count, 4], x.dtype, 4, is_input=True)
    all_boxes.arrays = [np.sort(np.abs(array).round(), 1) + 0.125 for array in all_boxes.arrays]
    is_kept = g.op("Greater", tied(g, [count]), g.constant(g.pick(-9, 0, 9), np.float32))
    boxes = g.op("Compress", all_boxes, is_kept, axis=0)
    images = g.op("Compress", g.tensor([count], np.int64, 0, is_input=True), is_kept)
    bins = {"output_height": g.pick(1, 3), "output_width": 2, "sampling_ratio": g.pick(0, 2)}
    return in_order(g, g.op("RoiAlign", x, boxes, images, **bins), 0)


def suppression(g, x):
    axis = g.axis(x)
    batch, count = g.length(2), x.dims[axis]
    boxes = g.tensor([batch, count, 4], np.float32, is_input=True)
    limits = [g.constant([value], np.float32) for value in (g.pick(0.1, 0.5), g.pick(-9, 0, 9))]
    scores = tied(g, [batch, g.pick(1, 3), count])
    taken = g.op("NonMaxSuppression", boxes, scores, [g.pick(1, 4, FAR)], *limits)
    places = g.op("Gather", taken, g.constant(2), axis=1)
    return in_order(g, g.op("Gather", x, places, axis=axis), axis)


def fourier(g, x):
    signal = x if x.dims[-1] == 2 and len(x.dims) > 1 else g.op("Unsqueeze", x, [-1])
    axis = g.constant(g.randrange(len(signal.dims) - 1))
    return g.op("DFT", signal, None, axis, inverse=g.pick(0, 1))


def recurrence(g, x):
    require(len(x.dims) == 3 and is_static(x.dims[2:]))
    op, gates = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, count = g.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    hidden = g.width()
    weights = [
        g.tensor([count, gates * hidden, depth], x.dtype, deviation_for(depth))
        for depth in (x.dims[2], hidden)
    ]
    bias = [g.tensor([count, 2 * gates * hidden], x.dtype)] if g.odds() else []
    variant = {"linear_before_reset": g.pick(0, 1)} if op == "GRU" else {}
    return g.op(op, x, *weights, *bias, count=2, direction=direction, hidden_size=hidden, **variant)


def warp(g, x):
    require(len(x.dims) == 4)
    grid = g.tensor([x.dims[0], g.length(8), g.length(8), 2], x.dtype, 0.7, is_input=True)
    border = g.pick("zeros", "border", "reflection")
    return g.op("GridSample", x, grid, padding_mode=border, align_corners=g.pick(0, 1))


# How often each is tried.
LIGHT = {
    **{expand: 4, transpose: 5, reshape: 4, squeeze: 2, slice_: 4, pad: 2, concat: 3, split: 1},
    **{gather: 2, tile: 1, resize: 2, unary: 5, cast: 2, binary: 8},
}
HEAVY = {
    **{matmul: 8, gemm: 2, convolution: 10, pool: 3, attention: 3, spelled_attention: 3},
    **{layer_norm: 3, spelled_norm: 1, channel_norm: 3, softmax: 3, reduction: 4},
    **{cumulative_sum: 1, top_k: 2, compaction: 1, non_zero: 1, unique: 1, suppression: 1},
    **{fourier: 2, recurrence: 3, warp: 2, regions: 2},
}


def first_input(g):
    batch, width, length = g.length(3), g.width(), g.length()
    picture = [batch, width, g.length(g.scale.side), g.length(g.scale.side)]
    sequence = [batch, length, width]
    others = [[length, width], [batch, g.pick(1, 2), length, width], [*picture[:3], 3, 2]]
    dims = g.pick(picture, picture, sequence, sequence, *others)
    return g.tensor(dims, g.pick(np.float32, np.float16), is_input=True)


def grow(g, patterns, expands=False):
    """Adds one of these patterns, after an `Expand` if asked. Those that do not fit are undone."""
    count = len(g.nodes)
    while True:
        try:
            x = g.pick(*[g.results[-1]] * 3, g.choice(g.results)) if g.results else first_input(g)
            (pattern,) = g.choices(list(patterns), list(patterns.values()))
            y = pattern(g, expand(g, x) if expands and g.odds(0.4) else x)
            require(y.dims and np.isfinite(y.arrays[0]).all())
        except Unfit:
            del g.nodes[count:]
        else:
            g.results += [y] if g.results else [x, y]
            return


def generate(seed, scale=SMALL, may_use_tf32=False):
    """A few heavy operators, among views and elementwise ones that kernels have to fuse."""
    g = Generator(seed, scale)
    for _ in range(g.pick(1, 2, 2, 3)):
        for _ in range(g.randint(0, 2)):
            grow(g, LIGHT)
        grow(g, HEAVY, expands=True)
    for _ in range(g.randint(0, 3)):
        grow(g, LIGHT)
    shown = [y for y in g.results if g.odds(0.1)]
    return Graph(g.nodes, shown, tf32=g.odds() and may_use_tf32)
