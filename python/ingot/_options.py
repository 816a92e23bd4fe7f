"""Keyword arguments as the C ABI's options, and its reports as dictionaries."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from .errors import ArgumentError

PathLike: TypeAlias = str | os.PathLike[str]
Report: TypeAlias = dict[str, Any]


def options_of(keywords: Mapping[str, object]) -> list[tuple[str, str]]:
    return [(key, text) for key, value in keywords.items() for text in _texts(key, value)]


def _texts(key: str, value: object) -> Iterator[str]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(key, item)
    elif isinstance(value, Mapping) and key == "profile":
        yield ",".join(f"{name}={':'.join(map(_text, shapes))}" for name, shapes in value.items())
    elif isinstance(value, Mapping):
        yield from (f"{name}={_text(item)}" for name, item in value.items())
    elif value is not None:
        yield _text(value)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return "x".join(map(str, value))
    return c_text(value if isinstance(value, os.PathLike) else str(value))


def c_text(value: PathLike) -> str:
    text = os.fspath(value)
    if "\0" in text:
        raise ArgumentError(f"{text!r} holds a null character: take it out")
    return text


def report_of(text: str) -> Report:
    report: Report = json.loads(text)
    return report
