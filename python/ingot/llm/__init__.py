"""Language models from Hugging Face checkpoints, with no ONNX step and no PyTorch.

    model = ingot.load(ingot.llm.build("SmolLM2-135M-Instruct"))
    for token in ingot.llm.generate(model, prompt_ids): ...

docs/llm.md describes the engine's inputs, for apps in other languages.
"""

from ._families import build
from ._generation import generate, generate_many

__all__ = ["build", "generate", "generate_many"]
