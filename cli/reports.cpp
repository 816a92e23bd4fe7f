#include "cli/reports.h"

#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <set>

#include "support/basics.h"
#include "support/json.h"
#include "support/text.h"

#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

void print_json(const Json& report) { fmt::print("{}\n", dump(report)); }

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string list(const Json& values, std::string_view prefix = "") {
  std::string result;
  for (const Json& value : values)
    result += fmt::format("{}{}{}", result.empty() ? "" : ", ", prefix, plain(value));
  return result;
}

std::string typed_shape(const Json& tensor) {
  return fmt::format("{} [{}]", plain(tensor["type"]), list(tensor["shape"]));
}
std::string megabytes(double bytes) { return fmt::format("{:.1f} MB", bytes / 1e6); }

double weight_bytes(const Json& engine) {
  double bytes = 0;
  for (const Json& weight : engine["weights"]) bytes += weight["bytes"].get<double>();
  return bytes;
}

/// The definitions that the outputs' shapes need. Each names only those before it.
Json sizes_of_outputs(const Json& engine) {
  std::set<std::string> words;
  const auto add_words = [&](std::string formula) {
    std::ranges::replace_if(
        formula, [](char c) { return contains(std::string_view("()[],"), c); }, ' ');
    for (std::string& word : split(formula, ' ')) words.insert(std::move(word));
  };
  for (const Json& port : engine["outputs"]) add_words(typed_shape(port));
  std::deque<Json> needed;
  for (auto size = engine["sizes"].rbegin(); size != engine["sizes"].rend(); ++size) {
    if (!words.contains(size->at("name"))) continue;
    add_words(size->at("definition"));
    needed.push_front(*size);
  }
  return needed;
}

void print_engine(const Json& engine, bool lists_all) {
  for (const Json& port : engine["inputs"])
    fmt::print("input    {}: {}\n", plain(port["name"]), typed_shape(port));
  for (const Json& port : engine["outputs"]) {
    const std::string alias = engine["aliases"].value(plain(port["name"]), "");
    fmt::print("output   {}: {}{}{}\n", plain(port["name"]), typed_shape(port),
               alias.empty() ? "" : ", written over ", alias);
  }
  for (const Json& size : lists_all ? engine["sizes"] : sizes_of_outputs(engine))
    fmt::print("size     {}: {}\n", plain(size["name"]), plain(size["definition"]));
  for (const auto& entry : engine["metadata"].items())
    fmt::print("metadata {}: {}\n", entry.key(), plain(entry.value()));
  if (engine["ranks"] != 1) fmt::print("ranks    {}\n", plain(engine["ranks"]));
  for (const Json& plugin : engine["plugins"]) fmt::print("plugin   {}\n", plain(plugin));
  for (const auto& profile : engine["profiles"].items()) {
    for (const auto& input : profile.value().items()) {
      const Json& range = input.value();
      fmt::print("profile  {}, {}: from [{}] to [{}], usually [{}]\n", profile.key(), input.key(),
                 list(range["least"]), list(range["most"]), list(range["usual"]));
    }
  }
  fmt::print("weights  {}, {}{}\n", engine["weights"].size(), megabytes(weight_bytes(engine)),
             engine["stripped"] == true ? ", stripped" : "");
  if (lists_all) {
    for (const Json& weight : engine["weights"])
      fmt::print("  {}: {}\n", plain(weight["name"]), typed_shape(weight));
  }
  fmt::print("graph    {} nodes{}\n", engine["nodes"].size(),
             lists_all ? "" : " (--graph lists them)");
  if (lists_all) {
    for (const Json& node : engine["nodes"]) {
      fmt::print("  %{} = {}({}): {}{}{}\n", plain(node["id"]), plain(node["text"]),
                 list(node["inputs"], "%"), typed_shape(node),
                 node["origins"].empty() ? "" : "  from ", list(node["origins"]));
    }
  }
}

std::string first_origin(const Json& step) {
  const Json& origins = step["origins"];
  if (origins.empty()) return "";
  return plain(origins[0]) + (origins.size() > 1 ? fmt::format(" +{}", origins.size() - 1) : "");
}

