#include "runtime/device/cuda/modules.h"

namespace ingot::runtime {

std::shared_ptr<CUmod_st> CudaModules::load(const std::string& binary, const std::string& entry) {
  const Digest key = digest_of(bytes_of(binary));
  std::unique_lock lock(mutex_);
  Loaded& known = loaded_[key];
  if (auto module = known.module.lock(); module && known.taken.insert(entry).second) return module;

  lock.unlock();  // PTX takes long to load.
  CUmodule handle = nullptr;
  cuda_->call("load a kernel", cuda_->cuModuleLoadData, &handle, binary.c_str());
  std::shared_ptr<CUmod_st> module = cuda_->own(handle, cuda_->cuModuleUnload);
  lock.lock();
  std::erase_if(loaded_, [](const auto& x) { return x.second.module.expired(); });
  loaded_[key] = {module, {entry}};
  return module;
}

}  // namespace ingot::runtime
