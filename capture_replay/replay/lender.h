// The stand-ins for the app's device memory. None is freed while an inference might use it.
#pragma once

#include "capture_replay/replay/trace.h"
#include "ingot/runtime.hpp"

namespace ingot::replay {

class Lender {
 public:
  Lender(Runtime runtime, int64_t most_bytes)
      : runtime_(std::move(runtime)), most_bytes_(most_bytes) {}

  /// `address` is how far past a multiple of 256 the app's lay, or null.
  void* lend(const std::string& use, const Field& address, int64_t bytes);
  /// With the address and the strides that a call's arguments give. A CUDA array becomes dense.
  TensorView lend(const std::string& use, const Field& arguments, const ir::Tensor& outline);

  /// Does nothing unless the tensor was lent.
  void fill(const std::string& use, const ir::Tensor& tensor);

 private:
  struct Loan {
    Buffer buffer;
    size_t size;
    size_t offset = 0;
    Ints strides{};
  };

  Runtime runtime_;
  int64_t most_bytes_;
  std::map<std::string, std::vector<Loan>> loans_;
};

}  // namespace ingot::replay
