"""GGUF files and quantized folders keep their values, and stay packed."""

import gguf
import numpy as np
import pytest
import torch
from checkpoints import as_gguf, edit, edit_weights, error_of, lora, seeded

import ingot

PLAIN = {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}
WIDE = PLAIN | {
    "hidden_size": 256,
    "intermediate_size": 256,
    "head_dim": 64,
    "num_hidden_layers": 1,
    "vocab_size": 128,
    "initializer_range": 0.05,
}
# Where each type's float16 scales lie in a block.
SCALES = {
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q8_0": [0],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "IQ4_NL": [0],
    "IQ4_XS": [0],
    "MXFP4": [],
}


def slow_but(quick, names):
    return [x if x in quick else pytest.param(x, marks=pytest.mark.slow) for x in names]


def random_blocks(name, shape, random):
    """Any bytes, with scales that make the values about as large as a model's."""
    kind = gguf.GGMLQuantizationType[name]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(256, size=(np.prod(shape) // elements, size), dtype=np.uint8)

    def scale_by(factor):
        for place in SCALES[name]:
            scales = (random.uniform(-1, 1, (len(blocks), 1)) * factor).astype(np.float16)
            blocks[:, place : place + 2] = scales.view(np.uint8)
        return gguf.dequantize(blocks, kind)

    if name == "MXFP4":
        blocks[:, 0] = 119 + blocks[:, 0] % 4
    values = scale_by(0.05 / scale_by(1).std())
    return blocks.reshape(shape[0], -1), kind, values.reshape(shape)


@pytest.mark.parametrize("name", SCALES)
def test_blocks_decode_to_the_bits_of_the_gguf_package(name, device):
    blocks, _, expected = random_blocks(name, (24, 512), np.random.default_rng(1))
    builder = ingot.Builder()
    codes = builder.input("codes", "uint8", [blocks.size])
    builder.output(
        "y", builder.add("DequantizePacked", codes, format=f"gguf:{name.lower()}", shape=[24, 512])
    )
    actual = ingot.load(builder.build(), device=device)(blocks.ravel())["y"]
    np.testing.assert_array_equal(actual.view(np.uint32), expected.view(np.uint32))


def device_bytes(engine, device):
    llm = ingot.llm.Llm(ingot.load(engine, device=device))
    text = llm.conversation()
    text.add_tokens([1, 2])
    text.reply(max_tokens=2)
    return llm.describe()["weight_bytes"]


@pytest.mark.parametrize("name", slow_but(["Q4_K"], SCALES))
def test_a_file_of_blocks_gives_their_logits_and_stays_packed(name, device, tmp_path):
    model, random = seeded("llama", tmp_path, **WIDE), np.random.default_rng(2)

    def encode(_, matrix):
        blocks, kind, matrix[:] = random_blocks(name, matrix.shape, random)
        return blocks, kind

    path = as_gguf(model, tmp_path / "model.gguf", encode)
    engine = ingot.llm.build(path)
    assert error_of(engine, model, device, 20, 22) < 3e-3
    assert device_bytes(engine, device) < 1.15 * path.stat().st_size


@pytest.mark.parametrize("family", slow_but(["qwen3"], ["llama", "qwen3"]))
def test_a_file_in_parts_is_read_from_any(family, tmp_path):
    model = seeded(family, tmp_path, **PLAIN, use_sliding_window=False)
    as_gguf(model, tmp_path / "model.gguf", split_max_tensors=8)
    parts = sorted(tmp_path.glob("*.gguf"))
    assert len(parts) > 2 and error_of(ingot.llm.build(parts[1]), model) < 1e-4
    parts[2].unlink()
    with pytest.raises(ingot.FileError, match=parts[2].name):
        ingot.llm.build(parts[0])


def words(codes, order=range(8)):
    """Eight numbers of four bits in each, along the last axis."""
    groups = codes.reshape(*codes.shape[:-1], -1, 8)[..., list(order)].astype(np.uint32)
    return torch.tensor(
        (groups << np.arange(0, 32, 4, np.uint32)).sum(-1, np.uint32).view(np.int32)
    )


def integers(random, rows, columns):
    zeros = random.integers(6, 10, (rows, columns // 64))
    return (
        random.integers(16, size=(rows, columns)),
        zeros,
        random.uniform(0.005, 0.015, zeros.shape).astype(np.float16),
    )


def awq(random, rows, columns):
    codes, zeros, scales = integers(random, rows, columns)
    order = [0, 2, 4, 6, 1, 3, 5, 7]
    parts = {
        "qweight": words(codes.T, order),
        "qzeros": words(zeros.T, order),
        "scales": torch.tensor(scales.T),
    }
    return parts, (codes - zeros.repeat(64, 1)) * scales.repeat(64, 1)


def gptq(random, rows, columns):
    codes, zeros, scales = integers(random, rows, columns)
    groups = random.permutation(columns) // 64
    parts = {
        "qweight": words(codes).T,
        "qzeros": words(zeros.T - 1),
        "scales": torch.tensor(scales.T),
        "g_idx": torch.tensor(groups, dtype=torch.int32),
    }
    return parts, (codes - zeros[:, groups]) * scales[:, groups]


def fp8(random, rows, columns):
    codes = torch.tensor(random.normal(0, 50, (rows, columns))).to(torch.float8_e4m3fn)
    scales = random.uniform(5e-4, 2e-3, (rows // 128, columns // 128)).astype(np.float32)
    return {
        "weight": codes,
        "weight_scale_inv": torch.tensor(scales),
    }, codes.float().numpy() * np.kron(scales, np.ones((128, 128)))


def nvfp4(random, rows, columns):
    codes = random.integers(16, size=(rows, columns), dtype=np.uint8)
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes % 8] * np.where(codes < 8, 1, -1)
    scales = torch.tensor(random.uniform(1, 3, (rows, columns // 16))).to(torch.float8_e4m3fn)
    parts = {
        "weight": torch.tensor(codes[:, ::2] | codes[:, 1::2] << 4),
        "weight_scale": scales,
        "weight_scale_2": torch.tensor(0.01),
    }
    return parts, sizes * scales.float().numpy().repeat(16, 1) * 0.01


SCHEMES = {
    "awq": (awq, {"quant_method": "awq", "bits": 4, "group_size": 64}, 4.5),
    "gptq": (gptq, {"quant_method": "gptq", "bits": 4, "desc_act": True}, 4.5),
    "fp8": (fp8, {"quant_method": "fp8", "weight_block_size": [128, 128]}, 8.5),
    "nvfp4": (nvfp4, {"quant_method": "modelopt"}, 4.5),
}


@pytest.mark.parametrize("scheme", slow_but(["gptq"], SCHEMES))
def test_a_quantized_folder_gives_its_logits_and_stays_packed(scheme, device, tmp_path):
    model, random = seeded("llama", tmp_path, **WIDE), np.random.default_rng(3)
    encode, settings, bits = SCHEMES[scheme]
    matrices = {name: x for name, x in model.named_parameters() if "_proj" in name}

    def quantize(weights):
        for name, matrix in matrices.items():
            parts, matrix.numpy()[:] = encode(random, *weights.pop(name).shape)
            weights |= {name.removesuffix("weight") + key: x for key, x in parts.items()}

    edit_weights(tmp_path, quantize)
    edit(tmp_path / "config.json", quantization_config=settings)
    engine = ingot.llm.build(tmp_path, "float16")
    assert error_of(engine, model, device, 20, 22) < 3e-3
    packed = sum(x.numel() for x in matrices.values()) * bits / 8
    assert device_bytes(engine, device) < 1.2 * packed + 2 * 128 * 256 * 2


def test_an_adapter_applies_at_the_build_or_by_a_refit(tmp_path):
    model = seeded("llama", tmp_path)
    plain = ingot.llm.build(tmp_path)
    lora(model, tmp_path / "lora")()
    assert error_of(plain, model) > 0.1
    assert error_of(ingot.llm.build(tmp_path, lora=tmp_path / "lora"), model) < 1e-4
    assert error_of(ingot.llm.adapt(plain, tmp_path / "lora"), model) < 1e-4


@pytest.mark.slow
def test_adapters_of_packed_weights_replace_each_other(device, tmp_path):
    model, random = seeded("llama", tmp_path, **WIDE), np.random.default_rng(4)

    def encode(_, matrix):
        blocks, kind, matrix[:] = random_blocks("Q4_0", matrix.shape, random)
        return blocks, kind

    path = as_gguf(model, tmp_path / "model.gguf", encode)
    first, second = lora(model, tmp_path / "first"), lora(model, tmp_path / "second")
    engine = ingot.llm.build(path, lora=tmp_path / "first")
    first()
    assert error_of(engine, model, device, 20, 22) < 5e-3
    first(-1), second()
    assert error_of(ingot.llm.adapt(engine, tmp_path / "second"), model, device, 20, 22) < 5e-3
    with pytest.raises(ingot.ArgumentError, match="build the engine with it as `lora`"):
        ingot.llm.adapt(ingot.llm.build(path), tmp_path / "first")
