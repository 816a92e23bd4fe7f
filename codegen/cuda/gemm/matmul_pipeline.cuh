// A matrix product on sm_90a, fed by TMA. A block stays for tile after tile, so the
// next one's operands arrive while this one's results leave. With two teams of consumers, which
// take tiles in turn, the tensor cores work on through that too.
#pragma once

#include "matmul_boxes.cuh"

namespace ingot {

/// `Config` also has kTeams and kProducers. A job is a tile, or one split of it. `a` and `b` are as
/// matmul_boxes.cuh has them.
template <class Config, class A, class B, class Epilogue>
INGOT_INLINE void pipelined_matmul(const MatmulSizes<int>& sizes, unsigned jobs, unsigned blocks,
                                   const Scratch& scratch, const A& a, const B& b,
                                   const Epilogue& epilogue) {
  using Tile = MatmulTile<Config>;
  using Stages = Ring<Tile::kStages, Tile::kStages * Tile::kStageBytes>;
  static_assert(Tile::kStepBytes == kBoxRowBytes && (Tile::kTeams == 1 || !Tile::kIsSplit));
  const auto stage_of = [](unsigned fill) { return Stages::stage(fill) * Tile::kStageBytes; };
  const auto turn_of = [](unsigned team) { return Stages::kEnd + 8 * team; };

  const auto set_up = [&] {
    prefetch_map(b.map);
    prefetch_map(a.map);
    Stages::set_up(Tile::kWarpsM);
    for (int team = 0; team < Tile::kTeams; ++team) set_up_barrier(turn_of(team), Tile::kWarpsM);
  };

  const auto produce = [&] {
    unsigned fill = 0;
#pragma unroll 1
    for (unsigned index = scratch.block; index < jobs; index += blocks) {
      const auto job = place_job<Tile>(index, sizes);
      const auto copy_a = a.rows_from(job.batch, job.row);
      const auto copy_b = boxes_of_columns<Tile>(b, job, sizes);
      const auto begin_with_b = [&](int step, unsigned its_fill) {
        Stages::begin_fill(its_fill, Tile::kStageBytes);
        copy_b(job.first_step + step, stage_of(its_fill), Stages::full(its_fill));
      };
      const int early = Tile::kConstantB && fill == 0 ? least(Tile::kStages, job.steps) : 0;
#pragma unroll 1
      for (int step = 0; step < early; ++step) begin_with_b(step, step);
      if (fill == 0) wait_for_inputs();
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step, ++fill) {
        if (step >= early) begin_with_b(step, fill);
        copy_a(job.first_step + step, stage_of(fill), Stages::full(fill));
      }
    }
  };

  const auto consume = [&] {
    constexpr int kGroupsInTeam = Tile::kWarpsM / 4;
    const unsigned team = Tile::kTeams == 1 ? 0 : warpgroup_index() / kGroupsInTeam;
    const uint64 rows =
        describe_rows<kBoxRowBytes>(warpgroup_index() % kGroupsInTeam * 64 * kBoxRowBytes);
    const uint64 columns = describe_rows<kBoxRowBytes>(Tile::kRows * kBoxRowBytes);
    wait_for_inputs();
    unsigned fill = team * sizes.steps;
    unsigned round = 0;
#pragma unroll 1
    for (unsigned index = team * blocks + scratch.block; index < jobs;
         index += Tile::kTeams * blocks) {
      const auto job = place_job<Tile>(index, sizes);
      typename Tile::Sums sums = {};
      finish_job<Tile>(job, sizes, scratch, sums, epilogue, [&] {
        if constexpr (Tile::kTeams == 2) wait_for_phase(turn_of(team), round++ + team - 1);
#pragma unroll
        for (auto& tiles : sums) pin(tiles);
#pragma unroll 1
        for (int step = 0; step < job.steps; ++step, ++fill) {
          Stages::wait(fill);
          begin_products();
#pragma unroll
          for (int piece = 0; piece < Tile::kPieces; piece += 2) {
            const unsigned start = stage_of(fill) / 16 + piece;
#pragma unroll
            for (int i = 0; i < Tile::kTilesM; ++i) {
              warpgroup_mma<typename Tile::Element>(
                  sums[i], rows + start + i * Tile::kTilePitch * Tile::kPieces, columns + start);
            }
          }
          commit_products();
          wait_for_products<1>();
          if (step > 0) Stages::release(fill - 1);
        }
        if (Tile::kTeams == 2 && lane_index() == 0) arrive(turn_of(1 - team));
        wait_for_products<0>();
        Stages::release(fill - 1);
#pragma unroll
        for (auto& tiles : sums) pin(tiles);
      });
      fill += (Tile::kTeams - 1) * sizes.steps;
    }
  };

  take_roles<Tile::kTeams * Tile::kOwners, Tile::kProducers>(set_up, produce, consume);
}

}  // namespace ingot
