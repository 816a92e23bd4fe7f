#include <bit>
#include <cmath>
#include <set>

#include "capture_replay/replay/writers.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::replay {
namespace {

namespace request = aot::request;

constexpr std::string_view kOpening = R"(// Builds the engine that a trace recorded.
//
//   c++ -std=c++20 THIS.cpp -lingot -o build && ./build ENGINE [THIS.cpp.weights]
#include <bit>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <ingot/builder.hpp>
#include <utility>

using namespace ingot;
using namespace std::string_literals;

Builder b;
std::map<int64_t, Value> v;
std::map<int64_t, Subgraph> g;
std::string weights_path = __FILE__ ".weights";

const char* weights_at(size_t offset, size_t size) {
  static std::vector<char> all;
  if (all.empty()) {
    all.resize(std::filesystem::file_size(weights_path));
    std::ifstream(weights_path, std::ios::binary).read(all.data(), std::ssize(all));
  }
  if (offset + size > all.size()) throw std::runtime_error(weights_path + " is cut off");
  return all.data() + offset;
}

void keep(const std::vector<int64_t>& ids, const std::vector<Value>& values) {
  for (size_t i = 0; i < ids.size(); ++i) v[ids[i]] = values[i];
}
)";

constexpr std::string_view kMain = R"(
int main(int argc, char** argv) try {{
  if (argc < 2) throw std::runtime_error("name the engine to write");
  if (argc > 2) weights_path = argv[2];
{}  b.build({{{}}}).save(argv[1]);
}} catch (const std::exception& error) {{
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}}
)";

/// An octal escape has at most three digits, so no character after it can join it.
std::string literal(std::string_view bytes) {
  std::string result = "\"";
  for (const char c : bytes) {
    if (c == '"' || c == '\\' || c == '?') {
      result += {'\\', c};
    } else if (c == '\n') {
      result += "\\n";
    } else {
      result += c >= ' ' && c <= '~' ? std::string(1, c)
                                     : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
    }
  }
  return result + (contains(bytes, '\0') ? "\"s" : "\"");
}

std::string literal(int64_t value) {
  return value == INT64_MIN ? "INT64_MIN" : std::to_string(value);
}

