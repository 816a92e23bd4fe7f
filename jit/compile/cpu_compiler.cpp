#include "jit/compile/cpu_compiler.h"

#include "support/error.h"
#include "support/os.h"

namespace ingot::jit {
namespace {

namespace llvm_module = codegen::llvm_module;

const llvm_module::Interface& open_module() {
  if (os::kIsWindows) fail(Fault::NoCpuModule, "on Windows, Ingot runs only on a GPU");
  std::string reasons;
  for (const char* folder : {"", "/../lib"}) {
    std::string reason;
    if (const auto library =
            os::Library::open(os::own_folder() + folder + "/libingot_cpu.so", &reason)) {
      const llvm_module::Interface& module =
          *library->function<llvm_module::Entry>(llvm_module::kEntry)();
      if (module.version == llvm_module::kVersion) return module;
      reason = "it is from another version of Ingot";
    }
    if (reasons.empty()) reasons = reason;
  }
  fail(Fault::NoCpuModule, "running on the CPU needs libingot_cpu.so beside libingot: {}", reasons);
}

llvm_module::Sink into(std::string& result) {
  return {&result, [](void* context, const char* data, size_t size) {
            static_cast<std::string*>(context)->assign(data, size);
          }};
}

}  // namespace

CpuCompiler::CpuCompiler() : module_(open_module()) {
  std::string reason;
  linker_.reset(module_.open(into(reason)), module_.close);
  if (!linker_) fail(Fault::Device, "cannot start LLVM's linker: {}", reason);
}

Digest CpuCompiler::settings() const {
  return Hasher().add(module_.machine).add(llvm_module::kObjectVersion).digest();
}

runtime_cache::Entry CpuCompiler::compile(const codegen::Program& program) const {
  std::string result;
  if (!module_.compile(program.source.data(), program.source.size(), into(result))) {
    bug("a kernel does not compile:\n{}\n{}", result, program.source);
  }
  return {"kernel", program.title(), "cpu", version(), std::move(result)};
}

CpuCompiler::Linked CpuCompiler::link(const std::string& object, const std::string& entry) const {
  std::string reason;
  void* handle = nullptr;
  void* address = module_.load(linker_.get(), object.data(), object.size(), entry.c_str(), &handle,
                               into(reason));
  if (address == nullptr) fail(Fault::Device, "cannot load a kernel: {}", reason);
  const auto unload = [&module = module_, linker = linker_](void* loaded) {
    module.unload(linker.get(), loaded);
  };
  return {reinterpret_cast<Entry*>(address), {handle, unload}};
}

}  // namespace ingot::jit
