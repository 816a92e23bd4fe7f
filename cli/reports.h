// Printing the library's reports: as they are for --json, and else for people.
#pragma once

#include "cli/arguments.h"
#include "cli/inputs.h"

namespace ingot::cli {

void print_build(const Arguments& arguments, const std::string& engine);
/// Gives whether nothing is in the way.
bool print_check(const Arguments& arguments, const std::string& findings);
/// `plan` may be empty.
void print_inspect(const Arguments& arguments, const std::string& engine, const std::string& plan);
void print_run(const Arguments& arguments, const std::string& context, double startup_ms,
               const NamedArrays& outputs);
void print_bench(const Arguments& arguments, const std::string& bench, double startup_ms);
/// Gives whether the outputs agree.
bool print_verdict(const Arguments& arguments, const std::string& verdict);
ExitCode print_validity(const Arguments& arguments, const std::string& validity);
void print_operators(const Arguments& arguments, const std::string& operators);
/// Gives whether there is a device to run on.
bool print_doctor(const Arguments& arguments, const std::string& diagnosis);

}  // namespace ingot::cli
