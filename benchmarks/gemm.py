"""Times one large product: in fp16 beside cuBLAS, on the same numbers, and in INT8 and FP8."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from common import INGOT, columns_of, report_of, worst_error
from peers import captured, median_ms

SIZE = 4096
REST_S = 2  # A hot GPU slows down, by a tenth within a second of this work.
SCALE = 2**-5
TYPES = {
    "fp16": (torch.float16, onnx.TensorProto.FLOAT16),
    "INT8": (torch.int8, onnx.TensorProto.INT8),
    "FP8": (torch.float8_e4m3fn, onnx.TensorProto.FLOAT8E4M3FN),
}


def write_case(folder: Path, name: str, x: torch.Tensor, w: torch.Tensor) -> None:
    """The input and the weight are of the named type, and the result is fp16."""
    dtype, code = TYPES[name]
    scale = 1 if name == "fp16" else SCALE
    x, w = ((t / scale).clamp(-127, 127).to(dtype) for t in (x, w))
    tensors = [
        onnx.helper.make_tensor(
            key, code, t.shape, t.view(torch.uint8).cpu().numpy().tobytes(), True
        )
        for key, t in (("x", x), ("w", w))
    ]
    nodes = "y = MatMul(x, w)"
    if name != "fp16":
        nodes = "a = DequantizeLinear(x, s)  b = DequantizeLinear(w, s)  y = MatMul(a, b)"
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]>
        g ({onnx.TensorProto.DataType.Name(code).lower()}[{SIZE}, {SIZE}] x) => (float16[] y)
        {{ {nodes} }}"""
    )
    model.graph.initializer.extend(
        [tensors[1], onnx.numpy_helper.from_array(np.array(scale, "f2"), "s")]
    )
    onnx.save(model, folder / "model.onnx")
    onnx.save_tensor(tensors[0], folder / "x.pb")
    (folder / "expected").mkdir(exist_ok=True)
    np.save(folder / "expected/y.npy", (x.double() @ w.double() * scale**2).float().cpu().numpy())


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="*", default=[], metavar="sm_86", help="older ones too")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()

    columns: dict[str, list[str]] = {"this GPU": [], **columns_of(arguments.targets)}
    torch.manual_seed(0)
    x, w = torch.randn(2, SIZE, SIZE).half().cuda()
    by_rows = w.T.contiguous()
    graph = captured(lambda: x @ by_rows.T)
    time.sleep(REST_S)
    print(f"cuBLAS, fp16: {2 * SIZE**3 / median_ms(graph.replay) / 1e9:.0f} TFLOP/s")
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        for name in TYPES:
            write_case(folder, name, x, w)
            for column, options in columns.items():
                flags = [folder / "model.onnx", f"--input=x={folder}/x.pb", "--json", *options]
                report_of(arguments.ingot, "run", *flags, "--output-dir", folder / "actual")
                error = worst_error(folder / "actual", folder / "expected")
                time.sleep(REST_S)
                report = report_of(arguments.ingot, "bench", *flags)
                rate = 2 * SIZE**3 / report["median_ms"] / 1e9
                print(f"Ingot, {name}, {column}: {rate:.0f} TFLOP/s, error {error:.2g}")


if __name__ == "__main__":
    main()
