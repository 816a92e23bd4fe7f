"""`ingot chat`, the other commands that take checkpoints, and the sample in C."""

import json
import resource
import struct
import subprocess
import time

import pytest
import transformers
from checkpoints import as_gguf, lora, talkative, theirs

GREEDY = ["--temperature=0", "--max-tokens=8", "--no-tf32"]
PLAIN = {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}


@pytest.fixture
def model(tmp_path):
    model = talkative(tmp_path / "model", **PLAIN)
    as_gguf(model, tmp_path / "model.gguf", tokenizer=tmp_path / "model")
    return model


def test_a_folder_a_gguf_file_and_an_engine_talk_as_transformers_does(model, ingot):
    tokenizer = transformers.AutoTokenizer.from_pretrained(ingot.folder / "model")
    ingot("build", "model.gguf", "-o", "engine")
    for source in ["model", "model.gguf", "engine"]:
        messages, known = [{"role": "system", "content": "Be brief."}], 0
        flags = ["--system=Be brief.", "--prompt=Grüß dich!", "--prompt=Why?", *GREEDY]
        turns = ingot("chat", source, *flags)["turns"]
        for words, turn in zip(["Grüß dich!", "Why?"], turns, strict=True):
            messages.append({"role": "user", "content": words})
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
            assert turn["prompt_tokens"] == prompt and turn["reused"] >= known
            assert turn["tokens"] == theirs(model, prompt, 8)
            assert turn["stop_reason"] == "max_tokens" and turn["tokens_per_s"] > 0
            messages.append({"role": "assistant", "content": turn["text"]})
            known = len(prompt)


def test_lines_of_standard_input_are_turns(model, ingot, root):
    def said(*command, typed):
        return subprocess.check_output(command, cwd=ingot.folder, input=typed.encode()).decode()

    turns = ingot("chat", "model", "--prompt=é", "--prompt=b", "--max-tokens=500")["turns"]
    expected = "".join(turn["text"] + "\n" for turn in turns[: 1 + len(turns[0]["tokens"]) // 600])
    command = [ingot.program, "chat", "model", "--max-tokens=500"]
    assert said(*command, typed="\ufeffé\r\n\r\nb").startswith(expected)
    assert said(root / "build/bin/chat", "model", typed="é\n") == expected


def test_an_adapter_joins_at_the_build_or_by_a_refit(model, ingot):
    ingot("build", "model", "-o", "plain")
    lora(model, ingot.folder / "lora")()
    ingot("build", "model", "-o", "built", "--lora=lora")
    ingot("refit", "plain", "--weights=lora", "-o", "refitted")
    for engine in ["plain", "built", "refitted"]:
        (turn,) = ingot("chat", engine, "--raw", "--prompt=Once", *GREEDY)["turns"]
        assert (turn["tokens"] == theirs(model, turn["prompt_tokens"], 8)) == (engine != "plain")


def test_mistakes_are_named(model, ingot):
    ingot.fails(3, "there is no 'none'", "chat", "none", "--prompt=x")
    ingot.fails(2, "'temperature'", "chat", "model", "--prompt=x", "--temperature=-1")
    ingot.fails(2, "model.gguf", "build", "model.gguf", "-o", "model.gguf")
    ingot("build", ingot.save("g (float[1] x) => (float[1] y) { y = Relu(x) }"), "-o", "other")
    ingot.fails(2, "not a language model", "chat", "other", "--prompt=x")


def test_a_model_that_is_too_large_says_what_would_fit(model, ingot, mock_gpu):
    mock_gpu("MOCK_BYTES", "50000")
    ingot.fails(4, "billion weights", "chat", "model", "--prompt=x", "--device=cuda")


@pytest.mark.slow
def test_a_warmed_cache_has_the_samplers_kernels_too(model, ingot, mock_gpu):
    mock_gpu("MOCK_ARCHITECTURES", "86")
    ingot("build", "model", "-o", "engine", "--dtype=float16")
    ingot("cache", "warm", "engine", "--target=sm_86", "--cache=warmed")
    mock_gpu("INGOT_NVRTC", "none")
    report = ingot("chat", "engine", "--prompt=x", *GREEDY, "--device=cuda", "--cache=warmed")
    assert len(report["turns"]) == 1


def string(text):
    return struct.pack("<Q", len(text)) + text


def header(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def setting(key, old, new):
    entry = string(key) + struct.pack("<I", 4)
    return lambda x: x.replace(entry + struct.pack("<I", old), entry + struct.pack("<I", new))


def in_tokenizer(**changes):
    return lambda x: json.dumps(json.loads(x) | changes).encode()


NESTED = string(b"a") + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 99_999
GROWING = {"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"}
SLOW_SPLIT = {"type": "Split", "pattern": {"Regex": "(a+)+$"}, "behavior": "Isolated"}
HOSTILE = {
    "cut off": ("model.gguf", lambda x: x[: len(x) // 2]),
    "many tensors": ("model.gguf", lambda x: header(1 << 60, 0)),
    "a long key": ("model.gguf", lambda x: header(0, 1) + struct.pack("<Q", 1 << 62)),
    "a long list": (
        "model.gguf",
        lambda x: (
            header(0, 1) + string(b"a") + struct.pack("<IIQ", 9, 0, 1 << 62) + bytes(9_000_000)
        ),
    ),
    "lists in lists": ("model.gguf", lambda x: header(0, 1) + NESTED),
    "many layers": ("model.gguf", setting(b"llama.block_count", 2, 1 << 30)),
    "no heads": ("model.gguf", setting(b"llama.attention.head_count", 4, 0)),
    "deep": ("model/tokenizer.json", lambda x: b"[" * 1_000_000),
    "a far token": ("model/tokenizer.json", lambda x: x.replace(b'"id": 256', b'"id": 2000000000')),
    "growing": (
        "model/tokenizer.json",
        in_tokenizer(normalizer={"type": "Sequence", "normalizers": [GROWING] * 15}),
    ),
    "backtracking": ("model/tokenizer.json", in_tokenizer(pre_tokenizer=SLOW_SPLIT)),
}


@pytest.mark.parametrize(("file", "damage"), HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_file_is_soon_refused_in_little_memory(file, damage, model, ingot):
    path = ingot.folder / file
    path.write_bytes(damage(path.read_bytes()))
    start = time.monotonic()
    result = subprocess.run(
        [ingot.program, "chat", file.split("/")[0], "--device=cpu", "--prompt=" + "a" * 99 + "!"],
        cwd=ingot.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2),
    )
    assert result.returncode == 3 and time.monotonic() - start < 10, result.stderr
    assert "model" in result.stderr or "tokenizer" in result.stderr
