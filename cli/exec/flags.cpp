#include "cli/exec/flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "cli/inputs.h"
#include "support/wildcard.h"

namespace ingot::exec {
namespace {

using cli::wrong_usage;

struct Flag {
  std::string_view name;
  std::string_view value;  ///< Empty for a switch.
  std::string_view help;
};

constexpr auto kFlags = std::to_array<Flag>({
    {"onnx", "FILE", "The model to build"},
    {"loadEngine", "FILE", "An engine that Ingot built"},
    {"saveEngine", "FILE", "The engine to write"},
    {"fp16", "", "Convert a float32 model's products to float16"},
    {"bf16", "", "Or to bfloat16"},
    {"best", "", "As --fp16. Types of 8 bits and fewer come from the model"},
    {"int8", "", "Checks that the model is quantized, as it then runs"},
    {"fp8", "", "The same"},
    {"int4", "", "The same"},
    {"noTF32", "", "Multiply float32 exactly"},
    {"shapes", "a:1x3,b:scalar", "The shapes to run"},
    {"minShapes", "SHAPES", "The least of a profile, which is only a hint"},
    {"optShapes", "SHAPES", "Its usual ones"},
    {"maxShapes", "SHAPES", "Its most"},
    {"profile", "N", "Starts another profile"},
    {"useProfile", "N", "The one to run"},
    {"inputIOFormats", "fp16:chw,...", "The inputs' types: one for all, or one for each"},
    {"outputIOFormats", "fp16:chw,...", "The outputs' types"},
    {"stripWeights", "", "Leave out the floating-point weights"},
    {"computeCapabilities", "75,86", "Checks that Ingot runs on these"},
    {"builderOptimizationLevel", "0..5", "From 4 on, tune the kernels on this GPU"},
    {"skipInference", "", "Only build"},
    {"device", "N", "The GPU. Without it, the first one or else the CPU"},
    {"memPoolSize", "workspace:N,tacticSharedMem:N", "In MiB, or such as 48K, 4096MiB or 4GB"},
    {"workspace", "N", "The same, in MiB"},
    {"runtimeCacheFile", "FILE", "Where kernels are kept"},
    {"specializeStrategyDS", "lazy|eager|none", "When a shape gets its own kernels (eager)"},
    {"rtxCudaGraphStrategy", "disable|wholeGraph", "Whether an inference is one CUDA graph"},
    {"noCudaGraph", "", "Launch kernels one by one"},
    {"weightStreamingBudget", "N|N%", "The weights that stay on the GPU"},
    {"warmUp", "MS", "Before the timing (200)"},
    {"duration", "S", "Time for at least this long (3)"},
    {"iterations", "N", "And at least this many (10)"},
    {"percentile", "90,95,99", "The percentiles to report"},
    {"avgRuns", "N", "Report the average of each N runs"},
    {"infStreams", "N", "Run this many at once"},
    {"includeDataTransfers", "", "Copy inputs and outputs in each inference"},
    {"loadInputs", "NAME:FILE,...", "Raw bytes. The other inputs are made up"},
    {"dumpOutput", "", "Print the outputs"},
    {"dumpProfile", "", "Print each kernel's time"},
    {"dumpLayerInfo", "", "Print the kernels"},
    {"exportOutput", "FILE", "Write the outputs as JSON"},
    {"exportProfile", "FILE", "Each kernel's time"},
    {"exportLayerInfo", "FILE", "The kernels"},
    {"exportTimes", "FILE", "Each inference's times"},
    {"verbose", "", "Print Ingot's log"},
    {"help", "", "Print this"},
});

/// They only tune TensorRT, or what they ask for is always so.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({
    "allocationStrategy",
    "allowGPUFallback",
    "allowWeightStreaming",
    "asyncFileReader",
    "avgTiming",
    "builderCache",
    "directIO",
    "errorOnTimingCacheMiss",
    "excludeLeanRuntime",
    "explicitBatch",
    "exposeDMA",
    "hardwareCompatibilityLevel",
    "heuristic",
    "ignoreParsedPluginLibs",
    "l2LimitForTiling",
    "leanDLLPath",
    "maxAuxStreams",
    "maxTactics",
    "minTiming",
    "monitorMemory",
    "noBuilderCache",
    "noCompilationCache",
    "noDataTransfers",
    "noSpinWait",
    "nvtxMode",
    "persistentCacheRatio",
    "pi",
    "pluginInstanceNorm",
    "precisionConstraints",
    "preview",
    "profilingVerbosity",
    "refit",
    "runtimePlatform",
    "separateProfileRun",
    "sparsity",
    "strictTypes",
    "stronglyTyped",
    "tacticSources",
    "tempdir",
    "tempfileControls",
    "threads",
    "tilingOptimizationLevel",
    "timingCacheFile",
    "useCudaGraph",
    "useGPU",
    "useGpu",
    "useManagedMemory",
    "useRuntime",
    "useSpinWait",
    "vc",
    "versionCompatible",
});

/// What to use instead of the flags that start so.
constexpr auto kCures = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"calib calibProfile minShapesCalib optShapesCalib maxShapesCalib", kQuantizingCure},
    {"layerPrecisions layerOutputTypes",
     "use `ingot build --precision fp16 --keep-fp32 NODE`, and then --loadEngine"},
    {"plugins staticPlugins dynamicPlugins",
     "write the operator as an Ingot plugin, and use `ingot build --plugin` and `ingot bench`"},
    {"useDLACore buildDLAStandalone layerDeviceTypes", "Ingot has no DLA, so use --device"},
    {"batch maxBatch", "use --shapes"},
    {"uff deploy model", "export the model to ONNX, and use --onnx"},
});

