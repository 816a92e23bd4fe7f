#include "capture_replay/replay/steps.h"

#include "support/error.h"

namespace ingot::replay {
namespace {

namespace request = aot::request;

aot::ValueType read_type(const Field& field) {
  aot::ValueType type{type_code(field["type"]), {}, field.flag("sequence"), field.flag("optional")};
  if (!field.has("shape")) return type;
  const std::vector<Field> labels = field.items("labels");
  std::vector<aot::Dimension>& shape = type.shape.emplace();
  for (const int64_t size : field["shape"].integers())
    shape.push_back({size, shape.size() < labels.size() ? labels[shape.size()].string() : ""});
  return type;
}

class StepReader {
 public:
  StepReader(const Call& call, const Trace& trace)
      : call_(call.arguments),
        deferred_(call.weight),
        trace_(trace),
        ids_(call_.integers("outputs")) {}

  Step read(aot::Request (StepReader::*request)()) {
    aot::Request asked = (this->*request)();
    return {std::move(asked), ids_, lack_};
  }

  aot::Request input() { return one(request::Input{name(), read_type(call_["value_type"])}); }
  aot::Request constant() { return one(request::Constant{name(), weight(call_["tensor"])}); }
  aot::Request plugin() { return none(request::Plugin{call_["source"].string()}); }
  aot::Request begin_graph() { return request::BeginGraph{std::ssize(ids_)}; }
  aot::Request end_graph() { return one(request::EndGraph{call_.integers("inputs")}); }

  aot::Request placeholder() {
    const Field tensor = call_["tensor"];
    const ir::DType type = outline_of(tensor).type;
    return one(request::Placeholder{name(), type, tensor["shape"].integers()});
  }

  aot::Request output() {
    const Ints inputs = call_.integers("inputs");
    if (inputs.size() != 1) call_.refuse("'inputs' must hold one value");
    return none(request::Output{name(), inputs[0]});
  }

  aot::Request metadata() {
    return none(request::Metadata{call_["key"].string(), call_["value"].string()});
  }

  aot::Request layer() {
    if (ids_.empty()) call_.refuse("a layer has 'outputs'");
    request::Layer asked{{call_["op"].string(),
                          {},
                          {},
                          call_.string("name"),
                          call_.string("domain"),
                          call_["opset"].integer(),
                          std::ssize(ids_)},
                         call_.integers("inputs")};
    for (const Field& field : call_.items("attributes")) {
      const std::string key = field["name"].string();
      if (field.has("graph")) {
        asked.graphs[key] = field["graph"].integer();
      } else {
        asked.layer.attributes[key] = attribute(field);
      }
    }
    return asked;
  }

 private:
  [[nodiscard]] std::string name() const { return call_["name"].string(); }

  [[nodiscard]] aot::Request one(aot::Request asked) const {
    if (ids_.size() != 1) call_.refuse("'outputs' must hold one id");
    return asked;
  }

  [[nodiscard]] aot::Request none(aot::Request asked) const {
    if (!ids_.empty()) call_.refuse("this call has no 'outputs'");
    return asked;
  }

  ir::Tensor weight(const Field& field) {
    if (!has_values(field)) {
      const bool is_deferred = field.flag("deferred");
      if (is_deferred && deferred_) return trace_.filled(outline_of(field), *deferred_);
      lack_ = std::max(lack_, is_deferred ? Lack::NeverRead : Lack::LeftOut);
    }
    return trace_.tensor(field, Role::Weight, call_.string("name"));
  }

  aot::Attribute attribute(const Field& field) {
    if (field.has("integer")) return field["integer"].integer();
    if (field.has("real")) return real(field["real"]);
    if (field.has("string")) return field["string"].string();
    if (field.has("integers")) return integers(field["integers"]);
    if (field.has("tensor")) return weight(field["tensor"]);
    if (field.has("value_type")) return read_type(field["value_type"]);
    if (!field.has("reals")) field.refuse("an attribute has no value of a known kind");
    return reals(field["reals"]);
  }

  // Numbers that were left out have the form of a tensor.

  double real(const Field& field) {
    if (!field.has("shape")) return field.real();
    const aot::Reals values = reals(field);
    if (values.size() != 1) field.refuse("'real' must hold one number");
    return values[0];
  }

  aot::Reals reals(const Field& field) {
    if (field.is_list()) return transformed(field.items(), [](const Field& x) { return x.real(); });
    return transformed(weight(field).values(), ir::as_double);
  }

