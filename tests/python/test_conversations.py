"""Conversations, their shared cache, and how replies are drawn."""

import collections
import concurrent.futures
import json
import re

import numpy as np
import pytest
import torch
import transformers
from checkpoints import seeded, talkative, theirs

import ingot

GREEDY = {"max_tokens": 12, "ignore_end": True}


class Bench:
    """One small model, in both libraries."""

    def __init__(self, folder, device):
        with torch.no_grad():
            torch.manual_seed(0)
            self.reference = talkative(folder)
        self.reference.generation_config.eos_token_id = None
        self.folder = folder
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.runtime = ingot.Runtime(device=device, tf32=False)
        self.model = self.runtime.load(ingot.llm.build(folder))
        self.llm = ingot.llm.Llm(self.model, chunk=64)

    def text(self, tokens, llm=None):
        conversation = (llm or self.llm).conversation()
        conversation.add_tokens(tokens)
        return conversation


@pytest.fixture(scope="module")
def benches():
    return {}


@pytest.fixture
def bench(benches, device, tmp_path_factory):
    if device not in benches:
        benches[device] = Bench(tmp_path_factory.mktemp("model"), device)
    torch.seed()  # Tests must not find each other's prompts in the cache.
    torch.manual_seed(next(benches.setdefault("seeds", iter(range(1000)))))
    return benches[device]


def some(count):
    return torch.randint(256, [count]).tolist()


def reply(conversation, **options):
    text = conversation.reply(**GREEDY | options)
    report = conversation.describe()["reply"]
    assert report["text"] == text
    return report


def test_three_turns_give_the_tokens_of_transformers_and_read_nothing_twice(bench):
    chat, known = bench.llm.conversation(), 0
    chat.add("system", "Be brief.")
    for words in ["Grüß dich! " * 12, "And then?", "Why?"]:
        chat.add("user", words)
        prompt = bench.tokenizer.apply_chat_template(
            chat.describe()["messages"], add_generation_prompt=True
        )["input_ids"]
        report = reply(chat)
        assert report["prompt_tokens"] == prompt and report["reused"] >= known
        assert report["tokens"] == theirs(bench.reference, prompt, 12)
        assert report["text"] == bench.tokenizer.decode(report["tokens"])
        known = len(prompt)


def test_a_start_that_two_share_is_read_once_and_neither_spoils_it(bench):
    start = some(200)
    texts = [start + [token] + some(30) for token in (1, 2)]
    first, second = map(bench.text, texts)
    reports = [reply(first), reply(second), reply(first)]
    assert [x["reused"] for x in reports[:2]] == [0, 200]
    assert reports[0]["tokens"] + reports[2]["tokens"] == theirs(bench.reference, texts[0], 24)
    assert reports[1]["tokens"] == theirs(bench.reference, texts[1], 12)


def test_the_cache_grows_as_it_is_used(bench):
    llm = ingot.llm.Llm(bench.model)
    assert llm.describe()["cache_bytes"] == 0
    text = bench.text(some(130), llm)
    reply(text)
    report = llm.describe()
    assert report["cache_bytes_in_use"] == 256 * report["token_bytes"] == 256 * 2 * 2 * 2 * 16 * 4


def test_rewinding_forgets_what_came_later(bench):
    prompt = some(140)
    text = bench.text(prompt)
    reply(text)
    text.rewind(100)
    report = reply(text)
    assert report["reused"] == 99 and report["tokens"] == theirs(bench.reference, prompt[:100], 12)


def test_many_together_go_on_as_each_would_alone(bench):
    prompts = [some(length) for length in [1, 127, 128, 300, *range(2, 17)]]
    streams = [
        bench.text(x).stream(**GREEDY | {"max_tokens": 3 + i}) for i, x in enumerate(prompts)
    ]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        written = list(pool.map(lambda pieces: [x.token for x in pieces if x.token >= 0], streams))
    assert written == [theirs(bench.reference, x, 3 + i) for i, x in enumerate(prompts)]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("quantize", [None, "int4"])
