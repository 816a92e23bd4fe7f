"""Speech to text, with a seeded Whisper. tests/models has the trained one."""

import re

import numpy as np
import pytest
import soundfile
import tokenizers
import torch
import transformers

import ingot as package

MARKS = ["endoftext", "startoftranscript", "en", "de", "translate", "transcribe", "notimestamps"]
END, START, ENGLISH, GERMAN, TRANSLATE, TRANSCRIBE, NO_TIMESTAMPS = range(256, 263)
TOKENS = {
    "decoder_start_token_id": START,
    "bos_token_id": END,
    "eos_token_id": END,
    "pad_token_id": END,
}


class Listener:
    def __init__(self, folder):
        torch.manual_seed(0)
        config = transformers.WhisperConfig(
            vocab_size=NO_TIMESTAMPS + 1502,
            d_model=32,
            max_target_positions=24,
            init_std=0.3,
            begin_suppress_tokens=None,
            **TOKENS,
            **{
                f"{half}_{key}": x
                for half in ("encoder", "decoder")
                for key, x in {"layers": 1, "attention_heads": 2, "ffn_dim": 48}.items()
            },
        )
        self.folder = folder
        self.model = transformers.WhisperForConditionalGeneration(config).eval()
        self.model.generation_config = transformers.GenerationConfig(
            **TOKENS,
            is_multilingual=True,
            lang_to_id={"<|en|>": ENGLISH, "<|de|>": GERMAN},
            task_to_id={"translate": TRANSLATE, "transcribe": TRANSCRIBE},
            no_timestamps_token_id=NO_TIMESTAMPS,
            max_initial_timestamp_index=50,
            max_length=24,
            suppress_tokens=list(range(START, NO_TIMESTAMPS)),
            begin_suppress_tokens=[END],
        )
        self.model.save_pretrained(folder)
        alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
        words = tokenizers.Tokenizer(
            tokenizers.models.BPE({x: i for i, x in enumerate(alphabet)}, [])
        )
        words.decoder = tokenizers.decoders.ByteLevel()
        words.add_special_tokens([f"<|{mark}|>" for mark in MARKS])
        words.save(str(folder / "tokenizer.json"))

    def theirs(self, sound, **options):
        """The tokens of its words. Timestamps are forbidden, as they are without them in Ingot."""
        features = transformers.WhisperFeatureExtractor()(
            sound, sampling_rate=16_000, return_tensors="pt"
        )
        forbidden = list(range(START, self.model.config.vocab_size))
        tokens = self.model.generate(features.input_features, suppress_tokens=forbidden, **options)
        return [token for token in tokens[0].tolist() if token < END]


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    return Listener(tmp_path_factory.mktemp("whisper"))


def chirps(seconds, rate=16_000):
    time = np.arange(int(seconds * rate)) / rate
    return (
        0.4 * np.sin(2 * np.pi * (900 * time + 90 * np.sin(7 * time))) * np.sin(2 * time)
    ).astype(np.float32)


def tokens_in(report):
    return [token for segment in report["segments"] for token in segment["tokens"]]


def test_it_gives_the_tokens_of_transformers(listener, device, normal):
    ours = package.speech.Transcriber(listener.folder, device=device, tf32=False)
    sound = chirps(4) + 0.05 * normal(64_000)
    for options in [{}, {"language": "de"}, {"language": "en", "task": "translate"}]:
        expected = listener.theirs(sound, **{"task": "transcribe"} | options)
        report = ours.transcribe_samples(
            sound,
            16_000,
            language=options.get("language"),
            translate="task" in options,
            timestamps=False,
        )
        assert len(expected) > 5 and tokens_in(report) == expected


def test_a_file_of_any_kind_gives_what_its_samples_give(listener, tmp_path):
    ours = package.speech.Transcriber(listener.folder, device="cpu")
    for name, rate, channels in [("a.wav", 8_000, 1), ("b.flac", 44_100, 2), ("c.mp3", 48_000, 2)]:
        sound = chirps(3, rate)
        soundfile.write(tmp_path / name, np.stack([sound, sound / 2][:channels], 1), rate)
        samples = soundfile.read(tmp_path / name, dtype="float32", always_2d=True)[0].mean(1)
        report = ours.transcribe(tmp_path / name, timestamps=False)
        assert report == ours.transcribe_samples(samples, rate, timestamps=False)
        assert report["seconds"] == 3 and report["text"]


def test_the_command_writes_subtitles_for_a_long_recording(listener, ingot):
    soundfile.write(ingot.folder / "long.wav", chirps(70), 16_000)
    ingot("build", listener.folder, "-o", "engine")
    (result,) = ingot("transcribe", "engine", "long.wav", "--language=de", "--srt=long.srt")[
        "files"
    ]
    times = [x[key] for x in result["segments"] for key in ("start", "end")]
    assert result["language"] == "de" and times == sorted(times) and 30 < times[-1] <= 70
    stamps = re.findall(rb"00:(\d\d):(\d\d),(\d{3})", (ingot.folder / "long.srt").read_bytes())
    assert [60 * int(m) + int(s) + int(ms) / 1000 for m, s, ms in stamps] == pytest.approx(times)


def test_mistakes_are_named(listener, ingot):
    soundfile.write(ingot.folder / "a.wav", chirps(1), 16_000)
    soundfile.write(ingot.folder / "nan.wav", np.float32([0, np.nan]), 16_000, "FLOAT")
    soundfile.write(ingot.folder / "empty.wav", np.float32([]), 16_000)
    (ingot.folder / "text.mp3").write_text("No sound.")
    for code, words, *arguments in [
        (3, "no such file", "none.wav"),
        (3, "WAV, FLAC or MP3", "text.mp3", "--srt=out.srt"),
        (3, "NaN", "nan.wav"),
        (2, "one of de, en", "a.wav", "--language=xx"),
        (2, "a.wav", "a.wav", "--srt=a.wav"),
    ]:
        ingot.fails(code, words, "transcribe", listener.folder, *arguments)
    assert ingot("transcribe", listener.folder, "empty.wav")["files"][0]["segments"] == []


def test_running_ahead_of_the_rules_for_timestamps_changes_nothing(listener, device):
    reports = [
        package.speech.Transcriber(listener.folder, device=x, tf32=False).transcribe_samples(
            chirps(40), 16_000
        )
        for x in ("cpu", device)
    ]
    assert reports[0] == reports[1] and len(reports[0]["segments"]) > 1
