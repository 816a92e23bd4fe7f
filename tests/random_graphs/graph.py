"""A graph that knows its inputs in each of its runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from onnx import helper, numpy_helper


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype  # In the model. Floats in `arrays` are float32, whatever this says.
    arrays: list[np.ndarray]  # One for each run.
    is_constant: bool = False

    @cached_property
    def dims(self):
        """Each is a size or, if it is dynamic, a tuple with the size in each run."""
        axes = zip(*(array.shape for array in self.arrays), strict=True)
        return [sizes if len(set(sizes)) > 1 else sizes[0] for sizes in axes]

    def array(self, run):
        return self.arrays[run].astype(self.dtype)

    def info(self):
        shape = ["_".join(map(str, ("n", *d))) if isinstance(d, tuple) else d for d in self.dims]
        code = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, code, shape)


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict

    def proto(self):
        inputs = [value.name if value else "" for value in self.inputs]
        outputs = [value.name for value in self.outputs]
        return helper.make_node(self.op, inputs, outputs, **self.attributes)


def model_of(nodes, inputs, outputs, initializers=()):
    graph = helper.make_graph(nodes, "random", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)


class Graph:
    """Any nodes in order are one: what they do not make is given, and what none reads is a result.

    The values in `shown` are results too. Products may round to tf32 if `tf32` is set.
    """

    def __init__(self, nodes, shown, tf32):
        self.nodes, self.shown, self.tf32 = nodes, shown, tf32
        read = dict.fromkeys(value for node in nodes for value in node.inputs if value)
        made = [value for node in nodes for value in node.outputs]
        self.given = [value for value in read if value not in made]
        self.inputs = [value for value in self.given if not value.is_constant]
        self.outputs = [value for value in made if value not in read or value in shown]
        self.runs = len(made[0].arrays)

    def without(self, node):
        return Graph([other for other in self.nodes if other is not node], self.shown, self.tf32)

    def feeds(self, run):
        return {value.name: value.array(run) for value in self.inputs}

    def model(self):
        return model_of(
            [node.proto() for node in self.nodes],
            [value.info() for value in self.inputs],
            [value.info() for value in self.outputs],
            [numpy_helper.from_array(v.array(0), v.name) for v in self.given if v.is_constant],
        )