def test_in_sixteen_bits_a_gpu_writes_the_same_in_company_and_with_guesses(quantize, tmp_path):
    sizes = {
        "hidden_size": 1024,
        "intermediate_size": 2048,
        "num_attention_heads": 8,
        "head_dim": 128,
    }
    talkative(tmp_path, initializer_range=0.05, **sizes)
    prompts = [some(length) * 4 for length in range(3, 120, 9)]

    def replies(count, specialize, **options):
        llm = ingot.llm.Llm(tmp_path, dtype="float16", quantize=quantize, specialize=specialize)
        texts = [llm.conversation() for _ in range(count)]
        for text, prompt in zip(texts, prompts, strict=False):
            text.add_tokens(prompt)
        for stream in [text.stream(max_tokens=40, ignore_end=True, **options) for text in texts]:
            list(stream)
        return [text.describe()["reply"] for text in texts]

    (alone,) = replies(1, None)
    for other in [replies(13, None)[0], replies(1, None, speculate=11)[0], replies(5, "eager")[0]]:
        assert other["tokens"] == alone["tokens"]
        np.testing.assert_allclose(other["logprobs"], alone["logprobs"], rtol=0, atol=1e-5)


def test_cancelling_keeps_what_was_written(bench):
    prompt = some(9)
    text = bench.text(prompt)
    pieces = text.stream(ignore_end=True)
    seen = [next(pieces).token for _ in range(3)]
    text.cancel()
    seen += [x.token for x in pieces if x.token >= 0]
    assert text.describe()["reply"]["stop_reason"] == "cancelled" and len(seen) < 6
    assert seen + reply(text)["tokens"] == theirs(bench.reference, prompt, len(seen) + 12)


def test_a_full_context_is_a_clear_stop_that_loses_nothing(bench):
    prompt = some(595)
    text = bench.text(prompt)
    report = reply(text)
    assert (report["stop_reason"], report["tokens"]) == (
        "context_full",
        theirs(bench.reference, prompt, 5),
    )
    text.add_tokens([1])
    assert reply(text)["stop_reason"] == "context_full"
    assert text.describe()["tokens"] == [*prompt, *report["tokens"], 1]


def test_saved_and_cached_state_serves_only_the_weights_that_made_it(bench, tmp_path):
    prompt, path = some(150), tmp_path / "saved"
    text = bench.text(prompt)
    prompt += reply(text)["tokens"]
    text.save(path)
    model = bench.runtime.load(bench.model.engine)
    restored = ingot.llm.Llm(model).conversation()
    restored.restore(path)
    report = reply(restored)
    assert report["reused"] == 161 and report["tokens"] == theirs(bench.reference, prompt, 12)

    other = talkative(tmp_path / "other")
    other.generation_config.eos_token_id = None
    model.refit(ingot.llm.build(tmp_path / "other"))
    restored.restore(path)
    report = reply(restored)
    assert report["reused"] == 0 and report["tokens"] == theirs(other, prompt, 12)

    before = restored.describe()
    path.write_bytes(path.read_bytes().replace(b'"tokens"', b'"tokenz"'))
    with pytest.raises(ingot.FileError, match="damaged"):
        restored.restore(path)
    assert restored.describe() == before


def test_a_conversation_of_version_1_is_restored(bench, root):
    chat = bench.llm.conversation()
    chat.restore(root / "tests/formats/conversation_v1")
    assert chat.describe()["messages"][0] == {"role": "user", "content": "Grüß dich!"}


@pytest.mark.slow
def test_eight_bits_halve_the_cache(bench, device):
    prompt = some(40)
    llm = ingot.llm.Llm(bench.folder, cache_bits=8, dtype="float16", device=device)
    actual = llm.logits([bench.text(prompt, llm)])[0]
    expected = bench.reference(torch.tensor([prompt])).logits[0, -1].numpy()
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
    assert llm.describe()["token_bytes"] == 2 * 2 * 2 * (16 + 4)


@pytest.mark.parametrize(
    "source", ["text", "itself", pytest.param("another", marks=pytest.mark.slow)]
)
def test_guessing_ahead_changes_no_token(source, bench, device, tmp_path):
    drafts = {"text": None, "itself": bench.folder, "another": tmp_path}
    seeded("llama", tmp_path, vocab_size=258, num_hidden_layers=1)
    llm = ingot.llm.Llm(bench.folder, draft=drafts[source], device=device, tf32=False)
    prompt = some(5) * 4
    report = reply(bench.text(prompt, llm), speculate=4, max_tokens=120)
    assert report["tokens"] == theirs(bench.reference, prompt, 120)
    assert source != "itself" or report["guessed"] > 90
    drawn = [
        reply(bench.text(prompt, llm), speculate=n, temperature=1, seed=5)["tokens"] for n in (0, 4)
    ]
    assert drawn[0] == drawn[1]


