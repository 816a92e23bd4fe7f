"""Ranks sentences by how near their meaning is to a query's, with MiniLM and NumPy.

pip install 'tokenizers<1'
python search_sentences.py $(scripts/fetch-minilm) QUERY SENTENCE...
"""

import sys
from pathlib import Path

import numpy as np
from tokenizers import BertWordPieceTokenizer

import ingot

folder, texts = Path(sys.argv[1]), sys.argv[2:]
model = ingot.load(ingot.build(folder / "model.onnx"))

tokenizer = BertWordPieceTokenizer(str(folder / "vocab.txt"))
tokenizer.enable_padding()
tokenizer.enable_truncation(512)
batch = tokenizer.encode_batch(texts)
ids = np.array([text.ids for text in batch], np.int64)
mask = np.array([text.attention_mask for text in batch], np.int64)
outputs = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))

# A sentence's meaning is the direction of the sum of its words'.
meanings = (outputs["last_hidden_state"] * mask[..., None]).sum(axis=1)
meanings /= np.linalg.norm(meanings, axis=1, keepdims=True)
for score, sentence in sorted(
    zip(meanings[1:] @ meanings[0], texts[1:], strict=True), reverse=True
):
    print(f"{score:6.3f}  {sentence}")
