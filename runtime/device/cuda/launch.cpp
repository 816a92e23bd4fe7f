#include "runtime/device/cuda/launch.h"

#include <array>

#include "support/error.h"

namespace ingot::runtime {
namespace {

CUresult encode(const CudaContext& cuda, const codegen::TensorMap& map, Address buffer,
                CUtensorMap& result) {
  constexpr int64_t kElementBytes = 2;
  // No box is asked of a tensor that is empty.
  const auto extents = transformed(map.extents, [](const ir::Sym& x) -> cuuint64_t {
    return std::max<int64_t>(x.constant(), 1);
  });
  const auto strides = transformed(
      map.strides, [](const ir::Sym& x) -> cuuint64_t { return x.constant() * kElementBytes; });
  const std::vector<cuuint32_t> box(map.box.begin(), map.box.end());
  std::vector<cuuint32_t> steps(extents.size(), 1);
  const auto call = [&](auto function, auto... shape) {
    return cuda.attempt(function, &result, CU_TENSOR_MAP_DATA_TYPE_UINT16, extents.size(),
                        pointer_to(buffer + map.offset.constant() * kElementBytes), extents.data(),
                        &strides[1], shape..., steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                        CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  if (map.sweeps.empty()) return call(cuda.cuTensorMapEncodeTiled, box.data());
  std::vector<int> lower;
  std::vector<int> upper;
  for (const auto& [start, past_end, step] : map.sweeps) {
    lower.push_back(static_cast<int>(start));
    upper.push_back(static_cast<int>(past_end));
    steps[lower.size()] = step;
  }
  return call(cuda.cuTensorMapEncodeIm2col, lower.data(), upper.data(), box[0], box[1]);
}

}  // namespace

CudaLaunch::CudaLaunch(const CudaContext& cuda, const Launch& launch,
                       std::optional<CUgraphConditionalHandle> handle)
    : cuda_(cuda),
      function_(static_cast<const CudaFunction&>(*launch.function)),
      blocks_(static_cast<unsigned>(launch.blocks)),
      hints_(function_.occupancy.hints_for(launch.blocks)),
      words_(launch.arguments),
      maps_(launch.maps.size()) {
  if (launch.first_block + launch.blocks > INT32_MAX)
    fail(Fault::Unsupported, "a kernel would need {} blocks: use smaller inputs", launch.blocks);
  if (handle) words_.back() = *handle;
  words_.push_back(launch.first_block);
  parameters_.reserve(words_.size() + maps_.size());
  for (uint64_t& word : words_) parameters_.push_back(&word);
  for (size_t i = 0; i < maps_.size(); ++i) {
    cuda.verify(encode(cuda, launch.maps[i], words_[launch.maps[i].buffer], maps_[i]),
                "describe a tensor");
    parameters_.push_back(&maps_[i]);
  }
}

void CudaLaunch::start(CUstream stream, bool uses_pdl) {
  constexpr int kDriverWithCarveouts = 12080;
  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig config{};
  if (uses_pdl && hints_.starts_early) {
    CUlaunchAttribute& early = attributes[config.numAttrs++];
    early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
  }
  if (hints_.takes_carveout && cuda_.version() >= kDriverWithCarveouts) {
    CUlaunchAttribute& carveout = attributes[config.numAttrs++];
    carveout.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    carveout.value.sharedMemCarveout = CU_SHAREDMEM_CARVEOUT_MAX_SHARED;
  }
  config.gridDimX = blocks_;
  config.blockDimX = function_.threads;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = hints_.shared_bytes;
  config.hStream = stream;
  config.attrs = attributes.data();
  cuda_.call("launch a kernel", cuda_.cuLaunchKernelEx, &config, function_.handle,
             parameters_.data(), nullptr);
}

void CudaLaunch::replace(CUgraphExec graph, CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  kernel.func = function_.handle;
  kernel.gridDimX = blocks_;
  kernel.blockDimX = function_.threads;
  kernel.gridDimY = kernel.gridDimZ = kernel.blockDimY = kernel.blockDimZ = 1;
  kernel.sharedMemBytes = hints_.shared_bytes;
  kernel.kernelParams = parameters_.data();
  cuda_.call("update a CUDA graph", cuda_.cuGraphExecKernelNodeSetParams, graph, node, &kernel);
}

void start(const CudaContext& cuda, const Launch& launch, CUstream stream, bool uses_pdl,
           std::optional<CUgraphConditionalHandle> handle) {
  for (const auto& [to, from, bytes] : launch.fetches)
    cuda.call("copy to the GPU", cuda.cuMemcpyAsync, to, from, bytes, stream);
  if (const ForeignFunction* foreign = launch.foreign()) return foreign->start(launch, stream);
  CudaLaunch(cuda, launch, handle).start(stream, uses_pdl && launch.fetches.empty());
}

void start_in_order(const CudaContext& cuda, std::span<const Launch> launches, CUstream stream,
                    bool uses_pdl) {
  const auto download = [&](std::span<std::byte> to, Address from) {
    cuda.call("copy from the GPU", cuda.cuMemcpyDtoHAsync, to.data(), from, to.size(), stream);
    cuda.call("finish work on the GPU", cuda.cuStreamSynchronize, stream);
  };
  bool follows_kernel = false;
  for (const Launch& launch : launches) {
    if (const Conditional* steered = launch.conditional.get()) {
      steer_from_host(download, steered->decision, steered->repeats,
                      [&] { start_in_order(cuda, steered->body, stream, uses_pdl); });
    } else {
      start(cuda, launch, stream, uses_pdl && follows_kernel);
    }
    follows_kernel = launch.is_kernel();
  }
}

}  // namespace ingot::runtime
