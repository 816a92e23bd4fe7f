// The command line, parsed. docs/cli.md describes it.
#pragma once

#include <optional>

#include "ingot/core.hpp"

namespace ingot::cli {

enum ExitCode : uint8_t { kDone = 0, kDiffers = 1, kWrongUsage = 2, kBadFile = 3, kFailed = 4 };

struct ReplayArguments {
  std::string stop;
  std::string device;
  std::string program;  ///< To write, as is the model.
  std::string model;
  bool lists = false;
  bool reduces = false;
};

struct TaskArguments {
  std::vector<std::string> prompts;
  std::optional<std::string> system;
  std::string schema;  ///< A file, as are the next two.
  std::string tools;
  std::string subtitles;
  Options building;  ///< Of an engine, from a checkpoint.
  Options opening;
  bool is_raw = false;
  bool is_parallel = false;
};

struct PictureArguments {
  std::string fit;  ///< Empty if it is not given, as is the next.
  std::string filter;
  double scale = 1;
  std::vector<double> mean{0};
  std::vector<double> deviation{1};
  std::pair<double, double> output_range{0, 1};

  /// As a frame says how it is resized.
  [[nodiscard]] std::string words() const {
    return "fit=" + (fit.empty() ? "stretch" : fit) + (filter.empty() ? "" : "," + filter);
  }
};

struct Arguments {
  std::string command;
  std::string action;  ///< Of the command "cache".
  std::string file;
  std::string output;
  std::vector<std::string> shapes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> kept_inputs;
  std::string input_dir;
  std::string output_dir;
  std::string expected_dir;
  std::string labels;
  std::string samples;               ///< To calibrate on.
  std::vector<std::string> plugins;  ///< Their files.
  std::vector<std::string> others;   ///< More files: weights, caches, engines or inputs.
  std::optional<std::string> cache;  ///< Of the command "cache".
  Options settings;                  ///< Of the one call that the command makes.
  Options loading;
  Options context;
  Options building;  ///< As a Builder takes them.
  Options runtime;   ///< As a Runtime takes them.
  Options tuning;
  Options verifying;
  Options tiling;
  PictureArguments pictures;
  ReplayArguments replay;
  TaskArguments task;
  std::string target;
  bool no_tf32 = false;
  bool fp16_sums = true;
  bool round_activations = false;
  bool benchmark = false;
  bool bundles_nvrtc = false;
  bool bundles_cpu = false;
  bool tune = false;
  bool per_kernel = false;
  bool graph = false;
  bool source = false;
  bool json = false;
};

/// Gives nothing if all that was asked for, such as help, has been printed.
std::optional<Arguments> parse_arguments(const std::vector<std::string>& words);

/// The shapes, the kept inputs and the plugins, as the reader of models takes them.
Options reading_options(const Arguments& arguments);

inline Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// One option with this key for each value.
Options each_as(const std::string& key, const std::vector<std::string>& values);

[[noreturn]] inline void wrong_usage(const std::string& message) {
  throw Exception(INGOT_ERROR_ARGUMENT, message);
}
[[noreturn]] inline void bad_file(const std::string& path, const std::string& reason) {
  throw Exception(INGOT_ERROR_FILE, "cannot use '" + path + "': " + reason);
}

}  // namespace ingot::cli
