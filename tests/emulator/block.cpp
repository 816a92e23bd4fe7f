#include "tests/emulator/block.h"

#include <array>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <deque>
#include <map>

#include "support/error.h"
#include "tests/emulator/tma.h"

namespace ingot::emulator {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;
constexpr unsigned kWarpgroup = 128;
constexpr char kPoison = -1;  // A NaN of every type.

/// Threads of all blocks take the same stacks in turn.
struct ReusedStack {
  static constexpr size_t kBytes = size_t{128} << 10;
  size_t thread;

  [[nodiscard]] boost::context::stack_context allocate() const {
    static thread_local std::deque<std::array<char, kBytes>> stacks;
    stacks.resize(std::max(stacks.size(), thread + 1));
    return {kBytes, stacks[thread].data() + kBytes};
  }
  static void deallocate(boost::context::stack_context& /*stack*/) {}
};

struct Barrier {
  unsigned arrived = 0;
  uint64_t round = 0;
  bool votes = false;
  bool verdict = false;
};

/// One in shared memory, which also counts bytes.
struct CountingBarrier : Barrier {
  unsigned arrivals = 0;
  int64_t bytes_to_come = 0;
  std::vector<Copy> copies{};
};

struct Thread {
  fiber self;
  fiber scheduler;
  const Barrier* awaited = nullptr;
  uint64_t awaited_round = 0;
  std::deque<std::vector<Copy>> copies{1};
  bool has_inputs = false;
};

class Block final : public Machine {
 public:
  Block(const runtime::Launch& launch, unsigned index, const MemoryMap& is_allocated)
      : launch_(launch),
        kernel_(static_cast<const Kernel&>(*launch.function)),
        index_(index),
        is_allocated_(is_allocated),
        shared_(kernel_.shared_bytes, kPoison),
        warps_(kernel_.threads / kWarp),
        warpgroups_(kernel_.threads / kWarpgroup),
        slots_(size_t{2} * kSlotWords * kernel_.threads),
        threads_(kernel_.threads) {}

  void run() {
    std::vector<unsigned long long> words(launch_.arguments.begin(), launch_.arguments.end());
    words.push_back(launch_.first_block);
    for (size_t i = 0; i < launch_.maps.size(); ++i) words.push_back(i);
    for (size_t i = 0; i < threads_.size(); ++i) {
      threads_[i].self = fiber(std::allocator_arg, ReusedStack{i}, [&](fiber&& scheduler) {
        current().scheduler = std::move(scheduler);
        kernel_.entry(*this, words.data());
        return std::move(current().scheduler);
      });
    }
    while (run_warps() || land_boxes()) {
    }
    if (fault_.empty() &&
        std::ranges::any_of(threads_, [](const Thread& t) { return bool(t.self); })) {
      fault_ = "some threads wait at a barrier that the others never reach";
    }
    if (!fault_.empty()) bug("emulated block {}: {}", index_, fault_);
  }

  [[nodiscard]] unsigned thread() const override { return current_; }
  [[nodiscard]] unsigned block() const override { return index_; }
  [[nodiscard]] bool is_broken(Instruction instruction) const override {
    return instruction == kernel_.broken;
  }

  bool meet(Scope scope, bool vote) override {
    const size_t size =
        std::array<size_t, 3>{kWarp, kWarpgroup, threads_.size()}[static_cast<size_t>(scope)];
    Barrier& barrier = scope == Scope::Block
                           ? block_
                           : (scope == Scope::Warp ? warps_ : warpgroups_)[current_ / size];
    barrier.votes = barrier.votes || vote;
    current().awaited = &barrier;
    current().awaited_round = barrier.round + 1;
    if (++barrier.arrived == size) {
      barrier = {0, barrier.round + 1, false, barrier.votes};
    }
    yield();
    return barrier.verdict;
  }

  // Meetings use two sets of slots in turn: a lane may reach the next before all have left this.
  const unsigned* exchange(const unsigned* words, int count) override {
    const size_t set = warps_[current_ / kWarp].round % 2 * threads_.size();
    std::copy_n(words, count, &slots_[(set + current_) * kSlotWords]);
    meet(Scope::Warp, false);
    return &slots_[(set + current_ - current_ % kWarp) * kSlotWords];
  }

  char* shared(unsigned offset, unsigned bytes) override {
    if (size_t{offset} + bytes > shared_.size() || offset % std::min(bytes, 16U) != 0) {
      stop(fmt::format("{} bytes of shared memory at {}, of {}", bytes, offset, shared_.size()));
    }
    return &shared_[offset];
  }

  void touch(const void* address, unsigned bytes, bool is_write) override {
    const runtime::Address start = runtime::address_of(address);
    if (start % std::min(bytes, 16U) != 0)
      stop(fmt::format("a misaligned access of {} bytes", bytes));
    if (!is_allocated_(start, bytes))
      stop(fmt::format("a {} out of bounds", is_write ? "write" : "read"));
    if (is_write && !current().has_inputs) stop("a write before wait_for_inputs");
  }