void print_plan(const Json& plan) {
  fmt::print("plan     {}: {} kernels at load, {} in an inference, {} of working memory\n",
             plain(plan["target"]), plan["preparation"].size(), plan["steps"].size(),
             megabytes(plan["arena_bytes"]));
  if (plan.contains("estimated_ms")) {
    fmt::print("estimate {:.3g} ms on the card {}, by the cost model: not measured\n",
               plan["estimated_ms"].get<double>(), plain(plan["card"]));
  }
  for (size_t done = 0; done <= plan["steps"].size(); ++done) {
    for (const Json& x : plan["collectives"]) {
      if (x["after_steps"] != done) continue;
      fmt::print("  {:<34} {:>6} bytes   {:<54} {}\n", "nccl", plain(x["bytes"]), plain(x["name"]),
                 first_origin(x));
    }
    for (const Json& x : plan["waits"]) {
      if (x["after_steps"] == done) fmt::print("  {}\n", plain(x["why"]));
    }
    if (done == plan["steps"].size()) return;
    const Json& step = plan["steps"][done];
    fmt::print("  {:<34} {:>6} blocks  {:<54} {}\n", plain(step["name"]), plain(step["blocks"]),
               plain(step["tactic"]), first_origin(step));
    if (step.contains("source")) fmt::print("\n{}\n", plain(step["source"]));
  }
}

/// As Markdown, for a bug report.
void print_survey(const Json& survey, const std::string& version) {
  fmt::print("\nIngot {} on {}, as {}: {:.2f} GHz, {:.0f} GB/s, {} of L2, float16 sums {}\n\n",
             version, plain(survey["hardware"]), plain(survey["target"]),
             survey["clock_hz"].get<double>() / 1e9, survey["peak_bytes"].get<double>() / 1e9,
             megabytes(survey["cache_bytes"]), survey["fp16_sums"] == true ? "on" : "off");
  fmt::print(
      "| {:<21} | Check | Measured, us | Estimated, us | TFLOP/s | Kernel "
      "|\n|---|---|--:|--:|--:|---|\n",
      "Case");
  for (const Json& x : survey["cases"]) {
    const double us = x["us"];
    fmt::print("| {:<21} | {:<5} | {:>12.1f} | {:>13.1f} | {:>7} | {}: {} |\n", plain(x["name"]),
               x["ok"] == true ? "ok" : "WRONG", us, x["estimated_us"].get<double>(),
               x["flops"] == 0 ? "" : fmt::format("{:.1f}", x["flops"].get<double>() / us / 1e6),
               plain(x["kernel"]), plain(x["tactic"]));
  }
}

void print_start(const Json& report) {
  const Json& devices = report["devices"];
  for (const Json& x : devices) {
    fmt::print("device   {} ({}), as {}{}\n", plain(x["device"]), plain(x["hardware"]),
               plain(x["target"]),
               devices.size() > 1 ? ", with " + megabytes(x["weight_bytes"]) + " of weights" : "");
  }
  if (devices.size() > 1)
    fmt::print("crossing {} bytes in an inference\n", plain(report["crossing_bytes"]));
  if (report["confined"] == true) fmt::print("share    {} SMs\n", plain(report["sms"]));
  fmt::print("start    {:.0f} ms, with {} kernels compiled and {} from the cache\n",
             report["startup_ms"].get<double>(), plain(report["kernels_compiled"]),
             plain(report["kernels_cached"]));
  fmt::print("run      {} launches of {} kernels, in {}; {}\n", plain(report["kernels"]),
             report["specialized"] == true ? "specialized" : "generic",
             megabytes(report["device_bytes"]),
             report["graph"] == true ? "as a CUDA graph"
                                     : "no graph, as " + plain(report["why_no_graph"]));
}

void print_kernel_times(const Json& steps) {
  fmt::print("\n{:>9} {:>9} {:>8} {:>6}  kernel\n", "us", "floor", "TFLOP/s", "GB/s");
  for (const Json& step : steps) {
    const double us = step["us"];
    fmt::print(
        "{:9.1f} {:>9} {:8.2f} {:6.0f}  {:<34} {:<54} {}\n", us,
        step.contains("floor_us") ? fmt::format("{:.1f}", step["floor_us"].get<double>()) : "",
        step["flops"].get<double>() / us / 1e6, step["bytes"].get<double>() / us / 1e3,
        plain(step["name"]), plain(step["tactic"]), first_origin(step));
  }
}

std::string first_elements(const TensorView& array) {
  constexpr size_t kShown = 6;
  const auto count = static_cast<int64_t>(std::min(array.size(), kShown));
  const auto values =
      Array::convert({array.type, array.data, {count}}, INGOT_FLOAT64).to_vector<double>();
  return fmt::format("{:.6g}{}", fmt::join(values, " "), array.size() > kShown ? " ..." : "");
}

/// Of an output or a kernel.
std::string difference_in(const Json& subject) {
  const Json& error = subject["error"];
  if (error.is_null()) return "differs in its shape, in what is finite, or from all zeros";
  if (error == 0) return "is the same";
  return fmt::format("has an error of {:.2g}", error.get<double>());
}

