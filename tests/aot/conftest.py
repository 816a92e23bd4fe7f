import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def save(ingot):
    """A model of one node. Its first input and those of int32 are fed, with a dynamic batch."""

    def write(op, operands, outputs=("y",), domain="com.microsoft", version=21, **attributes):
        names = [f"x{i}" if x is not None else "" for i, x in enumerate(operands)]
        given = {name: x for name, x in zip(names, operands, strict=True) if name}
        constants = {
            n: x if isinstance(x, TensorProto) else numpy_helper.from_array(np.asarray(x))
            for n, x in given.items()
        }
        first = 1 if op == "GatherBlockQuantized" else 0
        fed = {
            n: np.asarray(x)
            for n, x in given.items()
            if n == names[first] or constants[n].data_type == TensorProto.INT32
        }
        for name, tensor in constants.items():
            tensor.name = name
        graph = helper.make_graph(
            [helper.make_node(op, names, outputs, domain=domain, **attributes)],
            op,
            [
                helper.make_tensor_value_info(
                    n, constants[n].data_type, [None, *x.shape[1:]][: x.ndim]
                )
                for n, x in fed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            [tensor for name, tensor in constants.items() if name not in fed],
        )
        opsets = [
            helper.make_opsetid("", version),
            helper.make_opsetid(domain or "com.microsoft", 1),
        ]
        return ingot.save(helper.make_model(graph, opset_imports=opsets, ir_version=10)), fed

    return write


@pytest.fixture
def agrees(ingot, save):
    return lambda *node, **attributes: ingot.agrees(*save(*node, **attributes), tolerance=2e-5)
