// Protobuf fields, in the forms that ONNX writers use.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "support/error.h"

namespace ingot::aot::onnx {

/// protozero only asserts that a field has the type asked for. This checks it.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() { return reader_.next(); }
  [[nodiscard]] uint32_t tag() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real() { return expect(Wire::fixed32).get_float(); }
  std::string_view view() {
    const protozero::data_view bytes = expect(Wire::length_delimited).get_view();
    return {bytes.data(), bytes.size()};
  }
  /// A name passes through C, so U+FFFD takes the place of a zero byte.
  std::string string() {
    std::string name(view());
    for (size_t at = name.find('\0'); at != std::string::npos; at = name.find('\0', at))
      name.replace(at, 1, "\uFFFD");
    return name;
  }
  Message message() { return Message(view()); }

  // A repeated field may come packed, or one value at a time.
  template <class List>
  void append_integers(List& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const int64_t value : reader_.get_packed_int64()) list.push_back(value);
  }
  template <class List>
  void append_floats(List& list) {
    if (!is_packed()) return list.push_back(real());
    for (const float value : reader_.get_packed_float()) list.push_back(value);
  }
  /// The bytes of one value of fixed size, or of a packed list of them.
  std::string fixed_bytes() {
    if (is_packed()) return std::string(view());
    if (reader_.wire_type() == Wire::fixed32) return bytes_of_value(reader_.get_fixed32());
    return bytes_of_value(expect(Wire::fixed64).get_fixed64());
  }

 private:
  using Wire = protozero::pbf_wire_type;

  template <class T>
  static std::string bytes_of_value(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  [[nodiscard]] bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }
  protozero::pbf_reader& expect(Wire type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
};

}  // namespace ingot::aot::onnx
