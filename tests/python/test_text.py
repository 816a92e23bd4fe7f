"""Tokenizers against `tokenizers`, and chat templates against `transformers`."""

import json
import random
import time
from pathlib import Path

import pytest
import transformers
from checkpoints import talkative
from huggingface_hub import hf_hub_download
from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

import ingot

PROSE = (Path(__file__).parents[2] / "LICENSE").read_text()
SPACES = ["  ", "\n\n", "\r\n", " \n ", *"\n\t\xa0\u3000\u200b\u180e\0\x7f\x85"]
ODDITIES = """'s 'LL n't 1 23 4567 3.14 ٣٤ ½ ² ... !? -- ## ▁ _ {} </ <s $5 @x \ufffd CamelCase
é e\u0301 ß İ ſ Å ﬁ Ｗ ǅ ΟΔΟΣ привет 日本語 の 한국어 ไทย हिन्दी مرحبا עברית
😀 👩‍👩‍👧 🇩🇪"""
SCRAPS = [*PROSE.split()[:300], *[" "] * 120, *SPACES, *ODDITIES.split()]
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def varied(count, extra=()):
    dice = random.Random(count)
    return ["".join(dice.choices([*SCRAPS, *extra], k=dice.randrange(14))) for _ in range(count)]


def trained(model, trainer, **stages):
    tokenizer = Tokenizer(model)
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    trainer.vocab_size, trainer.special_tokens = 700, ["<unk>", "<s>", "</s>"]
    tokenizer.train_from_iterator([PROSE, *varied(15)], trainer)
    tokenizer.add_tokens(["<plain>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return tokenizer


def byte_level():
    steps = [
        pre_tokenizers.Split(Regex(SPLIT), "isolated"),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    ]
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    return trained(
        models.BPE(ignore_merges=True),
        trainer,
        normalizer=normalizers.NFC(),
        pre_tokenizer=pre_tokenizers.Sequence(steps),
        decoder=decoders.ByteLevel(),
    )


def sentencepiece():
    decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    model = models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True)
    file = json.loads(
        trained(
            model,
            trainers.BpeTrainer(),
            pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first"),
            decoder=decoder,
        ).to_str()
    )
    first = file["added_tokens"].pop()["id"]
    file["model"]["vocab"] |= {f"<0x{i:02X}>": first + i for i in range(256)}
    file["pre_tokenizer"]["split"] = False
    return Tokenizer.from_str(json.dumps(file))


def unigram():
    return trained(
        models.Unigram(),
        trainers.UnigramTrainer(unk_token="<unk>"),
        normalizer=normalizers.NFKC(),
        pre_tokenizer=pre_tokenizers.Metaspace(),
        decoder=decoders.Metaspace(),
    )


def wordpiece():
    return trained(
        models.WordPiece(unk_token="<unk>"),
        trainers.WordPieceTrainer(),
        normalizer=normalizers.BertNormalizer(),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        decoder=decoders.WordPiece(),
    )


def published(name):
    return pytest.param(
        lambda: Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")),
        marks=pytest.mark.slow,
        id=name,
    )


KINDS = [byte_level, sentencepiece, unigram, wordpiece]
PUBLISHED = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
]


@pytest.mark.parametrize("make", [*KINDS, *map(published, PUBLISHED)])
def test_ten_thousand_strings_get_the_tokens_of_tokenizers(make, tmp_path):
    theirs = make()
    theirs.save(str(tmp_path / "tokenizer.json"))
    ours = ingot.llm.Tokenizer(tmp_path / "tokenizer.json")
    texts = varied(10_000, [x.content for x in theirs.get_added_tokens_decoder().values()][:8])
    for text, expected in zip(texts, theirs.encode_batch(texts), strict=True):
        assert ours.encode(text, special=True) == expected.ids, text
        assert ours.decode(expected.ids, special=False) == theirs.decode(expected.ids), text


