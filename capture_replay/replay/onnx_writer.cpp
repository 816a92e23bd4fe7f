// The field numbers here are those of onnx.proto.
#include <protozero/pbf_writer.hpp>
#include <set>
#include <utility>

#include "capture_replay/replay/writers.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::replay {
namespace {

namespace request = aot::request;
using Writer = protozero::pbf_writer;

template <class Fill>
std::string message(const Fill& fill) {
  std::string bytes;
  Writer writer(bytes);
  fill(writer);
  return bytes;
}

std::string entry(const std::string& key, const std::string& value) {
  return message([&](Writer& out) {
    out.add_string(1, key);
    out.add_string(2, value);
  });
}

std::string encode(const aot::ValueType& type) {
  const auto wrapped = [](uint32_t tag, const std::string& inner) {
    return message([&](Writer& out) { out.add_message(tag, inner); });
  };
  std::string shape;
  for (const aot::Dimension& dimension : type.shape.value_or(std::vector<aot::Dimension>())) {
    shape += wrapped(1, message([&](Writer& out) {
                       if (dimension.size >= 0) return out.add_int64(1, dimension.size);
                       if (!dimension.label.empty()) out.add_string(2, dimension.label);
                     }));
  }
  std::string result = wrapped(1, message([&](Writer& out) {
                                 out.add_int64(1, type.element);
                                 if (type.shape) out.add_message(2, shape);
                               }));
  if (type.is_sequence) result = wrapped(4, wrapped(1, result));
  return type.is_optional ? wrapped(9, wrapped(1, result)) : result;
}

std::string value_info(const std::string& name, const std::optional<aot::ValueType>& type = {}) {
  return message([&](Writer& out) {
    out.add_string(1, name);
    if (type) out.add_message(2, encode(*type));
  });
}

aot::ValueType tensor_type(int64_t element, const Ints& shape) {
  return {element, transformed(shape, [](int64_t size) { return aot::Dimension{size}; })};
}

/// Files hold codes of under 8 bits side by side, the first in the lowest bits.
SharedBytes packed(const ir::Tensor& tensor) {
  const int64_t bits = code_bits(tensor.type);
  if (bits % 8 == 0) return tensor.data;
  const Bytes codes = tensor.data.bytes;
  std::vector<std::byte> bytes(ceil_div(std::ssize(codes) * bits, 8));
  for (int64_t bit = 0; bit < std::ssize(codes) * bits; ++bit)
    bytes[bit / 8] |= (codes[bit / bits] >> (bit % bits) & std::byte{1}) << (bit % 8);
  return SharedBytes::holding(std::move(bytes));
}

int64_t ir_version_for(int64_t opset) { return std::clamp<int64_t>(opset - 12, 10, 13); }

class OnnxWriter {
 public:
  OnnxWriter(const Recipe& recipe, std::string path) : recipe_(recipe), path_(std::move(path)) {}

  std::vector<std::string> write() {
    reserve_ports();
    for (const Step& step : recipe_.steps)
      std::visit([&](const auto& x) { add(x, step.ids); }, step.request);
    check(open_.size() == 1,
          "the build stops within a graph, which no model can hold: stop before that graph or "
          "after it");
    const int64_t opset = opset_.value_or(aot::kOldestOpset);
    std::string model = message([&](Writer& out) {
      out.add_int64(1, ir_version_for(opset));
      out.add_string(2, "Ingot");
      for (const std::string& domain : domains_) {
        out.add_message(8, message([&](Writer& import) {
                          import.add_string(1, domain);
                          import.add_int64(2, domain.empty() ? opset : 1);
                        }));
      }
      for (const auto& [key, value] : metadata_) out.add_message(14, entry(key, value));
      out.add_message(7, finish(open_.back()));
    });
    os::AtomicFile file(path_);
    file.write(bytes_of(model));
    if (external_) external_->commit();
    file.commit();
    return external_ ? std::vector{path_, path_ + ".data"} : std::vector{path_};
  }

 private:
  struct Graph {
    std::string bytes{};
    std::vector<std::string> inputs{};  ///< Of a subgraph.
    std::set<aot::Id> computed{};       ///< By its nodes, and not given out yet.
  };

