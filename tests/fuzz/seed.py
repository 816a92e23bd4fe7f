"""Fills FOLDER/READER with good files for the fuzzers to start from."""

import copy
import io
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image

sys.path += [str(Path(__file__).parents[1] / x) for x in ("aot", "python", "../build/python")]
import checkpoints  # noqa: E402
import test_text  # noqa: E402
from node_cases import CASES, model_of  # noqa: E402


def with_dynamic_sizes(model):
    for port in model.graph.input:
        for axis, dimension in enumerate(port.type.tensor_type.shape.dim):
            if axis != 1:
                dimension.dim_param = "n"
    return model


def odd_integer():
    return random.choice([0, 1, -1, 2, 7, -9, 1 << 31, 1 << 40, 1 << 62, (1 << 63) - 1, -1 << 63])


def with_an_oddity(model):
    """A change that keeps the protobuf whole, as changes of single bytes seldom do."""
    graph = (model := copy.deepcopy(model)).graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    part = random.choice([*attributes, *attributes, *graph.initializer, *graph.input, *graph.node])
    if isinstance(part, onnx.AttributeProto) and part.ints:
        part.ints[random.randrange(len(part.ints))] = odd_integer()
    elif isinstance(part, onnx.AttributeProto) and part.type == part.INT:
        part.i = odd_integer()
    elif isinstance(part, onnx.TensorProto):
        values = onnx.numpy_helper.to_array(part).copy()
        if values.size:
            values.flat[random.randrange(values.size)] = np.int64(odd_integer()).astype(
                values.dtype
            )
        part.CopyFrom(onnx.numpy_helper.from_array(values, part.name))
    elif isinstance(part, onnx.ValueInfoProto):
        dimensions = part.type.tensor_type.shape.dim
        if dimensions and random.random() < 0.6:
            random.choice(dimensions).dim_value = odd_integer()
        else:
            del dimensions[random.randint(0, len(dimensions)) :]
    elif isinstance(part, onnx.NodeProto) and part.input:
        part.input[random.randrange(len(part.input))] = random.choice(["", *part.input])
    return model


def tensor_files():
    """Each starts with the byte that picks its reader."""
    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    for array in [pixels, pixels.T.astype(">f4"), np.float16(1)]:
        np.save(file := io.BytesIO(), array)
        yield b"\0" + file.getvalue()
    for code in [1, 7, 9, 10, 11]:
        yield b"\1" + onnx.helper.make_tensor("x", code, [2], [1, 0]).SerializeToString()
    yield b"\1" + onnx.numpy_helper.from_array(pixels).SerializeToString()
    for mode, kind in [("RGB", "png"), ("P", "png"), ("RGB", "jpeg"), ("L", "jpeg")]:
        for progressive in (False, True):
            picture = Image.fromarray(pixels).convert(mode)
            picture.save(file := io.BytesIO(), kind, progressive=progressive)
            yield b"\2" + file.getvalue()
    for save in (np.savez, np.savez_compressed):
        save(file := io.BytesIO(), x=pixels, y=pixels)
        yield b"\3" + file.getvalue()


def add_language_files(folder):
    for place, template in enumerate([checkpoints.CHATML, *test_text.TEMPLATES]):
        (folder / f"template/{place}").write_text(template)
    for make in test_text.KINDS:
        make().save(str(folder / "tokenizer" / make.__name__), pretty=False)
    tiny = {"hidden_size": 4, "intermediate_size": 4, "head_dim": 2, "num_hidden_layers": 1}
    with torch.no_grad():
        model = checkpoints.talkative(folder / "checkpoint", **tiny).requires_grad_(False)
    checkpoints.as_gguf(model, folder / "gguf/llama", tokenizer=folder / "checkpoint")


def main(folder, ingot):
    for reader in (
        "model",
        "engine",
        "tensor",
        "weights",
        "trace",
        "gguf",
        "tokenizer",
        "template",
    ):
        (folder / reader).mkdir(parents=True, exist_ok=True)
    add_language_files(folder)
    for place, contents in enumerate(tensor_files()):
        (folder / f"tensor/{place}").write_bytes(contents)
    for kind, size in {"F16": 8, "BF16": 8, "F32": 16, "F64": 32, "I8": 4}.items():
        header = json.dumps({"w": {"dtype": kind, "shape": [2, 2], "data_offsets": [0, size]}})
        contents = len(header).to_bytes(8, "little") + header.encode() + bytes(size)
        (folder / f"weights/{kind}").write_bytes(contents)
    for log in (Path(__file__).parents[1] / "formats/trace_v1").glob("*.jsonl"):
        (folder / f"trace/stored-{log.stem}").write_bytes(log.read_bytes())
    for place, case in enumerate(CASES):
        model = model_of(case)
        if model.ByteSize() > 2048:
            continue
        path = folder / f"model/{place}.onnx"
        onnx.save(with_dynamic_sizes(model) if place % 2 else model, path)
        command = [ingot, "build", path, "-o", folder / f"engine/{place}"]
        capture = {"INGOT_CAPTURE": str(folder / "trace"), "INGOT_CAPTURE_OPTIONS": "weights=false"}
        subprocess.run(command, capture_output=True, env=capture)
        for variant in range(8):
            onnx.save(with_an_oddity(model), folder / f"model/{place}-{variant}.onnx")


if __name__ == "__main__":
    random.seed(0)
    np.seterr(over="ignore")
    main(Path(sys.argv[1]), sys.argv[2])
