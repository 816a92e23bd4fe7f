#include "codegen/cuda/headers.h"

#include <array>

namespace ingot::codegen::cuda {

std::span<const Header> headers() {
  static constexpr auto kHeaders = std::to_array<Header>({
#include "codegen/kernel_headers.inc"
  });
  return kHeaders;
}

}  // namespace ingot::codegen::cuda
