#include "aot/call.h"

#include "aot/builder.h"
#include "aot/operators.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {
namespace {

Sym as_size(Graph& graph, const Sym& number) {
  graph.require(non_negative(number), "a size is {}", {number});
  return is_any_number(number) ? abbreviated(graph, number) : number;
}

}  // namespace

Graph& Call::graph() const { return builder_.graph(); }

bool Call::has_input(size_t index) {
  inputs_read_ = std::max(inputs_read_, index + 1);
  return index < inputs_.size() && inputs_[index];
}

Value Call::any_input(size_t index) {
  check(has_input(index), "input {} is missing", index);
  return inputs_[index];
}

Value Call::input(size_t index) {
  const Value value = any_input(index);
  check(!value->is<Compound>(), "input {} must be a tensor", index);
  return value;
}

Value Call::optional_input(size_t index) { return has_input(index) ? input(index) : Value(); }

Values Call::inputs() {
  Values all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

Values Call::inputs_up_to(size_t count) {
  Values all;
  while (all.size() < count) all.push_back(optional_input(all.size()));
  return all;
}

Value Call::zero_points(size_t index) {
  const Value x = optional_input(index);
  const bool is_zero =
      x && size_of(x->type) == 1 && code_bits(x->type) % 8 == 0 && builder_.bake_if_zero(x);
  return is_zero ? filled(graph(), x->type, x->shape, 0.0) : x;
}

Values Call::scalars(size_t index) {
  return elements_apart(input(index), builder_.weight_reader());
}

Syms Call::numbers(size_t index) {
  check(!is_float(input(index)->type), "input {} must hold integers", index);
  if (const auto known = elements_of(input(index)))
    return transformed(*known, [](const Element& element) { return std::get<Sym>(element); });
  return transformed(scalars(index), measured);
}

Sym Call::number(size_t index) {
  check(equal(product(input(index)->shape), 1) != 0 && !is_float(input(index)->type),
        "input {} must be one integer", index);
  return measured(elements_apart(reshape(input(index), {}), builder_.weight_reader())[0]);
}

Syms Call::sizes(size_t index) {
  return transformed(numbers(index), [&](const Sym& number) { return as_size(graph(), number); });
}

Syms Call::sizes_in(Value list) {
  return transformed(elements_apart(list, builder_.weight_reader()),
                     [&](Value x) { return as_size(graph(), measured(x)); });
}

Sym Call::size(size_t index) { return as_size(graph(), number(index)); }

Sym Call::axis(size_t index, int64_t rank) {
  return checked_axes(graph(), {number(index)}, rank)[0];
}

template <class T>
T Call::attribute(const std::string& name) {
  check(has(name), "the attribute '{}' is missing", name);
  read_.insert(name);
  const Attribute& value = layer_.attributes.at(name);
  if constexpr (std::is_same_v<T, double>) {
    if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  }
  check(std::holds_alternative<T>(value), "the attribute '{}' has the wrong type", name);
  return std::get<T>(value);
}

template int64_t Call::attribute(const std::string&);
template double Call::attribute(const std::string&);
template std::string Call::attribute(const std::string&);
template Ints Call::attribute(const std::string&);
template Reals Call::attribute(const std::string&);
template Tensor Call::attribute(const std::string&);
template ValueType Call::attribute(const std::string&);

std::string Call::choice(const std::string& name, const Names& supported) {
  std::string value = get(name, supported.front());
  if (!contains(supported, value)) {
    fail(Fault::Unsupported, "{} = '{}' is not supported; these are: {}", name, value,
         join(supported));
  }
  return value;
}

void Call::only(const std::string& name, int64_t supported) {
  if (const int64_t value = integer(name, supported); value != supported) {
    fail(Fault::Unsupported, "{} = {} is not supported; only {} is", name, value, supported);
  }
}

DType Call::type(const std::string& name, DType otherwise) {
  const int64_t code = integer(name, 0);
  return code == 0 ? otherwise : dtype_from_code(code);
}

Subgraph Call::subgraph(const std::string& name, int64_t input_count, int64_t least_outputs) {
  auto graph = attribute<Subgraph>(name);
  check(graph.input_count == input_count && graph.output_count >= least_outputs,
        "its {} needs {} inputs and {} outputs", name, input_count, least_outputs);
  return graph;
}

std::optional<Syms> Call::moved_list(const std::string& name, int64_t since, size_t index) {
  if (opset() >= since) return has_input(index) ? std::optional(numbers(index)) : std::nullopt;
  if (!has(name)) return std::nullopt;
  return transformed(attribute<Ints>(name), [](int64_t number) { return Sym(number); });
}

Values Call::lower_other(Layer other) {
  if (const size_t dot = other.op.rfind('.'); dot != std::string::npos) {
    other.domain = other.op.substr(0, dot);
    other.op.erase(0, dot + 1);
  }
  Call call(builder_, other, other.inputs, name_);
  return call.finish(lower(call));
}

Value Call::lower_as(const std::string& op, const Values& inputs, const Attributes& attributes) {
  return lower_other({op, inputs, attributes})[0];
}

Values Call::hand_on(const std::string& op, const Values& inputs) {
  Layer other{.op = op, .inputs = inputs, .output_count = layer_.output_count};
  for (const auto& attribute : layer_.attributes) {
    if (read_.insert(attribute.first).second) other.attributes.insert(attribute);
  }
  return lower_other(std::move(other));
}

Value Call::constant(const Tensor& tensor) { return builder_.add_constant(name_, tensor); }

Values Call::finish(Values outputs) const {
  for (const auto& [name, value] : layer_.attributes) {
    if (!read_.contains(name)) {
      fail(Fault::Unsupported, "the attribute '{}' is not supported at opset {}", name, opset());
    }
  }
  for (size_t i = inputs_read_; i < inputs_.size(); ++i) {
    if (inputs_[i]) fail(Fault::Unsupported, "input {} is not supported at opset {}", i, opset());
  }
  if (layer_.output_count > std::ssize(outputs)) {
    fail(Fault::Unsupported, "only the first {} of its {} outputs can be computed", outputs.size(),
         layer_.output_count);
  }
  outputs.resize(layer_.output_count);
  return outputs;
}

int64_t checked_axis(int64_t axis, int64_t rank) {
  check(axis >= -rank && axis < rank, "there is no axis {} among {} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints checked_axes(const Ints& axes, int64_t rank) {
  Ints result;
  for (const int64_t axis : axes) {
    check(!contains(result, checked_axis(axis, rank)), "the axis {} is named twice", axis);
    result.push_back(checked_axis(axis, rank));
  }
  return result;
}

Syms checked_axes(Graph& graph, const Syms& axes, int64_t rank) {
  if (const std::optional<Ints> known = constants_in(axes))
    return transformed(checked_axes(*known, rank), [](int64_t axis) { return Sym(axis); });
  check(std::ssize(axes) <= rank, "there are not {} axes among {} dimensions", axes.size(), rank);
  Syms result;
  for (const Sym& given : axes) {
    graph.require(non_negative(given + rank) * non_negative(rank - 1 - given),
                  "there is no axis {} among {} dimensions", {given, rank});
    const Sym axis = abbreviated(graph, given % rank);
    for (const Sym& other : result)
      graph.require(1 - equal(axis, other), "the axis {} is named twice", {axis});
    result.push_back(axis);
  }
  return result;
}

Value per_channel(Value values, Value x) {
  check(x->rank() >= 2, "{} has no channel dimension", x);
  return reshape(values, concatenated({x->dim(1)}, Shape(x->rank() - 2, 1)));
}

}  // namespace ingot::aot
