"""Tokenizers, language models and their conversations."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._frameworks import to_numpy
from .._options import PathLike, Report, c_text, options_of, report_of
from ..runtime import Model

Message = Mapping[str, Any]


def _options_with_json(options: Mapping[str, object]) -> list[tuple[str, str]]:
    """JSON may be given as text, or as the values that it stands for."""
    documents = {
        key: json.dumps(options[key])
        for key in options.keys() & {"schema", "tools", "variables"}
        if not isinstance(options[key], str | None)
    }
    return options_of({**options, **documents})


class Tokenizer:
    """Of a tokenizer.json, a Hugging Face folder, a GGUF file or an engine's file."""

    def __init__(self, path: PathLike) -> None:
        self._handle = _native.Tokenizer(c_text(path))

    def encode(self, text: str, **options: object) -> list[int]:
        return self._handle.encode(text, options_of(options))

    def decode(self, tokens: Sequence[int], **options: object) -> str:
        return self._handle.decode(tokens, options_of(options))

    def render(self, messages: Sequence[Message], **options: object) -> Report:
        """The `text` that the chat template makes of them, and its `tokens`."""
        return report_of(self._handle.render(json.dumps(messages), _options_with_json(options)))


class Piece(NamedTuple):
    """A token of a reply, and the text that it makes certain. The last may have the token -1."""

    text: str
    token: int
    logprob: float
    alternatives: list[tuple[int, float]]


class Conversation:
    """Messages, or else one plain text. It is for one thread at a time, but any may cancel."""

    def __init__(self, llm: "Llm", **options: object) -> None:
        self._handle = _native.Conversation.create(llm._handle, _options_with_json(options))

    def add(self, role: str, content: str | None, **more: object) -> None:
        """A message. `more` are its other fields, such as `tool_calls`."""
        self._handle.add_json(json.dumps({"role": role, "content": content, **more}))

    def add_text(self, text: str) -> None:
        self._handle.add_text(text)

    def add_tokens(self, tokens: Sequence[int]) -> None:
        self._handle.add_tokens(tokens)

    def stream(self, **options: object) -> Iterator[Piece]:
        """Begins a reply. All of a model's replies that have begun are written together."""
        self._handle.begin(_options_with_json(options))
        return (Piece(*fields) for fields in iter(self._handle.next, None))

    def reply(self, **options: object) -> str:
        return "".join(piece.text for piece in self.stream(**options))

    def cancel(self) -> None:
        self._handle.cancel()

    def rewind(self, count: int) -> None:
        """Keeps only the first `count` messages, or tokens of a plain text."""
        self._handle.rewind(count)

    def save(self, path: PathLike) -> None:
        self._handle.save(c_text(path))

    def restore(self, path: PathLike) -> None:
        self._handle.restore(c_text(path))

    def describe(self) -> Report:
        return report_of(self._handle.describe())


class Llm:
    """A language model on a device, with the cache that its conversations share. It comes from a
    loaded model, an engine's file, a Hugging Face folder or a GGUF file."""

    def __init__(self, source: Model | PathLike, **options: object) -> None:
        self._handle = (
            _native.Llm.create(source.runtime._handle, source._handle, options_of(options))
            if isinstance(source, Model)
            else _native.Llm.open(c_text(source), options_of(options))
        )

    def conversation(self, **options: object) -> Conversation:
        return Conversation(self, **options)

    def logits(self, conversations: Sequence[Conversation]) -> NDArray[np.float32]:
        """A row for each conversation, of the token that would come next."""
        return to_numpy(_native.Conversation.logits([x._handle for x in conversations]))

    def describe(self) -> Report:
        return report_of(self._handle.describe())
