// The user's own ONNX model.
#include <protozero/pbf_writer.hpp>

#include "tests/gui/inspector.h"

namespace ingot::gui {
namespace {

using protozero::pbf_writer;

/// Its one output has its name.
struct OnnxNode {
  std::string op;
  std::string name;
  std::vector<std::string> inputs;
};

/// Its inputs are the images x, and the filters w and, for each channel, d. All are float16.
std::string model_of(const std::vector<OnnxNode>& nodes) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 10);
  pbf_writer(model, 8).add_int64(2, 18);
  pbf_writer graph(model, 7);
  for (const auto& [op, name, inputs] : nodes) {
    pbf_writer node(graph, 1);
    for (const std::string& input : inputs) node.add_string(1, input);
    node.add_string(2, name);
    node.add_string(4, op);
    if (inputs.back() != "d") continue;
    pbf_writer attribute(node, 5);
    attribute.add_string(1, "group");
    attribute.add_int64(3, 16);
  }
  for (const auto& [name, sizes] : std::map<std::string, std::vector<int64_t>>{
           {"x", {1, 16, 20, 20}}, {"w", {16, 16, 1, 1}}, {"d", {16, 1, 3, 3}}}) {
    pbf_writer input(graph, 11);
    input.add_string(1, name);
    pbf_writer type(input, 2);
    pbf_writer tensor(type, 1);
    tensor.add_int32(1, INGOT_FLOAT16);
    pbf_writer shape(tensor, 2);
    for (const int64_t size : sizes) pbf_writer(shape, 1).add_int64(1, size);
  }
  pbf_writer(graph, 12).add_string(1, nodes.back().name);
  graph.commit();
  return bytes;
}

TEST_F(Inspector, AModelAndItsKernelsSelectEachOther) {
  folder.write("model.onnx", model_of({{"Conv", "mix", {"x", "w"}},
                                       {"Relu", "act", {"mix"}},
                                       {"Conv", "blur", {"act", "d"}},
                                       {"GlobalMaxPool", "pool", {"blur"}}}));
  open(path("model.onnx"));
  go_to("Model");
  EXPECT_EQ(box_titles().mid(3).join(' '), "Conv Relu Conv GlobalMaxPool pool");
  const QStringList kinds = column("model_kernels", "Kind");
  EXPECT_EQ(kinds.count("conv"), 2);
  EXPECT_EQ(kinds.last(), "reduce");
  EXPECT_EQ(column("model_kernels", "Precision").last(), "float16");

  const auto* canvas = find<Canvas>("canvas");
  click("canvas", canvas->place_of(box_from("blur")).center());
  EXPECT_EQ(find<Table>("model_kernels")->current_row(), kinds.lastIndexOf("conv"));
  for (const char* words : {"group = 16", "d: float16 [16, 1, 3, 3]", "float16 [1, 16, 18, 18]"})
    EXPECT_TRUE(holds(text_of("details"), words));
  click_row("model_kernels", static_cast<int>(kinds.indexOf("conv")));
  EXPECT_EQ(canvas->styling().selected, (QSet<int>{box_from("mix"), box_from("act")}));
}

TEST_F(Inspector, AModelThatDoesNotBuildHasItsBlockersMarked) {
  folder.write("model.onnx", model_of({{"Relu", "fine", {"x"}},
                                       {"MatMul", "unfit", {"fine", "w"}},
                                       {"Tanh", "after", {"unfit"}},
                                       {"Unheard", "strange", {"after"}}}));
  open(path("model.onnx"));
  EXPECT_TRUE(holds(window->complaint(), "2 blockers"));
  EXPECT_EQ(column("blockers", "Operator"), (QStringList{"MatMul", "Unheard"}));
  const auto* canvas = find<Canvas>("canvas");
  const auto box = [&](const char* name) { return canvas->diagram().boxes[box_from(name)]; };
  EXPECT_EQ(box("fine").caption, "float16 [1, 16, 20, 20]");
  EXPECT_EQ(box("unfit").kind, "blocker");
  EXPECT_NE(box("after").kind, "blocker");
  click_row("blockers", 1);
  EXPECT_EQ(canvas->styling().selected, QSet<int>{box_from("strange")});
  EXPECT_TRUE(holds(text_of("details"), "this operator is not supported"));
}

}  // namespace
}  // namespace ingot::gui
