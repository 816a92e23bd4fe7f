// What the runtime needs of a GPU or a CPU.
#pragma once

#include "jit/compile/compiler.h"

namespace ingot::runtime {

/// In the device's memory.
using Address = uint64_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

struct Allocation {
  Address address = 0;
  int64_t bytes = 0;
  std::shared_ptr<const void> owner{};
};

/// A kernel that the device has loaded.
class Function {
 public:
  virtual ~Function() = default;
};

struct Launch;

/// What another library, or the app, does in a kernel's place. It gets a GPU's CUstream.
struct ForeignFunction : Function {
  using Start = std::function<void(const Launch& launch, void* stream)>;

  explicit ForeignFunction(Start body) : start(std::move(body)) {}
  Start start;
};

struct Copy {
  Address to;
  Address from;
  int64_t bytes;

  bool operator==(const Copy&) const = default;
};

/// Rows of bytes in the device's memory.
struct Rows {
  Address start = 0;  ///< Or a CUarray.
  int64_t pitch = 0;
  bool is_array = false;
};

/// The size of a CUDA array.
struct ArraySize {
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t element_bytes = 0;  ///< Of one channel. Zero for a format that is not plain.

  bool operator==(const ArraySize&) const = default;
};

/// What Vulkan or Direct3D has exported: a file descriptor, or on Windows a HANDLE.
struct SharedHandle {
  /// Numbered as in the C ABI.
  enum class Kind : uint8_t {
    VulkanMemory = 1,
    VulkanDedicatedMemory,
    D3d12Heap,
    D3d12Resource,
    VulkanSemaphore,
    VulkanTimelineSemaphore,
    D3d12Fence,
  };

  Kind kind;
  intptr_t value;
};

/// One that another API shares.
class Semaphore {
 public:
  virtual ~Semaphore() = default;
};

using Launches = std::vector<Launch>;

/// Launches that are made only if the device decides so, or again for as long as it does.
struct Conditional {
  Launches body;
  bool repeats;
  Address decision;  ///< An int64, which the last launch that `decides` has written.
};

struct Launch {
  const Function* function = nullptr;
  int64_t blocks = 0;
  std::vector<uint64_t> arguments;
  codegen::TensorMaps maps{};
  Ints follows{1};  ///< In a recording, how far back the launches are that this one must wait for.
  std::vector<Copy> fetches{};  ///< Made first. A launch that has any cannot be recorded.
  int64_t first_block = 0;      ///< Among all of the kernel's, if this is a slice of it.
  bool decides = false;  ///< On the next conditional, or else on the loop whose body it is in.
  std::shared_ptr<const Conditional> conditional{};  ///< In place of a function.

  [[nodiscard]] bool is_kernel() const { return !conditional && foreign() == nullptr; }
  /// Null for a kernel.
  [[nodiscard]] const ForeignFunction* foreign() const {
    return dynamic_cast<const ForeignFunction*>(function);
  }
  bool operator==(const Launch&) const = default;
};

/// Launches made ready to be repeated: on a GPU, a CUDA graph.
class Recording {
 public:
  virtual ~Recording() = default;
  /// Whether the device would not take them as one, so that they are launched one by one.
  [[nodiscard]] virtual bool is_refused() const { return false; }
};

/// Bytes on their way to the host. It waits for them before it goes.
class Transfer {
 public:
  virtual ~Transfer() = default;
  /// Waits for them, and not for later work. They live as long as this does.
  virtual Bytes finish() = 0;
};

/// A point in a queue's work. Safe on any thread.
class Event {
 public:
  virtual ~Event() = default;
  [[nodiscard]] virtual bool is_reached() const { return true; }
};

class FaultLog;

/// Work that happens in order, and perhaps later. For one thread at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  /// The host's memory may be used again as soon as these return.
  virtual void upload(Address to, Bytes from) = 0;
  /// The same, for a queue that has much to upload. It keeps memory and threads for that.
  virtual void upload_in_bulk(Address to, Bytes from) { upload(to, from); }
  virtual void download(std::span<std::byte> to, Address from) = 0;
  virtual std::unique_ptr<Transfer> start_download(Address from, int64_t bytes);
  virtual void copy(Address to, Address from, int64_t bytes) = 0;
  virtual void copy_rows(const Rows& to, const Rows& from, int64_t row_bytes, int64_t count) = 0;
  virtual void zero(Address start, int64_t bytes) = 0;

  virtual void launch(const Launch& launch) = 0;
  virtual void launch_all(const Launches& launches) {
    for (const Launch& next : launches) launch(next);
  }
  /// `spare` is an older recording. If only the arguments differ, it is changed and given back.
  virtual std::unique_ptr<Recording> record(const Launches& launches,
                                            std::unique_ptr<Recording> spare) = 0;
  virtual void replay(const Recording& recording) = 0;

