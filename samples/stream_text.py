"""Continues a text with a language model, and prints it as it comes.

python stream_text.py MODEL PROMPT [TOKENS]

MODEL is an engine, a Hugging Face folder or a GGUF file.
"""

import sys

import ingot

model, prompt, *limit = sys.argv[1:]
text = ingot.llm.Llm(model).conversation()
text.add_text(prompt)

print(prompt, end="")
for piece in text.stream(max_tokens=int(limit[0]) if limit else 100):
    print(piece.text, end="", flush=True)
print()
