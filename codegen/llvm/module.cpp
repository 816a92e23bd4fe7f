// Through LLVM's C interface, whose headers take a tenth of the time of the C++ ones.
#include "codegen/llvm/module.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>

#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/llvm/routines.h"

namespace ingot::codegen::llvm_module {
namespace {

/// Kernels come vectorized and blocked, so they need tidying only.
constexpr const char* kPasses =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
    "loop-mssa(loop-rotate,licm),early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

template <class T>
auto owned(T* object, void (*dispose)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(object, dispose);
}

std::string take(char* message) { return owned(message, LLVMDisposeMessage).get(); }

bool report(const std::string& message, Sink sink) {
  sink.write(sink.context, message.data(), message.size());
  return false;
}

bool succeeds(LLVMErrorRef error, Sink sink) {
  return error == nullptr ||
         report(owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get(), sink);
}

struct Host {
  std::string triple = take(LLVMGetDefaultTargetTriple());
  std::string name = take(LLVMGetHostCPUName());
  std::string features = take(LLVMGetHostCPUFeatures());
  std::string description = triple + " " + name + " " + features;

  [[nodiscard]] int vector_bytes() const {
    if (features.find("+avx512bw") != std::string::npos) return 64;
    return features.find("+avx2") != std::string::npos ? 32 : 16;
  }
  [[nodiscard]] int vector_registers() const {
    return vector_bytes() == 64 || triple.starts_with("aarch64") ? 32 : 16;
  }
};

const Host& host() {
  static const Host kHost;
  return kHost;
}

bool emit_object(std::string_view source, Sink sink) {
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  LLVMModuleRef parsed = nullptr;
  char* message = nullptr;
  LLVMMemoryBufferRef text =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(source.data(), source.size(), "kernel");
  if (LLVMParseIRInContext(context.get(), text, &parsed, &message) != 0)
    return report(take(message), sink);
  const auto module = owned(parsed, LLVMDisposeModule);
  const bool is_broken = LLVMVerifyModule(parsed, LLVMReturnStatusAction, &message) != 0;
  if (const std::string reason = take(message); is_broken) return report(reason, sink);

  LLVMTargetRef target = nullptr;
  if (LLVMGetTargetFromTriple(host().triple.c_str(), &target, &message) != 0)
    return report(take(message), sink);
  const auto machine =
      owned(LLVMCreateTargetMachine(target, host().triple.c_str(), host().name.c_str(),
                                    host().features.c_str(), LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                    LLVMCodeModelSmall),
            LLVMDisposeTargetMachine);
  LLVMSetTarget(parsed, host().triple.c_str());
  LLVMSetModuleDataLayout(
      parsed, owned(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());
  const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (!succeeds(LLVMRunPasses(parsed, kPasses, machine.get(), options.get()), sink)) return false;

  LLVMMemoryBufferRef emitted = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), parsed, LLVMObjectFile, &message,
                                          &emitted) != 0) {
    return report(take(message), sink);
  }
  const auto object = owned(emitted, LLVMDisposeMemoryBuffer);
  sink.write(sink.context, LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted));
  return true;
}

bool compile(const char* source, size_t size, Sink sink) {
  // LLVM makes its globals at first use, behind atomics that an app's ThreadSanitizer does not see.
  // So one thread goes first, with an empty function.
  [[maybe_unused]] static const bool kPrimed =
      emit_object("define void @f() { ret void }",
                  {.context = nullptr, .write = [](void*, const char*, size_t) {}});
  return emit_object({source, size}, sink);
}

}  // namespace

/// A session takes over 100 KB, so kernels share one. Each has a JITDylib of its own, so that all
/// may have one name and be unloaded apart. The C interface cannot remove those, so they are
/// reused.
class Linker {
 public:
  explicit Linker(LLVMOrcLLJITRef jit)
      : jit_(jit), session_(LLVMOrcLLJITGetExecutionSession(jit)) {}
  ~Linker() { LLVMConsumeError(LLVMOrcDisposeLLJIT(jit_)); }
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;