  /// A port's name is fixed, so the other values make way for it.
  void reserve_ports() {
    for (const Step& step : recipe_.steps) {
      if (const auto* input = step.as<request::Input>()) taken_.insert(input->name);
      if (const auto* output = step.as<request::Output>()) {
        if (taken_.insert(output->name).second) wanted_.emplace(output->value, output->name);
      }
    }
    if (!recipe_.is_known_to_build) return;
    try {
      for (const Port& port : recipe_.build().outputs())
        output_types_[port.name] = tensor_type(port.type, port.shape);
    } catch (const Exception&) {  // NOLINT(bugprone-empty-catch): its outputs go without types.
    }
  }

  const std::string& name(aot::Id id, const std::string& hint = "") {
    std::string unique = hint.empty() ? fmt::format("value_{}", id) : hint;
    while (!taken_.insert(unique).second) unique += fmt::format("_{}", id);
    return names_[id] = unique;
  }

  [[nodiscard]] const std::string& find(aot::Id id) const {
    check(names_.contains(id),
          "the build takes a value that it never made, which no model can hold");
    return names_.at(id);
  }

  void append(uint32_t tag, const std::string& field) {
    Writer(open_.back().bytes).add_message(tag, field);
  }

  static std::string finish(Graph& graph) {
    Writer(graph.bytes).add_string(2, "graph");
    return std::move(graph.bytes);
  }

  void add(const request::Input& input, const Ints& ids) {
    append(11, value_info(names_[ids[0]] = input.name, input.type));
  }

  void add(const request::Placeholder& weight, const Ints& ids) {
    append(11, value_info(name(ids[0], weight.name),
                          tensor_type(static_cast<int64_t>(weight.type), weight.shape)));
  }

  void add(const request::Constant& constant, const Ints& ids) {
    append(5, encode_tensor(name(ids[0], constant.name), constant.tensor));
  }

  void add(const request::Plugin& /*plugin*/, const Ints& /*ids*/) {}
  void add(const request::Metadata& metadata, const Ints& /*ids*/) {
    metadata_[metadata.key] = metadata.value;
  }

  void add(const request::Layer& request, const Ints& ids) {
    const aot::Layer& layer = request.layer;
    const std::string domain = layer.domain == "ai.onnx" ? "" : layer.domain;
    domains_.insert(domain);
    if (domain.empty()) {
      check(opset_.value_or(layer.opset) == layer.opset,
            "the build has layers of opsets {} and {}, and a model has only one: write it as C++ "
            "instead",
            opset_.value_or(0), layer.opset);
      opset_ = layer.opset;
    }
    append(1, message([&](Writer& out) {
             for (const aot::Id id : request.inputs) out.add_string(1, find(id));
             for (const aot::Id id : ids)
               out.add_string(2, wanted_.contains(id) ? names_[id] = wanted_[id] : name(id));
             out.add_string(3, layer.name);
             out.add_string(4, layer.op);
             for (const auto& [key, value] : layer.attributes)
               out.add_message(5, attribute(key, value));
             for (const auto& [key, id] : request.graphs)
               out.add_message(5, graph_attribute(layer.op, key, id));
             out.add_string(7, domain);
           }));
    open_.back().computed.insert(ids.begin(), ids.end());
  }

  void add(const request::BeginGraph& /*begin*/, const Ints& ids) {
    open_.emplace_back();
    for (const aot::Id id : ids) open_.back().inputs.push_back(name(id));
  }

  /// Each output of a graph is computed in it, and has a name of its own.
  void add(const request::EndGraph& end, const Ints& ids) {
    check(open_.size() > 1, "the build ends a graph that it never began");
    for (const aot::Id id : end.outputs) {
      const bool is_own = open_.back().computed.erase(id) > 0;
      append(12, value_info(is_own ? find(id) : copy(id, name(ids[0], "result"))));
    }
    graphs_[ids[0]] = std::move(open_.back());
    open_.pop_back();
  }

  void add(const request::Output& output, const Ints& /*ids*/) {
    if (find(output.value) != output.name) copy(output.value, output.name);
    const auto type = output_types_.find(output.name);
    append(12, type != output_types_.end() ? value_info(output.name, type->second)
                                           : value_info(output.name));
  }

  std::string copy(aot::Id id, std::string to) {
    append(1, message([&](Writer& out) {
             out.add_string(1, find(id));
             out.add_string(2, to);
             out.add_string(4, "Identity");
           }));
    return to;
  }

