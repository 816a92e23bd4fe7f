#include <utility>

#include "runtime/exec/subgraph_runner.h"
#include "support/wildcard.h"

namespace ingot::runtime {

Inference::Inference(const jit::Plan& of_plan, Variant in_variant, ir::SymValues for_sizes)
    : plan(&of_plan),
      variant(std::move(in_variant)),
      sizes(std::move(for_sizes)),
      binding(bind_plan(*plan, bind_steps(*variant.steps, sizes), sizes)) {}

void Inference::shift(const ir::SymValues& other_sizes) {
  for (jit::BoundStep& step : binding.steps) {
    jit::BoundStep shifted = bind_step(*step.step, *step.program, other_sizes);
    step.scalars = std::move(shifted.scalars);
    step.maps = std::move(shifted.maps);
  }
  sizes = other_sizes;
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

bool SubgraphRunner::take_sizes(const ir::Names& names, const ir::SymValues& sizes) {
  bool differs = false;
  for (const std::string& name : names) {
    const int64_t value = sizes.at(name);
    differs = std::exchange(sizes_[name], value) != value || differs;
  }
  return differs;
}

void SubgraphRunner::set(const ir::SymValues& sizes, std::vector<Address> inputs,
                         std::vector<Address> outputs) {
  site_.inputs = std::move(inputs);
  site_.outputs = std::move(outputs);
  take_sizes(subgraph_.shifting, sizes);
  if (take_sizes(subgraph_.shaping, sizes) || now_ == nullptr)
    now_ = &shapes_[subgraph_.own_sizes(sizes_)];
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
  return shape.runs > 0 ? loaded.order(sizes) : loaded.find(sizes);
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
    variant = make_variant(state_.model.runtime().loader(), same);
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
    shape.site.reset();
    shape.recording.reset();
  };
  use(last.value_or(shape.loaded->generic()));
  // Tuning may have come since the app asked how much to lend.
  if (!state_.options.pins_kernels && subgraph_.is_foreseen &&
      !state_.scratch.can_hold(shape.inference->arena_bytes(*site_.constants)))
    use(shape.loaded->generic());
  if (last) shape.settled_in = era_;
}

const Inference& SubgraphRunner::prepare() {
  Shape& shape = *now_;
  if (shape.loaded == nullptr) shape.loaded = &state_.model.plan_for(sizes_, index_);
  site_.constants = state_.constants->place(*shape.loaded);
  if (shape.settled_in != era_) choose_variant(shape);

  Inference& inference = *shape.inference;
  if (!subgraph_.shifting.empty() && inference.sizes != sizes_) {
    shape.site.reset();
    inference.shift(sizes_);
  }
  const int64_t bytes = inference.arena_bytes(*site_.constants);
  Scratch& scratch = subgraph_.is_foreseen || state_.scratch.can_hold(bytes) ? state_.scratch
                                                                             : state_.spare_scratch;
  scratch.reserve(bytes, inference.binding.counter_bytes);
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

const char* SubgraphRunner::why_no_graph(const Shape& shape) const {
  constexpr size_t kFewestWorthRecording = 4;
  if (state_.is_captured) return "the kernels went into the app's own graph";
  if (state_.profiler) return "a profiler is timing each kernel";
  if (!state_.options.uses_graphs) return "graphs are turned off";
  if (site_.constants->window_bytes > 0) return "weights are being streamed";
  const bool is_steady = subgraph_.is_foreseen && !subgraph_.is_in_loop;
  if (!is_steady && (has_moved_ || shape.inference->launches.size() < kFewestWorthRecording))
    return "parts that loop, or whose sizes data decides, get graphs only if they recur unchanged";
  if (shape.runs == 0 && !sizes_.empty()) return "a shape gets its graph when it comes again";
  return nullptr;
}

void SubgraphRunner::profile(const Inference& inference) const {
  Queue& queue = state_.queue;
  for (size_t i = 0; i < inference.launches.size(); ++i) {
    state_.profiler(inference, inference.binding.steps[i],
                    queue.milliseconds([&] { queue.launch(inference.launches[i]); }));
  }
}

void SubgraphRunner::launch() {
  Shape& shape = *now_;
  const Inference& inference = *shape.inference;
  Queue& queue = state_.queue;
  const char* reason = why_no_graph(shape);
  if (reason == nullptr) {
    if (!shape.is_recorded)
      shape.recording = queue.record(inference.launches, std::move(shape.recording));
    shape.is_recorded = true;
    queue.replay(*shape.recording);
    if (shape.recording->is_refused()) reason = "the driver refused the graph";
  } else if (state_.is_captured) {
    queue.retire(inference.variant.kernels);
    queue.launch_all(inference.launches);
  } else if (state_.profiler) {
    profile(inference);
  } else {
    queue.launch_all(inference.launches);
  }
  ++shape.runs;

  InferenceStats& stats = state_.stats;
  stats.launches += std::ssize(inference.launches);
  stats.arena_bytes = std::max(stats.arena_bytes, inference.arena_bytes(*site_.constants));
  stats.was_special = stats.was_special && inference.variant.is_special;
  stats.kernels_checksum += inference.variant.kernels->checksum();
  if (reason != nullptr) stats.why_no_graph = reason;
}

}  // namespace ingot::runtime
