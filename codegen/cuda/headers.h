// The files of kernels/, which generated source includes.
#pragma once

#include <span>

namespace ingot::codegen::cuda {

struct Header {
  const char* name;
  const char* text;
};

std::span<const Header> headers();

}  // namespace ingot::codegen::cuda