std::string literal(double value) {
  if (!std::isfinite(value))
    return fmt::format("std::bit_cast<double>(uint64_t{{{:#x}}})", std::bit_cast<uint64_t>(value));
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

template <class T>
std::string braced(const std::vector<T>& items) {
  return "{" + join(transformed(items, [](const T& item) { return literal(item); })) + "}";
}

std::string type_name(int64_t code) {
  const char* known = ingot_type_name(static_cast<ingot_type>(code));
  if (known == nullptr) return std::to_string(static_cast<ingot_type>(code));
  std::string name = known;
  for (char& c : name) c = static_cast<char>(std::toupper(c));
  return "INGOT_" + name;
}

std::string type_name(ir::DType type) { return type_name(static_cast<int64_t>(type)); }

std::string describe(const aot::ValueType& given) {
  const ValueType type = public_type(given);
  return fmt::format("ValueType{{{}, {}, {}, {}, {}}}", type_name(type.element),
                     type.shape ? "Shape" + braced(*type.shape) : "std::nullopt",
                     braced(type.labels), type.is_sequence, type.is_optional);
}

class ProgramWriter {
 public:
  explicit ProgramWriter(std::string path) : path_(std::move(path)) {}

  std::vector<std::string> write(const Recipe& recipe) {
    // Compilers are slow over long functions.
    constexpr size_t kStepsInPart = 50;
    std::string source(kOpening);
    std::string calls;
    for (size_t start = 0; start < recipe.steps.size(); start += kStepsInPart) {
      source += fmt::format("\nvoid part{}() {{\n", start / kStepsInPart);
      for (size_t i = start; i < std::min(start + kStepsInPart, recipe.steps.size()); ++i)
        source += fmt::format("  {};\n", statement(recipe.steps[i]));
      source += "}\n";
      calls += fmt::format("  part{}();\n", start / kStepsInPart);
    }
    source += fmt::format(kMain, calls, join(transformed(recipe.options, [](const auto& option) {
                            return fmt::format("{{{}, {}}}", literal(option.first),
                                               literal(option.second));
                          })));
    os::AtomicFile file(path_);
    file.write(bytes_of(source));
    if (weights_) weights_->commit();
    file.commit();
    return weights_ ? std::vector{path_, weights_path()} : std::vector{path_};
  }

 private:
  [[nodiscard]] std::string weights_path() const { return path_ + ".weights"; }

  std::string statement(const Step& step) {
    const auto give = [&](const std::string& call) {
      return fmt::format("v[{}] = {}", step.ids[0], call);
    };
    const auto give_all = [&](const std::string& call) {
      return fmt::format("keep({}, {})", braced(step.ids), call);
    };
    const std::string result = std::visit(
        Match{[&](const request::Input& x) {
                return give(fmt::format("b.input({}, {})", literal(x.name), describe(x.type)));
              },
              [&](const request::Constant& x) {
                return give(fmt::format("b.constant({}, {})", literal(x.name), view(x.tensor)));
              },
              [&](const request::Placeholder& x) {
                return give(fmt::format("b.placeholder({}, {}, {})", literal(x.name),
                                        type_name(x.type), braced(x.shape)));
              },
              [&](const request::Plugin& x) {
                return fmt::format("b.add_plugin({})", literal(x.source));
              },
              [&](const request::Layer& x) {
                return step.ids.size() == 1
                           ? give(fmt::format("b.add({})", layer(x)))
                           : give_all(fmt::format("b.add({}, {})", layer(x), step.ids.size()));
              },
              [&](const request::BeginGraph& x) {
                return give_all(fmt::format("b.begin_graph({})", x.input_count));
              },
              [&](const request::EndGraph& x) {
                return fmt::format("g[{}] = b.end_graph({})", step.ids[0], values(x.outputs));
              },
              [&](const request::Output& x) {
                return fmt::format("b.output({}, {})", literal(x.name), value(x.value));
              },
              [&](const request::Metadata& x) {
                return fmt::format("b.set_metadata({}, {})", literal(x.key), literal(x.value));
              }},
        step.request);
    made_.insert(step.ids.begin(), step.ids.end());
    return result;
  }

  std::string layer(const request::Layer& request) {
    const aot::Layer& layer = request.layer;
    std::vector<std::string> attributes;
    attributes.reserve(layer.attributes.size() + request.graphs.size());
    for (const auto& [name, given] : layer.attributes)
      attributes.push_back(fmt::format("{{{}, {}}}", literal(name), attribute(given)));
    for (const auto& [name, id] : request.graphs)
      attributes.push_back(fmt::format("{{{}, g[{}]}}", literal(name), id));
    return fmt::format("{{{}, {}, {{{}}}, {}, {}, {}}}", literal(layer.op), values(request.inputs),
                       join(attributes), literal(layer.name), literal(layer.domain),
                       literal(layer.opset));
  }

  std::string attribute(const aot::Attribute& attribute) {
    return std::visit(
        Match{[](int64_t x) { return fmt::format("int64_t{{{}}}", literal(x)); },
              [](double x) { return literal(x); },
              [](const std::string& x) { return fmt::format("std::string({})", literal(x)); },
              [](const Ints& x) { return "Shape" + braced(x); },
              [](const aot::Reals& x) { return "std::vector<double>" + braced(x); },
              [&](const ir::Tensor& x) { return view(x); },
              [](const aot::ValueType& x) { return describe(x); },
              [](const aot::Subgraph&) -> std::string {
                bug("a step holds a graph, not its number");
              }},
        attribute);
  }

  /// One that was never made becomes a value of no builder's, for the library to refuse.
  [[nodiscard]] std::string value(aot::Id id) const {
    if (id == 0) return "Value{}";
    return made_.contains(id) ? fmt::format("v[{}]", id) : "Value{1}";
  }

  [[nodiscard]] std::string values(const Ints& ids) const {
    return "{" + join(transformed(ids, [&](aot::Id id) { return value(id); })) + "}";
  }

  std::string view(const ir::Tensor& tensor) {
    return fmt::format("TensorView({}, {}, {})", type_name(tensor.type), elements(tensor),
                       braced(tensor.shape));
  }

  std::string elements(const ir::Tensor& tensor) {
    constexpr size_t kFewBytes = 64;
    const Bytes bytes = tensor.data.bytes;
    if (bytes.size() > kFewBytes) {
      if (!weights_) weights_.emplace(weights_path());
      weights_->write(bytes);
      return fmt::format("weights_at({}, {})", std::exchange(offset_, offset_ + bytes.size()),
                         bytes.size());
    }
    if (tensor.type == ir::DType::Int64) {
      return fmt::format("Shape{}.data()",
                         braced(transformed(tensor.values(), [](const ir::Scalar& x) {
                           return std::get<int64_t>(x);
                         })));
    }
    if (tensor.type == ir::DType::Float32) {
      const aot::Reals reals = transformed(tensor.values(), ir::as_double);
      if (std::ranges::all_of(reals, [](double x) { return std::isfinite(x); }))
        return fmt::format("std::vector<float>{}.data()", braced(reals));
    }
    const std::string raw = literal(text_of(bytes));
    return raw.ends_with('s') ? raw + ".data()" : raw;
  }

  std::string path_;
  std::optional<os::AtomicFile> weights_;
  size_t offset_ = 0;
  std::set<aot::Id> made_;
};

}  // namespace

std::vector<std::string> write_program(const Recipe& recipe, const std::string& path) {
  return ProgramWriter(path).write(recipe);
}

}  // namespace ingot::replay