std::string blame_in(const Json& verdict) {
  if (!verdict.contains("kernel")) {
    return verdict["reference"] == "expected"
               ? "every kernel agrees with the reference: check that the expected outputs are of "
                 "this model and these inputs"
               : "no kernel differs alone, in the first trip of any loop";
  }
  const Json& kernel = verdict["kernel"];
  const std::string name =
      fmt::format("{}, of the nodes {}", plain(kernel["name"]), list(kernel["origins"]));
  if (kernel["overflows"] == true)
    return fmt::format("the first kernel that overflows is {}: keep them in float32", name);
  if (kernel["differs"] == true)
    return fmt::format("the first kernel that differs is {}: it {}", name, difference_in(kernel));
  return fmt::format("no kernel is beyond the tolerance alone. The furthest off is {}: it {}", name,
                     difference_in(kernel));
}

Json report_of(const Outcome& outcome) {
  Json report{{"outputs", Json::array()}, {"notes", outcome.notes}, {"written", outcome.written}};
  if (!outcome.file.empty()) report["file"] = outcome.file;
  for (const auto& [name, array] : outcome.outputs)
    report["outputs"].push_back(
        {{"name", name}, {"type", ingot_type_name(array.type)}, {"shape", array.shape}});
  if (!outcome.tiles.empty()) report["tiles"] = Json::parse(outcome.tiles)["tiles"];
  for (const auto& [index, label, score] : outcome.top)
    report["top"].push_back({{"index", index}, {"label", label}, {"score", score}});
  return report;
}

void print_outcome(const Outcome& outcome) {
  for (const std::string& note : outcome.notes) fmt::print("note     {}\n", note);
  const Json tiles = report_of(outcome).value("tiles", Json{{"count", 1}});
  if (tiles["count"] != 1) {
    fmt::print("tiles    {} of {} x {}, with an overlap of {}; {}\n", plain(tiles["count"]),
               plain(tiles["width"]), plain(tiles["height"]), plain(tiles["overlap"]),
               tiles["exact"] == true ? "the result is that of the whole picture"
                                      : "the seams are blended");
  }
  for (const auto& [name, array] : outcome.outputs) {
    fmt::print("output   {}: {} {} = {}\n", name, ingot_type_name(array.type),
               to_string(array.shape), first_elements(array));
  }
  for (const Guess& guess : outcome.top)
    fmt::print("{:5.1f}%   {}\n", 100 * guess.score, guess.label);
  for (const std::string& path : outcome.written) fmt::print("wrote    {}\n", path);
}

void print_quantized(const Json& engine) {
  for (const Json& weight : engine["quantized"]) {
    if (weight["error"].is_null()) continue;
    fmt::print("{}, error {:5.2f}%: {}\n", plain(weight["format"]),
               100 * weight["error"].get<double>(), plain(weight["name"]));
  }
}

void print_calibration(const Json& report) {
  const auto percent = [](const Json& x) {
    return x["error"].is_null() ? INFINITY : 100 * x["error"].get<double>();
  };
  size_t count = 0;
  for (const Json& site : report["activations"]) {
    if (site["quantized"] == true) {
      ++count;
    } else {
      fmt::print("not quantized, as it alone gives an error of {:.1f}%: {}\n", percent(site),
                 plain(site["name"]));
    }
  }
  fmt::print("quantized {} of {} activations, on {} samples\n", count, report["activations"].size(),
             plain(report["samples"]));
  for (const Json& output : report["outputs"])
    fmt::print("the output '{}' has an error of {:.1f}%\n", plain(output["name"]), percent(output));
}

}  // namespace

ExitCode complain(const char* message, ingot_status status) {
  // fmt knows how to show UTF-8 in a console of Windows.
  abi::shielded(false, [&] { return fmt::print(stderr, "error: {}\n", message), true; });
  if (status == INGOT_ERROR_ARGUMENT) return kWrongUsage;
  return status == INGOT_ERROR_FILE || status == INGOT_ERROR_UNSUPPORTED ? kBadFile : kFailed;
}

void print_build(const Arguments& arguments, const std::string& engine,
                 const std::string& calibration) {
  Json report = Json::parse(engine);
  if (!calibration.empty()) report["calibration"] = Json::parse(calibration);
  if (!arguments.json) {
    calibration.empty() ? print_quantized(report) : print_calibration(report["calibration"]);
    fmt::print("wrote {}: {} nodes, {} of weights{}\n", arguments.output, report["nodes"].size(),
               megabytes(weight_bytes(report)), report["stripped"] == true ? " left out" : "");
    return;
  }
  report.erase("nodes");
  report.erase("weights");
  report["engine"] = arguments.output;
  print_json(report);
}

bool print_check(const Arguments& arguments, const std::string& findings) {
  const Json report = Json::parse(findings);
  if (arguments.json) {
    print_json(report);
  } else if (report["ok"] == true) {
    fmt::print("nothing is in the way of {}\n", arguments.file);
  } else {
    for (const Json& blocker : report["blockers"]) fmt::print("{}\n", plain(blocker["message"]));
    if (report["unchecked"] != 0) {
      fmt::print("nodes that depend on these, and so are not fully checked: {}\n",
                 plain(report["unchecked"]));
    }
  }
  return report["ok"];
}

