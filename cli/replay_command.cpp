#include <fmt/format.h>

#include <charconv>

#include "support/json.h"

#include "capture_replay/format.h"
#include "capture_replay/replay/reducer.h"
#include "capture_replay/replay/writers.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "support/error.h"

namespace ingot::cli {
namespace {
using replay::Trace;

std::optional<replay::Place> parse_stop(const std::string& given) {
  if (given.empty()) return std::nullopt;
  const auto number = [&](const std::string& digits) {
    int64_t value = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value).ptr != end || value < 1)
      wrong_usage("--stop takes a call as --list numbers it, such as 17 or 2:17");
    return value;
  };
  const size_t colon = given.find(':');
  if (colon == std::string::npos) return replay::Place{1, number(given)};
  return replay::Place{number(given.substr(0, colon)), number(given.substr(colon + 1))};
}

/// It keeps a trace from writing to the terminal as it likes.
std::string printable(std::string words) {
  std::ranges::replace_if(words, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return words;
}

/// Gathers what a command has to say, both for people and for --json.
class Report {
 public:
  explicit Report(const Arguments& arguments) : is_json_(arguments.json) {}

  Json& operator[](const char* key) { return json_[key]; }

  void say(const std::string& line) const {
    if (!is_json_) fmt::print("{}\n", printable(line));
  }

  void note(const std::string& message) {
    json_["notes"].push_back(message);
    fmt::print(stderr, "note: {}\n", printable(message));
  }

  void wrote(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      json_["written"].push_back(path);
      say("wrote " + path);
    }
  }

  void end() const {
    if (is_json_) fmt::print("{}\n", dump(json_));
  }

 private:
  bool is_json_;
  Json json_{{"report_version", 1}, {"notes", Json::array()}, {"written", Json::array()}};
};

std::string subject_of(const replay::Field& call) {
  std::vector<std::string> words;
  for (const char* key : {"builder", "runtime", "engine", "model", "context", "buffer", "op"}) {
    if (call.has(key)) words.push_back(call.string(key));
  }
  for (const char* key : {"name", "path"}) {
    if (!call.string(key).empty()) words.push_back("'" + call.string(key) + "'");
  }
  if (call.has("makes")) words.push_back("-> " + call.string("makes"));
  return join(words, " ");
}

void list_calls(const Trace& trace, Report& report) {
  Json& calls = report["calls"] = Json::array();
  for (const replay::Log& log : trace.logs()) {
    trace.for_each_call(log, [&](const replay::Call& call) {
      const int64_t thread = call.arguments["thread"].integer();
      const std::string status = call.result ? call.result->string("status") : "unfinished";
      const std::string error = call.result ? call.result->string("error") : "";
      const std::string subject = subject_of(call.arguments);
      calls.push_back({{"process", call.place.process},
                       {"call", call.place.call},
                       {"thread", thread},
                       {"function", call.function},
                       {"subject", subject},
                       {"status", status},
                       {"error", error},
                       {"arguments", call.arguments.whole_line()},
                       {"result", call.result ? call.result->whole_line() : ""}});
      report.say(fmt::format("{:<8} thread {:<2} {}{} {}{}{}", to_string(call.place), thread,
                             call.arguments.has("within") ? "  " : "", call.function, subject,
                             call.has_succeeded() ? "" : "  [" + status + "] ", error));
    });
  }
}

