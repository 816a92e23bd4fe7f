// The text of one LLVM function: void entry(int64_t* arguments, int64_t first, int64_t end).
#pragma once

#include <set>

#include "codegen/program.h"
#include "support/text.h"

namespace ingot::codegen::cpu {

/// A scalar if the width is 1, and else a vector.
struct Value {
  std::string name;
  std::string element;  ///< An LLVM type.
  int width = 1;

  [[nodiscard]] std::string type() const;
};

/// With its type, as an operand is written.
std::string to_string(const Value& value);

Value integer(int64_t value, std::string element = "i64", int width = 1);
Value literal(const ir::Scalar& value, DType type, int width = 1);

/// The LLVM type of an element in a register.
std::string register_type(DType type);

class Function {
 public:
  explicit Function(const Kernel& kernel) : kernel_(kernel) {}

  /// Adds an instruction that makes a value of this element type and width.
  template <class... Arguments>
  Value emit(std::string element, int width, fmt::format_string<const Arguments&...> pattern,
             const Arguments&... arguments) {
    Value result{fmt::format("%t{}", names_++), std::move(element), width};
    body_ += fmt::format("  {} = {}\n", result.name, fmt::format(pattern, arguments...));
    return result;
  }
  template <class... Arguments>
  void statement(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    body_ += fmt::format("  {}\n", fmt::format(pattern, arguments...));
  }

  // These repeat a scalar operand to meet a vector.
  Value splat(const Value& x, int width);
  Value binary(std::string_view operation, const Value& a, const Value& b);
  Value compare(std::string_view operation, const Value& a, const Value& b);
  Value select(const Value& condition, const Value& a, const Value& b);
  /// An intrinsic whose operands and result have one type.
  Value intrinsic(std::string_view name, std::vector<Value> operands);

  Value convert(std::string_view operation, const Value& x, std::string element);
  /// `like` gives the result's type; "void" has none.
  Value call(const std::string& name, const Value& like, const std::vector<Value>& operands);
  /// The suffix that names an intrinsic's version for this type, such as v8f32.
  static std::string mangled(const Value& like);

  /// Room on the stack for `count` values like this one.
  Value allocate(const Value& like, int64_t count = 1);
  Value load(const Value& pointer, const Value& like);
  void store(const Value& pointer, const Value& value);
  /// The address of as many zeros as were ever asked for.
  Value zeros(int64_t bytes);

  /// Runs `body` with the index variable `name` going from `begin` up to `end`.
  void loop(const std::string& name, const Value& begin, const Value& end,
            const std::function<void()>& body);
  /// The same, for `task` over the range that the caller gives.
  void loop_over_tasks(const std::function<void()>& body);
  void set_variable(const std::string& name, const Value& value) { variables_[name] = value; }
  [[nodiscard]] const Value& variable(const std::string& name) const { return variables_.at(name); }

  static Value buffer(int index) { return {fmt::format("%b{}", index), "ptr"}; }
  static Value fault() { return {"%fault", "ptr"}; }
  static Value workspace() { return {"%workspace", "ptr"}; }
  static Value first_task() { return {"%first", "i64"}; }
  /// A number, or an argument that the host works out.
  Value size(const Sym& value);

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  [[nodiscard]] Program finish(std::string tactic, Sym tasks) const;

 private:
  const Kernel& kernel_;
  std::string allocations_;
  std::string body_;
  std::set<std::string> declarations_;
  std::map<std::string, Value> variables_;
  Syms scalars_;
  int64_t zero_bytes_ = 0;
  int names_ = 0;
};

}  // namespace ingot::codegen::cpu
