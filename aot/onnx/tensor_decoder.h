#pragma once

#include "aot/onnx/message.h"
#include "aot/onnx/wire.h"

namespace ingot::aot::onnx {

/// Decodes the TensorProtos of one file, and maps each file of external data once.
class TensorDecoder {
 public:
  TensorDecoder(SharedBytes file, std::string folder)
      : file_(std::move(file)), folder_(std::move(folder)) {}

  NamedTensor decode(Message message);
  /// A SparseTensorProto, with its zeros filled in.
  NamedTensor decode_sparse(Message message);

  /// Those that the tensors so far lie in.
  [[nodiscard]] ir::Names external_files() const;

 private:
  SharedBytes external_data(std::map<std::string, std::string> entries, int64_t size);

  SharedBytes file_;
  std::string folder_;
  std::map<std::string, SharedBytes> external_files_;
};

/// A StringStringEntryProto.
std::pair<std::string, std::string> decode_entry(Message message);

}  // namespace ingot::aot::onnx
