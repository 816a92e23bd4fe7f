"""What a user's Python does with a wheel, in a folder of models and their inputs.

wheel_app.py DEVICE TARGET...
"""

import sys
from pathlib import Path

import numpy as np

import ingot

device, *targets = sys.argv[1:]
runtime = ingot.Runtime(device=device, cache="kernels.sqlite")
for file in sorted(Path().glob("*.onnx")):
    engine = ingot.build(file)
    engine.save(file.with_suffix(".ingot"))
    outputs = runtime.load(engine)(**np.load(file.with_suffix(".npz")))
    np.savez(file.with_suffix(".out.npz"), *outputs.values())
for target in targets:
    ingot.CacheFile("kernels.sqlite").warm(engine, target=target)
