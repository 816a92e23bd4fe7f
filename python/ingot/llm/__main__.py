import argparse
import sys
from pathlib import Path

from ..errors import ArgumentError, Error
from ..tools import allow_capture
from . import build

parser = argparse.ArgumentParser("python -m ingot.llm", description="Builds a checkpoint's engine.")
parser.add_argument("checkpoint", type=Path, help="a Hugging Face folder or a GGUF file")
parser.add_argument("-o", "--output", required=True, metavar="ENGINE", type=Path)
parser.add_argument(
    "--dtype", choices=["float16", "bfloat16", "float32"], help="by default, the checkpoint's own"
)
parser.add_argument("--capacity", type=int, help="the most tokens in a text")
parser.add_argument(
    "--quantize", choices=["int8", "int4", "fp8", "nvfp4"], help="round the matrices"
)
parser.add_argument("--packed", action="store_true", help="as every engine is")
arguments = parser.parse_args()
try:
    allow_capture()
    kinds = ("*.jinja", "*.json", "*.safetensors")
    files = [arguments.checkpoint, *(x for kind in kinds for x in arguments.checkpoint.glob(kind))]
    files += arguments.checkpoint.parent.glob("*.gguf")
    if arguments.output.exists() and any(
        x.exists() and x.samefile(arguments.output) for x in files
    ):
        raise ArgumentError(f"'{arguments.output}' is part of the checkpoint: name another output")
    engine = build(
        arguments.checkpoint,
        dtype=arguments.dtype,
        capacity=arguments.capacity,
        quantize=arguments.quantize,
    )
    engine.save(arguments.output)
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2 if isinstance(error, ArgumentError) else 3)
