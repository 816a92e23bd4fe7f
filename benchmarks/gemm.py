"""Times one large fp16 product beside cuBLAS, on the same numbers."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from common import INGOT, report_of
from peers import captured, median_ms

SIZE = 4096
REST_S = 2  # A hot GPU slows down, by a tenth within a second of this work.


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="*", default=[], metavar="sm_86", help="older ones too")
    parser.add_argument("--ingot", type=Path, default=INGOT)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    layer = torch.nn.Linear(SIZE, SIZE, bias=False).half().cuda().eval()
    x = torch.randn(SIZE, SIZE).half().cuda()
    graph = captured(lambda: layer(x))
    time.sleep(REST_S)
    times = {"cuBLAS": median_ms(graph)}
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model.onnx"
        torch.onnx.export(layer, (x,), model, input_names=["x"], dynamo=False)
        np.save(f"{folder}/x.npy", x.cpu().numpy())
        for flags in [[], *([f"--target={target}"] for target in arguments.targets)]:
            time.sleep(REST_S)
            report = report_of(
                arguments.ingot, "bench", model, "--input-dir", folder, "--json", *flags
            )
            times[f"Ingot, {report['target']}"] = report["median_ms"]
    for name, ms in times.items():
        print(f"{name}: {2 * SIZE**3 / ms / 1e9:.0f} TFLOP/s")


if __name__ == "__main__":
    main()
