// A libnccl.so.2 for ranks on one machine, whose memory is the host's. It follows NCCL's manual: a
// communicator that does not block says that a call is in progress, and takes no other until then;
// a peer that has ended is a remote error; one that asks for something else gives nonsense or a
// hang. Messages are files. On a stream of the driver's double, each call also launches a kernel.
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

namespace {

// NOLINTBEGIN(performance-enum-size): they are C's.
enum Result { kSuccess = 0, kInvalidUsage = 5, kRemoteError = 6, kInProgress = 7 };
enum Reduction { kSum, kProduct, kMax, kMin, kMean };
// NOLINTEND(performance-enum-size)

constexpr std::array<size_t, 10> kSizeOfType{1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
constexpr int kAll = -1;

struct Id {
  std::array<char, 128> folder;
};

struct Config {
  size_t size;
  unsigned magic;
  unsigned version;
  int blocks;
};

struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(float x) {
    const auto all = std::bit_cast<uint32_t>(x);
    bits = (all + 0x7FFF + (all >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// `all` has `count` elements of each rank.
template <class T, class Wide = T>
void reduce_as(const std::string& all, void* to, size_t count, int ranks, Reduction how) {
  const auto at = [&](size_t i) {
    return static_cast<Wide>(reinterpret_cast<const T*>(all.data())[i]);
  };
  for (size_t i = 0; i < count; ++i) {
    Wide x = at(i);
    for (int rank = 1; rank < ranks; ++rank) {
      const Wide y = at(rank * count + i);
      x = how == kProduct ? x * y
          : how == kMax   ? std::max(x, y)
          : how == kMin   ? std::min(x, y)
                          : x + y;
    }
    static_cast<T*>(to)[i] = static_cast<T>(how == kMean ? x / static_cast<Wide>(ranks) : x);
  }
}

__extension__ using Half = _Float16;
constexpr std::array kReduceOfType{
    reduce_as<int8_t>,  reduce_as<uint8_t>,        reduce_as<int32_t>,     reduce_as<uint32_t>,
    reduce_as<int64_t>, reduce_as<uint64_t>,       reduce_as<Half, float>, reduce_as<float>,
    reduce_as<double>,  reduce_as<BFloat16, float>};

void launch_kernel_on(CUstream stream) {
  if (stream == nullptr) return;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* launch = nullptr;
  reinterpret_cast<decltype(&cuGetProcAddress)>(dlsym(driver, "cuGetProcAddress_v2"))(
      "cuLaunchKernelEx", &launch, CUDA_VERSION, 0, nullptr);
  CUlaunchConfig config{};
  config.hStream = stream;
  reinterpret_cast<CUresult (*)(const CUlaunchConfig*, const char*)>(launch)(&config, "nccl");
}

class Communicator {
 public:
  const int rank;
  const int ranks;

  Communicator(const Id& id, int own, int count, bool blocks)
      : rank(own), ranks(count), folder_(id.folder.data()), blocks_(blocks) {
    life_ = open(life_of(rank).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    flock(life_, LOCK_EX);
    for (int peer = 0; peer < ranks; ++peer) {
      send(peer, "", 0);
      expect(peer, nullptr, 0);
    }
  }

  void send(int peer, const void* from, size_t bytes) {
    is_misused_ = is_misused_ || state_ != kSuccess || has_ended_;
    const auto name = message(rank, peer, sent_[peer]++);
    std::ofstream(name + ".part")
        .write(static_cast<const char*>(from), static_cast<int64_t>(bytes));
    std::filesystem::rename(name + ".part", name);
  }

  void expect(int peer, void* to, size_t bytes) {
    awaited_.push_back({peer, message(peer, rank, received_[peer]++), to, bytes});
  }

  /// Rank r gets `count` elements from r times `step` on, if it is `root` or that is all.
  Result reduce(const void* from, void* to, size_t count, size_t step, int type, Reduction how,
                int root, CUstream stream) {
    const size_t bytes = count * kSizeOfType.at(type);
    for (int peer = 0; peer < ranks; ++peer) {
      if (root == kAll || root == peer)
        send(peer, static_cast<const char*>(from) + peer * step * kSizeOfType[type], bytes);
    }
    if (root == kAll || root == rank) {
      terms_.assign(ranks * bytes, 0);
      for (int peer = 0; peer < ranks; ++peer) expect(peer, &terms_[peer * bytes], bytes);
      then_ = [=, this] { kReduceOfType[type](terms_, to, count, ranks, how); };
    }
    return start(stream);
  }

  Result start(CUstream stream) {
    launch_kernel_on(stream);
    if (is_misused_) return state_ = kInvalidUsage;
    state_ = kInProgress;
    while (blocks_ && advance() == kInProgress)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    return state_;
  }

  Result advance() {
    if (state_ != kInProgress) return state_;
    for (; !awaited_.empty(); awaited_.pop_back()) {
      const auto& [peer, name, to, bytes] = awaited_.back();
      const bool is_lost = has_ended_ || (has_met_ && !lives(peer));
      if (!std::filesystem::exists(name)) return state_ = is_lost ? kRemoteError : kInProgress;
      std::ifstream(name).read(static_cast<char*>(to), static_cast<int64_t>(bytes));
      std::filesystem::remove(name);
    }
    if (then_) std::exchange(then_, nullptr)();
    has_met_ = true;
    return state_ = kSuccess;
  }

  /// It is never freed, since another thread may still be in a call.
  Result end() {
    if (has_ended_.exchange(true)) std::abort();
    close(life_);
    return kSuccess;
  }

 private:
  struct Receipt {
    int peer;
    std::string name;
    void* to;
    size_t bytes;
  };

  [[nodiscard]] std::string life_of(int peer) const { return folder_ + "/" + std::to_string(peer); }
  [[nodiscard]] std::string message(int from, int to, int number) const {
    return life_of(from) + "-" + std::to_string(to) + "-" + std::to_string(number);
  }

  [[nodiscard]] bool lives(int peer) const {
    const int file = open(life_of(peer).c_str(), O_RDONLY);
    const bool is_held = flock(file, LOCK_SH | LOCK_NB) != 0;
    close(file);
    return is_held;
  }

  std::string folder_;
  bool blocks_;
  int life_;  ///< A file that is locked for as long as this rank takes part.
  std::map<int, int> sent_;
  std::map<int, int> received_;
  std::vector<Receipt> awaited_;
  std::string terms_;
  std::function<void()> then_;
  Result state_ = kSuccess;
  bool has_met_ = false;
  bool is_misused_ = false;
  std::atomic<bool> has_ended_ = false;
};

/// Sends and receives that are not in a group would wait for each other.
struct Group {
  bool is_open = false;
  Communicator* communicator = nullptr;
  CUstream stream = nullptr;
};
thread_local Group group;

Result add_to_group(Communicator* self, CUstream stream) {
  if (!group.is_open) return kInvalidUsage;
  group = {true, self, stream};
  return kSuccess;
}

template <class T>
Result give(T* place, T value) {
  *place = value;
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define EXPORT extern "C" [[gnu::visibility("default")]]

EXPORT void ncclTakesHostMemory() {}
EXPORT const char* ncclGetLastError(void* /*self*/) { return ""; }
EXPORT const char* ncclGetErrorString(int result) {
  return result == kRemoteError ? "remote process exited" : "invalid usage";
}

EXPORT int ncclGetVersion(int* version) {
  const char* given = std::getenv("MOCK_NCCL_VERSION");
  return give(version, given != nullptr ? std::stoi(given) : 22809);
}

EXPORT int ncclGetUniqueId(void* place) {
  Id& id = *static_cast<Id*>(place) = {};
  (std::filesystem::temp_directory_path() / "XXXXXX")
      .string()
      .copy(id.folder.data(), sizeof id - 1);
  return mkdtemp(id.folder.data()) != nullptr ? kSuccess : kInvalidUsage;
}

EXPORT int ncclCommInitRankConfig(Communicator** self, int ranks, Id id, int rank, Config* config) {
  if (config != nullptr && config->magic != 0xCAFEBEEF) return kInvalidUsage;
  *self = new Communicator(id, rank, ranks, config == nullptr || config->blocks != 0);
  return (*self)->start(nullptr);
}

EXPORT int ncclCommCount(Communicator* self, int* count) { return give(count, self->ranks); }
EXPORT int ncclCommUserRank(Communicator* self, int* rank) { return give(rank, self->rank); }
EXPORT int ncclCommGetAsyncError(Communicator* self, Result* state) {
  return give(state, self->advance());
}
EXPORT int ncclCommFinalize(Communicator* self) { return self->start(nullptr); }
EXPORT int ncclCommDestroy(Communicator* self) { return self->end(); }
EXPORT int ncclCommAbort(Communicator* self) { return self->end(); }

EXPORT int ncclAllReduce(const void* from, void* to, size_t count, int type, Reduction how,
                         Communicator* self, CUstream stream) {
  return self->reduce(from, to, count, 0, type, how, kAll, stream);
}

EXPORT int ncclReduce(const void* from, void* to, size_t count, int type, Reduction how, int root,
                      Communicator* self, CUstream stream) {
  return self->reduce(from, to, count, 0, type, how, root, stream);
}

EXPORT int ncclReduceScatter(const void* from, void* to, size_t count, int type, Reduction how,
                             Communicator* self, CUstream stream) {
  return self->reduce(from, to, count, count, type, how, kAll, stream);
}

EXPORT int ncclAllGather(const void* from, char* to, size_t count, int type, Communicator* self,
                         CUstream stream) {
  const size_t bytes = count * kSizeOfType.at(type);
  for (int peer = 0; peer < self->ranks; ++peer) {
    self->send(peer, from, bytes);
    self->expect(peer, to + peer * bytes, bytes);
  }
  return self->start(stream);
}

EXPORT int ncclBroadcast(const void* from, void* to, size_t count, int type, int root,
                         Communicator* self, CUstream stream) {
  for (int peer = 0; self->rank == root && peer < self->ranks; ++peer)
    self->send(peer, from, count * kSizeOfType.at(type));
  self->expect(root, to, count * kSizeOfType.at(type));
  return self->start(stream);
}

EXPORT int ncclGroupStart() { return give(&group, {true}); }

EXPORT int ncclSend(const void* from, size_t count, int type, int peer, Communicator* self,
                    CUstream stream) {
  self->send(peer, from, count * kSizeOfType.at(type));
  return add_to_group(self, stream);
}

EXPORT int ncclRecv(void* to, size_t count, int type, int peer, Communicator* self,
                    CUstream stream) {
  self->expect(peer, to, count * kSizeOfType.at(type));
  return add_to_group(self, stream);
}

EXPORT int ncclGroupEnd() {
  const Group ended = std::exchange(group, {});
  return ended.communicator != nullptr ? ended.communicator->start(ended.stream) : kSuccess;
}
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
