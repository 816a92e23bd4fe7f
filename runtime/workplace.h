// What the runners of one context share.
#pragma once

#include "ir/flow.h"
#include "runtime/inference.h"
#include "runtime/model.h"

namespace ingot::runtime {

/// How a shape comes by its special kernels.
enum class Strategy : uint8_t {
  Lazy,   ///< In the background, once it has come twice.
  Eager,  ///< Its first inference waits for them.
  None,
};

struct ContextOptions {
  Strategy strategy = Strategy::Lazy;
  bool pins_kernels = false;  ///< A shape keeps the kernels that it has, or first gets.
  bool uses_graphs = true;
  bool fails_early = true;          ///< An enqueue tells of the faults of those before it.
  std::optional<size_t> profile{};  ///< Else it is the first that holds the inputs' shapes.
};

/// Hears of each kernel, and of the milliseconds that it took.
using Profiler = std::function<void(const Inference&, const jit::BoundStep&, double)>;

/// How an inference went.
struct Account {
  int64_t launches = 0;
  int64_t arena_bytes = 0;
  bool was_special = true;
  const char* why_no_graph = nullptr;  ///< Null if it used them.
  uint64_t kernels_checksum = 0;

  /// Equal for inferences that ran the same code.
  [[nodiscard]] std::string kernels_name() const { return text("{:016x}", kernels_checksum); }
};

struct Workplace {
  Model& model;
  Queue& queue;
  Scratch scratch{model.runtime(), queue};
  ContextOptions options{};
  Profiler profiler{};
  ir::Draws draws{model.engine().graph};

  // Of the inference that is being enqueued, or else of the last.
  ir::SymValues given_sizes{};  ///< Those that follow from the inputs' shapes.
  Constants* constants = nullptr;
  bool is_captured = false;
  Account account{0, 0, false, "nothing has run yet"};
};

}  // namespace ingot::runtime
