"""Draws sizes, tensors and nodes. Each node is run as it is added, which gives its shapes."""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import helper

from . import reference
from .graph import Node, Value

# Far enough under float16's limit that no right order of operations overflows.
LARGEST_VALUE = 1000
MAY_BE_EMPTY = {"Compress", "CumSum", "Gather", "NonMaxSuppression", "NonZero", "RoiAlign"}


@dataclass(frozen=True)
class Scale:
    widths: tuple[int, ...]  # Of channels and features.
    length: int  # The most for a sequence,
    side: int  # for a picture's side,
    elements: int  # and for a tensor.


SMALL = Scale(widths=(1, 1, 2, 3, 7, 8, 16, 33, 64), length=40, side=12, elements=40_000)
LARGE = Scale(widths=(1, 3, 40, 64, 128, 130, 256), length=400, side=48, elements=1_500_000)


class Unfit(Exception):
    """The pattern does not apply here, or its result is too large or too wild."""


def require(condition):
    if not condition:
        raise Unfit


def smallest(dim):
    return min(dim) if isinstance(dim, tuple) else dim


def largest(dim):
    return max(dim) if isinstance(dim, tuple) else dim


def is_static(dims):
    return not any(isinstance(dim, tuple) for dim in dims)


class Generator(random.Random):
    def __init__(self, seed, scale):
        super().__init__(seed)
        self.scale = scale
        self.numbers = np.random.default_rng(seed)
        self.runs = self.pick(1, 3)
        self.nodes = []
        self.results = []  # Of patterns, for later ones to read.
        self.value_count = 0

    def pick(self, *choices):
        return self.choice(choices)

    def odds(self, chance=0.5):
        return self.random() < chance

    # Sizes.

    def width(self):
        return self.choice(self.scale.widths)

    def length(self, most=None):
        """Often dynamic, and then often 1 in the last run."""
        size = self.randint(1, most or self.scale.length)
        aligned = size // 8 * 8 or size
        if self.runs == 1 or self.odds(0.3):
            return self.pick(size, size, aligned, 1)
        sizes = (size + 1, self.randint(1, size + 2), self.pick(1, 1, aligned))
        return sizes if len(set(sizes)) > 1 else size

    def axis(self, x):
        return self.randrange(len(x.dims))

    def narrowed(self, dims):
        """Dimensions that broadcast to these. A dynamic one may do so in only some runs."""

        def narrow(dim):
            if isinstance(dim, tuple) and self.odds(0.1):
                return tuple(self.pick(1, size) for size in dim)
            return self.pick(1, dim)

        return [narrow(dim) for dim in dims]

    # Tensors.

    def value(self, dtype, arrays, is_constant=False):
        self.value_count += 1
        arrays = [reference.widened(array) for array in arrays]
        return Value(f"v{self.value_count}", np.dtype(dtype), arrays, is_constant)

    def constant(self, data, dtype=np.int64):
        return self.value(dtype, [np.array(data, dtype)] * self.runs, is_constant=True)

    def tensor(self, dims, dtype, deviation=1.0, is_input=False):
        """An input or, if it can be, a constant. In a mask, the first of each row is true."""
        require(math.prod(map(largest, dims)) <= self.scale.elements)

        def draw(run):
            shape = [dim[run] if isinstance(dim, tuple) else dim for dim in dims]
            array = np.array(self.numbers.standard_normal(shape, np.float32) * deviation)
            if dtype is not bool:
                return array.astype(dtype)
            mask = np.array(array > -0.5)
            np.atleast_1d(mask)[..., 0] = True
            return mask

        if is_static(dims) and not is_input:
            return self.constant(draw(0), dtype)
        return self.value(dtype, [draw(run) for run in range(self.runs)])

    def shape(self, dims):
        if is_static(dims):
            return self.constant(dims)
        return self.op("Shape", self.tensor(dims, np.float32))

    def expand(self, x, dims):
        """The shape that `Expand` is given may have 1 where `x` has the size already."""
        own = [None] * (len(dims) - len(x.dims)) + x.dims
        asked = [self.pick(1, d) if d == o else d for d, o in zip(dims, own, strict=True)]
        return self.op("Expand", x, self.shape(asked))

    def operand(self, dims, dtype, deviation=1.0, is_input=False):
        """A new tensor, which often comes from an `Expand`, and so has strides of 0."""
        if not dims or self.odds(0.7):
            return self.tensor(dims, dtype, deviation, is_input)
        source = self.tensor(self.narrowed(dims), dtype, deviation, is_input or self.odds())
        return self.expand(source, dims)

    def broadcast(self, dims, dtype):
        """A new tensor that an operator can broadcast to `dims` by itself."""
        first = self.pick(0, self.randint(0, len(dims)))
        return self.tensor(self.narrowed(dims[first:]), dtype, is_input=self.odds(0.3))

    def like(self, x):
        """An earlier result of the same type and shape, if there is one."""
        return self.choice(
            [y for y in self.results if (y.dtype, y.dims) == (x.dtype, x.dims)] or [x]
        )

    # Nodes.

    def op(self, op, *inputs, count=1, **attributes):
        """Adds a node, and gives one of its outputs. A list stands for a constant of int64."""
        inputs = [self.constant(x) if isinstance(x, list) else x for x in inputs]
        runs = [self.evaluate(op, inputs, attributes, count, run) for run in range(self.runs)]

        def dtype_of(array):
            if op == "Cast":
                return helper.tensor_dtype_to_np_dtype(attributes["to"])
            is_real = array.dtype == np.float32
            return inputs[1 if op == "Where" else 0].dtype if is_real else array.dtype

        outputs = [self.value(dtype_of(arrays[0]), arrays) for arrays in zip(*runs, strict=True)]
        self.nodes.append(Node(op, inputs, outputs, attributes))
        return self.choice(outputs)

    def evaluate(self, op, inputs, attributes, count, run):
        arrays = [x and x.arrays[run] for x in inputs]
        try:
            outputs = reference.evaluate(op, arrays, attributes, count)
        except reference.REFUSALS as refusal:
            raise Unfit from refusal
        for y in outputs:
            require(y.size <= self.scale.elements and y.ndim <= 5)
            require(y.size > 0 or op in MAY_BE_EMPTY)
            unmasked = y[y != -np.inf] if op == "Where" else y
            require(np.abs(unmasked).max(initial=0) < LARGEST_VALUE)
        return outputs
