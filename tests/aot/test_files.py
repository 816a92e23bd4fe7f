"""Models as exporters, converters and download caches really leave them."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
W = np.array([0.5, 2, -1], np.float32)


def model_of(nodes, initializers=(), shape=(2, 3), code=onnx.TensorProto.FLOAT):
    ports = [[helper.make_tensor_value_info(name, code, shape)] for name in "xy"]
    graph = helper.make_graph(nodes, "g", *ports, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def scaling(weight, **options):
    return model_of([helper.make_node("Mul", ["x", "w"], ["y"])], [weight], **options)


def expect(ingot, model, y, x=X):
    file = model if isinstance(model, str) else ingot.save(model)
    np.testing.assert_array_equal(ingot.run(file, {"x": x})[0], y, strict=True)


@pytest.mark.parametrize("label", ["None", "?", "", "2", "past + 1", "height", -1])
def test_names_of_dimensions_are_only_labels(ingot, label):
    model = model_of([helper.make_node("Neg", ["x"], ["y"])], shape=[label, label])
    expect(ingot, model, -X)


def test_stale_shapes_are_inferred_again(ingot):
    model = model_of(
        [helper.make_node("Neg", ["x"], ["t"]), helper.make_node("Transpose", ["t"], ["y"])]
    )
    model.graph.value_info.append(helper.make_tensor_value_info("t", onnx.TensorProto.INT8, [1]))
    expect(ingot, model, -X.T)


def test_nodes_come_in_any_order_with_any_names_and_gaps(ingot):
    nodes = [
        helper.make_node("Dropout", ["u", "", ""], ["y", ""], name="twice"),
        helper.make_node("Clip", ["t", "", "high"], ["u"], name="twice"),
        helper.make_node("Neg", ["x"], ["t"]),
    ]
    model = model_of(nodes, [numpy_helper.from_array(np.float32([1]), "high")])
    expect(ingot, model, np.minimum(-X, 1))


def test_a_cycle_is_refused(ingot):
    nodes = [helper.make_node("Add", ["x", "y"], ["t"]), helper.make_node("Neg", ["t"], ["y"])]
    ingot.fails(3, "cycle", "build", ingot.save(model_of(nodes)), "-o", "engine")


def test_an_initializer_that_is_listed_as_an_input_is_a_constant(ingot):
    model = scaling(numpy_helper.from_array(W, "w"))
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [3]))
    expect(ingot, model, X * W)


def test_weights_may_be_in_constant_nodes(ingot):
    constant = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(W))
    expect(ingot, model_of([constant, helper.make_node("Mul", ["x", "w"], ["y"])]), X * W)


def test_float16_may_be_listed_as_integers(ingot):
    half = onnx.TensorProto.FLOAT16
    weight = onnx.TensorProto(name="w", data_type=half, dims=[3])
    weight.int32_data.extend(W.astype(np.float16).view(np.uint16))
    expect(ingot, scaling(weight, code=half), (X * W).astype(np.float16), X.astype(np.float16))


@pytest.mark.parametrize("shift", range(4))
def test_raw_data_need_not_be_aligned(ingot, shift):
    model = scaling(numpy_helper.from_array(W, "w"))
    model.producer_name = "p" * (shift + 1)
    expect(ingot, model, X * W)


def test_lists_need_not_be_packed(ingot):
    weight = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[3])
    unpacked = weight.SerializeToString() + b"".join(b"\x25" + w.tobytes() for w in W)
    graph = b"\x2a" + bytes([len(unpacked)]) + unpacked
    file = model_of([helper.make_node("Mul", ["x", "w"], ["y"])]).SerializeToString()
    (ingot.folder / "model.onnx").write_bytes(file + b"\x3a" + bytes([len(graph)]) + graph)
    expect(ingot, "model.onnx", X * W)


def test_what_is_unused_newer_or_spelled_otherwise_is_accepted(ingot):
    model = model_of([helper.make_node("Neg", ["x"], ["y"], domain="ai.onnx")])
    model.ir_version = 99
    model.opset_import[0].domain = "ai.onnx"
    model.opset_import.append(helper.make_opsetid("com.example", 1))
    model.graph.node.append(helper.make_node("Mystery", ["x"], ["unused"]))
    expect(ingot, model, -X)


def test_an_operator_is_known_by_its_domain_too(ingot):
    model = model_of([helper.make_node("Relu", ["x"], ["y"], domain="com.microsoft")])
    ingot.fails(3, "com.microsoft", "build", ingot.save(model), "-o", "engine")


def test_onnx_runtimes_name_for_an_rms_norm(ingot):
    node = helper.make_node("SimplifiedLayerNormalization", ["x", "w"], ["y"], epsilon=0.5)
    (y,) = ingot.run(ingot.save(model_of([node], [numpy_helper.from_array(W, "w")])), {"x": X})
    np.testing.assert_allclose(y, X / np.sqrt((X * X).mean(1, keepdims=True) + 0.5) * W, 1e-6)


def with_external_weight(location, offset):
    weight = numpy_helper.from_array(W, "w")
    onnx.external_data_helper.set_external_data(weight, location, offset, W.nbytes)
    weight.ClearField("raw_data")
    return scaling(weight).SerializeToString()


def test_external_data_is_found_beside_a_link_and_past_four_gigabytes(ingot):
    offset = (5 << 30) + 1
    for name in ("blobs", "snapshot"):
        (ingot.folder / name).mkdir()
    (ingot.folder / "blobs/a").write_bytes(with_external_weight("model.data", offset))
    with (ingot.folder / "blobs/b").open("wb") as sparse:
        sparse.seek(offset)
        sparse.write(W.tobytes())
    (ingot.folder / "snapshot/model.onnx").symlink_to("../blobs/a")
    (ingot.folder / "snapshot/model.data").symlink_to("../blobs/b")
    expect(ingot, "snapshot/model.onnx", X * W)


@pytest.mark.parametrize("location", ["../w", "inner/../../w", "{folder}/w"])
def test_external_data_stays_in_the_models_folder(ingot, location):
    W.tofile(ingot.folder / "w")
    (ingot.folder / "m/inner").mkdir(parents=True)
    model = with_external_weight(location.format(folder=ingot.folder), 0)
    (ingot.folder / "m/model.onnx").write_bytes(model)
    ingot.fails(3, "in the model's folder", "build", "m/model.onnx", "-o", "engine")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "web page"),
        (b"PK\3\4", "torch.onnx.export"),
        (b'\x10\0\0\0\0\0\0\0{"w": {}}', "safetensors"),
        (b"ftrt", "TensorRT"),
        (scaling(numpy_helper.from_array(W, "w")).SerializeToString()[:40], "cut off"),
    ],
)
def test_says_what_a_file_is_instead(ingot, contents, words):
    (ingot.folder / "model.onnx").write_bytes(contents)
    ingot.fails(3, words, "build", "model.onnx", "-o", "engine")


def test_metadata_reaches_the_engine(ingot):
    model = scaling(numpy_helper.from_array(W, "w"))
    helper.set_model_props(model, {"names": "猫, dog"})
    ingot("build", ingot.save(model), "-o", "engine")
    assert ingot("inspect", "engine")["metadata"] == {"names": "猫, dog"}


def test_graphs_of_one_name_share_a_cache_in_any_folder(ingot):
    (ingot.folder / "我的 模型").mkdir()
    for weight in (W, -W, W[:1]):
        model = ingot.save(scaling(numpy_helper.from_array(weight, "w")), "我的 模型/model.onnx")
        cache = "--cache=我的 模型/kernels"
        np.testing.assert_array_equal(ingot.run(model, {"x": X}, cache), [X * weight])
        assert ingot("run", model, *ingot.input_flags({"x": X}), cache)["kernels_compiled"] == 0


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_is_filled_with_zeros(ingot, places):
    model = model_of([helper.make_node("Mul", ["x", "w"], ["y"])])
    parts = numpy_helper.from_array(W[:2], "w"), numpy_helper.from_array(np.int64(places))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    expect(ingot, model, X * np.float32([[0, 0.5, 0], [0, 0, 2]]))
