// Protobuf fields, in the forms that ONNX writers use.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "support/error.h"
#include "support/lazy_file.h"

namespace ingot::aot::onnx {

/// protozero only asserts that a field has the type asked for. This checks it. Of a lazy file,
/// it fetches only what is looked at.
class Message {
 public:
  explicit Message(const SharedBytes& file) : Message(file, text_of(file.bytes)) {}

  bool next() {
    constexpr size_t kTwoVarints = 20;  // A tag, and a value or a length.
    const protozero::data_view rest = reader_.data();
    fetch(*file_, bytes_of({rest.data(), std::min(rest.size(), kTwoVarints)}));
    return reader_.next();
  }
  [[nodiscard]] uint32_t tag() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real() { return expect(Wire::fixed32).get_float(); }
  /// They have not been fetched.
  SharedBytes bytes() { return {bytes_of(locate()), file_->owner}; }
  std::string_view view() {
    const std::string_view field = locate();
    fetch(*file_, bytes_of(field));
    return field;
  }
  /// A name passes through C, so U+FFFD takes the place of a zero byte.
  std::string string() {
    std::string name(view());
    for (size_t at = name.find('\0'); at != std::string::npos; at = name.find('\0', at))
      name.replace(at, 1, "\uFFFD");
    return name;
  }
  Message message() { return {*file_, locate()}; }

  // A repeated field may come packed, or one value at a time.
  template <class List>
  void append_integers(List& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const int64_t value : fetched().get_packed_int64()) list.push_back(value);
  }
  template <class List>
  void append_floats(List& list) {
    if (!is_packed()) return list.push_back(real());
    for (const float value : fetched().get_packed_float()) list.push_back(value);
  }
  /// The bytes of one value of fixed size, or of a packed list of them.
  std::string fixed_bytes() {
    if (is_packed()) return std::string(view());
    if (reader_.wire_type() == Wire::fixed32) return bytes_of_value(reader_.get_fixed32());
    return bytes_of_value(expect(Wire::fixed64).get_fixed64());
  }

 private:
  using Wire = protozero::pbf_wire_type;

  Message(const SharedBytes& file, std::string_view bytes)
      : file_(&file), reader_(bytes.data(), bytes.size()) {}

  std::string_view locate() {
    const protozero::data_view bytes = expect(Wire::length_delimited).get_view();
    return {bytes.data(), bytes.size()};
  }
  /// For reading the field that it is at.
  protozero::pbf_reader& fetched() {
    Message(*this).view();
    return reader_;
  }

  template <class T>
  static std::string bytes_of_value(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  [[nodiscard]] bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }
  protozero::pbf_reader& expect(Wire type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  const SharedBytes* file_;
  protozero::pbf_reader reader_;
};

}  // namespace ingot::aot::onnx
