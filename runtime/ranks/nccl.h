// NCCL, opened at run time, and only for an engine that has collectives. These are the few
// declarations of its ABI that Ingot uses.
#pragma once

#include <array>
#include <string>

#include "support/os.h"

namespace ingot::runtime {

class Nccl {
 public:
  struct Opaque;
  using Handle = Opaque*;

  // NOLINTBEGIN(performance-enum-size): they are C's.
  enum class Result { Success = 0, InProgress = 7 };
  enum class Type {
    Int8,
    UInt8,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Float16,
    Float32,
    Float64,
    BFloat16
  };
  // NOLINTEND(performance-enum-size)

  struct Id {
    std::array<unsigned char, 128> bytes;
  };

  /// As it was in NCCL 2.17. Later ones take the rest for their defaults.
  struct Config {
    size_t size = sizeof(Config);
    unsigned magic = 0xCAFEBEEF;
    unsigned version = 21700;
    int blocks = 0;
    std::array<int, 3> grid{INT32_MIN, INT32_MIN, INT32_MIN};
    const char* network = nullptr;
  };

  /// Fails, with the cure, if there is none.
  static Nccl open();

  /// One that a new communicator's ranks must all be given. This process must outlive their
  /// joining.
  [[nodiscard]] std::string make_id() const;
  static Id parse_id(std::string_view text);
  [[nodiscard]] std::string explain(Result result, Handle handle = nullptr) const;
  /// NVIDIA's does not. One that does is for trying ranks without a GPU.
  [[nodiscard]] bool takes_host_memory() const {
    return library_.find("ncclTakesHostMemory") != nullptr;
  }

 private:
  explicit Nccl(os::Library library) : library_(library) {}

  os::Library library_;

 public:
// NOLINTBEGIN(bugprone-macro-parentheses)
#define INGOT_BIND(name, ...) \
  Result (*name)(__VA_ARGS__) = library_.function<Result(__VA_ARGS__)>(#name)
  INGOT_BIND(ncclGetUniqueId, Id*);
  INGOT_BIND(ncclCommInitRankConfig, Handle*, int ranks, Id, int rank, Config*);
  INGOT_BIND(ncclCommCount, Handle, int*);
  INGOT_BIND(ncclCommUserRank, Handle, int*);
  INGOT_BIND(ncclCommGetAsyncError, Handle, Result*);
  INGOT_BIND(ncclCommFinalize, Handle);
  INGOT_BIND(ncclCommDestroy, Handle);
  INGOT_BIND(ncclCommAbort, Handle);
  INGOT_BIND(ncclGroupStart);
  INGOT_BIND(ncclGroupEnd);
  // Each takes what it sends, where it receives, a count, and so on, and last a stream.
  INGOT_BIND(ncclAllReduce, const void*, void*, size_t, Type, int reduction, Handle, void*);
  INGOT_BIND(ncclReduce, const void*, void*, size_t, Type, int reduction, int root, Handle, void*);
  INGOT_BIND(ncclReduceScatter, const void*, void*, size_t, Type, int reduction, Handle, void*);
  INGOT_BIND(ncclAllGather, const void*, void*, size_t, Type, Handle, void*);
  INGOT_BIND(ncclBroadcast, const void*, void*, size_t, Type, int root, Handle, void*);
  INGOT_BIND(ncclSend, const void*, size_t, Type, int peer, Handle, void*);
  INGOT_BIND(ncclRecv, void*, size_t, Type, int peer, Handle, void*);
#undef INGOT_BIND
  // NOLINTEND(bugprone-macro-parentheses)
};

}  // namespace ingot::runtime
