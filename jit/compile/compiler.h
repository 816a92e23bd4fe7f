// From source to machine code.
#pragma once

#include "codegen/program.h"
#include "runtime_cache/entry.h"

namespace ingot::jit {

class Compiler {
 public:
  virtual ~Compiler() = default;

  /// All that decides a binary besides its source, but for the compiler's version.
  [[nodiscard]] virtual Digest settings() const = 0;
  /// Whether `compile` can work on this machine.
  [[nodiscard]] virtual bool is_installed() const { return true; }
  /// For people. Empty if it is not installed.
  [[nodiscard]] virtual std::string version() const { return {}; }
  /// Why this machine cannot load an entry with these settings, which another version may have
  /// made. Empty if it can.
  [[nodiscard]] virtual std::string objection_to(const runtime_cache::Entry& /*entry*/) const {
    return {};
  }
  /// How many kernels it had best take as one Module.
  [[nodiscard]] virtual size_t kernels_at_once() const { return 1; }
  /// May be called on many threads at once.
  [[nodiscard]] virtual runtime_cache::Entry compile(const codegen::Program& program) const = 0;
};

}  // namespace ingot::jit
