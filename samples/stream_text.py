"""Continues a text with a language model, and prints it as it comes.

pip install 'tokenizers<1'
python -m ingot.llm CHECKPOINT -o model.ingot
python stream_text.py model.ingot CHECKPOINT/tokenizer.json PROMPT [TOKENS]
"""

import itertools
import sys

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import ingot

engine, vocabulary, prompt, *limit = sys.argv[1:]
tokenizer = Tokenizer.from_file(vocabulary)
tokenizer.no_padding()  # The file may have kept both from the model's training.
tokenizer.no_truncation()
tokens = ingot.llm.generate(ingot.load(engine), tokenizer.encode(prompt).ids)

print(prompt, end="")
stream = DecodeStream()  # It holds back the tokens of a character that is not whole yet.
for token in itertools.islice(tokens, int(limit[0]) if limit else 100):
    print(stream.step(tokenizer, token) or "", end="", flush=True)
print()
