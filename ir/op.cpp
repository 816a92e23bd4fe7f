#include "ir/op.h"

#include "support/error.h"

namespace ingot::ir {
namespace {

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

template <class T>
Element to_element(const T& value) {
  if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
    return Sym(static_cast<int64_t>(value));
  } else {
    return value;
  }
}

template <class T>
T from_element(const Element& element) {
  if constexpr (std::is_same_v<T, Element>) {
    return element;
  } else if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
    const auto value = from_element<Sym>(element);
    const auto result = static_cast<T>(value.constant());
    check(value == static_cast<int64_t>(result), "an attribute is out of range");
    return result;
  } else {
    check(std::holds_alternative<T>(element), "an attribute has the wrong type");
    return std::get<T>(element);
  }
}

template <class T>
Field to_field(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return {{}, value};
  } else if constexpr (kIsList<T>) {
    return {transformed(value, to_element<typename T::value_type>), {}};
  } else {
    return {{to_element(value)}, {}};
  }
}

template <class T>
void from_field(const Field& field, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = field.text;
  } else if constexpr (kIsList<T>) {
    value = transformed(field.elements, from_element<typename T::value_type>);
  } else {
    check(field.elements.size() == 1, "an attribute has {} values", field.elements.size());
    value = from_element<T>(field.elements[0]);
  }
}

template <size_t... I>
Op default_op(std::string_view name, std::index_sequence<I...> /*alternatives*/) {
  for (const Op& op : {Op(std::in_place_index<I>)...}) {
    if (name_of(op) == name) return op;
  }
  fail(Fault::Unsupported, "the operation '{}' is unknown to this version: update Ingot", name);
}

}  // namespace

std::vector<Shape> Custom::output_shapes() const {
  std::vector<Shape> shapes;
  int64_t start = 0;
  for (const int64_t rank : ranks) {
    check(rank >= 0 && rank <= std::ssize(dimensions) - start,
          "a plugin's outputs lack dimensions");
    shapes.push_back(part(dimensions, start, start + rank));
    start += rank;
  }
  return shapes;
}

std::string_view name_of(const Op& op) {
  return std::visit([]<class T>(const T&) { return T::kName; }, op);
}

std::vector<Field> fields_of(Op op) {
  const auto convert_all = [](auto&... values) { return std::vector<Field>{to_field(values)...}; };
  return std::visit([&](auto& known) { return std::apply(convert_all, known.fields()); }, op);
}

Op make_op(std::string_view name, const std::vector<Field>& fields) {
  Op op = default_op(name, std::make_index_sequence<std::variant_size_v<Op>>());
  // Fields that an older engine lacks keep their defaults.
  const auto assign_all = [&](auto&... values) {
    if (fields.size() > sizeof...(values)) {
      fail(Fault::Unsupported, "'{}' has attributes unknown to this version: update Ingot", name);
    }
    [[maybe_unused]] auto next = fields.begin();
    ((next != fields.end() ? from_field(*next++, values) : void()), ...);
  };
  std::visit([&](auto& known) { std::apply(assign_all, known.fields()); }, op);
  return op;
}

}  // namespace ingot::ir
