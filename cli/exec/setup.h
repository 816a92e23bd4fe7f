// From the flags to an engine, and to a model that is ready to run.
#pragma once

#include "cli/exec/flags.h"
#include "cli/inputs.h"
#include "ingot/runtime.hpp"

namespace ingot::exec {

/// Builds or opens it, and saves it if asked.
Engine obtain_engine(const Flags& flags);

struct Job {
  Model model;
  Options settings;  ///< Of a context.
  cli::NamedArrays inputs;

  /// It has run once.
  [[nodiscard]] Context start() const;
};

Runtime open_runtime(const Flags& flags);
/// Of every input.
Shapes shapes_to_run(const Flags& flags, const Engine& engine);
/// The report of the kernels that the runtime's device gets.
std::string plan_for(const Flags& flags, const Engine& engine, const Runtime& runtime,
                     const Shapes& shapes);
Job prepare(const Flags& flags, const Engine& engine, const Runtime& runtime, const Shapes& shapes);

}  // namespace ingot::exec