@pytest.mark.parametrize(
    ("options", "warpers"),
    [
        ({"temperature": 0.7, "top_k": 6}, [transformers.TopKLogitsWarper(6)]),
        ({"temperature": 1.3, "top_k": 0, "top_p": 0.4}, [transformers.TopPLogitsWarper(0.4)]),
        ({"temperature": 1.0, "top_k": 0, "min_p": 0.3}, [transformers.MinPLogitsWarper(0.3)]),
    ],
)
def test_tokens_are_drawn_by_their_chances(options, warpers, bench):
    prompt, count = [7, 8, 9], 600
    logits = bench.reference(torch.tensor([prompt])).logits[:, -1] / options["temperature"]
    chances = transformers.LogitsProcessorList(warpers)(None, logits).softmax(-1)[0].numpy()
    text, seen = bench.text(prompt), collections.Counter()
    for seed in range(count):
        text.rewind(3)
        seen.update(reply(text, max_tokens=1, seed=seed, **options)["tokens"])
    assert len(seen) > 1 and all(chances[token] > 0 for token in seen)
    spread = np.sqrt(count * chances * (1 - chances))
    assert (abs([seen[i] for i in range(258)] - count * chances) <= 4 * spread + 1).all()


def test_penalties_and_log_probabilities(bench):
    prompt = some(8)
    penalties = {"repetition_penalty": 1.3, "presence_penalty": -2, "frequency_penalty": 0.7}
    written = []
    for piece in bench.text(prompt).stream(**GREEDY, **penalties, top_logprobs=3):
        if piece.token < 0:
            break
        text = torch.tensor([prompt + written])
        logits = transformers.RepetitionPenaltyLogitsProcessor(1.3)(
            text, bench.reference(text).logits[:, -1]
        )[0]
        for token, times in collections.Counter(written).items():
            logits[token] -= 0.7 * times - 2
        values, tokens = logits.log_softmax(0).topk(3)
        assert [x for x, _ in piece.alternatives] == tokens.tolist() and piece.token == tokens[0]
        np.testing.assert_allclose(
            [piece.logprob] + [x for _, x in piece.alternatives], values[[0, 0, 1, 2]], atol=1e-3
        )
        written.append(piece.token)
    assert len(written) == 12


def test_no_piece_shows_a_stop_string(bench):
    drawn = {"temperature": 1, "seed": 1, "max_tokens": 200}
    whole = reply(bench.text([1, 2]), **drawn)["text"]
    stop = re.search("[ -~]{3}", whole[20:])[0]
    report = reply(bench.text([1, 2]), stop=["never so", stop], **drawn)
    assert (report["text"], report["stop_reason"]) == (whole[: whole.index(stop)], "stop")


SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 2, "maxLength": 5},
        "age": {"type": "integer", "minimum": -12, "maximum": 130},
        "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}, "minItems": 1, "maxItems": 3},
        "alive": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
    },
    "required": ["name", "age", "tags"],
    "additionalProperties": False,
    "$defs": {"tag": {"enum": ["é", "b\n", 3]}},
}


def test_replies_keep_to_a_schema(bench):
    for seed in range(25):
        report = reply(
            bench.text([1]),
            schema=SCHEMA,
            temperature=2,
            top_k=0,
            seed=seed,
            max_tokens=400,
            ignore_end=False,
            speculate=seed % 2,
        )
        value = json.loads(report["text"])
        assert report["stop_reason"] == "end" and value.keys() <= SCHEMA["properties"].keys()
        assert 2 <= len(value["name"]) <= 5 and value["age"] in range(-12, 131)
        assert 1 <= len(value["tags"]) <= 3 and set(value["tags"]) <= {"é", "b\n", 3}
        assert value.get("alive") in (True, False, None)


def test_mistakes_are_named_and_change_nothing(bench):
    chat = bench.llm.conversation()
    with pytest.raises(ingot.ArgumentError, match="nothing to reply to"):
        chat.reply()
    chat.add("user", "Hello")
    for mistake, words in [
        (lambda: chat.add("<|im_end|>", "x"), "role is one of"),
        (lambda: chat.add_text("x"), "takes no plain text"),
        (lambda: chat.reply(temperature=-1), "'temperature' is a number from 0"),
        (lambda: chat.reply(top_q=1), "top_q"),
        (lambda: chat.reply(schema={"not": {}}), "'not'"),
        (lambda: chat.rewind(2), "2"),
        (lambda: bench.text([258]), "out of range"),
    ]:
        with pytest.raises(ingot.Error, match=words):
            mistake()
    assert chat.describe()["messages"] == [{"role": "user", "content": "Hello"}]