  Ints integers(const Field& field) {
    if (!field.has("shape")) return field.integers();
    return transformed(weight(field).values(), [](const ir::Scalar& x) {
      return std::get<int64_t>(convert(x, ir::DType::Int64));
    });
  }

  const Field& call_;
  const std::optional<Field>& deferred_;
  const Trace& trace_;
  Ints ids_;
  Lack lack_ = Lack::None;
};

const std::map<std::string_view, aot::Request (StepReader::*)()>& readers() {
  static const std::map<std::string_view, aot::Request (StepReader::*)()> kReaders{
      {"builder_add_input", &StepReader::input},
      {"builder_add_input_of_type", &StepReader::input},
      {"builder_add_constant", &StepReader::constant},
      {"builder_add_placeholder", &StepReader::placeholder},
      {"builder_add_plugin", &StepReader::plugin},
      {"builder_add_layer", &StepReader::layer},
      {"builder_begin_graph", &StepReader::begin_graph},
      {"builder_end_graph", &StepReader::end_graph},
      {"builder_mark_output", &StepReader::output},
      {"builder_set_metadata", &StepReader::metadata}};
  return kReaders;
}

Attribute public_attribute(const std::string& name, const aot::Attribute& attribute) {
  return std::visit(
      Match{[&](const auto& x) { return Attribute{name, x}; },
            [&](const ir::Tensor& x) { return Attribute{name, view_of(x)}; },
            [&](const aot::ValueType& x) { return Attribute{name, public_type(x)}; },
            [](const aot::Subgraph&) -> Attribute { bug("a step holds a graph, not its number"); }},
      attribute);
}

}  // namespace

Ints Step::operands() const {
  if (const auto* end = as<request::EndGraph>()) return end->outputs;
  if (const auto* output = as<request::Output>()) return {output->value};
  const auto* layer = as<request::Layer>();
  if (layer == nullptr) return {};
  return concatenated(layer->inputs, transformed(layer->graphs, [](auto& x) { return x.second; }));
}

std::vector<std::string_view> step_functions() {
  return transformed(readers(), [](const auto& reader) { return reader.first; });
}

Step read_step(const Call& call, const Trace& trace) {
  return StepReader(call, trace).read(readers().at(call.function));
}

ValueType public_type(const aot::ValueType& type) {
  ValueType result{
      static_cast<ingot_type>(type.element), {}, {}, type.is_sequence, type.is_optional};
  if (!type.shape) return result;
  result.shape = transformed(*type.shape, [](const aot::Dimension& x) { return x.size; });
  result.labels = transformed(*type.shape, [](const aot::Dimension& x) { return x.label; });
  return result;
}

void Rebuilder::perform(const Step& step) {
  std::vector<Value> made;
  std::visit(
      Match{[&](const request::Input& x) { made = {builder_.input(x.name, public_type(x.type))}; },
            [&](const request::Constant& x) {
              made = {builder_.constant(x.name, view_of(x.tensor))};
            },
            [&](const request::Placeholder& x) {
              made = {builder_.placeholder(x.name, static_cast<ingot_type>(x.type), x.shape)};
            },
            [&](const request::Plugin& x) { builder_.add_plugin(x.source); },
            [&](const request::Layer& x) { made = add(x); },
            [&](const request::BeginGraph& x) { made = builder_.begin_graph(x.input_count); },
            [&](const request::EndGraph& x) { made = {{builder_.end_graph(find(x.outputs)).id}}; },
            [&](const request::Output& x) { builder_.output(x.name, find(x.value)); },
            [&](const request::Metadata& x) { builder_.set_metadata(x.key, x.value); }},
      step.request);
  for (size_t i = 0; i < made.size(); ++i) values_[step.ids[i]] = made[i];
  lack_ = std::max(lack_, step.lack);
}

std::vector<Value> Rebuilder::add(const request::Layer& request) {
  const aot::Layer& layer = request.layer;
  Layer call{layer.op, find(request.inputs), {}, layer.name, layer.domain, layer.opset};
  for (const auto& [name, attribute] : layer.attributes)
    call.attributes.push_back(public_attribute(name, attribute));
  for (const auto& [name, id] : request.graphs)
    call.attributes.push_back({name, Subgraph{find(id).id}});
  return builder_.add(call, layer.output_count);
}

/// One that it does not know becomes a value of no builder's, for the library to refuse.
Value Rebuilder::find(aot::Id id) const {
  const auto found = values_.find(id);
  return found != values_.end() ? found->second : Value{1};
}

std::vector<Value> Rebuilder::find(const Ints& ids) const {
  return transformed(ids, [&](aot::Id id) { return find(id); });
}

}  // namespace ingot::replay
