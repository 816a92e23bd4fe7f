#include "runtime/ranks/agreement.h"

#include <utility>

#include "jit/schedule/bind.h"

namespace ingot::runtime {
namespace {

constexpr int64_t kWordBytes = sizeof(uint64_t);

}  // namespace

Agreement::Agreement(Runtime& runtime, Queue& queue)
    : communicator_(runtime.communicator()),
      queue_(queue),
      gather_(communicator_.function_for({ir::flow::Collective::Kind::AllGather, ranks_},
                                         ir::DType::UInt64)),
      memory_(runtime.allocate(jit::kAlignment + ranks_ * kWordBytes)) {}

void Agreement::show(uint64_t word, std::string_view complaint) {
  const Address all = memory_.address + jit::kAlignment;
  if (std::exchange(own_, word) != word)
    queue_.upload(memory_.address, std::as_bytes(std::span(&word, 1)));
  queue_.launch({&gather_, 0, {memory_.address, all, 1}});
  communicator_.watch(queue_.mark());
  shown_.push_back({queue_.start_download(all, ranks_ * kWordBytes), queue_.mark(), complaint});
}

void Agreement::expect() {
  for (; !shown_.empty() && shown_.front().arrival->is_reached(); shown_.pop_front()) {
    const Bytes words = shown_.front().words->finish();
    for (int64_t rank = 1; rank < ranks_; ++rank) {
      if (std::ranges::equal(words.first(kWordBytes), words.subspan(rank * kWordBytes, kWordBytes)))
        continue;
      communicator_.give_up(
          {Fault::Argument, fmt::format("ranks 0 and {} {}", rank, shown_.front().complaint)});
    }
  }
  communicator_.expect_sound();
}

}  // namespace ingot::runtime
