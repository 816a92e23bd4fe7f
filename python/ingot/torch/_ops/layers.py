"""Products, convolutions, pools, norms and attention."""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from ...builder import Value
from .._call import Call, Operand, lowers, refuse_if, widened
from .._examples import Size


@lowers("mm", "bmm", "matmul")
def multiply(call: Call, x: Operand, y: Operand, *_: Any) -> Value:
    return call.add("MatMul", call.cast(x), call.cast(y))


@lowers("addmm.default", "baddbmm.default")
def multiply_add(call: Call, bias: Operand, x: Operand, y: Operand, beta: Any, alpha: Any) -> Value:
    product = call.add("MatMul", x, y)
    product = product if alpha == 1 else product * call.cast(alpha)
    if beta == 0:
        return product
    return call.add("Add", product, bias if beta == 1 else bias.value * call.cast(beta))


@lowers("_int_mm")
def multiply_integers(call: Call, x: Operand, y: Operand) -> Value:
    return call.add("MatMulInteger", x, y)


@lowers("_grouped_mm", "transformers.grouped_mm_fallback")
def multiply_in_groups(
    call: Call, x: Operand, stack: Operand, ends: Any, bias: Any = None, *_: Any
) -> Value:
    """The rows before each of `ends` take the next matrix. Those after the last are not defined."""
    refuse_if((x.rank, stack.rank) != (2, 3) or not ends or bias, "but for rows and a stack")
    row = call.unsqueeze(call.count(x.shape[0]), [1])
    is_past = call.slice(call.cast(ends, torch.int64), 0, 0, -1) <= row
    groups = call.add("ReduceSum", is_past.astype("int64"), [1])
    return call.reshape(call.add("GroupedMatMul", x, stack, groups), call.shape)


@lowers("linear")
def linear(call: Call, x: Operand, weight: Operand, bias: Operand | None) -> Value:
    product = call.add("MatMul", x, call.transpose(weight, reversed(range(weight.rank))))
    return call.add("Add", product, bias) if bias else product


def _each(numbers: list[int], count: int) -> list[int]:
    return numbers * count if len(numbers) == 1 else numbers


@lowers("convolution")
def convolve(
    call: Call,
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    is_transposed: bool,
    output_pads: list[int],
    groups: int,
) -> Value:
    count = weight.rank - 2
    return call.add(
        "ConvTranspose" if is_transposed else "Conv",
        x,
        weight,
        bias,
        strides=_each(strides, count),
        pads=_each(pads, count) * 2,
        dilations=_each(dilations, count),
        output_padding=_each(output_pads, count) if is_transposed else None,
        group=groups,
    )


def _pool(
    call: Call, op: str, count: int, x: Operand, window: list[list[int]], **attributes: Any
) -> list[Value]:
    """`window` has the sizes, strides and pads. The input may lack a batch."""
    sizes, strides, pads = (_each(numbers, count) for numbers in window)
    results = call.add_many(
        2 if op == "MaxPool" else 1,
        op,
        call.unsqueeze(x, range(count + 2 - x.rank)),
        kernel_shape=sizes,
        strides=strides or sizes,
        pads=pads * 2,
        **attributes,
    )
    return [call.reshape(result, call.shape) for result in results]


def _max_pool(count: int, call: Call, x: Operand, *arguments: Any) -> list[Value]:
    *window, dilations, rounds_up = arguments
    largest, places = _pool(
        call, "MaxPool", count, x, window, dilations=_each(dilations, count), ceil_mode=rounds_up
    )
    return [largest, call.add("Mod", places, call.sizes.value_of(math.prod(x.shape[-count:])))]


def _average_pool(count: int, call: Call, x: Operand, *arguments: Any) -> Value:
    *window, rounds_up, counts_pads, divisor = arguments
    refuse_if(divisor is not None, "with divisor_override")
    return _pool(
        call, "AveragePool", count, x, window, ceil_mode=rounds_up, count_include_pad=counts_pads
    )[0]


for _count in (2, 3):
    lowers[f"max_pool{_count}d_with_indices"] = functools.partial(_max_pool, _count)
    lowers[f"avg_pool{_count}d"] = functools.partial(_average_pool, _count)


@lowers("col2im.default")
def fold(call: Call, x: Operand, size: list[Size], *window: list[int]) -> Value:
    block, dilations, pads, strides = (_each(numbers, 2) for numbers in window)
    y = call.add(
        "Col2Im",
        call.unsqueeze(x, range(3 - x.rank)),
        call.sizes.list_of(size),
        block,
        dilations=dilations,
        pads=pads * 2,
        strides=strides,
    )
    return call.reshape(y, call.shape)


@lowers("grid_sampler_2d", "grid_sampler_3d")
def sample(call: Call, x: Operand, grid: Operand, mode: int, padding: int, aligns: bool) -> Value:
    return call.add(
        "GridSample",
        x,
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=aligns,
    )