  /// The work that follows waits for it; or it is signalled after the work so far. They fail unless
  /// the semaphore is of this queue's GPU.
  virtual void await(const std::shared_ptr<Semaphore>& semaphore, uint64_t value);
  virtual void signal(const std::shared_ptr<Semaphore>& semaphore, uint64_t value);

  /// After the work so far.
  virtual std::shared_ptr<const Event> mark() { return std::make_shared<Event>(); }
  /// The work that comes next waits for that of another queue so far, which may be another GPU's.
  virtual void follow(Queue& /*other*/) {}

  /// A GPU's CUstream.
  [[nodiscard]] virtual void* stream() const { return nullptr; }
  virtual void wait() = 0;
  /// Whether the app is capturing its stream into a graph, so that nothing runs and nothing can be
  /// waited for.
  virtual bool is_captured() { return false; }
  /// Returns once the caller may let go of it. What a capture needs, the queue keeps.
  /// It may be called on any thread.
  virtual void retire(const std::shared_ptr<const void>& /*owner*/) {}
  /// How long the device takes over what `enqueue` gives it.
  virtual double milliseconds(const std::function<void()>& enqueue) = 0;

  virtual FaultLog& faults() = 0;
};

/// What a conditional does, where no graph does it: the host waits for each decision.
void steer_from_host(const std::function<void(std::span<std::byte> to, Address from)>& download,
                     Address decision, bool repeats, const std::function<void()>& body);
void steer_from_host(Queue& queue, Address decision, bool repeats,
                     const std::function<void()>& body);

/// The SMs that a device's kernels cannot leave.
struct Confinement {
  int64_t processors = 0;  ///< Zero if they can.
  std::string why_not{};
};

class Device {
 public:
  virtual ~Device() = default;

  /// "cpu" or "cuda:0".
  [[nodiscard]] virtual std::string name() const = 0;
  /// The kind of hardware. Tuning results hold for all of one kind.
  [[nodiscard]] virtual std::string description() const = 0;
  /// Its version, if the device has one.
  [[nodiscard]] virtual std::string driver() const { return {}; }
  [[nodiscard]] virtual const codegen::Target& target() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const jit::Compiler> compiler() const = 0;
  [[nodiscard]] virtual bool reads_host_memory() const = 0;

  [[nodiscard]] virtual Confinement confinement() const { return {0, "the device is not a GPU"}; }

  [[nodiscard]] virtual int64_t free_bytes() const = 0;
  /// False if the address is known to be another GPU's.
  [[nodiscard]] virtual bool may_hold(Address /*address*/) const { return true; }
  /// For other libraries, which expect its CUDA context to be this thread's.
  virtual void while_current(const std::function<void()>& work) const { work(); }

  /// May be called on many threads at once, as may the rest.
  virtual std::unique_ptr<Function> load(const codegen::Program& program,
                                         const std::string& binary) = 0;
  virtual Allocation allocate(int64_t bytes) = 0;
  /// The host's memory, where the kernels and the copies of all GPUs can reach it.
  virtual Allocation allocate_on_host(int64_t bytes) { return allocate(bytes); }
  /// `stream` is a caller's CUstream, if the queue is not to have its own.
  virtual std::unique_ptr<Queue> make_queue(std::optional<void*> stream) = 0;
  /// For all of its work, the app's too.
  virtual void wait() {}

  /// These fail unless it is a GPU.
  [[nodiscard]] virtual ArraySize measure_array(Address array) const;
  virtual Allocation import_memory(const SharedHandle& handle, int64_t bytes);
  virtual std::shared_ptr<Semaphore> import_semaphore(const SharedHandle& handle);
};

struct DeviceOptions {
  /// Or "cpu", "cuda", "cuda:N" or "luid:HEX". Without a number, it is this thread's CUDA context
  /// if there is one.
  std::string name = "auto";
  std::string target{};  ///< Plans for an older architecture than the GPU's own.
  bool allow_tf32 = true;
  int threads = 0;  ///< Of the CPU device. Zero for one on each processor.
  bool allow_fp16_sums = true;
  bool rounds_activations = false;
  int processors = 0;                ///< Keeps to this many SMs, if the GPU has more.
  int64_t shared_bytes = INT64_MAX;  ///< The most that a block may use.
  int priority = 0;                  ///< Of its own streams, in steps above the lowest.
  double longest_kernel_ms = 0;

  /// With these options' precisions and caps.
  [[nodiscard]] codegen::Target applied_to(codegen::Target gpu) const;

  auto operator<=>(const DeviceOptions&) const = default;
};

std::unique_ptr<Device> open_device(const DeviceOptions& options);

using Devices = std::vector<std::unique_ptr<Device>>;

/// The name may be a list, such as "cuda:0,cuda:1".
Devices open_devices(DeviceOptions options);

}  // namespace ingot::runtime
