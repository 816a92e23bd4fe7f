// ONNX's tensors, from a model or from the files beside it.
#pragma once

#include "aot/onnx/message.h"
#include "aot/onnx/wire.h"

namespace ingot::aot::onnx {

/// Decodes the TensorProtos of one file, and opens each file of external data once.
class TensorDecoder {
 public:
  explicit TensorDecoder(std::string folder) : folder_(std::move(folder)) {}

  NamedTensor decode(Message message);
  /// The same, but its elements may not have been fetched.
  NamedTensor decode_lazily(Message message);
  /// A SparseTensorProto, with its zeros filled in.
  NamedTensor decode_sparse(Message message);

  /// Those that the tensors so far lie in.
  [[nodiscard]] ir::Names external_files() const;

 private:
  SharedBytes external_data(std::map<std::string, std::string> entries, int64_t size);

  std::string folder_;
  std::map<std::string, SharedBytes> external_files_;
};

/// A StringStringEntryProto.
std::pair<std::string, std::string> decode_entry(Message message);

}  // namespace ingot::aot::onnx
