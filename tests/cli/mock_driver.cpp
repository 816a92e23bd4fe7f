// A libcuda.so.1 or nvcuda.dll whose memory is the host's, and whose kernels do nothing. Its
// settings are in the environment, and it writes what it was asked for to the file MOCK_LOG.
#include <cuda.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <new>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "mock_graphs.h"

namespace {

std::string word(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

int number(const char* name, int otherwise) {
  const std::string value = word(name, "");
  return value.empty() ? otherwise : std::stoi(value);
}

constexpr int kProcessors = 28;

/// One for each GPU.
std::vector<int> architectures() {
  std::istringstream list(word("MOCK_ARCHITECTURES", "86"));
  std::vector<int> all;
  for (int one = 0; list >> one;) all.push_back(one);
  return all;
}

template <class... Facts>
void note(const std::string& event, const Facts&... facts) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::ofstream log(word("MOCK_LOG", ""), std::ios::app);
  log << event;
  ((log << ", " << facts), ...);
  log << '\n';
}

/// The answer of the function that MOCK_REFUSE names, and of all work after MOCK_LOST_AFTER calls.
CUresult refuse() { return static_cast<CUresult>(number("MOCK_ERROR", CUDA_ERROR_NOT_SUPPORTED)); }

CUresult work() {
  static std::atomic<int> left = number("MOCK_LOST_AFTER", INT32_MAX);
  return left-- > 0 ? CUDA_SUCCESS : refuse();
}

CUresult agree() { return CUDA_SUCCESS; }

template <class T, class Value>
CUresult give(T* place, Value value) {
  *place = value;
  return CUDA_SUCCESS;
}

CUresult make(void** handle) {
  static char thing = 0;
  *handle = &thing;
  return work();
}

constexpr std::align_val_t kAlignment{256};

CUresult allocate(void** start, size_t bytes) {
  const CUresult result = work();
  if (result != CUDA_SUCCESS) return result;
  return give(start, std::memset(operator new(bytes, kAlignment), 0, bytes));
}

CUresult release(void* start) {
  operator delete(start, kAlignment);
  return work();
}

CUresult copy(void* to, const void* from, size_t bytes) {
  note("copy", bytes);
  std::memmove(to, from, bytes);
  return work();
}

CUresult download(void* to, const void* from, size_t bytes) {
  note("download", bytes);
  std::memmove(to, from, bytes);
  return work();
}

CUresult name_device(char* name, int room) {
  name[word("MOCK_NAME", "").copy(name, room - 1)] = 0;
  return CUDA_SUCCESS;
}

CUresult luid(uint64_t* number, unsigned* /*nodes*/, CUdevice gpu) {
  return give(number, 0x1'0000'ABC0 + gpu);
}

CUresult import_memory(void** memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* given) {
  note("import memory", given->type, given->handle.fd, given->size, given->flags);
  return make(memory);
}

CUresult map(void** start, void* /*memory*/, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* part) {
  return allocate(start, part->size);
}

CUresult import_semaphore(void** semaphore, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC* given) {
  note("import semaphore", given->type, given->handle.fd);
  return make(semaphore);
}

CUresult await(void* /*semaphores*/, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS* given) {
  note("await", given->params.fence.value);
  return work();
}

CUresult announce(void* /*semaphores*/, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS* given) {
  note("signal", given->params.fence.value);
  return work();
}

CUresult attribute(int* value, CUdevice_attribute which, CUdevice gpu) {
  const int architecture = architectures().at(gpu);
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, kProcessors},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 99 << 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 3 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'750'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 7'500'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 192}};
  return give(value, values.at(which));
}

CUresult memory(size_t* bytes) { return give(bytes, number("MOCK_BYTES", 1 << 30)); }
CUresult count(int* gpus) { return give(gpus, static_cast<int>(architectures().size())); }
CUresult device(CUdevice* gpu, int ordinal) { return give(gpu, ordinal); }
CUresult explain(CUresult /*result*/, const char** reason) { return give(reason, "a mock's"); }

CUresult open_context(void** context, CUdevice gpu) {
  note("open " + std::to_string(gpu));
  return make(context);
}

CUresult wait_for_all() {
  note("wait for all");
  return work();
}

CUresult load(void** module, const char* image) {
  note(std::strncmp(image, "\177ELF", 4) == 0 ? "load cubin" : "load ptx");
  return make(module);
}

/// A function's handle is its name.
CUresult find_function(const char** function, void* /*module*/, const char* name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  *function = names.emplace(name).first->c_str();
  return work();
}

CUresult occupancy(int* residents) { return give(residents, 8); }

mock::Captures& captures() {
  static auto& all = *new mock::Captures;
  return all;
}

/// A GPU that is lost says so, whatever else is wrong.
CUresult working(CUresult result) {
  const CUresult of_gpu = work();
  return of_gpu != CUDA_SUCCESS ? of_gpu : result;
}

