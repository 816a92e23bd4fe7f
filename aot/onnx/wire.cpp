// The field numbers here are those of onnx.proto.
#include "aot/onnx/wire.h"

#include <set>

#include "aot/onnx/tensor_decoder.h"
#include "support/progress.h"

namespace ingot::aot::onnx {
namespace {

/// Calls `read` for each field with this number.
template <class Read>
void for_each_field(Message message, uint32_t tag, const Read& read) {
  while (message.next()) message.tag() == tag ? read(message) : message.skip();
}

Dimension decode_dimension(Message message) {
  Dimension dimension;
  while (message.next()) {
    switch (message.tag()) {
      case 1: dimension.size = std::max(message.integer(), kDynamic); break;
      case 2: dimension.label = message.string(); break;
      default: message.skip();
    }
  }
  if (dimension.label == "?" || dimension.label == "None") dimension.label.clear();
  return dimension;
}

void decode_tensor_type(Message message, ValueType& type) {
  while (message.next()) {
    switch (message.tag()) {
      case 1: type.element = message.integer(); break;
      case 2:
        for_each_field(message.message(), 1, [&shape = type.shape.emplace()](Message& field) {
          shape.push_back(decode_dimension(field.message()));
        });
        break;
      default: message.skip();
    }
  }
}

/// A tensor, a sequence of tensors, or an optional of either. The rest get no element type.
void decode_type(Message message, ValueType& type) {
  const auto decode_within = [&](bool& flag) {
    flag = true;
    for_each_field(message.message(), 1,
                   [&](Message& field) { decode_type(field.message(), type); });
  };
  while (message.next()) {
    if (message.tag() == 1) {
      decode_tensor_type(message.message(), type);
    } else if (message.tag() == 4 && !type.is_sequence) {
      decode_within(type.is_sequence);
    } else if (message.tag() == 9 && !type.is_sequence && !type.is_optional) {
      decode_within(type.is_optional);
    } else {
      message.skip();
    }
  }
}

Input decode_value_info(Message message) {
  Input input;
  while (message.next()) {
    switch (message.tag()) {
      case 1: input.name = message.string(); break;
      case 2: decode_type(message.message(), input.type); break;
      default: message.skip();
    }
  }
  return input;
}

void decode_opset(Message message, int64_t& opset) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    switch (message.tag()) {
      case 1: domain = message.string(); break;
      case 2: version = message.integer(); break;
      default: message.skip();
    }
  }
  if (domain.empty() || domain == "ai.onnx") opset = version;
}

/// The names that a block reads and does not define.
ir::Names captures_of(const Block& block) {
  std::set<std::string> names(block.outputs.begin(), block.outputs.end());
  for (const Node& node : block.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.captures.begin(), node.captures.end());
  }
  for (const Node& node : block.nodes) {
    for (const std::string& name : node.outputs) names.erase(name);
  }
  for (const NamedTensor& initializer : block.initializers) names.erase(initializer.name);
  for (const Input& input : block.inputs) names.erase(input.name);
  return {names.begin(), names.end()};
}

class ModelDecoder {
 public:
  ModelDecoder(const std::string& folder, bool loads_weights)
      : tensors_(folder), loads_weights_(loads_weights) {}

  Model decode(Message message) {
    while (message.next()) {
      switch (message.tag()) {
        case 7: decode_graph(message.message(), model_); break;
        case 8: decode_opset(message.message(), model_.opset); break;
        case 14: model_.metadata.insert(decode_entry(message.message())); break;
        case 25: decode_function(message.message()); break;
        default: message.skip();
      }
    }
    model_.external_data = tensors_.external_files();
    return std::move(model_);
  }

 private:
  void decode_graph(Message message, Block& block) {
    check(depth_++ <= kDeepestNesting, "its graphs lie over {} deep", kDeepestNesting);
    while (message.next()) {
      switch (message.tag()) {
        case 1: block.nodes.push_back(decode_node(message.message())); break;
        case 5: block.initializers.push_back(decode_initializer(message.message())); break;
        case 11: block.inputs.push_back(decode_value_info(message.message())); break;
        case 12: block.outputs.push_back(decode_value_info(message.message()).name); break;
        case 15: block.initializers.push_back(tensors_.decode_sparse(message.message())); break;
        default: message.skip();
      }
    }
    --depth_;
  }

