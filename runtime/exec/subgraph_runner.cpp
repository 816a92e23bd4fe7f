#include <utility>

#include "runtime/device/slicing.h"
#include "runtime/exec/subgraph_runner.h"
#include "support/wildcard.h"

namespace ingot::runtime {

Inference::Inference(const jit::Plan& of_plan, Variant in_variant, const ir::Bounds& for_sizes)
    : plan(&of_plan),
      variant(std::move(in_variant)),
      sizes(for_sizes.sizes),
      binding(bind_plan(*plan, bind_steps(*variant.steps, for_sizes), for_sizes)) {}

void Inference::shift(const ir::Bounds& other_sizes) {
  for (jit::BoundStep& step : binding.steps) {
    jit::BoundStep shifted = bind_step(*step.step, *step.program, other_sizes);
    step.scalars = std::move(shifted.scalars);
    step.maps = std::move(shifted.maps);
  }
  sizes = other_sizes.sizes;
}

/// The window comes last.
int64_t Inference::arena_bytes(const Placement& constants) const {
  return round_up(binding.arena_bytes, jit::kAlignment) + constants.window_bytes;
}

void Inference::place(const std::vector<Address>& inputs, const std::vector<Address>& outputs,
                      const Placement& constants, const Scratch& scratch) {
  addresses.resize(plan->buffers.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    switch (const jit::Buffer& buffer = plan->buffers[i]; buffer.space) {
      case jit::Space::Input: addresses[i] = inputs[buffer.index]; break;
      case jit::Space::Output: addresses[i] = outputs[buffer.index]; break;
      case jit::Space::Arena: addresses[i] = scratch.arena() + binding.offsets[i]; break;
      default: addresses[i] = constants.places[i].address;
    }
  }
  const Address window = scratch.arena() + arena_bytes(constants) - constants.window_bytes;
  launches = transformed(binding.steps, [&](const jit::BoundStep& step) {
    Launch launch = scratch.launch(step, *variant.kernels, addresses);
    Address next = window;
    for (size_t i = 0; i < step.step->buffers.size(); ++i) {
      const size_t buffer = step.step->buffers[i];
      if (!constants.places[buffer].is_streamed) continue;
      launch.fetches.push_back({next, addresses[buffer], plan->buffers[buffer].bytes().constant()});
      launch.arguments[i] = next;
      next += footprint(plan->buffers[buffer]);
    }
    return launch;
  });
}

bool Inference::streams_weights() const {
  return std::ranges::any_of(launches,
                             [](const Launch& launch) { return !launch.fetches.empty(); });
}

bool SubgraphRunner::take_sizes(const ir::Names& names, const ir::Bounds& sizes) {
  bool differs = false;
  for (const std::string& name : names) {
    const int64_t value = sizes.sizes.at(name);
    differs = std::exchange(sizes_.sizes[name], value) != value || differs;
    const bool has_turned =
        sizes.open.contains(name) ? sizes_.open.insert(name).second : sizes_.open.erase(name) > 0;
    differs = has_turned || differs;
  }
  return differs;
}

void SubgraphRunner::set(const ir::Bounds& sizes, std::vector<Address> inputs,
                         std::vector<Address> outputs) {
  site_.inputs = std::move(inputs);
  site_.outputs = std::move(outputs);
  take_sizes(subgraph_.shifting, sizes);
  if (!take_sizes(subgraph_.shaping, sizes) && now_ != nullptr) return;
  ir::Bounds shape = subgraph_.own_sizes(sizes_.sizes);
  std::ranges::set_intersection(sizes_.open, subgraph_.shaping,
                                std::inserter(shape.open, shape.open.end()));
  now_ = &shapes_[shape];
}

void SubgraphRunner::reconsider() {
  ++era_;
  if (state_.options.pins_kernels) return;
  pins_.clear();
  pinned_.clear();
}

ir::SymValues SubgraphRunner::special_sizes() const {
  ir::SymValues sizes = subgraph_.own_sizes(state_.given_sizes);
  for (const ir::Value input : state_.model.engine().graph.inputs()) {
    const auto names_it = [&](const std::string& pattern) {
      return matches_wildcard(pattern, input->as<ir::Input>()->name);
    };
    if (std::ranges::none_of(state_.options.generic_inputs, names_it)) continue;
    for (const ir::Sym& size : input->shape)
      for_each_atom(size, [&](const ir::Atom& atom) { sizes.erase(atom.name); });
  }
  return sizes;
}

std::optional<Variant> SubgraphRunner::final_variant(const Shape& shape,
                                                     const ir::SymValues& sizes) {
  const Strategy strategy = state_.options.strategy;
  LoadedPlan& loaded = *shape.loaded;
  // With nothing to rewrite, a variant only looks up tactics.
  if (strategy == Strategy::Eager || !loaded.specialization(sizes).rewrites)
    return loaded.wait_for(sizes);
  if (strategy == Strategy::None) return loaded.generic();
  if (shape.runs == 0) return loaded.find(sizes);
  // NCCL wants all ranks to record their graphs in the same inference.
  return state_.model.schedule().collectives.empty() ? loaded.order(sizes) : loaded.wait_for(sizes);
}

Variant SubgraphRunner::pinned_variant(const Shape& shape, const ir::SymValues& sizes) {
  const LoadedPlan& loaded = *shape.loaded;
  Hasher hasher;
  hasher.add(static_cast<int64_t>(address_of(&loaded)));
  for (const auto& [name, size] : sizes) hasher.add(size);
  const Digest key = hasher.digest();
  if (const Variant* kept = pinned_.find(key)) return *kept;

  Variant variant = loaded.generic();
  if (const auto pin = pins_.find(key); pin == pins_.end()) {
    variant =
        shape.inference ? shape.inference->variant : final_variant(shape, sizes).value_or(variant);
    pins_.emplace(key, variant.tactics);
  } else if (pin->second) {
    Specialization same = loaded.specialization(sizes);
    same.tactics = pin->second;
    variant = make_variant(device_.runtime.loader(), same);
  }
  return pinned_[key] = std::move(variant);
}

void SubgraphRunner::choose_variant(Shape& shape) {
  const ir::SymValues sizes = special_sizes();
  const std::optional<Variant> last =
      state_.options.pins_kernels ? pinned_variant(shape, sizes) : final_variant(shape, sizes);
  const auto use = [&](const Variant& variant) {
    if (shape.inference && shape.inference->variant.steps == variant.steps) return;
    shape.inference = std::make_unique<Inference>(shape.loaded->plan(), variant, sizes_);
    shape.inference->device = subgraph_.device;
    shape.site.reset();
    shape.recording.reset();
    shape.slice_ends.clear();
  };
  use(last.value_or(shape.loaded->generic()));
  // Tuning may have come since the app asked how much to lend.
  if (!state_.options.pins_kernels && subgraph_.is_foreseen &&
      !device_.scratch.can_hold(shape.inference->arena_bytes(*site_.constants)))
    use(shape.loaded->generic());
  if (last) shape.settled_in = era_;
}

const Inference& SubgraphRunner::prepare() {
  Shape& shape = *now_;
  if (shape.loaded == nullptr) shape.loaded = &state_.model.plan_for(sizes_, index_);
  site_.constants = state_.constants->place(*shape.loaded);
  if (shape.settled_in != era_) choose_variant(shape);

  Inference& inference = *shape.inference;
  if (!subgraph_.shifting.empty() && inference.sizes != sizes_.sizes) {
    shape.site.reset();
    inference.shift(sizes_);
  }
  const int64_t bytes = inference.arena_bytes(*site_.constants);
  Scratch& scratch = subgraph_.is_foreseen || device_.scratch.can_hold(bytes)
                         ? device_.scratch
                         : device_.spare_scratch;
  scratch.reserve(bytes, inference.binding.counter_bytes);
  site_.arena = scratch.arena();
  site_.counters = scratch.counters();
  has_moved_ = shape.site != site_;
  if (has_moved_) {
    inference.place(site_.inputs, site_.outputs, *site_.constants, scratch);
    shape.site = site_;
    revise(shape);
  }
  return inference;
}

void SubgraphRunner::revise(Shape& shape) {
  shape.is_recorded = false;
  shape.revision = ++revisions_;
  shape.slices =
      shape.slice_ends.empty() ? Launches() : sliced(shape.inference->launches, shape.slice_ends);
}

const Launches& SubgraphRunner::launches() const {
  return now_->slices.empty() ? now_->inference->launches : now_->slices;
}

bool SubgraphRunner::needs_timing() const {
  return device_.runtime.device().target().cuts_kernels() &&
         now_->slice_ends.size() != now_->inference->launches.size();
}

void SubgraphRunner::launch_and_time() {
  now_->slice_ends = transformed(now_->inference->launches, [&](const Launch& launch) {
    return launch_in_slices(*device_.queue, launch, device_.runtime.device().target());
  });
  revise(*now_);
}

void SubgraphRunner::join_capture() const {
  check(!needs_timing(),
        "kernels are timed, to cut them, in a shape's first inference: run one before the capture");
  device_.queue->retire(variant().kernels);
}

const char* SubgraphRunner::why_not_recordable(bool is_needed) const {
  if (state_.is_captured) return "the kernels went into the app's own graph";
  if (state_.profiler) return "a profiler is timing each kernel";
  if (!state_.options.uses_graphs) return "graphs are turned off";
  if (site_.constants->window_bytes > 0) return "weights are being streamed";
  if (needs_timing()) return "the kernels were being timed, to cut them";
  if (now_->runs == 0 && !sizes_.sizes.empty() && !is_needed)
    return "a shape gets its graph when it comes again";
  return nullptr;
}

const char* SubgraphRunner::why_no_graph() const {
  constexpr size_t kFewestWorthRecording = 4;
  if (const char* reason = why_not_recordable()) return reason;
  if (subgraph_.is_in_loop && (has_moved_ || launches().size() < kFewestWorthRecording))
    return "a trip gets a graph only if it recurs unchanged";
  return nullptr;
}

void SubgraphRunner::profile(const Inference& inference) const {
  Queue& queue = *device_.queue;
  for (size_t i = 0; i < inference.launches.size(); ++i) {
    state_.profiler(inference, inference.binding.steps[i],
                    queue.milliseconds([&] { queue.launch(inference.launches[i]); }));
  }
}

void SubgraphRunner::launch() {
  Shape& shape = *now_;
  Queue& queue = *device_.queue;
  const char* reason = why_no_graph();
  if (state_.is_captured) join_capture();
  if (reason == nullptr) {
    if (!shape.is_recorded) shape.recording = queue.record(launches(), std::move(shape.recording));
    shape.is_recorded = true;
    queue.replay(*shape.recording);
    if (shape.recording->is_refused()) reason = kGraphIsRefused;
  } else if (state_.is_profiled()) {
    profile(*shape.inference);
  } else if (needs_timing()) {
    launch_and_time();
  } else {
    queue.launch_all(launches());
  }
  count_run(reason);
}

void SubgraphRunner::count_run(const char* why_no_graph) {
  ++now_->runs;
  InferenceStats& stats = state_.stats;
  stats.launches += std::ssize(launches());
  stats.arena_bytes = std::max(stats.arena_bytes, now_->inference->arena_bytes(*site_.constants));
  stats.was_special = stats.was_special && variant().is_special;
  stats.kernels_checksum += variant().kernels->checksum();
  if (why_no_graph != nullptr) stats.why_no_graph = why_no_graph;
}

}  // namespace ingot::runtime
