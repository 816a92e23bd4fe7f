// The interface of libingot_cpu, which holds LLVM so that libingot need not. It is plain C, and
// the two are always shipped from one build.
#pragma once

#include <cstddef>

namespace ingot::codegen::llvm_module {

constexpr int kVersion = 4;
/// It rises when objects that were compiled before must not be used again.
constexpr int kObjectVersion = 1;

/// An ORC session. Many threads may use one at once.
class Linker;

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
  int vector_registers;

  /// From LLVM IR to an object file.
  bool (*compile)(const char* source, size_t size, Sink sink);
  /// Null if it fails.
  Linker* (*open)(Sink sink);
  void (*close)(Linker* linker);
  /// Links an object, and gives the address of `entry` and a handle to unload it by.
  void* (*load)(Linker* linker, const char* object, size_t size, const char* entry, void** handle,
                Sink sink);
  void (*unload)(Linker* linker, void* handle);
};

constexpr const char* kEntry = "ingot_cpu_module";
using Entry = const Interface*();

}  // namespace ingot::codegen::llvm_module
