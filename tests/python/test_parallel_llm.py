"""Language models on several devices: by tensor parallelism, and by layers."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import ranks as programs
import torch
from checkpoints import SETTINGS, as_gguf, edit, edit_weights, error_of, lora, seeded, talkative
from test_packed_checkpoints import SCHEMES, WIDE, device_bytes, random_blocks, slow_but

import ingot as package

TURNS = ["--prompt=Grüß dich!", "--prompt=Why?", "--max-tokens=12", "--no-tf32"]


def on_two_ranks(team, engine, reference):
    """Gives the error of the logits, and the bytes of a rank's weights."""
    engine.save(team.folder / "engine")
    tokens = torch.randint(99, [33]).tolist()
    ((rows, size),), ((others, _),) = team(2, programs.logits_of_each, ["engine"], tokens, 30)
    np.testing.assert_array_equal(rows, others)
    expected = np.array(
        [reference(torch.tensor([tokens[:n]])).logits[0, -1] for n in range(30, 34)]
    )
    return np.linalg.norm(rows - expected) / np.linalg.norm(expected), size


def tokens_in(report):
    return [turn["tokens"] for turn in report["turns"]]


@pytest.mark.parametrize("family", slow_but(["gpt_oss"], SETTINGS))
def test_each_family_gives_its_logits_on_two_ranks(family, team):
    model = seeded(family, team.folder / "model")
    engine = package.llm.build(team.folder / "model", ranks=2)
    assert on_two_ranks(team, engine, model)[0] < 1e-4


@pytest.mark.parametrize("name", slow_but([], ["Q4_0", "Q4_K", "Q6_K"]))
def test_a_rank_holds_half_of_the_blocks_and_of_an_adapter(name, team):
    sizes = {"hidden_size": 512, "intermediate_size": 512, "head_dim": 128}
    model, random = seeded("llama", team.folder, **WIDE | sizes), np.random.default_rng(2)

    def encode(_, matrix):
        blocks, kind, matrix[:] = random_blocks(name, matrix.shape, random)
        return blocks, kind

    path = as_gguf(model, team.folder / "model.gguf", encode)
    lora(model, team.folder / "lora")()
    engine = package.llm.build(path, ranks=2, lora=team.folder / "lora")
    error, size = on_two_ranks(team, engine, model)
    whole = device_bytes(package.llm.build(path, lora=team.folder / "lora"), team.device)
    assert error < 5e-3 and size < 0.55 * whole


@pytest.mark.parametrize("scheme", slow_but([], SCHEMES))
def test_a_rank_holds_half_of_a_quantized_folder(scheme, team):
    model, random = seeded("llama", team.folder, **WIDE), np.random.default_rng(3)
    encode, settings, _ = SCHEMES[scheme]

    def quantize(weights):
        for name, matrix in model.named_parameters():
            if "_proj" in name:
                parts, matrix.numpy()[:] = encode(random, *weights.pop(name).shape)
                weights |= {name.removesuffix("weight") + key: x for key, x in parts.items()}

    edit_weights(team.folder, quantize)
    edit(team.folder / "config.json", quantization_config=settings)
    engine = package.llm.build(team.folder, "float16", ranks=2)
    error, size = on_two_ranks(team, engine, model)
    assert error < 3e-3 and size < 0.6 * sum(x["bytes"] for x in engine.describe()["weights"])


def test_a_parallel_llama_gives_the_single_ones_tokens(team, ingot):
    talkative(ingot.folder / "model", hidden_size=128, intermediate_size=256, head_dim=64)
    two = [f"--device={team.device},{team.device}", "--tensor-parallel"]
    ingot("build", "model", "-o", "engine", "--ranks=2")
    for source, rules in [
        ("model", ["--temperature=0"]),
        ("engine", ["--temperature=1", "--seed=5"]),
        ("engine", ["--temperature=0", "--draft=model"]),
    ]:
        single = ingot("chat", "model", *TURNS, *rules, f"--device={team.device}")
        parallel = ingot("chat", source, *TURNS, *rules, *two)
        assert tokens_in(parallel) == tokens_in(single) and parallel["ranks"] == 2
        assert parallel["weight_bytes"] < 0.6 * single["weight_bytes"]
    # With no seed, the ranks would draw apart, and one would hear the end before the other.
    drawn = ingot(
        "chat", "engine", *TURNS[:2], "--max-tokens=200", "--temperature=9", "--stop=e", *two
    )
    assert len(drawn["turns"]) == 2


def test_all_ranks_may_restore_the_file_of_one(team):
    seeded("llama", team.folder / "model")
    package.llm.build(team.folder / "model", ranks=2).save(team.folder / "engine")
    for unbroken, restored in team(2, programs.reply_after_restoring, "engine", [5, 17, 80]):
        assert restored == unbroken and len(restored) == 9


def test_killing_a_rank_ends_the_chat_with_an_error(team, ingot):
    talkative(ingot.folder / "model")
    command = [ingot.program, "chat", "model", "--max-tokens=3", "--tensor-parallel"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    devices = f"--device={team.device},{team.device}"
    with subprocess.Popen([*command, devices], cwd=ingot.folder, bufsize=0, **pipes) as chat:
        chat.stdin.write(b"Hello\n")
        assert chat.stdout.read(1)
        follower = subprocess.check_output(["pgrep", "-P", str(chat.pid)])
        os.kill(int(follower), signal.SIGKILL)
        assert chat.wait(timeout=10) == 4
        assert chat.stderr.read().startswith(b"error: rank 1")
    assert not Path("/proc", follower.decode().strip(), "exe").exists()


def test_refusals_name_the_cure(nccl, ingot, monkeypatch):
    talkative(ingot.folder / "model")
    ingot("build", "model", "-o", "single")
    chat = ["chat", "--prompt=a", "--tensor-parallel"]
    ingot.fails(2, "needs a list of devices", *chat, "model")
    ingot.fails(2, "use a number that divides 2", *chat, "model", "--device=cpu,cpu,cpu")
    ingot.fails(2, "build it with --ranks 2", *chat, "single", "--device=cpu,cpu")
    ingot("build", "model", "-o", "double", "--ranks=2")
    ingot.fails(2, "give --tensor-parallel", "chat", "double", "--prompt=a")
    ingot.fails(3, "there is no 'absent'", *chat, "absent", "--device=cpu,cpu")
    monkeypatch.setenv("INGOT_NCCL", "absent.so")
    ingot.fails(3, "by layers", *chat, "model", "--device=cpu,cpu")


def test_a_llama_that_is_divided_by_layers_gives_the_same_tokens(device, ingot):
    model = talkative(ingot.folder / "model", num_hidden_layers=4)
    single = ingot("chat", "model", *TURNS, "--temperature=0", f"--device={device}")
    divided = ingot("chat", "model", *TURNS, "--temperature=0", f"--device={device},{device}")
    assert tokens_in(divided) == tokens_in(single)
    assert all(0.3 < x["weight_bytes"] / single["weight_bytes"] < 0.7 for x in divided["devices"])
    engine = package.llm.build(ingot.folder / "model")
    assert error_of(engine, model, ",".join([device] * 3), 200, 203) < 1e-4
