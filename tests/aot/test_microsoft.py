"""The operators that ONNX Runtime's tools write, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper
from torch.nn import functional as F


def oracle(ingot, file, inputs):
    return onnxruntime.InferenceSession(ingot.folder / file).run(None, inputs)


def test_gelus(agrees, normal):
    x, bias = normal(2, 3, 8) * 3, normal(8)
    agrees("Gelu", [x])
    agrees("BiasGelu", [x, bias])
    agrees("FastGelu", [x, bias])
    agrees("QuickGelu", [x])


def test_norms_of_sums(agrees, normal):
    x, outputs = normal(2, 3, 8), ["y", "", "", "sum"]
    agrees("SkipLayerNormalization", [x, normal(3, 8), normal(8), normal(8), normal(8)], outputs)
    agrees(
        "SkipSimplifiedLayerNormalization", [x, normal(2, 3, 8), normal(8)], outputs, epsilon=0.1
    )


def test_embeddings(agrees, normal):
    ids, mask = np.int32([[4, 1, 0], [2, 2, 3]]), np.int32([[1, 1, 0], [1, 1, 1]])
    tables = [normal(5, 8), normal(6, 8), normal(2, 8), normal(8), normal(8)]
    agrees("EmbedLayerNormalization", [ids, ids % 2, *tables, mask], ["y", "lengths", "sum"])
    agrees(
        "EmbedLayerNormalization",
        [ids, None, *tables[:2], None, *tables[3:], None, ids + 1],
        ["y", "lengths"],
    )


def test_those_that_onnx_runtime_has_only_for_cuda(ingot, save, normal):
    x, skip, scale, bias = normal(2, 3, 5, 8), normal(2, 8), normal(8), normal(8)

    def normalized(x):
        channels_first = torch.tensor(x).permute(0, 3, 1, 2)
        return F.group_norm(channels_first, 2, torch.tensor(scale), torch.tensor(bias)).permute(
            0, 2, 3, 1
        )

    total = x + skip[:, None, None] + bias
    linear, gate = torch.tensor(x[0] + bias).chunk(2, -1)
    filters = normal(4, 3, 2, 8)
    image, weights = (torch.tensor(each).permute(0, 3, 1, 2) for each in (x, filters))
    convolved = F.conv2d(image, weights, torch.tensor(bias[:4]), padding=(1, 0))
    for node, expected in [
        (
            lambda: save("GroupNorm", [x, scale, bias], groups=2, activation=1),
            [F.silu(normalized(x))],
        ),
        (
            lambda: save(
                "SkipGroupNorm", [x, scale, bias, skip, bias], ["y", "sum"], groups=2, activation=0
            ),
            [normalized(total), total],
        ),
        (lambda: save("BiasSplitGelu", [x[0], bias]), [linear * F.gelu(gate)]),
        (lambda: save("BiasAdd", [x[0], bias, x[1]]), [x[0] + bias + x[1]]),
        (
            lambda: save("GemmFastGelu", [x[0], skip.T, bias[:2]]),
            [F.gelu(torch.tensor(x[0] @ skip.T + bias[:2]), approximate="tanh")],
        ),
        (
            lambda: save("BiasSoftmax", [x, x[:, :1, :1]], axis=3, is_inner_broadcast=1),
            [torch.tensor(x + x[:, :1, :1]).softmax(3)],
        ),
        (
            lambda: save("BiasSoftmax", [x, x[0, 0]], axis=3, is_inner_broadcast=0),
            [torch.tensor(x + x[0, 0]).softmax(3)],
        ),
        (
            lambda: save("NhwcConv", [x, filters, bias[:4]], pads=[1, 0, 1, 0]),
            [convolved.permute(0, 2, 3, 1)],
        ),
    ]:
        ingot.gives(*node(), *map(np.asarray, expected), tolerance=1e-5)


def test_fused_products(agrees, normal):
    operands = [normal(2, 3, 6, 6), normal(4, 3, 3, 3), normal(4), normal(2, 4, 3, 3)]
    for name, parameters in [
        ("Clip", [-1.0, 2.0]),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.1, 0.4]),
    ]:
        agrees(
            "FusedConv",
            operands,
            strides=[2, 2],
            pads=[1] * 4,
            activation=name,
            activation_params=parameters,
        )
    agrees(
        "FusedGemm",
        [normal(3, 5), normal(4, 5), normal(4)],
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.2,
    )
    agrees("FusedMatMul", [normal(2, 5, 3), normal(4, 5)], transA=1, transB=1, alpha=0.5)
    agrees(
        "FusedMatMul", [normal(3, 2, 5), normal(4, 2, 5)], transBatchA=1, transBatchB=1, transB=1
    )


def test_those_that_became_standard(agrees, normal):
    agrees("GridSample", [normal(2, 3, 4, 5), normal(2, 3, 3, 2)], mode="bilinear", align_corners=1)
    agrees("Trilu", [normal(2, 4, 5), np.int64(1)], upper=0)
    agrees("TransposeMatMul", [normal(2, 5, 3), normal(5, 4)], transA=1, alpha=0.5)


@pytest.mark.parametrize("looks_ahead", [False, True])
def test_bias_by_distance(ingot, save, normal, looks_ahead):
    """ONNX Runtime has it only for CUDA. The buckets are those of T5's paper."""
    table, lead = normal(32, 3), np.arange(150) - np.arange(140)[:, None]
    count, distance = (16, abs(lead)) if looks_ahead else (32, np.maximum(-lead, 0))
    exact = count // 2
    far = exact + exact * np.log2(np.maximum(distance, 1) / exact) / np.log2(128 / exact)
    bucket = np.where(distance < exact, distance, np.minimum(np.int64(far), count - 1))
    expected = table[bucket + count * (looks_ahead & (lead > 0))].transpose(2, 0, 1)[None]
    model = f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    g (int64 q, int64 k) => (float y) {{
        y = com.microsoft.RelativePositionBias<max_distance = 128,
            is_bidirectional = {looks_ahead:d}>(table, q, k) }}"""
    file = ingot.save(model, table=table.T.reshape(32, 3))
    ingot.gives(file, {"q": np.int64(140), "k": np.int64(150)}, expected)


def test_a_layout_for_one_processor_is_refused(ingot, save, normal):
    file, _ = save("ReorderInput", [normal(1, 8, 2, 2)], domain="com.microsoft.nchwc")
    ingot.fails(3, "save it at the level ORT_ENABLE_EXTENDED", "build", file, "-o", "engine")


def test_rotations(agrees, normal):
    tables, places = [normal(9, 4), normal(9, 4)], np.int64([[0, 5, 2], [8, 1, 1]])
    agrees("RotaryEmbedding", [normal(2, 3, 16), places, *tables])
    agrees("RotaryEmbedding", [normal(2, 2, 3, 8), np.int64([4]), *tables], interleaved=1)
    agrees(
        "RotaryEmbedding", [normal(2, 3, 32), places, *tables], num_heads=2, rotary_embedding_dim=8
    )


def test_attention_with_its_projection(agrees, normal):
    layer = [normal(2, 3, 8), normal(8, 24), normal(24)]
    agrees("Attention", [*layer, np.int32([2, 3])], num_heads=2)
    agrees(
        "Attention",
        [*layer, np.int32([[0, 1, 1], [1, 0, 1]]), None, normal(1, 2, 3, 3)],
        num_heads=2,
        scale=0.1,
    )
    agrees(
        "Attention",
        [*layer, None, normal(2, 2, 2, 4, 4)],
        ["y", "present"],
        num_heads=2,
        unidirectional=1,
    )
    agrees("Attention", layer, num_heads=2, qkv_hidden_sizes=[4, 4, 16])


def test_attention_by_heads(agrees, normal):
    q, k, v = normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 12)
    agrees(
        "MultiHeadAttention",
        [q, k, v, normal(28), np.int32([[1, 1, 1, 0, 0], [1] * 5]), normal(2, 1, 3, 5)],
        num_heads=2,
    )
    agrees("MultiHeadAttention", [q, normal(2, 2, 5, 4), normal(2, 2, 5, 4)], num_heads=2)
    past = [None, None, None, normal(2, 2, 4, 4), normal(2, 2, 4, 4)]
    agrees(
        "MultiHeadAttention",
        [q, normal(2, 3, 8), normal(2, 3, 8), *past],
        ["y", "k", "v"],
        num_heads=2,
        unidirectional=1,
    )


def test_packed_heads_are_as_separate_ones(ingot, save, normal):
    packed = normal(2, 3, 2, 3, 4)
    q, k, v = (packed[:, :, :, i].reshape(2, 3, 8) for i in range(3))
    expected = oracle(ingot, *save("MultiHeadAttention", [q, k, v], num_heads=2))
    for operands in ([packed], [q, packed[:, :, :, 1:]]):
        ingot.gives(*save("MultiHeadAttention", operands, num_heads=2), *expected, tolerance=1e-5)


GROUPS = {"num_heads": 4, "kv_num_heads": 2}


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"local_window_size": 2, "softcap": 1.5, "scale": 0.3},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"smooth_softmax": 1},
    ],
)
def test_attention_in_groups(agrees, normal, attributes):
    tables = [normal(9, 8), normal(9, 8)] if "do_rotary" in attributes else []
    for batch, count, room, ends in [
        (2, 4, 0, [4, 4]),
        (2, 1, 5, [6, 3]),
        (2, 1, 8, [2, 5]),
        (1, 3, 2, [5]),
    ]:
        heads = [normal(batch, count, 16 * n) for n in (4, 2, 2)]
        rest = [*normal(2, batch, 2, room, 16), np.int32(ends) - 1, np.int32(max(ends)), *tables]
        agrees("GroupQueryAttention", [*heads, *rest], ["y", "k", "v"], **GROUPS, **attributes)


def test_attention_in_groups_with_packed_heads_a_bias_and_sinks(agrees, normal):
    cache = [*normal(2, 2, 2, 3, 8), np.int32([3, 2]), np.int32(4)]
    operands = [
        normal(2, 1, 64),
        None,
        None,
        *cache,
        None,
        None,
        None,
        normal(2, 1, 1, 4),
        normal(4),
    ]
    agrees("GroupQueryAttention", operands, ["y", "k", "v"], **GROUPS)


@pytest.mark.parametrize(
    ("count", "capacity", "ends"),
    [(2, 3, [2]), (7, 3, [7]), (4, 5, [11]), (1, 5, [3, 6, 9, 10])],
)
def test_a_cache_that_slides(ingot, save, normal, count, capacity, ends):
    batch, window = len(ends), 3
    cache = [*normal(2, batch, 2, capacity, 16), np.int32(ends) - 1, np.int32(max(ends))]
    rest = [normal(12, 8), normal(12, 8), None, normal(batch, 1, count, max(ends))]
    file, inputs = save(
        "GroupQueryAttention",
        [normal(batch, count, 128), None, None, *cache, *rest],
        ["y", "k", "v"],
        **GROUPS,
        do_rotary=1,
        local_window_size=window,
        sliding_window_cache=1,
    )
    (y, *ours), (expected, *theirs) = (
        ingot.run(file, inputs, "--no-tf32"),
        oracle(ingot, file, inputs),
    )
    np.testing.assert_allclose(y, expected, atol=2e-5, strict=True)
    for i, end in enumerate(ends):
        held = end if end <= capacity else window + (end - window) % (capacity - window + 1)
        for a, b in zip(ours, theirs, strict=True):
            assert a.shape == b.shape
            np.testing.assert_allclose(a[i, :, :held], b[i, :, :held], atol=2e-5)


def test_padded_chunks_of_a_prompt(ingot, save, normal):
    ends, counts = np.int32([5, 3]), np.int32([3, 1])
    cache = [*normal(2, 2, 2, 8, 16), ends - 1, np.int32(8)]
    operands = [normal(2, 3, 128), None, None, *cache, *[None] * 9, counts]
    file, inputs = save("GroupQueryAttention", operands, ["y", "k", "v"], **GROUPS)
    (y, k, _), (expected, keys, _) = (
        ingot.run(file, inputs, "--no-tf32"),
        oracle(ingot, file, inputs),
    )
    for i, (end, count) in enumerate(zip(ends, counts, strict=True)):
        np.testing.assert_allclose(y[i, :count], expected[i, :count], atol=2e-5)
        np.testing.assert_array_equal(k[i, :, :end], keys[i, :, :end])


def test_normalized_queries_and_keys_are_as_if_given_so(ingot, save, normal):
    """ONNX Runtime does this only on a GPU."""
    q, k, v, gains = normal(1, 3, 64), normal(1, 3, 32), normal(1, 3, 32), normal(2, 16)
    rest = [v, *normal(2, 1, 2, 2, 16), np.int32([4]), np.int32(5), normal(9, 8), normal(9, 8)]
    heads = [x.reshape(1, 3, -1, 16) for x in (q, k)]
    normalized = [
        (x / np.sqrt((x * x).mean(3, keepdims=True) + np.float32(0.1)) * gain).reshape(1, 3, -1)
        for x, gain in zip(heads, gains, strict=True)
    ]
    node = {"outputs": ["y", "k", "v"], "do_rotary": 1, **GROUPS}
    expected = oracle(ingot, *save("GroupQueryAttention", [*normalized, *rest], **node))
    operands = [q, k, *rest, *[None] * 5, *gains]
    fused = save("GroupQueryAttention", operands, qk_norm_epsilon=0.1, **node)
    ingot.gives(*fused, *expected, tolerance=2e-5)


@pytest.mark.parametrize(("last", "longest"), [(-2, 4), (4, 4), (8, 9)])
def test_a_senseless_length_fails(ingot, save, normal, last, longest):
    operands = [
        normal(1, 1, 64),
        None,
        None,
        *normal(2, 1, 2, 3, 8),
        np.int32([last]),
        np.int32(longest),
    ]
    file, inputs = save("GroupQueryAttention", operands, ["y", "k", "v"], **GROUPS)
    ingot.fails(2, "out of range", "run", file, *list(ingot.input_flags(inputs)))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_packed_products(agrees, normal, random, bits):
    layer = [
        normal(2, 3, 40),
        random.integers(256, size=(5, 3, 2 * bits), dtype=np.uint8),
        normal(5, 3),
    ]
    sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
    agrees("MatMulNBits", [*layer, None, None, normal(5)], **sizes)
    agrees(
        "MatMulNBits",
        [*layer, random.integers(256, size=(5, -(-3 * bits // 8)), dtype=np.uint8)],
        **sizes,
    )
    if bits == 4:
        agrees("MatMulNBits", [*layer, normal(5, 3) + 8], **sizes)
        groups = np.int32(random.permutation(48) // 16)
        agrees("MatMulNBits", [normal(3, 48), *layer[1:], None, groups], **sizes | {"K": 48})


@pytest.mark.parametrize("kind", [0, 1])
def test_bits_and_bytes(agrees, normal, random, kind):
    layer = [normal(2, 3, 21), random.integers(256, size=53, dtype=np.uint8), normal(7)]
    agrees("MatMulBnb4", layer, K=21, N=5, block_size=16, quant_type=kind)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"block_size": 0}, "block_size"),
        ({"block_size": 32}, "120 packed bytes"),
        ({"bits": 3}, "2, 4 or 8"),
        ({"bits": 2, "K": 96}, "15 scales"),
    ],
)
def test_malformed_blocks_are_refused(ingot, save, normal, change, words):
    layer = [normal(3, 48), np.zeros((5, 3, 8), np.uint8), normal(5, 3)]
    file, _ = save("MatMulNBits", layer, **{"K": 48, "N": 5, "block_size": 16, **change})
    ingot.fails(3, words, "build", file, "-o", "engine")


def test_packed_tables(agrees, normal, random):
    ids, table = np.int64([[5, 0], [-1, 2]]), random.integers(256, size=(6, 24), dtype=np.uint8)
    agrees("GatherBlockQuantized", [table, ids, normal(6, 3)], block_size=16)
    agrees("GatherBlockQuantized", [table, ids, normal(6, 2), table[:, :2]], block_size=16, bits=8)
    nibbles = helper.make_tensor("", TensorProto.INT4, [20, 6], random.integers(-8, 8, 120))
    for axis in (0, 1):
        agrees(
            "GatherBlockQuantized",
            [nibbles, ids, normal(2, 6)],
            block_size=16,
            quantize_axis=0,
            gather_axis=axis,
        )


SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "swiglu_limit": 2.0,
    "activation_alpha": 1.7,
    "activation_beta": 1.0,
}


@pytest.mark.parametrize(
    "attributes",
    [
        {"activation_type": "gelu"},
        {"activation_type": "silu", "normalize_routing_weights": 1},
        SWIGLU,
    ],
)
def test_experts(agrees, normal, attributes):
    inner = 24 if attributes is SWIGLU else 12
    layers = [normal(4, inner, 8) / 2, normal(4, inner), normal(4, 8, 12), normal(4, 8)]
    agrees("MoE", [normal(2, 3, 8), normal(6, 4), *layers], k=2, **attributes)


def test_packed_experts(agrees, normal, random):
    def layer(rows):
        codes = random.integers(256, size=(4, rows, 16), dtype=np.uint8)
        return [codes, normal(4, rows) / 16, normal(4, rows)]

    operands = [normal(5, 32), normal(5, 4), *layer(64), *layer(32)]
    agrees("QMoE", operands, k=2, normalize_routing_weights=1, **SWIGLU)


def test_packed_experts_are_as_expanded_ones(ingot, save, normal, random):
    """On the CPU, ONNX Runtime's QMoE always normalizes, and with these blocks is off by 0.3%."""
    codes = [random.integers(256, size=(4, rows, 32), dtype=np.uint8) for rows in (64, 32)]
    zeros = [x[..., :2] for x in codes]
    scales = [normal(*x.shape) / 256 for x in zeros]
    first, second = (
        (np.float32(x) - zero.repeat(16, 2)) * scale.repeat(16, 2)
        for x, zero, scale in zip(codes, zeros, scales, strict=True)
    )
    tokens = [normal(5, 32), normal(5, 4)]
    expected = oracle(ingot, *save("MoE", [*tokens, first, None, second], k=2, **SWIGLU))
    operands = [*tokens, codes[0], scales[0], None, codes[1], scales[1], *[None] * 4, *zeros]
    packed = save("QMoE", operands, k=2, expert_weight_bits=8, block_size=16, **SWIGLU)
    ingot.gives(*packed, *expected, tolerance=2e-5)


def test_minilm_as_onnx_runtime_optimizes_it(ingot, minilm, random):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(ingot.folder / "fused.onnx")
    onnxruntime.InferenceSession(minilm / "model.onnx", options)
    assert b"com.microsoft" in (ingot.folder / "fused.onnx").read_bytes()
    ids = random.integers(30522, size=(2, 9))
    ingot.agrees(
        "fused.onnx",
        {"input_ids": ids, "attention_mask": np.int64(ids > 5000), "token_type_ids": ids % 2},
    )
