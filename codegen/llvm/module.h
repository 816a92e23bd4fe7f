// The interface of libingot_cpu, which holds LLVM so that libingot need not. It is plain C, and
// the two are always shipped from one build.
#pragma once

#include <cstddef>

namespace ingot::codegen::llvm_module {

constexpr int kVersion = 1;

/// Takes a function's result: an object file, or the reason for a failure.
struct Sink {
  void* context;
  void (*write)(void* context, const char* data, size_t size);
};

struct Interface {
  int version;
  /// The instruction set that objects are compiled for: this machine's.
  const char* machine;
  const char* compiler;
  int vector_bytes;

  /// From LLVM IR to an object file.
  bool (*compile)(const char* source, size_t size, Sink sink);
  /// Links an object, and gives the address of `entry` and a handle to unload it by.
  void* (*load)(const char* object, size_t size, const char* entry, void** handle, Sink sink);
  void (*unload)(void* handle);
};

constexpr const char* kEntry = "ingot_cpu_module";
using Entry = const Interface*();

}  // namespace ingot::codegen::llvm_module
