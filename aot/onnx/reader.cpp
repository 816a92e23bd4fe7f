#include "aot/onnx/reader.h"

#include <queue>

#include "aot/onnx/wire.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::aot::onnx {
namespace {

/// Says what the file is, if it is one of the things that people mistake for a model.
void refuse_other_files(Bytes file) {
  const std::string_view start = text_of(file).substr(0, 64);
  const auto refuse = [](bool condition, std::string_view what) {
    if (condition) fail(Fault::File, "it is {}", what);
  };
  refuse(start.empty(), "empty: download or export it again");
  refuse(start.starts_with("version https://git-lfs"), "a Git LFS pointer: run `git lfs pull`");
  refuse(start.starts_with("<!") || start.starts_with("<html"),
         "a web page: download the model's raw file instead");
  refuse(start.starts_with("PK\3\4") || start.starts_with("\x80\x02"),
         "a PyTorch checkpoint or an archive: export the model with torch.onnx.export");
  refuse(start.size() > 9 && start.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6),
         "a safetensors file, which holds weights but no graph: export the model to ONNX");
  refuse(start.starts_with("ftrt") || start.starts_with("ptrt"),
         "a TensorRT engine: build from the ONNX model that it was made from");
  refuse(ir::looks_like_engine(file), "an engine already, and needs no building");
}

/// The nodes that the outputs need, in the file's order where that is a possible one.
std::vector<const Node*> needed_in_order(const Model& model) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    for (const std::string& name : model.nodes[i].outputs) {
      check(name.empty() || producers.emplace(name, i).second, "two nodes compute '{}'", name);
    }
  }
  std::vector<std::vector<size_t>> readers(model.nodes.size());
  std::map<size_t, int64_t> waiting_for;  // For each needed node.
  std::vector<size_t> unvisited;
  const auto need = [&](const std::string& name) -> std::optional<size_t> {
    const auto found = producers.find(name);
    if (found == producers.end()) return std::nullopt;
    if (waiting_for.emplace(found->second, 0).second) unvisited.push_back(found->second);
    return found->second;
  };
  for (const std::string& name : model.outputs) need(name);

  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  while (!unvisited.empty()) {
    const size_t node = unvisited.back();
    unvisited.pop_back();
    for (const std::string& name : model.nodes[node].inputs) {
      if (const std::optional<size_t> producer = need(name)) {
        readers[*producer].push_back(node);
        ++waiting_for[node];
      }
    }
    if (waiting_for[node] == 0) ready.push(node);
  }

  std::vector<const Node*> order;
  while (!ready.empty()) {
    const size_t node = ready.top();
    ready.pop();
    order.push_back(&model.nodes[node]);
    for (const size_t reader : readers[node]) {
      if (--waiting_for[reader] == 0) ready.push(reader);
    }
  }
  check(order.size() == waiting_for.size(), "its nodes form a cycle");
  return order;
}

class Reader {
 public:
  Reader(const Model& model, Builder& builder) : model_(model), builder_(builder) {}

  void read(const ReadOptions& options) {
    check(!model_.outputs.empty(), "it holds no graph with outputs");
    check(model_.opset != 0, "it names no opset, so it may be cut off");
    for (const auto& [name, tensor] : model_.initializers)
      values_[name] = builder_.add_constant(name, tensor);
    for (const Input& input : model_.inputs) {
      if (!values_.contains(input.name)) read_input(input, options);
    }
    for (const Node* node : needed_in_order(model_)) read_node(*node);
    for (const std::string& name : model_.outputs) builder_.mark_output(name, value(name));
    for (const auto& [key, entry] : model_.metadata) builder_.set_metadata(key, entry);
  }

 private:
  void read_input(const Input& input, const ReadOptions& options) {
    if (input.type == 0) fail(Fault::Unsupported, "the input '{}' is not a tensor", input.name);
    std::optional<std::vector<Dimension>> shape = input.shape;
    if (const auto fixed = options.shapes.find(input.name); fixed != options.shapes.end()) {
      shape = transformed(fixed->second, [](int64_t size) { return Dimension{size}; });
    }
    if (!shape) fail(Fault::Unsupported, "the input '{}' has no rank: give it a shape", input.name);
    values_[input.name] = builder_.add_input(input.name, ir::dtype_from_code(input.type), *shape);
  }

  void read_node(const Node& node) {
    Layer layer = node.layer;
    layer.opset = model_.opset;
    layer.inputs = transformed(node.inputs, [&](const std::string& name) {
      return name.empty() ? ir::Value() : value(name);
    });
    layer.output_count = std::ssize(node.outputs);
    while (node.outputs[layer.output_count - 1].empty() && layer.op != "Split")
      --layer.output_count;
    if (layer.name.empty()) layer.name = node.outputs[0];
    const ir::Values outputs = builder_.add_layer(layer);
    for (size_t i = 0; i < outputs.size(); ++i) values_[node.outputs[i]] = outputs[i];
  }

  [[nodiscard]] ir::Value value(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail(Fault::File, "nothing in it computes '{}'", name);
    return found->second;
  }

  const Model& model_;
  Builder& builder_;
  std::unordered_map<std::string, ir::Value> values_;
};

void check_fixed_shapes(const Model& model, const ReadOptions& options) {
  for (const auto& [name, shape] : options.shapes) {
    const auto input = std::ranges::find(model.inputs, name, &Input::name);
    check(input != model.inputs.end() &&
              !contains(transformed(model.initializers, [](auto& t) { return t.name; }), name),
          "there is no input '{}' to give a shape to; the inputs are: {}", name,
          join(transformed(model.inputs, [](const Input& known) { return known.name; })));
    const auto& declared = input->shape;
    if (!declared) continue;
    const auto fits = [](const Dimension& d, int64_t size) {
      return d.size == kDynamic || d.size == size;
    };
    const auto show = [](const Dimension& d) {
      return d.size == kDynamic ? "?" : text("{}", d.size);
    };
    check(std::ranges::equal(*declared, shape, fits), "the input '{}' is [{}], and cannot be [{}]",
          name, join(transformed(*declared, show)), join(shape));
  }
}

/// What would be a bad argument in a builder call is the file's fault here.
template <class Step>
auto blaming(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(error.fault() == Fault::Argument ? Fault::File : error.fault(),
         "cannot use the model '{}': {}", path, error.what());
  }
}

}  // namespace

void read(const std::string& path, const ReadOptions& options, Builder& builder) {
  const SharedBytes file = os::map_file(path);
  const Model model = blaming(path, [&] {
    refuse_other_files(file.bytes);
    return decode_model(file, os::parent_folder(path));
  });
  check_fixed_shapes(model, options);
  blaming(path, [&] { Reader(model, builder).read(options); });
}

}  // namespace ingot::aot::onnx