[[noreturn]] void refuse(const std::string& name) {
  for (const auto& [names, cure] : kCures) {
    if (std::ranges::count(split(std::string(names), ' '), name) > 0)
      wrong_usage(fmt::format("--{} cannot be honoured: {}", name, cure));
  }
  wrong_usage(fmt::format("--{} is not a flag of ingot-exec: use one that --help lists", name));
}

std::string todays_name(const std::string& name) {
  if (name == "buildOnly") return "skipInference";
  if (name == "stripAllWeights" || name == "weightless") return "stripWeights";
  return name == "streams" ? "infStreams" : name;
}

}  // namespace

Flags::Flags(const Words& words) {
  int profile = 0;
  for (const std::string& given : words) {
    const std::string word = given == "-h" ? "--help" : given;
    if (!word.starts_with("--"))
      wrong_usage(fmt::format("'{}' is not a flag: a value follows its flag after an =", word));
    const size_t equals = std::min(word.find('='), word.size());
    const std::string name = todays_name(word.substr(2, equals - 2));
    const std::string value = word.substr(std::min(equals + 1, word.size()));
    if (std::ranges::count(kWithoutEffect, name) > 0) {
      if (std::ranges::count(without_effect_, name) == 0) without_effect_.push_back(name);
      continue;
    }
    const auto* flag = std::ranges::find(kFlags, name, &Flag::name);
    if (flag == kFlags.end()) refuse(name);
    if (flag->value.empty() != value.empty()) {
      wrong_usage(
          fmt::format("write it as --{}{}{}", name, flag->value.empty() ? "" : "=", flag->value));
    }
    values_[name].push_back(value);
    if (name == "profile") profile = count(name, 0);
    if (name.ends_with("Shapes")) profiles_[profile][name] += value + ",";
  }
}

std::string Flags::list(const std::string& name) const {
  return has(name) ? fmt::to_string(fmt::join(values_.at(name), ",")) : "";
}

std::string Flags::text(const std::string& name, const std::string& otherwise) const {
  return has(name) ? values_.at(name).back() : otherwise;
}

double Flags::number(const std::string& name, double otherwise) const {
  return has(name) ? parse_number(text(name), name) : otherwise;
}

int Flags::count(const std::string& name, int otherwise, int least) const {
  const double value = number(name, otherwise);
  if (value != std::floor(value) || value < least || value > INT32_MAX)
    wrong_usage(fmt::format("--{} takes a whole number from {} on", name, least));
  return static_cast<int>(value);
}

std::string usage() {
  std::string lines =
      "ingot-exec builds and times models with Ingot. It takes trtexec's flags.\n\n";
  for (const auto& [name, value, help] : kFlags) {
    lines += fmt::format("  {:<46}{}\n",
                         fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value), help);
  }
  return lines + fmt::format("\nThese have no effect: --{}\n", fmt::join(kWithoutEffect, " --"));
}

Words split(const std::string& list, char separator) {
  Words parts(1);
  bool is_quoted = false;
  for (const char c : list) {
    if (c == '\'') is_quoted = !is_quoted;
    if (c == separator && !is_quoted) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  std::erase(parts, "");
  return parts;
}

double parse_number(const std::string& text, const std::string& flag) {
  constexpr double kMost = 1e15;
  double value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || std::isnan(value) || value < 0 ||
      value > kMost)
    wrong_usage(fmt::format("--{} takes a number from 0 on, not '{}'", flag, text));
  return value;
}

int64_t parse_size(const std::string& text, const std::string& flag) {
  constexpr double kMost = 1e18;
  const size_t digits = text.find_last_of("0123456789.") + 1;
  std::string unit = text.substr(digits);
  for (char& c : unit) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  const std::map<std::string, int> powers{{"B", 0}, {"K", 1},  {"KB", 1}, {"KIB", 1},
                                          {"", 2},  {"M", 2},  {"MB", 2}, {"MIB", 2},
                                          {"G", 3}, {"GB", 3}, {"GIB", 3}};
  if (!powers.contains(unit))
    wrong_usage(fmt::format("--{} takes a size such as 512, 48K or 4GiB, not '{}'", flag, text));
  const double count = parse_number(text.substr(0, digits), flag);
  return static_cast<int64_t>(std::min(count * std::pow(1024, powers.at(unit)), kMost));
}

Shape parse_shape(const std::string& text) {
  return text == "scalar" ? Shape() : cli::parse_shape(text);
}

std::string to_text(const Shape& shape) { return fmt::to_string(fmt::join(shape, "x")); }

std::map<std::string, std::string> by_port(const std::string& list,
                                           const std::vector<Port>& ports) {
  std::map<std::string, std::string> values;
  for (const std::string& entry : split(list, ',')) {
    const bool is_quoted = entry.starts_with('\'');
    const size_t quote = is_quoted ? 1 : 0;
    Words names;
    bool has_matched = false;
    for (const Port& port : ports) {
      names.push_back(port.name);
      // Either side may hold a colon, so the ports' names decide.
      const size_t end =
          is_quoted ? entry.find("':", 1)
                    : entry.find(':', entry.starts_with(port.name + ":") ? port.name.size() : 0);
      const std::string pattern = entry.substr(quote, end - quote);
      if (end == std::string::npos || !matches_wildcard(pattern, port.name)) continue;
      has_matched = true;
      if (pattern == port.name || !values.contains(port.name))
        values[port.name] = entry.substr(end + quote + 1);
    }
    if (!has_matched) {
      wrong_usage(
          fmt::format("'{}' must start with an input's name and a colon; the inputs are: {}", entry,
                      fmt::join(names, ", ")));
    }
  }
  return values;
}

}  // namespace ingot::exec