  NamedTensor decode_initializer(Message message) {
    return loads_weights_ ? tensors_.decode(message) : tensors_.decode_lazily(message);
  }

  void decode_function(Message message) {
    Callee callee;
    Function function;
    Node defaults;
    while (message.next()) {
      switch (message.tag()) {
        case 1: callee[1] = message.string(); break;
        case 4: function.inputs.push_back(message.string()); break;
        case 5: function.outputs.push_back(message.string()); break;
        case 6: function.attributes.push_back(message.string()); break;
        case 7: function.nodes.push_back(decode_node(message.message())); break;
        case 9: decode_opset(message.message(), function.opset); break;
        case 10: callee[0] = message.string(); break;
        case 11: decode_attribute(message.message(), defaults); break;
        case 13: callee[2] = message.string(); break;
        default: message.skip();
      }
    }
    function.defaults = std::move(defaults.layer.attributes);
    check(model_.functions.emplace(callee, std::move(function)).second,
          "it defines the function '{}' twice", callee[1]);
  }

  Node decode_node(Message message) {
    Stage::poll();
    Node node;
    while (message.next()) {
      switch (message.tag()) {
        case 1: node.inputs.push_back(message.string()); break;
        case 2: node.outputs.push_back(message.string()); break;
        case 3: node.layer.name = message.string(); break;
        case 4: node.layer.op = message.string(); break;
        case 5: decode_attribute(message.message(), node); break;
        case 7: node.layer.domain = message.string(); break;
        case 8: node.overload = message.string(); break;
        default: message.skip();
      }
    }
    return node;
  }

  void decode_attribute(Message message, Node& node) {
    enum Type : uint8_t { kFloat = 1, kInt = 2, kFloats = 6, kInts = 7 };
    std::string name;
    std::string reference;
    int64_t type = 0;
    Attribute value = std::string();  // Which any other kind is refused as, with its operator.
    Ints integers;
    Reals reals;
    ir::Names strings;
    std::optional<Block> block;
    while (message.next()) {
      switch (message.tag()) {
        case 1: name = message.string(); break;
        case 2: value = double{message.real()}; break;
        case 3: value = message.integer(); break;
        case 4: value = message.string(); break;
        case 5: value = tensors_.decode(message.message()).tensor; break;
        case 6: decode_graph(message.message(), block.emplace()); break;
        case 7: message.append_floats(reals); break;
        case 8: message.append_integers(integers); break;
        case 9: strings.push_back(message.string()); break;
        case 14: decode_type(message.message(), value.emplace<ValueType>()); break;
        case 20: type = message.integer(); break;
        case 21: reference = message.string(); break;
        case 22: value = tensors_.decode_sparse(message.message()).tensor; break;
        default: message.skip();
      }
    }
    if (block) {
      block->attribute = name;
      node.captures = concatenated(std::move(node.captures), captures_of(*block));
      node.blocks.push_back(*std::move(block));
      return;
    }
    if (type == kInts || !integers.empty()) value = integers;
    if (type == kFloats || !reals.empty()) value = reals;
    if (!strings.empty()) value = join(strings, ",");
    // Writers may leave out a zero.
    const auto* words = std::get_if<std::string>(&value);
    const bool is_absent = words != nullptr && words->empty();
    if (is_absent && type == kInt) value = int64_t{0};
    if (is_absent && type == kFloat) value = 0.0;
    if (reference.empty()) {
      node.layer.attributes.emplace(name, std::move(value));
    } else {
      node.references.emplace(name, reference);
    }
  }

  TensorDecoder tensors_;
  bool loads_weights_;
  Model model_;
  int64_t depth_ = 0;
};

template <class Decode>
auto decoding(const Decode& decode) {
  try {
    return decode();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(Fault::File, "it is cut off or damaged: download or export it again");
  } catch (const protozero::exception&) {
    fail(Fault::File, "it is damaged, or not in ONNX's format: download or export it again");
  }
}

}  // namespace

Model decode_model(const SharedBytes& file, const std::string& folder, bool loads_weights) {
  if (loads_weights) fetch(file);
  return decoding([&] { return ModelDecoder(folder, loads_weights).decode(Message(file)); });
}

NamedTensor decode_tensor(const SharedBytes& file, const std::string& folder) {
  return decoding([&] { return TensorDecoder(folder).decode(Message(file)); });
}

}  // namespace ingot::aot::onnx
