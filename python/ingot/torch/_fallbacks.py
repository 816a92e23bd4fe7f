"""Telling the user what stays in PyTorch, whether a backend is shown it or not."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch._C._dynamo.eval_frame import set_eval_frame
from torch._dynamo.eval_frame import skip_code
from torch.fx import GraphModule


class FallbackWarning(UserWarning):
    """Some of a model stays in PyTorch. The results are right, but come later."""


def warn_of(reasons: Mapping[str, str]) -> None:
    lines = "".join(f"\n  {what}: {why}" for what, why in reasons.items())
    warnings.warn(f"these stay in PyTorch:{lines}", FallbackWarning, stacklevel=1)


def warn_of_graph_break(module: GraphModule) -> None:
    """Dynamo ends a graph at what it cannot trace, and runs that itself."""
    end = getattr(module, "compile_subgraph_reason", None)
    if end is not None and end.graph_break and end.user_stack:
        frame = end.user_stack[-1]
        place = f'File "{frame.filename}", line {frame.lineno}, in {frame.name}'
        warn_of({place: "Dynamo breaks the graph: " + end.reason.strip().partition("\n")[0]})


def watch_recurrent_layers(backend: object) -> None:
    """Unless it is told to, Dynamo traces no RNN, GRU or LSTM, and often none of the model around
    one, so a backend may never be called. Only the layer itself can tell that it runs where
    `backend` was asked for."""

    def call(layer: torch.nn.RNNBase, *first: Any, **named: Any) -> Any:
        if not torch.compiler.is_compiling() and not torch._dynamo.config.allow_rnn:
            callback = set_eval_frame(None)  # Which keeps Dynamo from compiling the warning.
            try:
                if _backend_of(callback) is backend:
                    why = "Dynamo does not trace it: set torch._dynamo.config.allow_rnn = True"
                    warn_of({repr(layer): why})
            finally:
                set_eval_frame(callback)
        return super(torch.nn.RNNBase, layer)._call_impl(*first, **named)

    skip_code(call.__code__)
    torch.nn.RNNBase._call_impl = call


def _backend_of(callback: Any) -> object:
    """Dynamo's handler of frames is a backend in many wrappers."""
    for link in ("_torchdynamo_orig_backend", "_torchdynamo_orig_callable", "compiler_fn"):
        if hasattr(callback, link):
            return _backend_of(getattr(callback, link))
    return callback
