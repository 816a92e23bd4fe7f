// The subcommands of `ingot`.
#pragma once

#include "cli/arguments.h"
#include "cli/outputs.h"
#include "cli/progress_bar.h"
#include "ingot/builder.hpp"
#include "ingot/cache.hpp"

namespace ingot::cli {

/// Opens an engine, or builds one if the file is a model.
Engine open_engine(const std::string& path, const Options& reading = {});

ExitCode build(const Arguments& arguments, ProgressBar& bar);
ExitCode check(const Arguments& arguments);
ExitCode inspect(const Arguments& arguments);
ExitCode refit(const Arguments& arguments);
ExitCode list_operators(const Arguments& arguments);
ExitCode replay_trace(const Arguments& arguments);

/// Whether it is a folder or a GGUF file, which the next two take.
bool is_checkpoint(const std::string& path);
ExitCode build_checkpoint(const Arguments& arguments);
ExitCode refit_adapter(const Arguments& arguments);

// Not in a build for build servers.
ExitCode chat(const Arguments& arguments);
ExitCode transcribe(const Arguments& arguments);
ExitCode build_calibrated(const Arguments& arguments, const Builder& builder, ProgressBar& bar);
ExitCode run(const Arguments& arguments, ProgressBar& bar);
ExitCode bench(const Arguments& arguments);
ExitCode verify(const Arguments& arguments);
ExitCode validate_engine(const Arguments& arguments);
ExitCode tend_cache(const Arguments& arguments);
ExitCode bundle(const Arguments& arguments);
ExitCode doctor(const Arguments& arguments);

std::string warm_cache(CacheFile cache, const Engine& engine, const Options& options,
                       const Options& shapes = {});

/// Before the run, which may take long. A cache is both read and written.
void check_output_files(const Arguments& arguments, const Paths& read, const Paths& written);

}  // namespace ingot::cli
