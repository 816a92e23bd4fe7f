// From source to machine code.
#pragma once

#include "codegen/program.h"
#include "runtime_cache/cache.h"

namespace ingot::jit {

class Compiler {
 public:
  virtual ~Compiler() = default;

  /// All that decides a binary besides its source, but for the compiler's version.
  [[nodiscard]] virtual Digest settings() const = 0;
  /// May be called on many threads at once.
  [[nodiscard]] virtual runtime_cache::Entry compile(const codegen::Program& program) const = 0;
};

}  // namespace ingot::jit
