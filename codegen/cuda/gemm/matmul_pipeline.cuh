// A matrix product on sm_90a, fed by TMA. A block stays for tile after tile, so the
// next one's operands arrive while this one's results leave. With two teams of consumers, which
// take tiles in turn, the tensor cores work on through that too.
#pragma once

#include "matmul_results.cuh"
#include "pipeline.cuh"

namespace ingot {

struct WindowAxis {
  int places;
  int taps;
  int stride;
  int dilation;
  int margin;
};

/// The first operand of a convolution: a row for each window, and in it, each tap's channels.
struct Windows {
  INGOT_INLINE auto rows_from(int /*batch*/, int row) const {
    const int line = quotient(row, across.places);
    const int x = modulo(row, across.places) * across.stride - across.margin;
    const int y = modulo(line, down.places) * down.stride - down.margin;
    const int image = quotient(line, down.places);
    return [this, x, y, image](int step, unsigned to, unsigned barrier) {
      const int tap = quotient(step, steps_per_tap);
      copy_windows(to, barrier, map, modulo(step, steps_per_tap) * kBoxWidth, x, y, image,
                   modulo(tap, across.taps) * across.dilation,
                   quotient(tap, across.taps) * down.dilation);
    };
  }

  const TensorMap& map;
  int steps_per_tap;
  WindowAxis down;
  WindowAxis across;
};

/// `Config` also has kTeams and kProducers. A job is a tile, or one split of it. `a` is Matrices or
/// Windows. `b` is Matrices of kRunGroup columns, by (batch, part, group), whose map puts each
/// column in its slot.
template <class Config, class A, class B, class Epilogue>
INGOT_INLINE void pipelined_matmul(const MatmulSizes<int>& sizes, unsigned jobs, unsigned blocks,
                                   const Scratch& scratch, const A& a, const B& b,
                                   const Epilogue& epilogue) {
  using Tile = MatmulTile<Config>;
  using Stages = Ring<Tile::kStages, Tile::kStages * Tile::kStageBytes>;
  static_assert(Tile::kStepBytes == kBoxRowBytes && (Tile::kTeams == 1 || Tile::kSplits == 1));
  constexpr int kGroups = Tile::kColumns / kRunGroup;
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
      int starts[kGroups];
#pragma unroll
      for (int i = 0; i < kGroups; ++i) {
        const int column = least(job.column + i / Tile::kParts * kRunGroup, sizes.columns - 1);
        starts[i] = b.start(job.batch, i % Tile::kParts, quotient(column, kRunGroup));
      }
      const auto begin_with_b = [&](int step, unsigned its_fill) {
        Stages::begin_fill(its_fill, Tile::kStageBytes);
#pragma unroll
        for (int i = 0; i < kGroups; ++i) {
          copy_box(stage_of(its_fill) + (Tile::kRows + i * kRunGroup) * kBoxRowBytes,
                   Stages::full(its_fill), b.map, (job.first_step + step) * kBoxWidth, 0, 0, 0,
                   starts[i]);
        }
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