  void* load(std::string_view object, const char* entry, void** handle, Sink sink) {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty() && !add_dylib(sink)) return nullptr;
    LLVMOrcJITDylibRef dylib = spare_.back();
    LLVMMemoryBufferRef copy =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), entry);
    void* address =
        succeeds(LLVMOrcLLJITAddObjectFile(jit_, dylib, copy), sink) && define_routines(dylib, sink)
            ? look_up(dylib, entry, sink)
            : nullptr;
    if (address == nullptr) {
      LLVMConsumeError(LLVMOrcJITDylibClear(dylib));
      return nullptr;
    }
    spare_.pop_back();
    *handle = dylib;
    return address;
  }

  void unload(void* handle) {
    const std::scoped_lock lock(mutex_);
    LLVMConsumeError(
        LLVMOrcJITDylibClear(spare_.emplace_back(static_cast<LLVMOrcJITDylibRef>(handle))));
  }

 private:
  /// It finds the C library's functions in the process.
  bool add_dylib(Sink sink) {
    LLVMOrcDefinitionGeneratorRef process = nullptr;
    if (!succeeds(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(
                      &process, LLVMOrcLLJITGetGlobalPrefix(jit_), nullptr, nullptr),
                  sink)) {
      return false;
    }
    const std::string name = std::to_string(dylib_count_++);
    spare_.push_back(LLVMOrcExecutionSessionCreateBareJITDylib(session_, name.c_str()));
    LLVMOrcJITDylibAddGenerator(spare_.back(), process);
    return true;
  }

  bool define_routines(LLVMOrcJITDylibRef dylib, Sink sink) {
    std::vector<LLVMOrcCSymbolMapPair> symbols;
    for (const auto& [name, address] : routines()) {
      symbols.push_back({LLVMOrcLLJITMangleAndIntern(jit_, name.c_str()),
                         {reinterpret_cast<LLVMOrcExecutorAddress>(address),
                          {LLVMJITSymbolGenericFlagsExported, 0}}});
    }
    return succeeds(
        LLVMOrcJITDylibDefine(dylib, LLVMOrcAbsoluteSymbols(symbols.data(), symbols.size())), sink);
  }

  void* look_up(LLVMOrcJITDylibRef dylib, const char* name, Sink sink) {
    using Answer = std::promise<std::pair<LLVMErrorRef, LLVMOrcExecutorAddress>>;
    const auto take = [](LLVMErrorRef error, LLVMOrcCSymbolMapPairs found, size_t, void* answer) {
      std::unique_ptr<Answer>(static_cast<Answer*>(answer))
          ->set_value({error, error == nullptr ? found->Sym.Address : 0});
    };
    auto answer = std::make_unique<Answer>();
    auto awaited = answer->get_future();
    LLVMOrcCJITDylibSearchOrderElement place{dylib, LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
    LLVMOrcCLookupSetElement wanted{LLVMOrcLLJITMangleAndIntern(jit_, name),
                                    LLVMOrcSymbolLookupFlagsRequiredSymbol};
    LLVMOrcExecutionSessionLookup(session_, LLVMOrcLookupKindStatic, &place, 1, &wanted, 1, take,
                                  answer.release());
    const auto [error, address] = awaited.get();
    return succeeds(error, sink) ? reinterpret_cast<void*>(address) : nullptr;
  }

  LLVMOrcLLJITRef jit_;
  LLVMOrcExecutionSessionRef session_;
  std::mutex mutex_;
  std::vector<LLVMOrcJITDylibRef> spare_;
  size_t dylib_count_ = 0;
};

namespace {

Linker* open(Sink sink) {
  LLVMOrcLLJITRef jit = nullptr;
  return succeeds(LLVMOrcCreateLLJIT(&jit, nullptr), sink) ? new Linker(jit) : nullptr;
}

void close(Linker* linker) { delete linker; }

void* load(Linker* linker, const char* object, size_t size, const char* entry, void** handle,
           Sink sink) {
  return linker->load({object, size}, entry, handle, sink);
}

void unload(Linker* linker, void* handle) { linker->unload(handle); }

Interface start() {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  return {kVersion,
          host().description.c_str(),
          "LLVM " LLVM_VERSION_STRING,
          host().vector_bytes(),
          host().vector_registers(),
          compile,
          open,
          close,
          load,
          unload};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Interface* ingot_cpu_module() {
  static const Interface kInterface = start();
  return &kInterface;
}

}  // namespace ingot::codegen::llvm_module