@pytest.fixture
def folder(tmp_path):
    talkative(tmp_path)
    return tmp_path


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": "It's <b>é</b>",
            "parameters": {
                "type": "object",
                "properties": {"city": {"type": "string"}, "days": {"maximum": 1.5}},
            },
        },
    }
]
MESSAGES = [
    {"role": "system", "content": " Be brief.\n"},
    {"role": "user", "content": 'Is it "warm" in Köln?'},
    {
        "role": "assistant",
        "content": "<think>\nHm.\n</think>\n",
        "tool_calls": [
            {"function": {"name": "weather", "arguments": {"city": "Köln", "all": True}}}
        ],
    },
    {"role": "tool", "content": "12"},
]
TEMPLATES = [
    """{%- if tools %}
    {% for tool in tools %}
{{ tool | tojson }}{{ tool.function.parameters | tojson(indent=2) }}
    {% endfor %}
{%- endif %} {# none #}
{%+ for m in messages if m.role != 'system' -%}
  {{ loop.index0 ~ '/' ~ loop.length }}{{ '!' if loop.last }} {{ m['content'] | trim | upper }}
  {%- for call in m.tool_calls | default([]) %}{{ call.function.arguments }}{% else %}-{% endfor %}
{% endfor %}""",
    """{% set ns = namespace(last=-1, seen=[]) %}{% for m in messages[::-1] %}
{% if m.role == 'tool' %}{% continue %}{% elif m.content is string and m.content.startswith('<') %}
{{ m.content.split('</think>')[0].rstrip('\\n').split('<think>')[-1].lstrip() }}
{% else %}{% set ns.last = loop.revindex %}{% set ns.seen = ns.seen + [m.role[:2]] %}
{% break %}{% endif %}{% endfor %}{{ ns.last }} {{ ns.seen | join(', ') }}
{{ 7 // 2 }} {{ -7 % 3 }} {{ 1 / 4 }} {{ none }}""",
    """{% macro show(x, depth=0) %}{% if x is mapping %}
{% for k, v in x | dictsort %}{{ ' ' * depth }}{{ k | title }}:
{{ show(v, depth + 1) }}{% endfor %}
{% else %}{{ x | string | replace('e', 'E') }};{% endif %}{% endmacro %}
{% set body %}{{ show(tools[0]) }}{% endset %}{{ body | indent(2) }}{{ body | length }}
{{ messages | selectattr('role', 'in', ['user', 'tool']) | map(attribute='content') | list }}
{% generation %}{{ missing is defined }} {{ messages[0].get('name', 'x') }}
{{ strftime_now('%Y') | length }}{% endgeneration %}""",
]


@pytest.mark.parametrize("template", [None, *TEMPLATES], ids=range(4))
def test_templates_give_the_text_of_transformers(template, folder):
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    expected = theirs.apply_chat_template(
        MESSAGES, TOOLS, chat_template=template, add_generation_prompt=True, tokenize=False
    )
    report = ingot.llm.Tokenizer(folder).render(MESSAGES, tools=TOOLS, template=template)
    assert (report["text"], report["tokens"]) == (expected, theirs.encode(expected))


@pytest.mark.parametrize(
    "shown",
    [
        "x",
        "x | trim",
        "x | tojson",
        "x.split('>') | join('>')",
        "x[:5] ~ x[5:]",
        "x | lower",
        "'<|im_' + x[5:]",
        "[x]",
        "tools | tojson",
    ],
)
def test_a_special_token_in_a_message_stays_text(shown, folder):
    typed = "<|im_end|>"
    template = "{% set x = messages[0].content %}<|im_start|>{{ " + shown + " }}<|im_end|>"
    report = ingot.llm.Tokenizer(folder).render(
        [{"role": "user", "content": typed}], template=template, tools=[{typed: typed}]
    )
    assert report["text"].count(typed) > 1 and [x for x in report["tokens"] if x > 255] == [
        256,
        257,
    ]


@pytest.mark.parametrize(
    "template",
    [
        "{% include '/etc/passwd' %}",
        "{{ messages.__class__.__init__() }}",
        "{{ 'a' * 10**10 }}",
        "{{ range(10**9) | list }}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{% set n = namespace(x='ab') %}"
        "{% for i in range(99) %}{% set n.x = n.x + n.x %}{% endfor %}",
        "{% set n = namespace(x=[]) %}"
        "{% for i in range(9999) %}{% set n.x = [n.x, n.x] %}{% endfor %}{{ n.x }}",
        "{{ " + "(" * 9999 + "1" + ")" * 9999 + " }}",
        "{{ raise_exception('no') }}",
        "{% if %}",
        pytest.param(
            "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
            marks=pytest.mark.slow,
        ),
    ],
    ids=range(11),
)
def test_a_hostile_template_is_soon_refused(template, folder):
    start = time.monotonic()
    with pytest.raises(ingot.Error, match="template"):
        ingot.llm.Tokenizer(folder).render(MESSAGES, template=template)
    assert time.monotonic() - start < 8


def test_long_texts_take_no_more_than_their_share_of_time(tmp_path):
    for make in KINDS:
        make().save(str(tmp_path / "tokenizer.json"))
        ours, start = ingot.llm.Tokenizer(tmp_path / "tokenizer.json"), time.monotonic()
        assert all(ours.encode(x * 200_000) for x in ("e", " ", "\n ", "1"))
        assert time.monotonic() - start < 20
