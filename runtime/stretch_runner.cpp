#include "runtime/stretch_runner.h"

#include <utility>

namespace ingot::runtime {

bool StretchRunner::take_sizes(const ir::Names& names, const ir::SymValues& sizes) {
  bool differs = false;
  for (const std::string& name : names) {
    const int64_t value = sizes.at(name);
    differs = std::exchange(sizes_[name], value) != value || differs;
  }
  return differs;
}

void StretchRunner::set(const ir::SymValues& sizes, std::vector<Address> inputs,
                        std::vector<Address> outputs) {
  site_.inputs = std::move(inputs);
  site_.outputs = std::move(outputs);
  if (stretch_.segment == nullptr) {
    now_ = &shapes_[sizes_ = sizes];
    return;
  }
  take_sizes(stretch_.segment->shifting, sizes);
  if (take_sizes(stretch_.segment->shaping, sizes) || now_ == nullptr)
    now_ = &shapes_[special_sizes(stretch_, sizes_)];
}

void StretchRunner::reconsider() {
  ++era_;
  if (workplace_.options.pins_kernels) return;
  pins_.clear();
  pinned_.clear();
}

std::optional<Edition> StretchRunner::final_edition(const Shape& shape,
                                                    const ir::SymValues& sizes) {
  const Strategy strategy = workplace_.options.strategy;
  LoadedPlan& loaded = *shape.loaded;
  // With nothing to rewrite, an edition only looks up tactics.
  if (strategy == Strategy::Eager || !loaded.specialty(sizes).rewrites)
    return loaded.wait_for(sizes);
  if (strategy == Strategy::None) return loaded.generic();
  return shape.runs > 0 ? loaded.order(sizes) : loaded.find(sizes);
}

Edition StretchRunner::pinned_edition(const Shape& shape, const ir::SymValues& sizes) {
  const LoadedPlan& loaded = *shape.loaded;
  Hasher hasher;
  hasher.add(static_cast<int64_t>(address_of(&loaded)));
  for (const auto& [name, size] : sizes) hasher.add(size);
  const Digest key = hasher.digest();
  if (const Edition* kept = pinned_.find(key)) return *kept;

  Edition edition = loaded.generic();
  if (const auto pin = pins_.find(key); pin == pins_.end()) {
    edition =
        shape.inference ? shape.inference->edition : final_edition(shape, sizes).value_or(edition);
    pins_.emplace(key, edition.tactics);
  } else if (pin->second) {
    Specialty same = loaded.specialty(sizes);
    same.tactics = pin->second;
    edition = make_edition(workplace_.model.runtime().supply(), same);
  }
  return pinned_[key] = std::move(edition);
}

void StretchRunner::choose_edition(Shape& shape) {
  const ir::SymValues sizes = special_sizes(stretch_, workplace_.given_sizes);
  const std::optional<Edition> last =
      workplace_.options.pins_kernels ? pinned_edition(shape, sizes) : final_edition(shape, sizes);
  const auto use = [&](const Edition& edition) {
    if (shape.inference && shape.inference->edition.steps == edition.steps) return;
    shape.inference = std::make_unique<Inference>(shape.loaded->plan(), edition, sizes_);
    shape.site.reset();
    shape.recording.reset();
  };
  use(last.value_or(shape.loaded->generic()));
  // Tuning may have come since the app asked how much to lend.
  if (!workplace_.options.pins_kernels &&
      !workplace_.scratch.can_hold(shape.inference->arena_bytes(*site_.constants)))
    use(shape.loaded->generic());
  if (last) shape.settled_in = era_;
}

const Inference& StretchRunner::prepare() {
  Shape& shape = *now_;
  if (shape.loaded == nullptr) shape.loaded = &workplace_.model.plan_for(sizes_, index_);
  site_.constants = workplace_.constants->place(*shape.loaded);
  if (shape.settled_in != era_) choose_edition(shape);

  Inference& inference = *shape.inference;
  if (stretch_.segment != nullptr && inference.sizes != sizes_) {
    shape.site.reset();
    inference.shift(sizes_);
  }
  Scratch& scratch = workplace_.scratch;
  scratch.reserve(inference.arena_bytes(*site_.constants), inference.binding.counter_bytes);
  site_.arena = scratch.arena();
  site_.counters = scratch.counters();
  has_moved_ = shape.site != site_;
  if (has_moved_) {
    shape.is_recorded = false;
    inference.place(site_.inputs, site_.outputs, *site_.constants, scratch);
    shape.site = site_;
  }
  return inference;
}

const char* StretchRunner::why_no_graph(const Shape& shape) const {
  constexpr size_t kFewestInSegment = 4;
  if (workplace_.is_captured) return "the kernels went into the app's own graph";
  if (workplace_.profiler) return "a profiler is timing each kernel";
  if (!workplace_.options.uses_graphs) return "graphs are turned off";
  if (site_.constants->window_bytes > 0) return "weights are being streamed";
  if (stretch_.segment != nullptr &&
      (has_moved_ || shape.inference->launches.size() < kFewestInSegment))
    return "data steers the engine, and only its parts that recur unchanged get graphs";
  if (shape.runs == 0 && !sizes_.empty()) return "a shape gets its graph when it comes again";
  return nullptr;
}

void StretchRunner::profile(const Inference& inference) const {
  Queue& queue = workplace_.queue;
  for (size_t i = 0; i < inference.launches.size(); ++i) {
    workplace_.profiler(inference, inference.binding.steps[i],
                        queue.milliseconds([&] { queue.launch(inference.launches[i]); }));
  }
}

void StretchRunner::launch() {
  Shape& shape = *now_;
  const Inference& inference = *shape.inference;
  Queue& queue = workplace_.queue;
  const char* reason = why_no_graph(shape);
  if (reason == nullptr) {
    if (!shape.is_recorded)
      shape.recording = queue.record(inference.launches, std::move(shape.recording));
    shape.is_recorded = true;
    queue.replay(*shape.recording);
    if (shape.recording->is_refused()) reason = "the driver refused the graph";
  } else if (workplace_.is_captured) {
    queue.retire(inference.edition.kernels);
    queue.launch_all(inference.launches);
  } else if (workplace_.profiler) {
    profile(inference);
  } else {
    queue.launch_all(inference.launches);
  }
  ++shape.runs;

  Account& account = workplace_.account;
  account.launches += std::ssize(inference.launches);
  account.arena_bytes = std::max(account.arena_bytes, inference.arena_bytes(*site_.constants));
  account.was_special = account.was_special && inference.edition.is_special;
  account.kernels_checksum += inference.edition.kernels->checksum();
  if (reason != nullptr) account.why_no_graph = reason;
}

}  // namespace ingot::runtime
