#include "ir/engine/weights.h"

#include <set>

#include "support/lazy_file.h"
#include "support/progress.h"

namespace ingot::ir {
namespace {

Tensor converted(const Tensor& given, DType type) {
  if (given.type == type) return given;
  check(is_float(given.type) && is_float(type), "it must be {}, not {}", type, given.type);
  if (given.type == DType::Float32 && is_16_bit_float(type)) {
    check(fits(given, type), "its values are beyond the range of {}: build again from them", type);
    return rounded(given, type);
  }
  const DType wide = arithmetic_type(type);
  std::vector<std::byte> bytes(element_count(given.shape) * size_of(wide));
  std::byte* next = bytes.data();
  for_each_piece(given.data.bytes, [&](Bytes piece) {
    for (size_t at = 0; at < piece.size(); at += size_of(given.type), next += size_of(wide))
      write_scalar(next, wide, convert(read_scalar(&piece[at], given.type), wide));
  });
  return converted({wide, given.shape, SharedBytes::holding(std::move(bytes))}, type);
}

/// A file's tensor is in memory only for as long as the result needs it.
Tensor loaded(Tensor given) {
  given.data = read_apart(given.data);
  return given;
}

Tensor conformed(const Tensor& given, DType type, const Ints& shape) {
  check(given.shape == shape, "it must be [{}], not [{}]", join(shape), join(given.shape));
  return converted(loaded(given), type);
}

void expect_unchanged(const Baked& baked, const Tensor& given) {
  check(digest_of(converted(loaded(given), baked.type).data.bytes).low == baked.checksum,
        "its values are part of the graph, as a scalar's or a shape's are: to change them, build "
        "again");
}

std::string summary_of(std::vector<std::string> problems) {
  constexpr int64_t kMostListed = 8;
  if (const int64_t more = std::ssize(problems) - kMostListed; more > 0) {
    problems.resize(kMostListed);
    problems.push_back(fmt::format("and {} more", more));
  }
  return join(problems, "; ");
}

}  // namespace

Engine rewritten(const Engine& engine, const Rewriter::Rule& rule) {
  // This stops compiling if a member is added, so none can be forgotten.
  const auto& [graph, weights, weight_names, metadata, aliases, profiles, baked, unused, quantized,
               frames, narrowed] = engine;
  return {rewrite(graph, rule),
          weights,
          weight_names,
          metadata,
          aliases,
          profiles,
          baked,
          unused,
          quantized,
          frames,
          narrowed};
}

Engine refit(const Engine& engine, const NamedTensors& given, const RefitOptions& options) {
  Stage stage("refit", std::ssize(given));
  std::multimap<std::string, size_t> places;
  for (const std::string& name : engine.weight_names) places.emplace(name, places.size());
  const std::set<std::string> unused(engine.unused.begin(), engine.unused.end());

  Engine result = rewritten(engine, [](Value, Rewriter&) { return Value(); });
  std::map<std::string, Quantized>& quantized = result.quantized;
  std::set<std::string> filled;
  const auto fill = [&](const std::string& name, const Tensor& tensor) {
    filled.insert(name);
    for (auto [place, end] = places.equal_range(name); place != end; ++place) {
      Tensor& weight = result.weights[place->second];
      weight = conformed(tensor, weight.type, weight.shape);
    }
  };
  const auto fill_parts = [&](const std::string& name, const Tensor& tensor) {
    Quantized& format = quantized.at(name);
    const Names names = format.parts(name);
    filled.insert(names.begin(), names.end());
    const auto place = places.find(names[0]);
    const DType codes = place != places.end() ? engine.weights[place->second].type : DType::Int8;
    const std::vector<Tensor> parts =
        round_to_codes(conformed(tensor, format.type, format.shape), name, codes, format);
    for (size_t i = 0; i < parts.size(); ++i) fill(names[i], parts[i]);
  };
  std::vector<std::string> problems;
  for (const auto& [name, tensor] : given) {
    try {
      const bool is_known = places.contains(name) || engine.baked.contains(name) ||
                            unused.contains(name) || quantized.contains(name);
      check(is_known || options.ignore_unknown,
            "the engine has no such weight (`ingot inspect --graph` lists them, and ignore_unknown "
            "passes over it)");
      if (engine.baked.contains(name)) expect_unchanged(engine.baked.at(name), tensor);
      if (quantized.contains(name)) fill_parts(name, tensor);
      if (engine.is_part(name)) quantized.at(name.substr(0, name.rfind('.'))).error.reset();
      fill(name, tensor);
    } catch (const Error& error) {
      if (error.fault() == Fault::File) throw;
      problems.push_back(fmt::format("'{}': {}", name, error.what()));
    }
    stage.advance();
  }
  for (const std::string& name : engine.weight_names) {
    if (!options.partial && !given.contains(name) && !filled.contains(name))
      problems.push_back(
          fmt::format("'{}': it is not given (partial keeps what the engine has)", name));
  }
  check(problems.empty(), "cannot refit, so nothing was changed: {}", summary_of(problems));
  // Where names may be unknown, one of a scalar or of an unused constant may match by chance.
  const bool matched = std::ranges::any_of(filled, [&](auto& x) { return places.contains(x); });
  check(matched || (!options.ignore_unknown && (!given.empty() || places.empty())),
        "none of the tensors has the name of a weight: `ingot inspect --graph` lists those");
  return result;
}

}  // namespace ingot::ir
