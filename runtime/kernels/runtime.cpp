#include "runtime/kernels/runtime.h"

#include "support/error.h"

namespace ingot::runtime {

Runtime::Runtime(std::unique_ptr<Device> device, RuntimeOptions options,
                 std::shared_ptr<runtime_cache::Cache> cache)
    : device_(std::move(device)),
      options_(std::move(options)),
      cache_(cache ? std::move(cache) : std::make_shared<runtime_cache::Cache>(options_.cache)),
      loader_(std::make_shared<KernelLoader>(device_->compiler(), device_.get(), cache_,
                                             options_.compile_threads)) {}

Runtime::Runtime(std::unique_ptr<Device> device, RuntimeOptions options)
    : Runtime(std::move(device), std::move(options), nullptr) {}

Runtime::Runtime(Devices devices, RuntimeOptions options)
    : Runtime(std::move(devices[0]), std::move(options)) {
  check(options_.shares.empty() || options_.shares.size() == devices.size(),
        "the option 'split' has {} shares for {} devices: give one for each",
        options_.shares.size(), devices.size());
  for (std::unique_ptr<Device>& other : std::span(devices).subspan(1))
    others_.emplace_back(new Runtime(std::move(other), {{}, options_.compile_threads}, cache_));
}

codegen::Target Runtime::target() const {
  codegen::Target target = device_->target();
  target.features &= ~forgone_;
  return target;
}

void Runtime::judge_once(codegen::Features features,
                         const std::function<codegen::Features(codegen::Features)>& judge) {
  const std::scoped_lock lock(judging_);
  if ((features & ~judged_) != 0) forgone_ |= judge(features & ~judged_);
  judged_ |= features;
}

jit::Cards Runtime::cards() {
  if (others_.empty()) return {{target()}};
  return transformed(count_up(0, std::ssize(others_) + 1), [&](int64_t i) {
    return jit::Card{on(i).target(), on(i).device().free_bytes(),
                     options_.shares.empty() ? 0 : options_.shares[i]};
  });
}

int64_t Runtime::rank_among(int64_t ranks) {
  if (ranks == 1) return 0;
  const std::scoped_lock lock(joining_);
  const RankOptions& own = communicator_ ? communicator_->options() : options_.rank;
  if (own.ranks == 1) std::ignore = Nccl::open();  // Else the cure below would be none.
  check(own.ranks == ranks,
        "the engine is for {} ranks, and the runtime is one of {}: give each rank's runtime the "
        "options rank, ranks and nccl_id, or a communicator",
        ranks, own.ranks);
  check(others_.empty(), "each rank has one GPU: name one device");
  return own.rank;
}

Communicator& Runtime::communicator() {
  const std::scoped_lock lock(joining_);
  if (!communicator_) communicator_ = Communicator::join(*device_, options_.rank);
  return *communicator_;
}

void Runtime::set_communicator(void* handle) {
  const std::scoped_lock lock(joining_);
  check(!communicator_, "the runtime has a communicator already: make another runtime");
  communicator_ = Communicator::borrow(*device_, handle, options_.rank.timeout);
}

}  // namespace ingot::runtime
