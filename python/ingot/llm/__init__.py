"""Language models from Hugging Face folders and GGUF files, with no ONNX step and no PyTorch.

    chat = ingot.llm.Llm("SmolLM2-135M-Instruct").conversation()
    chat.add("user", "What is an ingot?")
    print(chat.reply())

docs/llm.md has the options and the reports.
"""

from ._building import adapt, build
from ._chat import Conversation, Llm, Piece, Tokenizer
from ._generation import generate, generate_many

__all__ = [
    "Conversation",
    "Llm",
    "Piece",
    "Tokenizer",
    "adapt",
    "build",
    "generate",
    "generate_many",
]
