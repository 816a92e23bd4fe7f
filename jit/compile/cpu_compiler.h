// The CPU's compiler and linker, which are in a module of their own: LLVM is large, and an app
// for GPUs need not ship it.
#pragma once

#include "codegen/llvm/module.h"
#include "jit/compile/compiler.h"

namespace ingot::jit {

class CpuCompiler : public Compiler {
 public:
  /// Runs the tasks [first, end).
  using Entry = void(const uint64_t* arguments, int64_t first, int64_t end);

  /// Fails, saying how to get the module, if there is none.
  CpuCompiler();

  [[nodiscard]] Digest settings() const override;
  [[nodiscard]] runtime_cache::Entry compile(const codegen::Program& program) const override;

  struct Linked {
    Entry* entry;
    std::shared_ptr<void> owner;
  };
  [[nodiscard]] Linked link(const std::string& object, const std::string& entry) const;

  [[nodiscard]] codegen::Target target() const {
    return codegen::Target::cpu(module_.vector_bytes, module_.vector_registers);
  }
  [[nodiscard]] std::string version() const override { return module_.compiler; }

 private:
  const codegen::llvm_module::Interface& module_;
  std::shared_ptr<codegen::llvm_module::Linker> linker_;
};

}  // namespace ingot::jit
