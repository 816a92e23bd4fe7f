"""Whatever in a checkpoint's folder affects the result is obeyed, or refused by name."""

import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from checkpoints import STRETCHED, edit, edit_weights, seeded, theirs

import ingot

PROMPT = [5, 17, 5, 80, 33, 2, 61, 17]
LINEAR = {"rope_type": "linear", "factor": 4.0}


def ours(folder, dtype="float32"):
    model = ingot.load(ingot.llm.build(folder, dtype, capacity=64), tf32=False)
    return list(itertools.islice(ingot.llm.generate(model, PROMPT), 30))


def reference(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    ends = np.ravel(model.generation_config.eos_token_id)
    return list(itertools.takewhile(lambda token: token not in ends, theirs(model, PROMPT, 30)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        lambda tokens: {"eos_token_id": [tokens[6], tokens[9]]},
        lambda tokens: {"repetition_penalty": 1.7},
        lambda tokens: {"no_repeat_ngram_size": 1},
        lambda tokens: {"no_repeat_ngram_size": 2},
        lambda tokens: {"suppress_tokens": [tokens[2], 1000]},
    ],
)
@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
def test_settings_for_generation_are_obeyed(settings, file, tmp_path):
    seeded("gpt2", tmp_path)
    before = reference(tmp_path)
    edit(tmp_path / "generation_config.json", **settings(before))
    expected = reference(tmp_path)
    if file == "config.json":  # Where old checkpoints have them.
        (tmp_path / "generation_config.json").unlink()
        edit(tmp_path / file, **settings(before))
    assert before != ours(tmp_path) == expected


def test_the_end_tokens_for_generation_replace_the_models(tmp_path):
    seeded("gpt2", tmp_path)
    edit(tmp_path / "config.json", eos_token_id=3)
    edit(tmp_path / "generation_config.json", eos_token_id=[4, 7])
    assert json.loads(ingot.llm.build(tmp_path).describe()["metadata"]["end_tokens"]) == [4, 7]


@pytest.mark.parametrize(
    "change",
    [
        {"rope_scaling": LINEAR | {"rope_theta": 500.0}},
        {"rope_scaling": {"type": "linear", "factor": 4.0}, "rope_theta": 500.0},
        {"original_max_position_embeddings": 16},
        {"rms_norm_eps": 0.5},
    ],
)
def test_settings_of_the_model_are_obeyed(change, tmp_path):
    seeded("llama", tmp_path)
    before = reference(tmp_path)
    edit(tmp_path / "config.json", **change)
    assert before != ours(tmp_path) == reference(tmp_path)


def test_biases_are_where_the_settings_say(tmp_path):
    seeded("llama", tmp_path, attention_bias=True, mlp_bias=True)
    assert ours(tmp_path) == reference(tmp_path)
    edit(tmp_path / "config.json", mlp_bias=False)
    with pytest.raises(ingot.UnsupportedError, match="no place for the weight .*mlp.*bias"):
        ingot.llm.build(tmp_path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "mamba"}, "model_type is 'mamba'"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "architectures is"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "has auto_map"),
        ({"is_causal": False}, "is_causal"),
        ({"sliding_window": 4}, "sliding_window"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "layer_types"),
        ({"per_layer_config": {"1": {"rms_norm_eps": 1}}}, "per_layer_config"),
        ({"attention_bias": True}, "lacks the weight .*q_proj.bias"),
        ({"num_hidden_layers": 3}, "lacks the weight"),
        ({"num_hidden_layers": 1}, "no place for the weight 'model.layers.1"),
        ({"intermediate_size": 8}, "mlp"),
        ({"hidden_size": "wide"}, "positive integer"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "positive number for 'factor'"),
        ({"rope_parameters": {"rope_type": "linear"}}, "positive number for 'factor'"),
        ({"rope_parameters": {"full_attention": STRETCHED}}, "full_attention"),
        ({"rope_scaling": {"type": "dynamic", "rope_theta": 500.0}}, "dynamic"),
        ({"rope_scaling": LINEAR}, "rope_scaling hides rope_parameters"),
    ],
)
def test_a_model_that_is_another_is_refused(change, words, tmp_path):
    seeded("llama", tmp_path)
    edit(tmp_path / "config.json", **change)
    with pytest.raises(ingot.Error, match=words):
        ingot.llm.build(tmp_path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("num_beams", 4),
        ("bad_words_ids", [[1, 2]]),
        ("stop_strings", ["\n"]),
        ("forced_eos_token_id", 0),
        ("eos_token_id", "</s>"),
    ],
)
def test_other_settings_for_generation_are_refused(key, value, tmp_path):
    seeded("gpt2", tmp_path)
    edit(tmp_path / "generation_config.json", **{key: value})
    with pytest.raises(ingot.Error, match=key) as refusal:
        ingot.llm.build(tmp_path)
    assert "generation_config.json" in str(refusal.value)


def test_an_adapter_is_refused(tmp_path):
    seeded("llama", tmp_path)
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    with pytest.raises(ingot.UnsupportedError, match="adapter_config.json.*as `lora`"):
        ingot.llm.build(tmp_path)


def test_files_of_an_earlier_save_are_left_alone(tmp_path):
    seeded("llama", tmp_path / "earlier")
    edit_weights(tmp_path / "earlier", lambda weights: None)
    seeded("llama", tmp_path)
    expected = reference(tmp_path)
    shutil.copy(
        tmp_path / "earlier/model.safetensors", tmp_path / "model-00009-of-00009.safetensors"
    )
    assert ours(tmp_path) == expected

    (tmp_path / "model.safetensors.index.json").unlink()
    with pytest.raises(ingot.FileError, match="is in both .*00009-of-00009"):
        ingot.llm.build(tmp_path)

    shutil.copy(tmp_path / "earlier/model.safetensors", tmp_path / "model_old.safetensors")
    seeded("llama", tmp_path / "later")
    edit_weights(tmp_path / "later", lambda weights: None)
    shutil.copy(tmp_path / "later/model.safetensors", tmp_path)
    assert ours(tmp_path) == reference(tmp_path / "later")


