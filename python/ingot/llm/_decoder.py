"""The layers that decoders share. Products run in the weights' type, and all else in float32."""

import numpy as np

from ..builder import Builder, Value
from ..engine import Engine
from ._checkpoint import Checkpoint
from ._decoding import Rules

_LARGEST = np.iinfo(np.int64).max


class Decoder:
    """Activations are [1, tokens, features], and heads [1, heads, tokens, size]."""

    def __init__(
        self, checkpoint: Checkpoint, dtype: str, capacity: int, quantize: str | None
    ) -> None:
        self.builder = builder = Builder()
        self.add = builder.add
        self._checkpoint = checkpoint
        self._dtype = dtype
        self._capacity = capacity
        self._quantize = quantize
        self._weights: dict[str, Value] = {}
        self.tokens = self.add("Unsqueeze", builder.input("tokens", "int64", ["count"]), [0])
        self._start = self.add("Unsqueeze", builder.input("start", "int64", []), [0])
        self._window = self.add("Shape", builder.input("window", "bool", ["window", 0]), end=1)
        slots = self._count(self.add("Shape", self.tokens, start=1)) + self._start
        self._mask = self._count(self._window) <= self.add("Unsqueeze", slots, [1])
        # A slot beyond the window fails the run, as an index out of range.
        self._slots = self.positions = self._look_up(self._count(self._window), slots, "slots")
        self._last: Value | None = None
        self._aliases = ["keys.*.next=keys.*", "values.*.next=values.*"]

    def pack(self, longest: int) -> None:
        """Lets the tokens be of several texts, which share the caches' slots with no padding."""
        builder = self.builder
        texts = builder.input("texts", "int64", ["count"])
        positions = builder.input("positions", "int64", ["count"])
        self.positions = self._look_up(self.add("Range", 0, longest, 1), positions, "positions")
        self._last = builder.input("last", "int64", ["wanted"])
        owners = builder.input("owners", "int64", [self._capacity])
        owners = self.add("ScatterElements", owners, self._slots, texts)
        builder.output("owners.next", owners)
        builder.set_metadata("longest_text", str(longest))
        self._aliases.append("owners.next=owners")
        in_window = self.add("Slice", owners, [0], self._window)
        is_own = self.add("Equal", in_window, self.add("Unsqueeze", texts, [1]))
        self._mask = self.add("And", self._mask, is_own)

    def _count(self, length: Value) -> Value:
        return self.add("Range", 0, self.add("Squeeze", length, [0]), 1)

    def _look_up(self, table: Value, places: Value, name: str) -> Value:
        """A negative place is out of range, where ONNX would count it from the end."""
        return self.add("Gather", table, self.add("Where", places < 0, _LARGEST, places), name=name)

    def weight(self, name: str, *shape: int) -> Value:
        """A vector is kept in float32."""
        if name not in self._weights:
            self._checkpoint.require(name)
            dtype = self._dtype if len(shape) > 1 else "float32"
            self._weights[name] = self.builder.placeholder(name, dtype, shape)
        return self._weights[name]

    def embed(self, ids: Value, layer: str, rows: int, width: int) -> Value:
        table = self.weight(f"{layer}.weight", rows, width)
        return self._look_up(table, ids, layer).astype("float32")

    def linear(
        self,
        x: Value,
        layer: str,
        inputs: int,
        outputs: int,
        has_bias: bool = False,
        by_rows: bool = True,
    ) -> Value:
        """`by_rows` says that the checkpoint has a row for each output."""
        if by_rows:
            matrix = self.add("Transpose", self.weight(f"{layer}.weight", outputs, inputs))
        else:
            matrix = self.weight(f"{layer}.weight", inputs, outputs)
        y = self.add("MatMul", x.astype(self._dtype), matrix, name=layer).astype("float32")
        return y + self.weight(f"{layer}.bias", outputs) if has_bias else y

    def norm(self, x: Value, layer: str, width: int, epsilon: float, centres: bool) -> Value:
        op = "LayerNormalization" if centres else "RMSNormalization"
        bias = [self.weight(f"{layer}.bias", width)] if centres else []
        scale = self.weight(f"{layer}.weight", width)
        return self.add(op, x, scale, *bias, epsilon=float(epsilon), name=layer)

    def heads(self, x: Value, count: int, size: int) -> Value:
        return self.add("Transpose", self.add("Reshape", x, [0, 0, count, size]), perm=[0, 2, 1, 3])

    def attend(self, layer: int, q: Value, k: Value, v: Value, key_heads: int, size: int) -> Value:
        """It writes the new keys and values into the caches, and reads only their window."""
        cached = []
        for kind, new in (("keys", k), ("values", v)):
            name = f"{kind}.{layer}"
            cache = self.builder.input(name, self._dtype, [1, key_heads, self._capacity, size])
            places = self.add(
                "Expand", self.add("Unsqueeze", self._slots, [1]), self.add("Shape", new)
            )
            cache = self.add("ScatterElements", cache, places, new.astype(self._dtype), axis=2)
            self.builder.output(f"{name}.next", cache)
            cached.append(self.add("Slice", cache, [0], self._window, [2]))
        y = self.add(
            "Attention", q.astype(self._dtype), *cached, self._mask, name=f"attention.{layer}"
        )
        return self.add("Reshape", self.add("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])

    def last_tokens(self, x: Value) -> Value:
        if self._last is not None:
            return self.add("Gather", x, self._last, axis=1)
        return self.add("Slice", x, [-1], [_LARGEST], [1])

    def finish(self, logits: Value) -> Engine:
        self.builder.output(
            "logits", self.add("Squeeze", logits, [0, 1] if self._last is None else [0])
        )
        for key, text in Rules.from_checkpoint(self._checkpoint).metadata().items():
            self.builder.set_metadata(key, text)
        self._checkpoint.refuse_others_than(self._weights)
        engine = self.builder.build(alias=self._aliases, quantize=self._quantize)
        return self._checkpoint.fill(engine, self._weights)
