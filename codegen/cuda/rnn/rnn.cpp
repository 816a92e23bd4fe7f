#include "codegen/cuda/rnn/rnn.h"

#include <array>

#include "codegen/cuda/common/elements.h"
#include "ir/vocabulary/flow.h"

namespace ingot::codegen::cuda::rnn {
namespace {

using ir::Recurrence;
using enum Recurrence::Operand;

/// See rnn.cuh and rnn_in_block.cuh.
struct Jobs {
  int64_t warps = 8;
  int64_t sequences = 1;
  bool is_in_block = false;
  bool on_tensor_cores = false;
};

constexpr int64_t kTeamInBlock = 4;
constexpr std::string_view kFunctors =
    "gates, weight, bias, peephole, length, first_state, function, epilogue";

std::string to_string(const Jobs& jobs) {
  return fmt::format("{}{} units of {} sequences", jobs.on_tensor_cores ? "mma, " : "",
                     jobs.is_in_block ? "all" : std::to_string(jobs.warps), jobs.sequences);
}

int64_t padded(int64_t hidden) { return round_up(hidden, 128); }

int64_t weight_registers(const Recurrence& op, int64_t hidden, DType type) {
  return op.gate_count() * padded(hidden) * size_of(type) / 128;
}

/// A few steps are better written out. So is a loop of products on tensor cores, once a step of
/// plain arithmetic would take longer than the host takes to start one.
bool takes(const ir::Node& node, const Target& target) {
  constexpr int64_t kMostRegisters = 128;
  constexpr int64_t kMostProductsInSm = 3 << 19;
  const auto* op = node.as<Recurrence>();
  if (op == nullptr || node.type != DType::Float32 || !node.dim(3).is_constant()) return false;
  if (target.cuts_kernels()) return false;  // Each block lives through all the steps.
  const ir::Value weights = node.inputs[kWeights];
  const Sym products = product(weights->shape) * node.dim(2);
  return !ir::is_written_out(node.inputs[kGates]->dim(1)) && size_of(weights->type) <= 4 &&
         weight_registers(*op, node.dim(3).constant(), weights->type) <= kMostRegisters &&
         products.range().low <= kMostProductsInSm * target.processors;
}

void print_activations(Source& source, const Recurrence& op, DType type) {
  constexpr std::array kNames{"relu",     "sigmoid",      "tanh",       "softplus",
                              "softsign", "elu",          "leaky_relu", "thresholded_relu",
                              "affine",   "hard_sigmoid", "scaled_tanh"};
  const auto call = [&](size_t i) {
    const std::string_view name = kNames.at(static_cast<size_t>(op.activations[i]));
    if (is_16_bit_float(type) && (name == "sigmoid" || name == "tanh"))
      return fmt::format("fast::{}(x)", name);
    return fmt::format("activation::{}(x, {}, {})", name, literal(op.alphas[i], DType::Float32),
                       literal(op.betas[i], DType::Float32));
  };
  source.open("const auto function = [](int direction, int which, float x)");
  for (int64_t which = 0; which < op.activation_count(); ++which) {
    const std::string first = call(which);
    const std::string last = call(op.activations.size() - op.activation_count() + which);
    source.line("{}return {};",
                which + 1 < op.activation_count() ? fmt::format("if (which == {}) ", which) : "",
                first == last ? first : fmt::format("direction == 0 ? {} : {}", first, last));
  }
  source.close(";");
}

/// A call gives four adjacent terms of one gate's product.
Signature in_fours(const Loops& loops) {
  const Sym term = Sym::index("four", ceil_div(loops[1].extent, Sym(4))) * 4 + Lanes::lane(4);
  return {"Index direction, Index four, Index column",
          {{{loops[0].name, Sym::index("direction", loops[0].extent)},
            {loops[1].name, term},
            {loops[2].name, Sym::index("column", loops[2].extent)}},
           4,
           non_negative(loops[1].extent - 1 - term)}};
}

void print_functors(Source& source, const Composite& layer) {
  constexpr std::array kNames{"gates", "weight", "bias", "peephole", "length", "hidden", "cell"};
  for (size_t i = 0; i < layer.operands.size(); ++i) {
    const Operand& operand = layer.operands[i];
    print_reader(source, kNames.at(i), operand.value,
                 i == kWeights ? in_fours(operand.loops) : Signature(operand.loops));
  }
  source.open("const auto first_state = [=](Index direction, Index sequence, Index unit)");
  source.line("return UnitState{{hidden(direction, sequence, unit), {}}};",
              layer.operands.size() > kStates + 1 ? "cell(direction, sequence, unit)" : "0");
  source.close(";");
  print_activations(source, std::get<Recurrence>(layer.op), layer.operands[kWeights].value->type);
  print_writer(source, Signature(layer.loops));
}

int64_t weight_sets(const Composite& layer, const Jobs& jobs) {
  return layer.dim(1).constant() * ceil_div(layer.dim(3).constant(), jobs.warps);
}

/// How many blocks the GPU is likely to run at once.
int64_t capacity(const Composite& layer, const Jobs& jobs, const Target& target) {
  const int64_t registers =
      weight_registers(std::get<Recurrence>(layer.op), layer.dim(3).constant(),
                       layer.operands[kWeights].value->type) +
      6 * jobs.sequences + 64;
  return target.processors *
         std::clamp<int64_t>(2048 / (registers * jobs.warps), 1, 32 / jobs.warps);
}

Source start_source(const Kernel& kernel, const Jobs& jobs) {
  const Composite& layer = *kernel.composite<Recurrence>();
  const auto& op = std::get<Recurrence>(layer.op);
  Source source(kernel);
  source.configure("Weight", layer.operands[kWeights].value->type);
  source.configure("kHidden", layer.dim(3).constant());
  source.configure("kGates", op.gate_count());
  source.configure("kIsVariant", op.is_variant ? 1 : 0);
  source.configure("kDirections", layer.dim(1).constant());
  source.configure("kEndsBackward", op.ends_backward ? 1 : 0);
  source.configure("kTeam", jobs.is_in_block ? kTeamInBlock : 32);
  source.configure("kWarps", jobs.warps);
  source.configure("kSequences", jobs.sequences);
  source.configure("kOnTensorCores", jobs.on_tensor_cores ? 1 : 0);
  print_functors(source, layer);
  source.line("const RecurrenceSizes<Index> sizes{{{}, {}}};",
              source.sizes({layer.dim(0) - op.state_count(), layer.dim(2)}),
              literal(op.clip, DType::Float32));
  return source;
}

Program print_in_block(const Kernel& kernel, const Jobs& jobs) {
  const Composite& layer = *kernel.composite<Recurrence>();
  const int64_t threads = 32 * jobs.warps;
  Source source = start_source(kernel, jobs);
  source.line("recur_in_block<Config>(sizes, block, {});", kFunctors);
  return source.finish(
      {.source = {},
       .entry = {},
       .tactic = to_string(jobs),
       .blocks = layer.dim(1) * ceil_div(layer.dim(2), Sym(jobs.sequences)),
       .threads = static_cast<int>(threads),
       .shared_bytes = kBroadcastBytes + 2 * 4 * jobs.sequences * (threads / kTeamInBlock + 16)},
      {"rnn_in_block.cuh"});
}

Program print(const Kernel& kernel, const Target& target, const Jobs& jobs) {
  if (jobs.is_in_block) return print_in_block(kernel, jobs);
  constexpr int64_t kBytesOfUnit = 24;  // Its state, and two letters.
  const Composite& layer = *kernel.composite<Recurrence>();
  const Sym& batch = layer.dim(2);
  const int64_t hidden = layer.dim(3).constant();
  const int64_t sets = weight_sets(layer, jobs);
  const int64_t room = capacity(layer, jobs, target);
  const Sym blocks =
      min(ceil_div(batch, Sym(jobs.sequences)) * sets, room < sets ? room : room / sets * sets);
  // Blocks that start early would crowd into the first SMs with room, and hold all the others up.
  const bool needs_own_sm = jobs.sequences > 1 && blocks.range().high <= target.processors;
  const int64_t shared_bytes = kBroadcastBytes + 4 * jobs.sequences * padded(hidden);

  Source source = start_source(kernel, jobs);
  source.line("const Scratch scratch{{fault, workspace, counters, block}};");
  source.line("recur<Config>(sizes, {}, scratch, {});", source.size(blocks), kFunctors);
  return source.finish(
      {.source = {},
       .entry = {},
       .tactic = to_string(jobs),
       .blocks = blocks,
       .threads = static_cast<int>(32 * jobs.warps),
       .shared_bytes = std::max(shared_bytes, needs_own_sm ? target.shared_bytes * 2 / 3 : 0),
       .workspace_bytes = layer.dim(1) * batch * hidden * kBytesOfUnit,
       .counters = kTicketCounters + 2},
      {"rnn.cuh"});
}

/// They take the state as two numbers of 16 bits, so it must be bounded.
bool suits_tensor_cores(const Composite& layer, const Target& target) {
  using enum ir::Activation;
  const DType type = layer.operands[kWeights].value->type;
  return is_16_bit_float(type) && uses_tensor_cores(type, target) &&
         std::ranges::all_of(std::get<Recurrence>(layer.op).activations,
                             [](auto x) { return x == Sigmoid || x == Tanh; });
}

std::vector<Jobs> rank_jobs(const Composite& layer, const Target& target, int64_t batch) {
  constexpr int64_t kMostLetters = 8;  // For a thread.
  const auto& op = std::get<Recurrence>(layer.op);
  const int64_t hidden = padded(layer.dim(3).constant());
  const int64_t registers = weight_registers(op, hidden, layer.operands[kWeights].value->type);
  std::vector<Jobs> all;
  for (const int64_t warps : {8, 4, 16}) {
    for (int64_t sequences = 1; sequences <= 8 && sequences / 2 < batch; sequences *= 2) {
      const bool has_room = sequences * hidden <= kMostLetters * 32 * warps &&
                            (warps < 16 || registers + 6 * sequences <= 56);
      if (has_room || (warps == 8 && sequences == 1)) all.push_back({warps, sequences});
    }
  }
  // The weights are counted as float32, which the compiler may well turn them into.
  const int64_t slots = round_up(layer.dim(3).constant(), 4 * kTeamInBlock);
  const int64_t in_lane = op.gate_count() * slots / kTeamInBlock;
  const auto fits = [&](int64_t of_thread) {
    return slots * kTeamInBlock <= 1024 &&
           (of_thread + 52) * round_up(slots * kTeamInBlock, 128) <= 65536;
  };
  if (suits_tensor_cores(layer, target) && fits(in_lane / 2 + 8))
    all.push_back({slots * kTeamInBlock / 32, kTeamInBlock, true, true});
  for (int64_t sequences = 1; sequences <= kTeamInBlock && sequences / 2 < batch; sequences *= 2) {
    if (fits(in_lane + 4 * sequences)) all.push_back({slots * kTeamInBlock / 32, sequences, true});
  }
  // A round, in clocks: the trips through L2, and the instructions of an SM's jobs.
  std::ranges::stable_sort(all, {}, [&](const Jobs& jobs) {
    if (jobs.is_in_block) {
      const int64_t blocks = layer.dim(1).constant() * ceil_div(batch, jobs.sequences);
      return 400 + ceil_div(ceil_div(blocks, target.processors) * jobs.warps, 4) *
                       ((jobs.on_tensor_cores ? in_lane / 2 : jobs.sequences * in_lane) + 250);
    }
    const int64_t sets = weight_sets(layer, jobs);
    const int64_t count = sets * ceil_div(batch, jobs.sequences);
    const int64_t room = capacity(layer, jobs, target);
    const int64_t reloads = room < sets ? 4 * op.gate_count() * hidden / 32 : 0;
    const int64_t in_warp = jobs.sequences * (op.gate_count() + 1) * (hidden / 32 + 4) + 250;
    return ceil_div(count, room) * 1200 +
           ceil_div(count, target.processors) *
               (std::max<int64_t>(jobs.warps, 8) / 4 * (in_warp + reloads) +
                jobs.sequences * hidden / 4);
  });
  return all;
}

Programs programs(const Kernel& kernel, const Target& target) {
  constexpr int64_t kTypicalBatch = 32;
  const Composite* layer = kernel.composite<Recurrence>();
  if (layer == nullptr) return {};
  const auto best_for = [&](int64_t batch) {
    return print(kernel, target, rank_jobs(*layer, target, batch).front());
  };
  const Sym& batch = layer->dim(2);
  if (batch.is_constant()) return {best_for(batch.constant())};
  Programs both{best_for(1), best_for(kTypicalBatch)};
  if (both[0].tactic == both[1].tactic) return {both[1]};
  both[0].suits = non_negative(2 - batch);
  return both;
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const Composite* layer = kernel.composite<Recurrence>();
  if (layer == nullptr) return {};
  const int64_t batch = std::max<int64_t>(estimate(layer->dim(2), 1, sizes), 1);
  return transformed(rank_jobs(*layer, target, batch), [&](const Jobs& jobs) {
    return Candidate{to_string(jobs), to_string(jobs),
                     [&, jobs] { return print(kernel, target, jobs); }};
  });
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<ir::Recurrence>();
  if (composite == nullptr) return 0;
  // Its blocks meet after each step.
  const Sym weights = trip_count(composite->operands[ir::Recurrence::kWeights].loops);
  return static_cast<double>(composite->dim(0).constant()) *
         (1750 + clocks_for(weights * composite->dim(2), 32, target));
}

}  // namespace

Family family() { return {programs, candidates, takes, clocks}; }

}  // namespace ingot::codegen::cuda::rnn