def _affine(
    call: Call, weight: Operand | None, bias: Operand | None, shape: list[Size]
) -> list[Value]:
    return [
        call.cast(x) if x else call.expand(call.cast(otherwise), shape)
        for x, otherwise in ((weight, 1), (bias, 0))
    ]


@lowers("native_layer_norm")
def layer_norm(
    call: Call, x: Operand, shape: list[Size], weight: Any, bias: Any, epsilon: float
) -> list[Value]:
    affine = _affine(call, weight, bias, shape)
    return call.add_many(
        3, "LayerNormalization", x, *affine, axis=-len(shape), epsilon=float(epsilon)
    )


@lowers("native_group_norm")
def group_norm(
    call: Call, x: Operand, weight: Any, bias: Any, *arguments: Any
) -> list[Value | None]:
    *_, groups, epsilon = arguments
    affine = _affine(call, weight, bias, [x.shape[1]])
    y = call.add("GroupNormalization", x, *affine, num_groups=groups, epsilon=float(epsilon))
    return [y, None, None]


@dataclass(frozen=True)
class Variance(Operand):
    """It comes with its `factor`, which is 1 / √(variance + epsilon)."""

    epsilon: float
    factor: Value


def with_factors(call: Call, variances: list[tuple[Operand, float]]) -> list[Variance]:
    """One kernel finds them all, where each batch norm would have had its own."""
    sums = [call.add("Add", call.cast(x), call.cast(epsilon)) for x, epsilon in variances]
    whole = call.add("Reciprocal", call.add("Sqrt", call.add("Concat", *sums, axis=0)))
    ends = itertools.accumulate(x.shape[0] for x, _ in variances)
    return [
        Variance(x.value, x.dtype, x.shape, epsilon, call.slice(whole, 0, end - x.shape[0], end))
        for (x, epsilon), end in zip(variances, ends, strict=True)
    ]


@lowers("_native_batch_norm_legit_no_training")
def batch_norm(
    call: Call,
    x: Operand,
    weight: Any,
    bias: Any,
    mean: Operand,
    variance: Operand,
    _: float,
    epsilon: float,
) -> list[Value | None]:
    call = replace(call, dtype=widened(call.dtype))
    scale, shift = _affine(call, weight, bias, [x.shape[1]])
    if not isinstance(variance, Variance) or variance.epsilon != epsilon:
        y = call.add("BatchNormalization", x, scale, shift, mean, variance, epsilon=float(epsilon))
        return [y, None, None]
    center, factor, scale, shift = (
        call.unsqueeze(call.cast(values), range(1, x.rank - 1))
        for values in (mean, variance.factor, scale, shift)
    )
    centered = call.add("Sub", call.cast(x), center)
    y = call.add("Add", call.add("Mul", call.add("Mul", centered, factor), scale), shift)
    return [y, None, None]


@lowers("scaled_dot_product_attention")
def attend(
    call: Call,
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Operand | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    *_: Any,
) -> Value:
    refuse_if(dropout > 0, "with dropout: call the model's eval()")
    rank = max(len(call.shape), 4)
    batch = ((1,) * rank + call.shape)[-rank:-3]

    def with_one_batch_axis(x: Operand, width: Size) -> Value:
        """ONNX broadcasts neither a batch of keys nor a mask's rows."""
        shape = ((1,) * rank + x.shape)[-rank:]
        if x.rank == rank == 4 and (shape[0], shape[3]) == (batch[0], width):
            return x.value
        inner = [*shape[-3:-1], width]
        return call.reshape(call.expand(x, [*batch, *inner]), [math.prod(batch), *inner])

    heads = [with_one_batch_axis(x, x.shape[-1]) for x in (q, k, v)]
    bias = with_one_batch_axis(mask, k.shape[-2]) if mask else None
    y = call.add(
        "Attention",
        *heads,
        bias,
        is_causal=is_causal,
        scale=None if scale is None else float(scale),
    )
    return y if len(call.shape) == 4 else call.reshape(y, call.shape)


# PyTorch has chosen among its own kernels before a backend sees the graph. Their further results
# are for training.


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attend_on_cpu(call: Call, q: Operand, k: Operand, v: Operand, *arguments: Any) -> list[Any]:
    dropout, is_causal, mask, scale = arguments
    return [attend(call, q, k, v, mask, dropout, is_causal, scale)]


@lowers("_scaled_dot_product_flash_attention")
def attend_as_flash(call: Call, q: Operand, k: Operand, v: Operand, *arguments: Any) -> list[Any]:
    dropout, is_causal, _, scale = arguments
    refuse_if(is_causal and q.shape[2] != k.shape[2], "with a causal mask that starts from the end")
    return [attend(call, q, k, v, None, dropout, is_causal, scale)]


@lowers("_scaled_dot_product_efficient_attention", "_scaled_dot_product_cudnn_attention")
def attend_with_bias(call: Call, q: Operand, k: Operand, v: Operand, *arguments: Any) -> list[Any]:
    mask, _, dropout, is_causal, *_, scale = arguments
    return [attend(call, q, k, v, mask, dropout, is_causal, scale)]
