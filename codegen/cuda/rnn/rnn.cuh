// A whole recurrent layer in one launch. A warp makes one hidden unit, and keeps its weights in
// registers. A job is a block's units, in one direction, for a few sequences.
//
// In each round, every unit posts its value with the round's number in one word, and every job
// waits for the words of its sequences. So a round costs one trip through L2, and no barrier.
// Rounds take turns with two mailboxes: none is written again until all have answered what it held.
#pragma once

#include "crew.cuh"
#include "unit.cuh"

namespace ingot {

struct alignas(8) Letter {
  float value;
  unsigned round;
};

/// Waits for this round's letters of `count` sequences, and puts their values in shared memory.
template <class Config>
INGOT_INLINE void collect_letters(const uint64* mailbox, int count, unsigned round) {
  using Weights = UnitWeights<Config>;
  constexpr int kThreads = 32 * Config::kWarps;
  constexpr int kAll = Config::kSequences * Weights::kPitch;
  constexpr int kOwn = (kAll + kThreads - 1) / kThreads;
  Letter letters[kOwn];
  for (bool are_there = false; !are_there;) {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const int sequence = (i * kThreads + thread_index()) / Weights::kPitch;
      const int unit = (i * kThreads + thread_index()) % Weights::kPitch;
      letters[i] = sequence < count && unit < Config::kHidden
                       ? bit_cast<Letter>(read_relaxed(mailbox + sequence * Config::kHidden + unit))
                       : Letter{0, round};
    }
    are_there = true;
#pragma unroll
    for (const Letter& letter : letters) are_there = are_there && letter.round == round;
    if (!are_there) keep_waiting();
  }
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
    if (i * kThreads + thread_index() < kAll)
      write_shared(Weights::slot(i * kThreads + thread_index()), letters[i].value);
  }
  sync_block();
}

/// What one thread does in a job.
template <class Config, class Index>
struct RecurrenceJob {
  static constexpr unsigned kSlices = (Config::kHidden + Config::kWarps - 1) / Config::kWarps;
  static constexpr unsigned kWeightSets = Config::kDirections * kSlices;
  static constexpr unsigned kLanes = 32 / Config::kSequences;

  INGOT_INLINE RecurrenceJob(unsigned job, Index batch)
      : weight_set(job % kWeightSets),
        direction(weight_set / kSlices),
        first_sequence(job / kWeightSets * Config::kSequences) {
    const int own_unit = weight_set % kSlices * Config::kWarps + thread_index() / 32;
    const Index own_sequence = first_sequence + thread_index() % 32 / kLanes;
    unit = least(own_unit, Config::kHidden - 1);
    sequence = least(own_sequence, batch - 1);
    writes = unit == own_unit && sequence == own_sequence && thread_index() % kLanes == 0;
    place = (direction * batch + sequence) * Config::kHidden + unit;
  }

  unsigned weight_set;
  int direction;
  Index first_sequence;
  int unit;
  Index sequence;
  bool writes;
  Index place;  ///< Among all the states.
};

/// The epilogue takes the indices of a Recurrence's result.
/// first_state(direction, sequence, unit) gives a UnitState. function(direction, which, x) is an
/// activation.
template <class Config, class Index, class Gates, class Weight, class Bias, class Peephole,
          class Length, class FirstState, class Function, class Epilogue>
INGOT_INLINE void recur(const RecurrenceSizes<Index>& sizes, unsigned blocks,
                        const Scratch& scratch, const Gates& gates, const Weight& weight,
                        const Bias& bias, const Peephole& peephole, const Length& length,
                        const FirstState& first_state, const Function& function,
                        const Epilogue& epilogue) {
  using Job = RecurrenceJob<Config, Index>;
  constexpr int kGates = Config::kGates;
  constexpr int kHidden = Config::kHidden;
  constexpr unsigned kRounds = Unit<Config>::kRounds;
  const unsigned jobs =
      (sizes.batch + Config::kSequences - 1) / Config::kSequences * Job::kWeightSets;
  const int64 count = Config::kDirections * sizes.batch * kHidden;
  auto* states = reinterpret_cast<UnitState*>(scratch.workspace);
  const auto mailbox = [&](unsigned round) {
    return reinterpret_cast<uint64*>(states + (1 + round % 2) * count);
  };

  wait_for_inputs();
  // The longer the work, the more it costs to do it short-handed.
  const Crew crew(scratch.counters, blocks, Job::kWeightSets, 16 + least(sizes.steps / 2, 256));
  if (!crew.has_this_block()) return crew.leave();
  const auto for_own_jobs = [&](const auto& work) {
#pragma unroll 1
    for (unsigned job = crew.rank(); job < jobs; job += crew.size()) work(Job(job, sizes.batch));
  };

  for_own_jobs([&](const Job& job) {
    if (!job.writes) return;
    const UnitState state = first_state(job.direction, job.sequence, job.unit);
    write(states + job.place, state);
    write(mailbox(0) + job.place, bit_cast<uint64>(Letter{state.hidden, 0}));
    write(mailbox(1) + job.place, uint64{});
  });
  crew.meet();

  Unit<Config> unit;
  unsigned held = ~0U;
#pragma unroll 1
  for (unsigned round = 0; round < sizes.steps * kRounds; ++round) {
    for_own_jobs([&](const Job& job) {
      if (held != job.weight_set) unit.load(job.direction, job.unit, weight, bias, peephole);
      held = job.weight_set;
      const Timeline<Config, Index> line(job.direction,
                                         least(most(length(job.sequence), 0), sizes.steps));
      const Index step = round / kRounds;
      const bool is_live = line.is_live(step);
      const Index time = line.time_of(step);
      const auto given = unit.given_at(gates, job.direction, time, job.sequence, job.unit);
      UnitState state = read(states + job.place);

      collect_letters<Config>(
          mailbox(round) + (job.direction * sizes.batch + job.first_sequence) * kHidden,
          least(sizes.batch - job.first_sequence, Config::kSequences), round);
      const float told =
          unit.take_round(state, given, round, 0, sizes.clip,
                          [&](int which, float x) { return function(job.direction, which, x); });
      if (job.writes) {
        write_relaxed(mailbox(round + 1) + job.place, bit_cast<uint64>(Letter{told, round + 1}));
        if (is_live) write(states + job.place, state);
        if (round % kRounds == kRounds - 1)
          epilogue(time, job.direction, job.sequence, job.unit, is_live ? state.hidden : 0);
      }
      sync_block();
    });
  }

  for_own_jobs([&](const Job& job) {
    if (!job.writes) return;
    const UnitState state = read(states + job.place);
    epilogue(sizes.steps, job.direction, job.sequence, job.unit, state.hidden);
    if constexpr (kGates == 4)
      epilogue(sizes.steps + 1, job.direction, job.sequence, job.unit, state.carried);
  });
  crew.leave();
}

}  // namespace ingot