  std::string graph_attribute(const std::string& op, const std::string& key, aot::Id id) {
    check(graphs_.contains(id),
          "the build takes a graph that it never made, which no model can hold");
    // A loop may leave out its count and its condition, from which readers would infer these two.
    const std::vector<aot::ValueType> types{tensor_type(INGOT_INT64, {}),
                                            tensor_type(INGOT_BOOL, {})};
    Graph graph = graphs_.at(id);
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const auto type = op == "Loop" && i < types.size() ? std::optional(types[i]) : std::nullopt;
      Writer(graph.bytes).add_message(11, value_info(graph.inputs[i], type));
    }
    return message([&](Writer& out) {
      out.add_string(1, key);
      out.add_message(6, finish(graph));
      out.add_int64(20, INGOT_ATTRIBUTE_GRAPH);
    });
  }

  /// Ingot numbers the kinds of attributes as ONNX does.
  std::string attribute(const std::string& key, const aot::Attribute& value) {
    constexpr int kStrings = 8;
    return message([&](Writer& out) {
      out.add_string(1, key);
      const int kind = std::visit(
          Match{[&](double x) -> int {
                  return out.add_float(2, static_cast<float>(x)), INGOT_ATTRIBUTE_REAL;
                },
                [&](int64_t x) -> int { return out.add_int64(3, x), INGOT_ATTRIBUTE_INTEGER; },
                [&](const std::string& x) -> int {
                  if (key != "activations") return out.add_string(4, x), INGOT_ATTRIBUTE_STRING;
                  for (const std::string& item : split(x, ',')) out.add_string(9, item);
                  return kStrings;
                },
                [&](const ir::Tensor& x) -> int {
                  return out.add_message(5, encode_tensor("", x)), INGOT_ATTRIBUTE_TENSOR;
                },
                [&](const aot::Reals& x) -> int {
                  for (const double item : x) out.add_float(7, static_cast<float>(item));
                  return INGOT_ATTRIBUTE_REALS;
                },
                [&](const Ints& x) -> int {
                  for (const int64_t item : x) out.add_int64(8, item);
                  return INGOT_ATTRIBUTE_INTEGERS;
                },
                [&](const aot::ValueType& x) -> int {
                  return out.add_message(14, encode(x)), INGOT_ATTRIBUTE_TYPE;
                },
                [](const aot::Subgraph&) -> int { bug("a step holds a graph, not its number"); }},
          value);
      out.add_int64(20, kind);
    });
  }

  /// A message cannot pass 2 GB, so large tensors beyond the first 256 MB go to a second file.
  std::string encode_tensor(const std::string& label, const ir::Tensor& tensor) {
    constexpr size_t kMostInside = size_t{256} << 20;
    constexpr size_t kSmall = 1024;
    const SharedBytes data = packed(tensor);
    const size_t size = data.bytes.size();
    return message([&](Writer& out) {
      for (const int64_t dimension : tensor.shape) out.add_int64(1, dimension);
      out.add_int64(2, static_cast<int64_t>(tensor.type));
      out.add_string(8, label);
      if (size <= kSmall || inside_ + size <= kMostInside) {
        inside_ += size;
        return out.add_bytes(9, std::string(text_of(data.bytes)));
      }
      if (!external_) external_.emplace(path_ + ".data");
      external_->write(data.bytes);
      out.add_message(13, entry("location", os::file_name(path_) + ".data"));
      out.add_message(13,
                      entry("offset", std::to_string(std::exchange(outside_, outside_ + size))));
      out.add_message(13, entry("length", std::to_string(size)));
      out.add_int64(14, 1);
    });
  }

  const Recipe& recipe_;
  std::string path_;
  std::set<std::string> taken_;
  std::map<aot::Id, std::string> wanted_;  ///< The name of a value's first output.
  std::map<aot::Id, std::string> names_{{0, ""}};
  std::map<std::string, aot::ValueType> output_types_;
  std::vector<Graph> open_{1};
  std::map<aot::Id, Graph> graphs_;
  std::set<std::string> domains_{""};
  std::optional<int64_t> opset_;
  std::map<std::string, std::string> metadata_;
  std::optional<os::AtomicFile> external_;
  size_t inside_ = 0;
  size_t outside_ = 0;
};

}  // namespace

std::vector<std::string> write_onnx(const Recipe& recipe, const std::string& path) {
  return OnnxWriter(recipe, path).write();
}

}  // namespace ingot::replay
