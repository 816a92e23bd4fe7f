// Printing the library's reports: as they are for --json, and else for people.
#pragma once

#include "cli/arguments.h"
#include "cli/labels.h"
#include "cli/results.h"

namespace ingot::cli {

/// Prints the error, and gives the code to exit with.
ExitCode complain(const char* message, ingot_status status);

/// `calibration` may be empty.
void print_build(const Arguments& arguments, const std::string& engine,
                 const std::string& calibration = "");
/// Gives whether nothing is in the way.
bool print_check(const Arguments& arguments, const std::string& findings);
/// `plan` may be empty.
void print_inspect(const Arguments& arguments, const std::string& engine, const std::string& plan);

/// What came of one inference of `run`.
struct Outcome {
  std::string file;  ///< Of a folder or a pattern.
  NamedViews outputs{};
  std::vector<std::string> notes{};
  std::string tiles{};  ///< The tiler's report, if that ran it.
  std::vector<Guess> top{};
  Paths written{};
};

void print_run(const Arguments& arguments, const std::string& context, double startup_ms,
               const Outcome& outcome);

/// Prints each as it comes, or for --json, all at the end.
class ManyOutcomes {
 public:
  explicit ManyOutcomes(const Arguments& arguments) : arguments_(arguments) {}

  void add(const Outcome& outcome);
  void add_failure(const std::string& file, const std::string& error);
  [[nodiscard]] ExitCode finish(const std::string& context, double startup_ms) const;

 private:
  const Arguments& arguments_;
  std::vector<std::string> reports_;
  size_t done_ = 0;
  size_t failed_ = 0;
};

void print_bench(const Arguments& arguments, const std::string& bench, double startup_ms);
/// Gives whether the outputs agree.
bool print_verdict(const Arguments& arguments, const std::string& verdict);
ExitCode print_validity(const Arguments& arguments, const std::string& validity);
void print_operators(const Arguments& arguments, const std::string& operators);
/// Gives whether there is a device to run on.
bool print_doctor(const Arguments& arguments, const std::string& diagnosis);

}  // namespace ingot::cli
