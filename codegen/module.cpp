#include "codegen/module.h"

#include "support/text.h"

namespace ingot::codegen {
namespace {

/// Kernels with stages in shared memory take about three times as long to compile as the rest.
int64_t weight_of(const Program& program) { return program.shared_bytes > 16384 ? 3 : 1; }

/// A plugin stays alone, so that it can be blamed.
bool can_join(const Program& a, const Program& b) {
  return a.preamble.headers == b.preamble.headers && !a.plugin && !b.plugin;
}

}  // namespace

std::vector<Batch> in_batches(Batch programs, size_t most, int threads) {
  std::ranges::stable_sort(programs, std::greater(), &Program::shared_bytes);
  int64_t left = 0;
  for (const Program* program : programs) left += weight_of(*program);

  std::vector<Batch> batches;
  while (!programs.empty()) {
    const int64_t share = left / (2 * threads - 1);
    Batch batch;
    int64_t weight = 0;
    std::erase_if(programs, [&](const Program* program) {
      const bool fits = batch.size() < most && weight + weight_of(*program) <= share;
      if (!batch.empty() && !(fits && can_join(*batch.front(), *program))) return false;
      batch.push_back(program);
      weight += weight_of(*program);
      return true;
    });
    left -= weight;
    batches.push_back(std::move(batch));
  }
  return batches;
}

Module::Module(const Batch& batch) : whole(*batch.front()) {
  if (batch.size() == 1) {
    entries = {whole.entry};
    return;
  }
  std::string kernels;
  for (const Program* program : batch) {
    const auto& widths = program->preamble.wgmma_widths;
    whole.preamble.wgmma_widths.insert(widths.begin(), widths.end());
    entries.push_back(fmt::format("{}_{}", program->entry, entries.size()));
    kernels +=
        fmt::format("\nnamespace of_{1} {{\n#define {0} {1}\n{2}\n#undef {0}\n}}\n", program->entry,
                    entries.back(), program->source.substr(program->preamble.text().size()));
  }
  whole.source = whole.preamble.text() + kernels;
  whole.tactic = fmt::format("and {} more", batch.size() - 1);
}

}  // namespace ingot::codegen