ExitCode play(const Trace& trace, const replay::Settings& settings, const std::string& output,
              Report& report) {
  const replay::Outcome outcome = replay::play(trace, settings);
  const auto tell = [&](const replay::Finding& finding, std::string_view verb) {
    report.say(fmt::format("call {}, {}, {}: {}", to_string(finding.place), finding.function, verb,
                           finding.what));
    return Json{{"process", finding.place.process},
                {"call", finding.place.call},
                {"function", finding.function},
                {"what", finding.what}};
  };
  report["repeated"] = outcome.repeated;
  report["passed_over"] = outcome.passed_over;
  report.say(
      fmt::format("repeated {} calls, and passed over {}", outcome.repeated, outcome.passed_over));
  report["equal_outputs"] = outcome.equal_outputs;
  report["close_outputs"] = outcome.close_outputs;
  if (outcome.equal_outputs + outcome.close_outputs > 0) {
    report.say(fmt::format("{} outputs are the same to the bit, and {} more are within 1%",
                           outcome.equal_outputs, outcome.close_outputs));
  }
  report["failures"] =
      transformed(outcome.failures, [&](const auto& x) { return tell(x, "fails as recorded"); });
  report["unfinished"] = transformed(outcome.unfinished, [&](const auto& x) {
    return tell(x, "never returned, and here ends with");
  });
  report["differences"] = outcome.differences;
  report["first_difference"] =
      outcome.first_difference ? tell(*outcome.first_difference, "differs") : Json();
  report.say(outcome.differences == 0 ? "no call differs"
                                      : fmt::format("calls that differ: {}", outcome.differences));
  if (!output.empty() && outcome.engine) {
    outcome.engine->save(output);
    report.wrote({output});
  }
  if (outcome.differences > 0) return kDiffers;
  if (!output.empty() && !outcome.engine) wrong_usage("the replay made no engine to write");
  return kDone;
}

#if INGOT_RUNTIME
void reduce(const Trace& trace, const replay::Settings& settings, const std::string& output,
            Report& report) {
  const replay::Reduction reduction = replay::reduce(trace, settings, output);
  report["function"] = reduction.function;
  report["what"] = reduction.what;
  report["layers_before"] = reduction.layers_before;
  report["layers"] = reduction.layers;
  report["trials"] = reduction.trials;
  report.say(fmt::format("{}: {}", reduction.function, reduction.what));
  report.say(fmt::format("{} of {} layers still show it, after {} trials", reduction.layers.size(),
                         reduction.layers_before, reduction.trials));
  for (const std::string& layer : reduction.layers) report.say("  " + layer);
  report.wrote({output});
}
#endif

void check_output_files(const Arguments& arguments) {
  const std::string blobs = fmt::format("{}/{}", arguments.file, capture::kBlobFolder);
  Paths read;
  for (const std::string& name : os::names_in(blobs))
    read.push_back(fmt::format("{}/{}", blobs, name));
  for (const std::string& name : os::names_in(arguments.file)) {
    if (name.ends_with(capture::kLogSuffix))
      read.push_back(fmt::format("{}/{}", arguments.file, name));
  }
  const std::string& program = arguments.replay.program;
  const std::string& model = arguments.replay.model;
  refuse_overwrites(read, {arguments.output, program, program.empty() ? "" : program + ".weights",
                           model, model.empty() ? "" : model + ".data"});
}

ExitCode carry_out(const Arguments& arguments, Report& report) {
  const ReplayArguments& wanted = arguments.replay;
  const Trace trace(arguments.file, parse_stop(wanted.stop));
  check_output_files(arguments);
  const replay::Settings settings{wanted.device, !arguments.loading.empty(),
                                  [&](const std::string& message) { report.note(message); }};
#if INGOT_RUNTIME
  if (wanted.reduces) return reduce(trace, settings, arguments.output, report), kDone;
#endif
  if (wanted.lists) list_calls(trace, report);
  const bool converts = !wanted.program.empty() || !wanted.model.empty();
  if (converts) {
    const replay::Recipe recipe = replay::last_recipe(trace);
    const auto is_whole = [](const replay::Step& step) { return step.lack == replay::Lack::None; };
    if (!std::ranges::all_of(recipe.steps, is_whole)) report.note(replay::kLackOfWeights);
    if (!wanted.program.empty()) report.wrote(write_program(recipe, wanted.program));
    if (!wanted.model.empty()) report.wrote(write_onnx(recipe, wanted.model));
  }
  if ((wanted.lists || converts) && arguments.output.empty()) return kDone;
  return play(trace, settings, arguments.output, report);
}

}  // namespace

ExitCode replay_trace(const Arguments& arguments) {
  try {
    Report report(arguments);
    const ExitCode code = carry_out(arguments, report);
    report.end();
    return code;
  } catch (const Error& error) {
    if (error.fault() == Fault::Argument) wrong_usage(printable(error.what()));
    throw Exception(error.fault() == Fault::File ? INGOT_ERROR_FILE : INGOT_ERROR_SYSTEM,
                    printable(error.what()));
  }
}

}  // namespace ingot::cli
