"""Times 30 s of sound to 100 tokens, by the wall clock, on a model of whisper-base's shape."""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers

import ingot

RATE = 16_000
END, START, ENGLISH, TRANSLATE, TRANSCRIBE, NO_TIMESTAMPS = 50257, 50258, 50259, 50358, 50359, 50363


def save_model(folder: Path) -> None:
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    halves = {f"{half}_{key}": x for half in ("encoder", "decoder") for key, x in sizes.items()}
    config = transformers.AutoConfig.for_model("whisper", d_model=512, **halves)
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config)
    model.half().save_pretrained(folder)
    generation = {
        "decoder_start_token_id": START,
        "eos_token_id": END,
        "no_timestamps_token_id": NO_TIMESTAMPS,
        "lang_to_id": {"<|en|>": ENGLISH},
        "task_to_id": {"translate": TRANSLATE, "transcribe": TRANSCRIBE},
    }
    (folder / "generation_config.json").write_text(json.dumps(generation))
    words = tokenizers.models.BPE({f"w{i}": i for i in range(END)}, [])
    tokenizers.Tokenizer(words).save(str(folder / "tokenizer.json"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", help="use the kernels of this architecture")
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder))
        transcriber = ingot.speech.Transcriber(folder, target=parser.parse_args().target)
    sound = np.random.default_rng(0).normal(0, 0.1, 30 * RATE).astype(np.float32)
    times = []
    for _ in range(100):  # Kernels are specialized during the first ones.
        start = time.perf_counter()
        transcriber.transcribe_samples(
            sound, RATE, timestamps=False, max_tokens=100, ignore_end=True
        )
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps({"median_ms": statistics.median(times[-15:])}))


if __name__ == "__main__":
    main()
