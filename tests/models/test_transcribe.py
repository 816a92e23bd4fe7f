"""whisper-tiny, on speech that Piper makes."""

import numpy as np
import onnxruntime
import pytest
import soundfile
import trained
import transformers
from huggingface_hub import snapshot_download
from scipy import signal

SENTENCES = [
    trained.PHONEMES,
    "ðə wˈɛðɚ ɪz vˈɛɹi nˈaɪs tədˈeɪ, sˌoʊ wiː wɪl wˈɔːk tə ðə mˈɑːɹkɪt.",
    "plˈiːz klˈoʊz ðə dˈoːɹ wɛn juː lˈiːv ðə ɹˈuːm.",
    "maɪ bɹˈʌðɚ ɹˈiːdz ɐ nˈuː bˈʊk ˈɛvɹi wˈiːk.",
    "ðə tɹˈeɪn fɹʌm lˈʌndən ɚɹˈaɪvz ɪnðɪ ˈiːvnɪŋ.",
]


def spoken(count):
    """So many sentences, with pauses, and their sample rate."""
    parts = []
    for i in range(count):
        file, inputs, rate = trained.piper(SENTENCES[i * 3 % len(SENTENCES)])
        parts += [onnxruntime.InferenceSession(file).run(None, inputs)[0].ravel(), np.zeros(rate)]
    return np.concatenate(parts), rate


@pytest.mark.parametrize("count", [1, 5, 17])
def test_it_gives_the_text_of_transformers(count, ingot):
    folder = snapshot_download(trained.WHISPER, allow_patterns=["*.json", "model.safetensors"])
    sound, rate = spoken(count)
    sound_16k = signal.resample_poly(sound, 16_000, rate).astype(np.float32)
    assert (len(sound_16k) > 30 * 16_000) == (count == 17)
    processor = transformers.WhisperProcessor.from_pretrained(folder)
    whole = {"truncation": False, "padding": "longest"} if count == 17 else {}
    features = processor(
        sound_16k, sampling_rate=16_000, return_tensors="pt", return_attention_mask=True, **whole
    )
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    tokens = model.generate(**features, return_timestamps=True)
    expected = processor.decode(tokens[0], skip_special_tokens=True).strip()
    assert expected.startswith("The quick brown")

    soundfile.write(ingot.folder / "a.wav", sound_16k, 16_000, "FLOAT")
    soundfile.write(ingot.folder / "b.flac", sound, rate)
    soundfile.write(ingot.folder / "c.mp3", sound, rate, compression_level=0)
    files = ingot("transcribe", folder, "a.wav", "b.flac", "c.mp3", "--no-tf32")["files"]
    assert [(x["language"], x["text"]) for x in files] == [("en", expected)] * 3