@pytest.mark.parametrize(
    ("family", "table"),
    [("qwen2", "model.embed_tokens.weight"), ("gpt2", "transformer.wte.weight")],
)
@pytest.mark.parametrize(
    ("head", "matrices"),
    [
        (lambda weights, table: torch.randn_like(weights[table]), 2),
        (lambda weights, table: weights[table].clone(), 1),
        (lambda weights, table: weights.pop(table), 1),
    ],
    ids=["its own", "a copy", "the only one"],
)
def test_a_tied_model_may_store_its_head(family, table, head, matrices, tmp_path):
    seeded(family, tmp_path)
    edit_weights(tmp_path, lambda weights: weights.update({"lm_head.weight": head(weights, table)}))
    assert ours(tmp_path) == reference(tmp_path)
    names = {weight["name"] for weight in ingot.llm.build(tmp_path).describe()["weights"]}
    assert len(names & {table, "lm_head.weight"}) == matrices


def test_a_weight_with_no_place_is_refused_unless_it_is_derived(tmp_path):
    seeded("llama", tmp_path)
    layer, expected = "model.layers.0.self_attn", reference(tmp_path)
    edit_weights(tmp_path, lambda x: x.update({f"{layer}.rotary_emb.inv_freq": torch.ones(8)}))
    assert ours(tmp_path) == expected
    edit_weights(tmp_path, lambda x: x.update({f"{layer}.q_norm.weight": torch.ones(16)}))
    with pytest.raises(ingot.UnsupportedError, match="q_norm"):
        ingot.llm.build(tmp_path)


def test_codes_are_not_taken_for_weights(tmp_path):
    seeded("llama", tmp_path)
    name = "lm_head.weight"
    edit_weights(tmp_path, lambda x: x.update({name: x[name].to(torch.float8_e4m3fn)}))
    with pytest.raises(
        ingot.UnsupportedError, match="'lm_head.weight' is float8e4m3fn, with no scales"
    ):
        ingot.llm.build(tmp_path)


def scale_in(dtype, name, factor):
    def change(weights):
        weights[name] *= factor
        weights.update({key: x.to(dtype) for key, x in weights.items()})

    return change


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.layers.0.mlp.up_proj.weight", r"leave it out.*up_proj.*range of float16"),
        ("model.layers.0.post_attention_layernorm.weight", "not finite.*dtype bfloat16 or float32"),
    ],
    ids=["a weight", "an activation"],
)
def test_values_beyond_float16_are_right_by_default(name, words, dtype, tmp_path):
    seeded("llama", tmp_path)
    edit_weights(tmp_path, scale_in(dtype, name, 1e6))
    steps = []
    model = ingot.load(ingot.llm.build(tmp_path, capacity=8), tf32=False)
    next(ingot.llm.generate(model, PROMPT, lambda logits: steps.append(logits) or 1))
    exact = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    expected = exact(torch.tensor([PROMPT])).logits[0, -1].numpy()
    assert np.linalg.norm(steps[0] - expected) < 0.05 * np.linalg.norm(expected)
    with pytest.raises(ingot.ArgumentError, match=words):
        ours(tmp_path, "float16")


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    "layer", ["lm_head", "model.layers.0.mlp.gate_proj", "model.layers.0.self_attn.k_proj"]
)
def test_logits_that_are_not_finite_are_an_error(layer, value, tmp_path):
    seeded("llama", tmp_path)
    edit_weights(tmp_path, lambda weights: weights[f"{layer}.weight"][3, :1].fill_(value))
    with pytest.raises(ingot.ArgumentError, match="not finite.*damaged"):
        ours(tmp_path)


def python(root, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=root / "build/python", capture_output=True, text=True)


def test_bfloat16_needs_only_numpy(root, tmp_path):
    seeded("llama", tmp_path)
    edit_weights(tmp_path, scale_in(torch.bfloat16, "lm_head.weight", 1))
    program = (
        "import sys; sys.modules['ml_dtypes'] = None; import ingot;"
        "model = ingot.load(ingot.llm.build(sys.argv[1], capacity=8));"
        f"print(model.engine.inputs[-1].dtype, *ingot.llm.generate(model, {PROMPT}))"
    )
    result = python(root, "-c", program, tmp_path)
    assert result.stdout == f"bfloat16 {reference(tmp_path)[0]}\n", result.stderr


def test_the_command_allows_capture(root, tmp_path, monkeypatch):
    seeded("qwen2", tmp_path, head_dim=64)
    monkeypatch.setenv("INGOT_CAPTURE", str(tmp_path / "trace"))
    assert python(root, "-m", "ingot.llm", tmp_path, "-o", tmp_path / "engine").returncode == 0
    from_memory = (1e4 ** (-np.arange(32) / 32)).astype(np.float32).tobytes()
    assert any(from_memory in file.read_bytes() for file in tmp_path.glob("trace/blobs/*"))


def test_the_command_does_not_write_over_the_checkpoint(root, tmp_path):
    seeded("llama", tmp_path)
    file = next(tmp_path.glob("*.safetensors"))
    before = file.read_bytes()
    result = python(root, "-m", "ingot.llm", tmp_path, "-o", file)
    assert result.returncode == 2 and "part of the checkpoint" in result.stderr
    assert file.read_bytes() == before
