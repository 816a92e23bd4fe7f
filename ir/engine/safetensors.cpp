#include "ir/engine/weights.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "support/lazy_file.h"

namespace ingot::ir {
namespace {

DType type_named(const std::string& name) {
  using enum DType;
  constexpr auto kTypes =
      std::to_array<std::pair<std::string_view, DType>>({{"F64", Float64},
                                                         {"F32", Float32},
                                                         {"F16", Float16},
                                                         {"BF16", BFloat16},
                                                         {"I64", Int64},
                                                         {"I32", Int32},
                                                         {"I16", Int16},
                                                         {"I8", Int8},
                                                         {"U64", UInt64},
                                                         {"U32", UInt32},
                                                         {"U16", UInt16},
                                                         {"U8", UInt8},
                                                         {"BOOL", Bool},
                                                         {"F8_E4M3", Float8E4M3FN},
                                                         {"F8_E5M2", Float8E5M2}});
  for (const auto& [word, type] : kTypes) {
    if (word == name) return type;
  }
  fail(Fault::Unsupported, "tensors of the type {} are not supported", name);
}

Ints whole_numbers(const nlohmann::json& list) {
  check(list.is_array() && std::ranges::all_of(list, &nlohmann::json::is_number_unsigned),
        "its header is malformed");
  return list.get<Ints>();
}

Tensor read_tensor(const std::string& name, const nlohmann::json& facts, const SharedBytes& data) {
  Tensor tensor{type_named(facts.at("dtype")), whole_numbers(facts.at("shape")), {}};
  const Ints ends = whole_numbers(facts.at("data_offsets"));
  check(ends.size() == 2 && ends[0] >= 0 && ends[0] <= ends[1] && ends[1] <= std::ssize(data.bytes),
        "the tensor '{}' runs past its end", name);
  tensor.data = data.slice(ends[0], ends[1] - ends[0]);
  check(tensor.has_data(), "the tensor '{}' has {} bytes, but its shape needs {}", name,
        tensor.data.bytes.size(), tensor.byte_size());
  return tensor;
}

NamedTensors read_tensors(const SharedBytes& file) {
  uint64_t length = 0;
  std::memcpy(&length, file.bytes.data(), sizeof length);
  check(length <= file.bytes.size() - sizeof length, "its header runs past its end");
  const size_t start = sizeof length + length;
  const nlohmann::json header =
      nlohmann::json::parse(text_of(fetch(file.slice(0, start)).bytes.subspan(sizeof length)));
  NamedTensors tensors;
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    tensors[entry.key()] =
        read_tensor(entry.key(), entry.value(), file.slice(start, file.bytes.size() - start));
  }
  return tensors;
}

}  // namespace

bool looks_like_safetensors(Bytes file) {
  return file.size() > 8 && text_of(file).substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

NamedTensors read_safetensors(const SharedBytes& file, const std::string& name) {
  constexpr std::string_view kComplaint =
      "cannot use the weights '{}': {}. Save or download them again";
  try {
    check(looks_like_safetensors(file.bytes), "it is not a safetensors file");
    return read_tensors(file);
  } catch (const Error& error) {
    fail(error.fault() == Fault::Argument ? Fault::File : error.fault(), kComplaint, name,
         error.what());
  } catch (const nlohmann::json::exception&) {
    fail(Fault::File, kComplaint, name, "its header is malformed");
  }
}

}  // namespace ingot::ir
