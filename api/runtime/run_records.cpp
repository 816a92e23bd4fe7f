#include "api/runtime/run_records.h"

#include "jit/schedule/bind.h"

namespace ingot::api {
namespace {

/// A line for each: its key, a space, and the tactic.
Json list_tactics(const runtime::Tactics& tactics, capture::Call& call) {
  const auto lines = std::make_shared<std::string>();
  for (const auto& [work, tactic] : tactics) *lines += fmt::format("{} {}\n", work, tactic);
  return call.blob({bytes_of(*lines), lines});
}

}  // namespace

Json alignment_of(const void* device_memory) {
  return device_memory != nullptr ? Json(runtime::address_of(device_memory) % jit::kAlignment)
                                  : Json();
}

void add_lent_inputs(runtime::Context& context, capture::Call& call) {
  if (!call.has_data() || context.queue().is_captured()) return;
  const ir::Values& inputs = context.model().engine().graph.inputs();
  std::vector<Json> lent;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!context.ports().is_lent(i)) continue;
    const ir::Tensor tensor = context.ports().read_input(i);
    lent.push_back(capture::named(inputs[i]->as<ir::Input>()->name, call.data(tensor)));
  }
  if (!lent.empty()) call.add("inputs", lent);
}

void add_inference(runtime::Context& context, capture::Call& call) {
  runtime::Queue& queue = context.queue();
  const runtime::InferenceStats& stats = context.stats();
  call.add("specialized", stats.was_special).add("kernels", stats.kernels_name());
  if (stats.collectives > 0) call.add("collectives", stats.collectives);
  if (const runtime::Tactics tactics = context.model().runtime().loader().tactics();
      !tactics.empty())
    call.add("tactics", list_tactics(tactics, call));
  if (queue.is_captured()) {
    call.add("captured", true);
    return;
  }
  // A fault is left for the app's own wait to find.
  if (call.has_data() || context.has_bounded_output()) queue.wait();
  const bool is_sound = queue.faults().first() == nullptr;
  if (!is_sound && context.has_bounded_output()) return;
  const bool has_values = call.has_data() && is_sound;
  const auto output = [&](const std::string& name) {
    const runtime::Result& result = context.result(name);
    return capture::named(name, has_values
                                    ? call.data(download(context.queue(result.device), result))
                                    : capture::outline(result.type, result.shape));
  };
  call.add("outputs", transformed(context.model().engine().graph.output_names(), output));
}

}  // namespace ingot::api
