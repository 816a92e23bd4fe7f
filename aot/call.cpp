#include "aot/call.h"

#include "aot/builder.h"

namespace ingot::aot {

Graph& Call::graph() const { return builder_.graph(); }

Value Call::optional_input(size_t index) {
  inputs_read_ = std::max(inputs_read_, index + 1);
  return index < layer_.inputs.size() ? layer_.inputs[index] : Value();
}

Value Call::input(size_t index) {
  const Value value = optional_input(index);
  check(static_cast<bool>(value), "input {} is missing", index);
  return value;
}

Values Call::inputs() {
  Values all{input(0)};
  while (all.size() < layer_.inputs.size()) all.push_back(input(all.size()));
  return all;
}

std::vector<Element> Call::elements(size_t index) {
  auto known = builder_.constant_elements(input(index));
  if (!known) {
    fail(Fault::Unsupported,
         "input {} sets a shape but is computed from data, which is not supported: export it as a "
         "constant, or as a function of the inputs' shapes",
         index);
  }
  return *std::move(known);
}

Syms Call::sizes(size_t index) {
  check(!is_float(input(index)->type), "input {} must hold integers", index);
  return transformed(elements(index), [](const Element& e) { return std::get<Sym>(e); });
}

Sym Call::size(size_t index) {
  const Syms all = sizes(index);
  check(all.size() == 1, "input {} must be one number", index);
  graph().require(non_negative(all[0]), "a size is {}", all);
  return all[0];
}

Ints Call::integers(size_t index) {
  return transformed(sizes(index), [&](const Sym& value) {
    if (!value.is_constant()) fail(Fault::Unsupported, "input {} must be a constant", index);
    return value.constant();
  });
}

Reals Call::reals(size_t index) {
  check(is_float(input(index)->type), "input {} must hold real numbers", index);
  return transformed(elements(index), [](const Element& e) { return std::get<double>(e); });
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

std::optional<Ints> Call::moved_list(const std::string& name, int64_t since, size_t index) {
  if (opset() < since) return has(name) ? std::optional(attribute<Ints>(name)) : std::nullopt;
  return optional_input(index) ? std::optional(integers(index)) : std::nullopt;
}

Value Call::constant(const Tensor& tensor) { return builder_.add_constant(name_, tensor); }

Values Call::finish(Values outputs) const {
  for (const auto& [name, value] : layer_.attributes) {
    if (!read_.contains(name)) {
      fail(Fault::Unsupported, "the attribute '{}' is not supported at opset {}", name, opset());
    }
  }
  for (size_t i = inputs_read_; i < layer_.inputs.size(); ++i) {
    if (layer_.inputs[i])
      fail(Fault::Unsupported, "input {} is not supported at opset {}", i, opset());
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

Value per_channel(Value values, Value x) {
  check(x->rank() >= 2, "{} has no channel dimension", x);
  return reshape(values, concatenated({x->dim(1)}, Shape(x->rank() - 2, 1)));
}

}  // namespace ingot::aot
