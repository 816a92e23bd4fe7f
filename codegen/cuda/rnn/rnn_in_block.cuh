// A recurrent layer so small that one block has all the units of a direction. It takes a few
// sequences from start to end, and a round costs one barrier.
#pragma once

#include "unit.cuh"

namespace ingot {

/// The functors are those of `recur`. A block has a team for each slot of a sequence.
template <class Config, class Index, class Gates, class Weight, class Bias, class Peephole,
          class Length, class FirstState, class Function, class Epilogue>
INGOT_INLINE void recur_in_block(const RecurrenceSizes<Index>& sizes, unsigned block,
                                 const Gates& gates, const Weight& weight, const Bias& bias,
                                 const Peephole& peephole, const Length& length,
                                 const FirstState& first_state, const Function& function,
                                 const Epilogue& epilogue) {
  using Weights = UnitWeights<Config>;
  constexpr unsigned kRounds = Unit<Config>::kRounds;
  constexpr unsigned kLanes = Config::kTeam / Config::kSequences;
  const int direction = block % Config::kDirections;
  const int own_unit = thread_index() / Config::kTeam;
  const int in_job = thread_index() % Config::kTeam / kLanes;
  const Index own_sequence = Index(block / Config::kDirections) * Config::kSequences + in_job;
  const int index = least(own_unit, Config::kHidden - 1);
  const Index sequence = least(own_sequence, sizes.batch - 1);
  const bool leads = thread_index() % kLanes == 0;
  const bool writes = leads && index == own_unit && sequence == own_sequence;
  const auto first_slot = [](unsigned round) {
    return round % 2 * Config::kSequences * Weights::kPitch;
  };

  wait_for_inputs();
  Unit<Config> unit;
  unit.load(direction, index, weight, bias, peephole);
  const Timeline<Config, Index> line(direction, least(most(length(sequence), 0), sizes.steps));
  const auto given_for = [&](unsigned round) {
    const Index step = least(Index(round / kRounds), sizes.steps - 1);
    return unit.given_at(gates, direction, line.time_of(step), sequence, index);
  };
  UnitState state = first_state(direction, sequence, index);
  float told = state.hidden;
  auto given = sizes.steps > 0 ? given_for(0) : typename Unit<Config>::Given{};
#pragma unroll 1
  for (unsigned round = 0; round < sizes.steps * kRounds; ++round) {
    if (leads) {
      Weights::tell(first_slot(round) + in_job * Weights::kPitch + own_unit,
                    index == own_unit ? told : 0.0F);
    }
    const auto next_given = given_for(round + 1);
    sync_block();
    UnitState next = state;
    told = unit.take_round(next, given, round, first_slot(round), sizes.clip,
                           [&](int which, float x) { return function(direction, which, x); });
    given = next_given;
    const Index step = round / kRounds;
    if (line.is_live(step)) state = next;
    if (writes && round % kRounds == kRounds - 1)
      epilogue(line.time_of(step), direction, sequence, index,
               line.is_live(step) ? state.hidden : 0);
  }
  if (!writes) return;
  epilogue(sizes.steps, direction, sequence, index, state.hidden);
  if constexpr (Config::kGates == 4)
    epilogue(sizes.steps + 1, direction, sequence, index, state.carried);
}

}  // namespace ingot