  void start_copy(Copy copy) override { current().copies.back().push_back(started(copy)); }

  void commit_copies() override { current().copies.emplace_back(); }

  void wait_for_copies(int pending) override {
    for (auto& groups = current().copies; std::ssize(groups) - 1 > pending; groups.pop_front()) {
      land(groups.front());
    }
  }

  void wait_for_inputs() override { current().has_inputs = true; }

  void wait_for_another_block() override { stop("a wait for a block that has not started"); }

  void start_box(unsigned to, unsigned barrier, const Box& box) override {
    for (const Copy& copy : pieces_of(launch_, box, to))
      counting(barrier).copies.push_back(started(copy));
  }

  void set_up_barrier(unsigned barrier, unsigned arrivals) override {
    shared(barrier, 8);
    counting_[barrier].arrivals = arrivals;
  }

  void arrive(unsigned barrier, unsigned announced_bytes) override {
    CountingBarrier& state = counting(barrier);
    if (++state.arrived > state.arrivals) stop("one arrival too many at a barrier");
    state.bytes_to_come += announced_bytes;
    settle(state);
  }

  void wait_for_phase(unsigned barrier, unsigned phase) override {
    const CountingBarrier& state = counting(barrier);
    if (state.round % 2 != phase % 2) return;
    current().awaited = &state;
    current().awaited_round = state.round + 1;
    yield();
  }

 private:
  Copy started(Copy copy) {
    if (copy.source != nullptr) touch(copy.source, 16, false);
    std::memset(shared(copy.offset, 16), kPoison, 16);
    return copy;
  }

  void land(const std::vector<Copy>& copies) {
    static constexpr std::array<char, 16> kZeros{};
    for (const Copy& copy : copies) {
      std::memcpy(&shared_[copy.offset], copy.source != nullptr ? copy.source : kZeros.data(), 16);
    }
  }

  CountingBarrier& counting(unsigned barrier) {
    if (!counting_.contains(barrier)) stop("a barrier that has not been set up");
    return counting_[barrier];
  }

  static void settle(CountingBarrier& barrier) {
    if (barrier.arrived != barrier.arrivals || barrier.bytes_to_come != 0) return;
    barrier.arrived = 0;
    ++barrier.round;
  }

  /// Boxes land only when no thread can move without them. Gives whether any did.
  bool land_boxes() {
    bool any = false;
    for (const Thread& thread : threads_) {
      for (auto& [offset, barrier] : counting_) {
        if (thread.awaited != &barrier || !thread.self || barrier.copies.empty()) continue;
        land(barrier.copies);
        barrier.bytes_to_come -= 16 * std::ssize(barrier.copies);
        barrier.copies.clear();
        settle(barrier);
        any = true;
      }
    }
    return any;
  }

  Thread& current() { return threads_[current_]; }
  void yield() { current().scheduler = std::move(current().scheduler).resume(); }

  void stop(const std::string& fault) {
    fault_ = fmt::format("thread {}: {}", current_, fault);
    yield();  // For good.
  }

  /// Takes each warp as far as it can go alone. Gives whether any moved.
  bool run_warps() {
    bool has_moved = false;
    for (unsigned warp = 0; warp < warps_.size(); ++warp) {
      while (run_lanes(warp)) has_moved = true;
    }
    return has_moved;
  }

  bool run_lanes(unsigned warp) {
    bool has_moved = false;
    for (unsigned i = warp * kWarp; i < (warp + 1) * kWarp && fault_.empty(); ++i) {
      current_ = index_ % 2 == 0 ? i : kernel_.threads - 1 - i;
      Thread& next = current();
      if (!next.self || (next.awaited != nullptr && next.awaited->round < next.awaited_round))
        continue;
      next.self = std::move(next.self).resume();
      has_moved = true;
    }
    return has_moved;
  }

  const runtime::Launch& launch_;
  const Kernel& kernel_;
  unsigned index_;
  const MemoryMap& is_allocated_;
  std::vector<char> shared_;
  Barrier block_;
  std::vector<Barrier> warps_;
  std::vector<Barrier> warpgroups_;
  std::map<unsigned, CountingBarrier> counting_;
  std::vector<unsigned> slots_;
  std::vector<Thread> threads_;
  unsigned current_ = 0;
  std::string fault_;
};

}  // namespace

void run(const runtime::Launch& launch, const MemoryMap& is_allocated) {
  // Even blocks and then odd ones, so that the last of a split to arrive is not always its last.
  for (const int64_t parity : {0, 1}) {
    for (int64_t index = parity; index < launch.blocks; index += 2)
      Block(launch, index, is_allocated).run();
  }
}

}  // namespace ingot::emulator
