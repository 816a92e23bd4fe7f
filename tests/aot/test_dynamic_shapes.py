"""ONNX's own cases are small and of fixed size. These run one engine at several sizes."""

import numpy as np
import onnx
import onnxruntime
import pytest

SIZES = [{"n": 2, "h": 9, "w": 14}, {"n": 1, "h": 21, "w": 6}]
IMAGE = "float[n, 4, h, w] x"
BYTES = "uint8[n, 4, h, w] x"


def resize(attributes, scales="1, 1, 0.4, 1.5"):
    return (
        IMAGE,
        f"""s = Constant<value = float[4] {{{scales}}}>()
                      y = Resize<{attributes}>(x, "", s)""",
    )


def resize_to(attributes):
    return (
        IMAGE,
        f"""s = Constant<value = int64[2] {{7, 10}}>()
                      y = Resize<axes = [2, 3], {attributes}>(x, "", "", s)""",
    )


def sample(mode, outside, corners):
    return (
        f"{IMAGE}, float[n, w, 5, 2] grid",
        f"""y = GridSample<
        mode = "{mode}", padding_mode = "{outside}", align_corners = {corners}>(x, grid)""",
    )


GRAPHS = {
    "arg_min": (IMAGE, "t = Tanh(x)  y = ArgMin<axis = 2, select_last_index = 1>(t)"),
    "attention_with_past": (
        "float[n, 4, h, 8] q, float[n, 2, h, 8] k, float[n, 2, w, 8] past",
        'y, a, b = Attention<is_causal = 1, softcap = 2.0>(q, k, k, "", past, past)',
    ),
    "center_crop_pad": (
        IMAGE,
        "s = Constant<value_ints = [12, 9]>()  y = CenterCropPad<axes = [2, 3]>(x, s)",
    ),
    "col2im": (
        IMAGE,
        """image = Shape<start = 2>(x)  block = Constant<value_ints = [3, 2]>()
           windows = MaxPool<kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 1, 1]>(x)
           flat = Constant<value_ints = [0, 0, -1]>()  rows = Reshape(windows, flat)
           all = Concat<axis = 1>(rows, rows, rows)
           y = Col2Im<strides = [2, 1], pads = [1, 0, 1, 1]>(all, image, block)""",
    ),
    "conv_integer": (
        f"{BYTES}, uint8[6, 2, 3, 3] filters, uint8 zero",
        "y = ConvInteger<group = 2, pads = [1, 1, 1, 1], strides = [2, 1]>(x, filters, zero, zero)",
    ),
    "deform_conv": (
        f"{IMAGE}, float[6, 2, 3, 3] filters, float[n, 36, h, w] offsets, float[n, 18, h, w] mask",
        """y = DeformConv<group = 2, offset_group = 2, pads = [2, 1, 2, 1], dilations = [2, 1]>(
           x, filters, offsets, "", mask)""",
    ),
    "determinant": ("float[n, h, 5, 5] x", "y = Det(x)"),
    "dynamic_quantization": (
        "float[h, w] x, uint8[w, 7] b, uint8 b_zero",
        "a, scale, zero = DynamicQuantizeLinear(x)  y = MatMulInteger(a, b, zero, b_zero)",
    ),
    "hardmax": (IMAGE, "y = Hardmax<axis = 2>(x)"),
    "local_response": (IMAGE, "y = LRN<size = 3, alpha = 0.5>(x)"),
    "log_sum_exp": (IMAGE, "a = Constant<value_ints = [1, 3]>()  y = ReduceLogSumExp(x, a)"),
    "lp_pool": (IMAGE, "y = LpPool<kernel_shape = [3, 2], strides = [2, 2], p = 3>(x)"),
    "max_pool_places": (
        IMAGE,
        """t = Relu(x)  m, y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1],
                                      storage_order = 1, ceil_mode = 1>(t)""",
    ),
    "max_unpool": (
        IMAGE,
        """m, at = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(x)  s = Shape(x)
           y = MaxUnpool<kernel_shape = [3, 3], strides = [2, 2]>(m, at, s)""",
    ),
    "quantization_in_blocks": (
        "float[h, 10] x, float[h, 3] scale, int8[h, 3] zero",
        """q = QuantizeLinear<block_size = 4>(x, scale, zero)
           y = DequantizeLinear<block_size = 4>(q, scale, zero)""",
    ),
    "reflect_pad": (
        IMAGE,
        'p = Constant<value_ints = [0, 0, 3, -1, 0, 0, 2, 4]>()  y = Pad<mode = "reflect">(x, p)',
    ),
    "resize_cubic": resize('mode = "cubic", cubic_coeff_a = -0.5, exclude_outside = 1'),
    "resize_smoothly": resize('mode = "linear", antialias = 1, exclude_outside = 1'),
    "resize_symmetric": resize(
        'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"'
    ),
    "resize_to_cover": resize_to('mode = "cubic", keep_aspect_ratio_policy = "not_smaller"'),
    "resize_to_fit": resize_to('mode = "linear", keep_aspect_ratio_policy = "not_larger"'),
    "roi_align": (
        f"{IMAGE}, float[h, 2] corner",
        """far = Exp(corner)  end = Add(corner, far)  boxes = Concat<axis = 1>(corner, end)
           count = Shape<end = 1>(corner)  images = ConstantOfShape<value = int64[1] {0}>(count)
           y = RoiAlign<output_height = 3, output_width = 2, sampling_ratio = 2,
                        spatial_scale = 3.0>(x, boxes, images)""",
    ),
    "sample_cubic_mirrored": sample("cubic", "reflection", 0),
    "sample_linear_border": sample("linear", "border", 1),
    "sample_linear_mirrored": sample("linear", "reflection", 1),
    "sample_nearest_zeros": sample("nearest", "zeros", 0),
}


def random_inputs(model, sizes, random):
    for port in model.graph.input:
        tensor = port.type.tensor_type
        shape = [sizes.get(size.dim_param, size.dim_value) for size in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = (
            random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 256, shape)
        )
        yield port.name, np.asarray(values).astype(dtype)


@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_onnx_runtime(ingot, name):
    ports, nodes = GRAPHS[name]
    header = f'<ir_version: 10, opset_import: ["": {23 if "Attention" in nodes else 21}]>'
    model = onnx.parser.parse_model(f"{header} g ({ports}) => (y) {{ {nodes} }}")
    ingot("build", ingot.save(model), "-o", "engine")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    random = np.random.default_rng(0)
    for sizes in SIZES:
        inputs = dict(random_inputs(model, sizes, random))
        (y,) = ingot.run("engine", inputs, "--no-tf32")
        (expected,) = session.run(None, inputs)
        slack = 1e-4 if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(y, expected, rtol=slack, atol=slack, strict=True)
