"""Each of ONNX's own test cases is right, or is refused for a limit that the manual states."""

import re

import numpy as np
import pytest
from node_cases import CASES, OPERATORS, expect_right, is_listed, model_and_inputs, operators_of

BEYOND = re.compile(
    "|".join(
        [
            # Their shapes are computed from an input's data.
            "((blackman|hamming|hann)window|center_crop_pad|affine_grid|unpack).*expanded",
            "test_scatter.*(mean|add|multiply|max|min|duplicate|reduction)",
            "training_dropout(?!_zero_ratio)",
        ]
    )
)
# Their Scan is in the branch that is not taken.
SPARED = re.compile("(linear_attention.*length_0|logcumsumexp_empty_axis.*)_expanded")


def is_supported(case):
    return bool(SPARED.search(case.name)) or (is_listed(case) and not BEYOND.search(case.name))


def cases(wanted):
    chosen = [case for case in CASES if is_supported(case) == wanted]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


@cases(True)
def test_is_right(case, ingot):
    expect_right(case, ingot)


@cases(False)
def test_is_refused(case, ingot):
    ingot.fails(3, "model.onnx", "build", ingot.save(model_and_inputs(case)[0]), "-o", "engine")


def test_every_listed_operator_has_a_case():
    assert set().union(*map(operators_of, filter(is_supported, CASES))) >= OPERATORS


def test_average_pool_counts_pads_but_not_the_overhang(ingot):
    model = ingot.save("""g (float[1, 1, 4, 4] x) => (float[1, 1, 3, 3] y) {
        y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1],
                        ceil_mode = 1, count_include_pad = 1>(x) }""")
    (y,) = ingot.run(model, {"x": np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)})
    np.testing.assert_allclose(y.ravel(), [14 / 9, 30 / 9, 2, 57 / 9, 11, 6, 4.5, 7.5, 4], 1e-6)


def test_half_a_pixel_is_not_lost_in_a_wide_float16_frame(ingot):
    width = 3840
    frame = (np.arange(width) % 16).astype(np.float16).reshape(1, 1, 1, width)
    grid = np.zeros((1, 1, width - 1, 2), np.float32)
    grid[..., 0] = 2 * np.arange(1, width) / width - 1
    model = ingot.save("""g (float16[1, 1, 1, w] frame, float[1, 1, n, 2] grid) => (float16[] y)
                          { y = GridSample(frame, grid) }""")
    (y,) = ingot.run(model, {"frame": frame, "grid": grid})
    np.testing.assert_allclose(y, (frame[..., :-1] + frame[..., 1:]) / 2, atol=0.01)


def test_the_largest_is_the_first_nan_or_the_first_of_equals(ingot):
    x = np.array([[1, 7, 7], [2, np.nan, np.nan], [-np.inf] * 3], np.float32)
    model = ingot.save("g (float[3, 3] x) => (int64[] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }")
    np.testing.assert_array_equal(ingot.run(model, {"x": x}), [[1, 1, 0]])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("iij,kj->ik", [(3, 3, 2), (4, 2)]),
        ("ab,cd->db", [(2, 3), (4, 5)]),
        ("Ba,aA", [(2, 3), (3, 4)]),
        ("ij,ij->", [(2, 1), (2, 3)]),
        ("i,->i", [(3,), ()]),
        ("ij,jk->ki", [(2, 0), (0, 3)]),
    ],
)
def test_einsum_agrees_with_numpy(ingot, equation, shapes):
    random = np.random.default_rng(0)
    inputs = {f"x{i}": random.standard_normal(shape, np.float32) for i, shape in enumerate(shapes)}
    ports = [f"float{['?'] * x.ndim if x.ndim else ''} {name}" for name, x in inputs.items()]
    model = f"""g ({", ".join(ports).replace("'", "")}) => (float[] y)
                {{ y = Einsum<equation = "{equation}">({", ".join(inputs)}) }}"""
    (y,) = ingot.run(ingot.save(model), inputs, "--no-tf32")
    np.testing.assert_allclose(y, np.einsum(equation, *inputs.values()), atol=1e-5, strict=True)


@pytest.mark.parametrize("equation", ["ij,jk", "i", "i1", "ij->ii", "ij->k", "..i", "...i...j"])
def test_einsum_refuses_a_wrong_equation(ingot, equation):
    model = f'g (float[2, 2] x) => (float[] y) {{ y = Einsum<equation = "{equation}">(x) }}'
    ingot.fails(3, "Einsum 'y'", "build", ingot.save(model), "-o", "engine")


def test_bytes_over_127_survive_a_convolution(ingot):
    model = ingot.save("""g (uint8[1, h, w, 1] x) => (uint8[] y)
        <float[1, 1, 1, 1] gain = {2}, float low = {0}, float high = {255}> {
          t = Transpose<perm = [0, 3, 1, 2]>(x)  f = Cast<to = 1>(t)  c = Conv(f, gain)
          k = Clip(c, low, high)  y = Cast<to = 2>(k) }""")
    (y,) = ingot.run(model, {"x": np.uint8([3, 100, 200]).reshape(1, 1, 3, 1)})
    np.testing.assert_array_equal(y.ravel(), np.uint8([6, 200, 255]), strict=True)


def test_an_empty_past_and_a_token_give_the_token(ingot):
    model = ingot.save("""g (float[1, 2, n, 8] past, float[1, 2, 1, 8] token) => (float[] y)
                          { y = Concat<axis = 2>(past, token) }""")
    token = np.arange(16, dtype=np.float32).reshape(1, 2, 1, 8)
    (y,) = ingot.run(model, {"past": token[:, :, :0], "token": token})
    np.testing.assert_array_equal(y, token, strict=True)