void print_inspect(const Arguments& arguments, const std::string& engine, const std::string& plan) {
  Json report = Json::parse(engine);
  if (!plan.empty()) report["plan"] = Json::parse(plan);
  if (arguments.json) return print_json(report);
  print_engine(report, arguments.graph);
  if (!plan.empty()) print_plan(report["plan"]);
}

void print_run(const Arguments& arguments, const std::string& context, double startup_ms,
               const Outcome& outcome) {
  Json report = Json::parse(context);
  report["startup_ms"] = startup_ms;
  report.update(report_of(outcome));
  if (arguments.json) return print_json(report);
  print_start(report);
  print_outcome(outcome);
}

void ManyOutcomes::add(const Outcome& outcome) {
  ++done_;
  if (arguments_.json) return reports_.push_back(dump(report_of(outcome)));
  fmt::print("file     {}\n", outcome.file);
  print_outcome(outcome);
  flush_standard_output();
}

void ManyOutcomes::add_failure(const std::string& file, const std::string& error) {
  ++failed_;
  reports_.push_back(dump({{"file", file}, {"error", error}}));
  fmt::print(stderr, "error: {}{}\n", error.find(file) == std::string::npos ? file + ": " : "",
             error);
}

ExitCode ManyOutcomes::finish(const std::string& context, double startup_ms) const {
  if (arguments_.json) {
    Json report = Json::parse(context);
    report.erase("tiles");
    report["startup_ms"] = startup_ms;
    report["files"] =
        transformed(reports_, [](const std::string& each) { return Json::parse(each); });
    print_json(report);
  } else {
    fmt::print("{} of {} files are done\n", done_, done_ + failed_);
  }
  return failed_ == 0 ? kDone : kBadFile;
}

void print_bench(const Arguments& arguments, const std::string& bench, double startup_ms) {
  Json report = Json::parse(bench);
  report["startup_ms"] = startup_ms;
  if (arguments.json) return print_json(report);
  print_start(report);
  fmt::print("time     {:.4f} ms, the median of rounds from {:.4f} to {:.4f}\n",
             report["median_ms"].get<double>(), report["min_ms"].get<double>(),
             report["max_ms"].get<double>());
  if (report.contains("steps")) print_kernel_times(report["steps"]);
}

bool print_verdict(const Arguments& arguments, const std::string& verdict) {
  const Json report = Json::parse(verdict);
  if (arguments.json) {
    print_json(report);
    return report["ok"];
  }
  fmt::print("{} against {}, to {}\n", plain(report["device"]), plain(report["reference"]),
             plain(report["tolerance"]));
  for (const Json& output : report["outputs"]) {
    fmt::print("{:<3} {} {}\n", output["ok"] == true ? "ok" : "NO", plain(output["name"]),
               difference_in(output));
  }
  if (report["ok"] == false) fmt::print("{}\n", blame_in(report));
  return report["ok"];
}

ExitCode print_validity(const Arguments& arguments, const std::string& validity) {
  const Json report = Json::parse(validity);
  if (arguments.json) {
    print_json(report);
  } else if (report["ok"] == true) {
    fmt::print("nothing is in the way of {}\n", arguments.file);
  }
  ExitCode code = kDone;
  for (const Json& obstacle : report["obstacles"]) {
    const std::string kind = obstacle["kind"];
    if (!arguments.json) fmt::print("{:<10} {}\n", kind, plain(obstacle["message"]));
    const bool is_of_file =
        kind == "version" || kind == "damage" || kind == "code" || kind == "weights";
    if (code != kBadFile) code = is_of_file ? kBadFile : kFailed;
  }
  return code;
}

void print_operators(const Arguments& arguments, const std::string& operators) {
  const Json report = Json::parse(operators);
  if (arguments.json) return print_json(report);
  for (const Json& op : report["operators"]) {
    const std::string note = op["note"];
    const std::string name = op["name"];
    fmt::print("{}\n", note.empty() ? name : fmt::format("{:<19} {}", name, note));
  }
}

bool print_doctor(const Arguments& arguments, const std::string& diagnosis) {
  const Json report = Json::parse(diagnosis);
  if (arguments.json) {
    print_json(report);
  } else {
    for (const Json& check : report["checks"]) {
      fmt::print("{:<3} {:<7} {}\n", check["ok"] == true ? "ok" : "NO", plain(check["name"]),
                 plain(check["detail"]));
    }
    if (report.contains("benchmark")) print_survey(report["benchmark"], plain(report["version"]));
  }
  return report["ok"];
}

}  // namespace ingot::cli
