#include "aot/plugin.h"

#include <utility>

#include "aot/call.h"
#include "aot/plugin_words.h"

namespace ingot::aot {
namespace {

/// Works through a plugin's pragmas for one layer.
class Signature {
 public:
  explicit Signature(Call& call) : call_(call) {}

  void read(PluginWords words) {
    if (words.take("input")) {
      read_input(words);
    } else if (words.take("output")) {
      read_output(words);
    } else if (words.take("attribute")) {
      read_attribute(words);
    } else if (words.take("require")) {
      read_requirement(words);
    } else {
      check(words.take("threads"), "expected input, output, attribute, require or threads");
      threads_ = words.formula(integers_);
    }
    words.expect_end();
  }

  Values lower(const std::string& name, const std::string& body) && {
    check(!inputs_.empty() && !shapes_.empty(), "its plugin needs an input and an output");
    Custom op{name, body, {}, max(threads_.value_or(product(shapes_[0])), 0), {}, {}, {}, {}};
    Sym count;
    for (const Shape& shape : shapes_) {
      op.ranks.push_back(std::ssize(shape));
      op.dimensions = concatenated(std::move(op.dimensions), shape);
      count = count + product(shape);
    }
    Names variables = concatenated(input_names_, output_names_);
    for (const auto& [variable, value] : integers_) {
      variables.push_back(variable);
      op.integers.push_back(value);
    }
    op.variables = join(concatenated(variables, real_names_), ",");
    op.reals = reals_;

    const Value all = call_.graph().add({std::move(op), type_, {count}, inputs_});
    Sym start;
    return transformed(shapes_, [&](const Shape& shape) {
      const Sym size = product(shape);
      return reshape(slice(all, 0, std::exchange(start, start + size), size), shape);
    });
  }

 private:
  std::string declare(std::string name) {
    check(taken_.insert(name).second, "the name '{}' is taken", name);
    return name;
  }

  /// Nothing if the next word is not a type.
  static std::optional<DType> take_type(PluginWords& words) {
    using enum DType;
    for (const DType type : {Float16, BFloat16, Float32, Float64, Bool, Int8, Int16, Int32, Int64,
                             UInt8, UInt16, UInt32, UInt64}) {
      if (words.take(to_string(type))) return type;
    }
    return std::nullopt;
  }

  void match(const std::string& name, const Sym& size) {
    if (!integers_.contains(name)) integers_[declare(name)] = size;
    call_.graph().require(equal(integers_[name], size), name + " cannot be both {} and {}",
                          {integers_[name], size});
  }

  /// [type] name '[' (name | name... | number), ... ']'
  void read_input(PluginWords& words) {
    const Value x = inputs_.emplace_back(call_.input(inputs_.size()));
    const DType type = take_type(words).value_or(x->type);
    const std::string name = input_names_.emplace_back(declare(words.name()));
    check(x->type == type, "'{}' must be {}", name, type);
    std::vector<std::pair<std::string, bool>> axes;
    words.for_each_item([&] {
      const std::string word = words.word();
      axes.emplace_back(word, words.take("..."));
    });
    const int64_t runs = std::ranges::count(axes, true, &std::pair<std::string, bool>::second);
    const int64_t spare = x->rank() - (std::ssize(axes) - runs);
    check(runs <= 1, "only one name in a shape can have ...");
    check(runs == 1 ? spare >= 0 : spare == 0, "'{}' cannot have {} dimensions", name, x->rank());
    int64_t axis = 0;
    for (const auto& [word, is_run] : axes) {
      const Shape sizes = part(x->shape, axis, axis + (is_run ? spare : 1));
      axis += std::ssize(sizes);
      if (is_run) runs_.try_emplace(word, sizes);
      if (const std::optional<int64_t> fixed = PluginWords::number_in(word)) {
        call_.graph().require(
            equal(product(sizes), *fixed),
            fmt::format("{} has a dimension of {{}}, which must be {}", name, word),
            {product(sizes)});
      } else {
        match(word, product(sizes));
      }
    }
  }

  /// [type] name '[' (formula | name...), ... ']'
  void read_output(PluginWords& words) {
    check(!inputs_.empty(), "the inputs come before the outputs");
    const DType type = take_type(words).value_or(inputs_[0]->type);
    check(shapes_.empty() || type == type_, "all outputs must have one type");
    type_ = type;
    output_names_.push_back(declare(words.name()));
    Shape& shape = shapes_.emplace_back();
    words.for_each_item([&] {
      for (const auto& [name, sizes] : runs_) {
        if (!words.take(name + "...")) continue;
        shape = concatenated(std::move(shape), sizes);
        return;
      }
      const Sym size = words.formula(integers_);
      call_.graph().require(non_negative(size), "an output would have a dimension of {}", {size});
      shape.push_back(max(size, 0));
    });
  }

  /// (int | float) name ['=' number]
  void read_attribute(PluginWords& words) {
    const bool is_real = words.take("float");
    if (!is_real) words.expect("int");
    const std::string name = declare(words.name());
    const bool has_default = words.take("=");
    if (is_real) {
      real_names_.push_back(name);
      reals_.push_back(has_default ? call_.real(name, words.real())
                                   : call_.attribute<double>(name));
    } else {
      const int64_t value = has_default ? call_.integer(name, words.formula({}).constant())
                                        : call_.attribute<int64_t>(name);
      integers_[name] = value;
    }
  }

  /// formula ('==' | '<=') formula
  void read_requirement(PluginWords& words) {
    const std::string rule = words.rest();
    const Sym left = words.formula(integers_);
    const bool is_bound = words.take("<=");
    if (!is_bound) words.expect("==");
    const Sym right = words.formula(integers_);
    call_.graph().require(is_bound ? non_negative(right - left) : equal(left, right),
                          "it requires " + rule + ", and these are {} and {}", {left, right});
  }

  Call& call_;
  std::set<std::string> taken_{"i"};
  Values inputs_;
  Names input_names_;
  DType type_ = DType::Float32;
  std::vector<Shape> shapes_;
  Names output_names_;
  std::map<std::string, Sym> integers_;
  std::map<std::string, Shape> runs_;
  Reals reals_;
  Names real_names_;
  std::optional<Sym> threads_;
};

}  // namespace

Plugin::Plugin(const std::string& source) {
  int64_t number = 0;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const size_t start = source.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  for (const std::string& line : split(std::string_view(source).substr(start), '\n')) {
    ++number;
    PluginWords words(line);
    if (!words.take("#") || !words.take("pragma") || !words.take("ingot")) {
      body_ += line;
    } else if (words.take("operator")) {
      check(name_.empty(), "line {} of the plugin '{}' names a second operator", number, name_);
      name_ = words.rest();
    } else {
      pragmas_.emplace_back(number, words.rest());
    }
    body_ += '\n';
  }
  const auto is_plain = [](char letter) { return PluginWords::is_letter(letter) || letter == '.'; };
  check(!name_.empty() && std::ranges::all_of(name_, is_plain),
        "a plugin is UTF-8 text, and must name its operator, as in: #pragma ingot operator "
        "com.example.Blur");
}

Values Plugin::lower(Call& call) const {
  Signature signature(call);
  for (const auto& [number, pragma] : pragmas_) {
    try {
      signature.read(PluginWords(pragma));
    } catch (const Error& error) {
      fail(error.fault(), "at line {} of its plugin, `{}`: {}", number, pragma, error.what());
    }
  }
  return std::move(signature).lower(name_, body_);
}

}  // namespace ingot::aot