CUresult launch(const CUlaunchConfig* config, const char* function) {
  note("launch", function, config->gridDimX, config->blockDimX, config->sharedMemBytes);
  captures().add_kernel(*config, function);
  return work();
}

CUresult make_stream(CUstream* stream) {
  static std::atomic<uintptr_t> last = 0x1000;
  return working(give(stream, std::bit_cast<CUstream>(++last)));
}

CUresult make_stream_with_priority(CUstream* stream, unsigned /*flags*/, int priority) {
  if (priority != 0) note("priority", priority);
  return make_stream(stream);
}

CUresult priority_of(CUstream /*stream*/, int* priority) { return give(priority, 0); }

// Green contexts. The SMs come in groups of four, and each group has its number in its padding.

constexpr unsigned kGroupSize = 4;
constexpr uintptr_t kFirstGreenStream = 0x100000;
constexpr uintptr_t kGreenContext = 0x100000;

CUresult all_processors(CUdevice /*gpu*/, CUdevResource* whole) {
  return give(&whole->sm.smCount, kProcessors);
}

CUresult split_processors(CUdevResource* groups, unsigned* count) {
  *count = kProcessors / kGroupSize;
  for (unsigned i = 0; i < *count; ++i) {
    groups[i].sm.smCount = kGroupSize;
    groups[i]._internal_padding[0] = i;
  }
  return CUDA_SUCCESS;
}

CUresult describe_groups(void** description, const CUdevResource* groups, unsigned count) {
  std::string numbers = "groups";
  for (unsigned i = 0; i < count; ++i)
    numbers += " " + std::to_string(groups[i]._internal_padding[0]);
  note(numbers);
  return make(description);
}

CUresult make_green_stream(CUstream* stream, void* /*context*/, unsigned /*flags*/, int priority) {
  static std::atomic<uintptr_t> last = kFirstGreenStream;
  if (priority != 0) note("priority", priority);
  return give(stream, std::bit_cast<CUstream>(++last));
}

CUresult green_context_of(CUstream stream, void** context) {
  return std::bit_cast<uintptr_t>(stream) > kFirstGreenStream ? make(context)
                                                              : give(context, nullptr);
}

CUresult begin_capture(CUstream stream) { return working(captures().begin(stream)); }
CUresult begin_capture_into(CUstream stream, CUgraph graph) {
  return working(captures().begin(stream, graph));
}
CUresult end_capture(CUstream stream, CUgraph* graph) {
  return working(captures().end(stream, graph));
}

CUresult set_dependencies(CUstream stream, CUgraphNode* nodes, void* /*edges*/, size_t count,
                          unsigned how) {
  return working(captures().update(stream, {nodes, nodes + count}, how));
}

CUresult newest_nodes(CUstream stream, void* /*status*/, void* /*id*/, CUgraph* graph,
                      const CUgraphNode** nodes, void* /*edges*/, size_t* count) {
  return working(captures().newest(stream, graph, nodes, count));
}

CUresult context_of(CUstream stream, uintptr_t* context) {
  return give(context, std::bit_cast<uintptr_t>(stream) > kFirstGreenStream ? kGreenContext : 1);
}

CUresult make_conditional_handle(CUgraphConditionalHandle* handle, CUgraph /*graph*/,
                                 uintptr_t context) {
  note("conditional", context == kGreenContext ? "green" : "plain");
  static std::atomic<CUgraphConditionalHandle> last = 0;
  return working(give(handle, ++last));
}

CUresult add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* parents, void* /*edges*/,
                  size_t count, CUgraphNodeParams* kind) {
  return working(
      give(node, mock::add_conditional(graph, {parents, parents + count}, kind->conditional)));
}

CUresult instantiate(CUgraphExec* executable, CUgraph graph) {
  return working(give(executable, new CUgraphExec_st{graph}));
}

CUresult change_node(CUgraphExec executable, CUgraphNode node,
                     const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return working(mock::change(executable, node, *kernel));
}

CUresult launch_graph(CUgraphExec executable, CUstream stream) {
  std::ofstream(word("MOCK_STREAMS", ""), std::ios::app)
      << std::bit_cast<uintptr_t>(stream) << '\n';
  std::ofstream log(word("MOCK_GRAPHS", ""), std::ios::app);
  mock::write(*executable->graph, log);
  log << '\n';
  return work();
}

template <class T>
CUresult destroy(T* handle) {
  delete handle;
  return work();
}

struct Entry {
  template <class Function>
  Entry(Function* function)  // NOLINT(google-explicit-constructor)
      : address(reinterpret_cast<void*>(function)) {}
  void* address;
};

}  // namespace

