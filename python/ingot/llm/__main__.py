import argparse
import sys

from ..errors import ArgumentError, Error
from . import build

parser = argparse.ArgumentParser("python -m ingot.llm", description="Builds a checkpoint's engine.")
parser.add_argument("checkpoint", help="a folder with config.json and safetensors files")
parser.add_argument("-o", "--output", required=True, metavar="ENGINE")
parser.add_argument("--dtype", default="float16", choices=["float16", "bfloat16", "float32"])
parser.add_argument("--capacity", type=int, help="the most tokens in the caches")
parser.add_argument("--quantize", choices=["int8", "int4"], help="round the matrices")
parser.add_argument("--packed", action="store_true", help="for several texts at once")
arguments = parser.parse_args()
try:
    engine = build(
        arguments.checkpoint,
        dtype=arguments.dtype,
        capacity=arguments.capacity,
        quantize=arguments.quantize,
        packed=arguments.packed,
    )
    engine.save(arguments.output)
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2 if isinstance(error, ArgumentError) else 3)
