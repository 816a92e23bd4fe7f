#include <set>
#include <unordered_map>

#include "api/boundary.h"
#include "api/reports.h"
#include "ir/flow.h"

namespace ingot::api {
namespace {

/// Short names for the sizes that data decides, and for long formulas. Each is defined once.
class SizeNames {
 public:
  explicit SizeNames(const ir::Graph& graph) {
    for (const ir::Value input : graph.inputs()) {
      for (const ir::Sym& size : input->shape) taken_.insert(to_string(size));
    }
    for (const ir::Value node : graph.flow()) {
      ir::Syms sizes = node->shape;
      std::visit(Match{[&](const ir::flow::Measure& op) { sizes = {op.above, op.below}; },
                       [&](const ir::flow::Draw& op) { sizes = {op.count}; },
                       [&](const ir::flow::Loop& op) { sizes = {op.trip}; }, [](const auto&) {}},
                 node->op);
      for (const ir::Sym& size : sizes) {
        if (size.as_atom() != nullptr && size.as_atom()->name.starts_with('$'))
          name("n", size.as_atom()->name, fmt::format("decided by %{}", node->id));
      }
    }
  }

  std::string operator()(const ir::Sym& size) {
    return shortened(to_string(size, std::ref(*this)));
  }

  std::string operator()(const ir::Atom& atom) {
    if (atom.is_variable()) return names_.contains(atom.name) ? names_.at(atom.name) : atom.name;
    std::string& known = atoms_[atom.digest];
    if (!known.empty()) return known;
    const std::string spelled = to_string(atom, std::ref(*this));
    if (atom.kind != ir::Atom::Kind::Broadcast) return known = shortened(spelled);
    // Sizes that are broadcast together are nearly always equal, so it is named after one.
    const auto plain =
        std::ranges::min(transformed(atom.operands, std::ref(*this)), {}, &std::string::size);
    return known = name(taken_.contains(plain) ? plain + "'" : "s", spelled, spelled);
  }

  [[nodiscard]] const Json& definitions() const { return definitions_; }

 private:
  static constexpr size_t kLongest = 24;

  std::string shortened(const std::string& formula) {
    return formula.size() <= kLongest || taken_.contains(formula) ? formula
                                                                  : name("s", formula, formula);
  }

  std::string name(const std::string& stem, const std::string& spelled,
                   const std::string& definition) {
    std::string& known = names_[spelled];
    if (!known.empty()) return known;
    do {
      const int64_t number = ++counts_[stem];
      known = number == 1 && stem.size() > 1 ? stem : stem + std::to_string(number);
    } while (!taken_.insert(known).second);
    definitions_.push_back({{"name", known}, {"definition", definition}});
    return known;
  }

  std::set<std::string> taken_;
  std::map<std::string, std::string> names_;
  std::unordered_map<Digest, std::string> atoms_;
  std::map<std::string, int64_t> counts_;
  Json definitions_ = Json::array();
};

/// A dimension is a number, or a formula.
Json dimensions_of(ir::Value value, SizeNames& names) {
  Json shape = Json::array();
  for (const ir::Sym& size : value->shape)
    shape.push_back(size.is_constant() ? Json(size.constant()) : Json(names(size)));
  return shape;
}

Json describe_port(const std::string& name, ir::Value value, SizeNames& names) {
  return {{"name", name},
          {"type", to_string(value->type)},
          {"shape", dimensions_of(value, names)},
          {"node", value->id}};
}

Json describe_node(ir::Value value, SizeNames& names) {
  Json facts{{"id", value->id},
             {"op", name_of(value->op)},
             {"text", describe(value->op, std::ref(names))},
             {"type", to_string(value->type)},
             {"shape", dimensions_of(value, names)},
             {"inputs", transformed(value->inputs, [](ir::Value input) { return input->id; })},
             {"origins", value->origins}};
  if (value->scope) facts["scope"] = value->scope->id;
  if (value->is_flow()) facts["flow"] = true;
  if (const auto* weight = value->as<ir::Weight>()) facts["weight"] = weight->index;
  return facts;
}

Json describe_profile(const ir::Profile& profile) {
  Json ranges = Json::object();
  for (const auto& [name, range] : profile)
    ranges[name] = {{"least", range.least}, {"usual", range.usual}, {"most", range.most}};
  return ranges;
}

/// As the option `quantize` names it.
std::string format_of(const ir::Engine& engine, const std::string& name) {
  const ir::Quantized& format = engine.quantized.at(name);
  if (format.bits == 4) return format.is_nvfp4 ? "nvfp4" : "int4";
  const auto codes = std::ranges::find(engine.weight_names, format.parts(name).front());
  const bool is_float =
      codes != engine.weight_names.end() &&
      engine.weights[codes - engine.weight_names.begin()].type == ir::DType::Float8E4M3FN;
  return is_float ? "fp8" : "int8";
}

}  // namespace

std::string describe_engine(const ir::Engine& engine) {
  Json metadata = Json::object();
  Json files = Json::object();
  for (const auto& [key, value] : engine.metadata) {
    if (key.starts_with("files/")) {
      files[key] = value.size();
    } else {
      metadata[key] = value;
    }
  }
  const ir::Graph& graph = engine.graph;
  SizeNames names(graph);
  Json weights = Json::array();
  for (const ir::Tensor& weight : engine.weights) {
    weights.push_back({{"name", engine.weight_names[weights.size()]},
                       {"type", to_string(weight.type)},
                       {"shape", weight.shape},
                       {"bytes", weight.byte_size()}});
  }
  Json quantized = Json::array();
  for (const auto& [name, format] : engine.quantized) {
    quantized.push_back({{"name", name},
                         {"format", format_of(engine, name)},
                         {"bits", format.bits},
                         {"shape", format.shape},
                         {"error", format.error ? Json(*format.error) : Json()}});
  }
  return to_report(
      {{"inputs", transformed(graph.inputs(),
                              [&](ir::Value x) {
                                return describe_port(x->as<ir::Input>()->name, x, names);
                              })},
       {"outputs",
        transformed(graph.outputs(),
                    [&](const ir::Output& x) { return describe_port(x.name, x.value, names); })},
       {"aliases", engine.aliases},
       {"frames",
        transformed(engine.frames,
                    [](const ir::Frame& x) -> Json {
                      return {{"name", x.port}, {"output", x.is_output}, {"planar", x.is_planar}};
                    })},
       {"metadata", metadata},
       {"files", files},
       {"profiles", transformed(engine.profiles, describe_profile)},
       {"plugins", engine.plugins()},
       {"ranks", ranks_of(graph)},
       {"stripped", engine.is_stripped()},
       {"structure", to_string(engine.structure())},
       {"weights", weights},
       {"quantized", quantized},
       {"nodes",
        transformed(graph.live_nodes(), [&](ir::Value x) { return describe_node(x, names); })},
       {"sizes", names.definitions()}});
}

}  // namespace ingot::api
