"""Memory stays bounded, however many shapes a context sees."""

import ctypes

import numpy as np
import pytest

import ingot

KERNEL = 16_000  # The most bytes for each of the 1,024 that a runtime keeps loaded.
AT_WORK = 3_000_000  # Of a compiler that is in mid-kernel.


class HeapFacts(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("fields", ctypes.c_size_t * 10),)


def heap_bytes():
    read = ctypes.CDLL(None).mallinfo2
    read.restype = HeapFacts
    *_, mapped, _, _, in_arenas, _, _ = read().fields
    return mapped + in_arenas


@pytest.fixture
def model():
    builder = ingot.Builder()
    builder.output("y", builder.add("Neg", builder.input("x", "float32", ["n"])))
    return ingot.load(builder.build(), device="cpu", cache="", compile_threads=1)


def bytes_for_each_shape(visit, count):
    for size in range(count + 40, count, -1):  # Those that are remembered in any case.
        visit(size)
    before = heap_bytes()
    for size in range(count, 0, -1):
        visit(size)
    return (heap_bytes() - before) / count


@pytest.mark.parametrize("pin_kernels", [False, True])
def test_a_kernel_that_is_kept_takes_little(model, pin_kernels):
    context = model.context(specialize="eager", pin_kernels=pin_kernels)
    assert bytes_for_each_shape(lambda size: context(x=np.ones(size, np.float32)), 100) < KERNEL


def test_orders_do_not_pile_up_behind_the_compiler(model):
    compiled = model.runtime.describe()["kernels_compiled"]
    count = 50_000
    each = bytes_for_each_shape(lambda size: model.prepare({"x": [size]}), count)
    compiled = model.runtime.describe()["kernels_compiled"] - compiled
    assert each * count < KERNEL * compiled + AT_WORK