// NOLINTBEGIN(readability-*)
[[gnu::visibility("default")]] CUresult cuDriverGetVersion(int* version) {
  return word("MOCK_REFUSE", "") == __func__ ? refuse() : give(version, number("MOCK_CUDA", 13000));
}

/// A function may take fewer arguments than it is given.
[[gnu::visibility("default")]] CUresult cuGetProcAddress(const char* name, void** address, int,
                                                         cuuint64_t,
                                                         CUdriverProcAddressQueryResult*) {
  const std::map<std::string, Entry> known{
      {"cuInit", agree},
      {"cuGetErrorString", explain},
      {"cuDeviceGetCount", count},
      {"cuDeviceGet", device},
      {"cuDeviceGetName", name_device},
      {"cuDeviceTotalMem", memory},
      {"cuDeviceGetAttribute", attribute},
      {"cuDevicePrimaryCtxRetain", open_context},
      {"cuCtxPushCurrent", agree},
      {"cuCtxPopCurrent", agree},
      {"cuCtxSynchronize", wait_for_all},
      {"cuThreadExchangeStreamCaptureMode", agree},
      {"cuMemGetInfo", memory},
      {"cuMemPoolCreate", make},
      {"cuMemAllocFromPoolAsync", allocate},
      {"cuMemAlloc", allocate},
      {"cuMemHostAlloc", allocate},
      {"cuMemFreeAsync", release},
      {"cuMemFree", release},
      {"cuMemFreeHost", release},
      {"cuMemcpyAsync", copy},
      {"cuMemcpyDtoHAsync", download},
      {"cuDeviceGetLuid", luid},
      {"cuImportExternalMemory", import_memory},
      {"cuExternalMemoryGetMappedBuffer", map},
      {"cuImportExternalSemaphore", import_semaphore},
      {"cuWaitExternalSemaphoresAsync", await},
      {"cuSignalExternalSemaphoresAsync", announce},
      {"cuModuleLoadData", load},
      {"cuModuleGetFunction", find_function},
      {"cuOccupancyMaxActiveBlocksPerMultiprocessor", occupancy},
      {"cuLaunchKernelEx", launch},
      {"cuStreamCreate", make_stream},
      {"cuStreamCreateWithPriority", make_stream_with_priority},
      {"cuStreamGetPriority", priority_of},
      {"cuDeviceGetDevResource", all_processors},
      {"cuDevSmResourceSplitByCount", split_processors},
      {"cuDevResourceGenerateDesc", describe_groups},
      {"cuGreenCtxCreate", make},
      {"cuGreenCtxStreamCreate", make_green_stream},
      {"cuStreamGetCtx", context_of},
      {"cuStreamGetGreenCtx", green_context_of},
      {"cuStreamGetCaptureInfo", newest_nodes},
      {"cuStreamEndCapture", end_capture},
      {"cuGraphInstantiateWithFlags", instantiate},
      {"cuStreamBeginCapture", begin_capture},
      {"cuStreamBeginCaptureToGraph", begin_capture_into},
      {"cuGraphConditionalHandleCreate", make_conditional_handle},
      {"cuGraphAddNode", add_node},
      {"cuStreamUpdateCaptureDependencies", set_dependencies},
      {"cuGraphDestroy", &destroy<CUgraph_st>},
      {"cuGraphExecKernelNodeSetParams", change_node},
      {"cuGraphExecDestroy", &destroy<CUgraphExec_st>},
      {"cuGraphLaunch", launch_graph},

      {"cuEventCreate", make}};
  // These have no effect that a test can see.
  const std::set<std::string> idle{"cuDevicePrimaryCtxRelease",
                                   "cuCtxGetCurrent",
                                   "cuCtxGetDevice",
                                   "cuDevicePrimaryCtxGetState",
                                   "cuMemPoolDestroy",
                                   "cuMemcpy2DAsync",
                                   "cuMemsetD8Async",
                                   "cuArray3DGetDescriptor",
                                   "cuDestroyExternalMemory",
                                   "cuDestroyExternalSemaphore",
                                   "cuModuleUnload",
                                   "cuFuncSetAttribute",
                                   "cuTensorMapEncodeTiled",
                                   "cuTensorMapEncodeIm2col",
                                   "cuStreamDestroy",
                                   "cuStreamSynchronize",
                                   "cuStreamIsCapturing",
                                   "cuStreamWaitEvent",
                                   "cuGreenCtxDestroy",
                                   "cuPointerGetAttribute",
                                   "cuEventQuery",
                                   "cuEventDestroy",
                                   "cuEventRecord",
                                   "cuEventSynchronize",
                                   "cuEventElapsedTime"};
  if (!known.contains(name) && !idle.contains(name)) return CUDA_ERROR_NOT_FOUND;
  const Entry usual = known.contains(name) ? known.at(name) : work;
  return give(address, (word("MOCK_REFUSE", "") == name ? refuse : usual).address);
}
// NOLINTEND(readability-*)
