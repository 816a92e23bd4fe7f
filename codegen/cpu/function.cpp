#include "codegen/cpu/function.h"

#include <bit>

namespace ingot::codegen::cpu {
namespace {

Value repeated(const std::string& constant, std::string element, int width) {
  const std::string name = width == 1 ? constant : fmt::format("splat ({} {})", element, constant);
  return {name, std::move(element), width};
}

}  // namespace

std::string Value::type() const {
  return width == 1 ? element : fmt::format("<{} x {}>", width, element);
}

std::string to_string(const Value& value) { return value.type() + " " + value.name; }

Value integer(int64_t value, std::string element, int width) {
  return repeated(std::to_string(value), std::move(element), width);
}

Value literal(const ir::Scalar& value, DType type, int width) {
  const ir::Scalar exact = convert(value, arithmetic_type(type));
  if (!is_float(type)) return integer(std::get<int64_t>(exact), register_type(type), width);
  return repeated(fmt::format("0x{:016X}", std::bit_cast<uint64_t>(as_double(exact))),
                  register_type(type), width);
}

std::string register_type(DType type) {
  if (is_float(type)) return type == DType::Float64 ? "double" : "float";
  return fmt::format("i{}", type == DType::Bool ? 1 : 8 * size_of(type));
}

Value Function::splat(const Value& x, int width) {
  if (x.width >= width) return x;
  const Value like{"poison", x.element, width};
  const Value first = emit(x.element, width, "insertelement {}, {}, i64 0", like, x);
  return emit(x.element, width, "shufflevector {}, {}, <{} x i32> zeroinitializer", first, like,
              width);
}

Value Function::binary(std::string_view operation, const Value& a, const Value& b) {
  const Value left = splat(a, b.width);
  return emit(a.element, left.width, "{} {}, {}", operation, left, splat(b, a.width).name);
}

Value Function::compare(std::string_view operation, const Value& a, const Value& b) {
  Value result = binary(operation, a, b);
  result.element = "i1";
  return result;
}

Value Function::select(const Value& condition, const Value& a, const Value& b) {
  const int width = std::max({condition.width, a.width, b.width});
  const Value left = splat(a, width);
  return emit(a.element, width, "select {}, {}, {}", condition, left, splat(b, width));
}

Value Function::intrinsic(std::string_view name, std::vector<Value> operands) {
  const int width = std::ranges::max(operands, {}, &Value::width).width;
  for (Value& operand : operands) operand = splat(operand, width);
  return call(fmt::format("llvm.{}.{}", name, mangled(operands[0])), operands[0], operands);
}

Value Function::convert(std::string_view operation, const Value& x, std::string element) {
  const Value like{"", std::move(element), x.width};
  return emit(like.element, x.width, "{} {} to {}", operation, x, like.type());
}

Value Function::call(const std::string& name, const Value& like,
                     const std::vector<Value>& operands) {
  const auto types = transformed(operands, [](const Value& x) { return x.type(); });
  declarations_.insert(fmt::format("declare {} @{}({})\n", like.type(), name, join(types)));
  const std::string instruction = fmt::format("call {} @{}({})", like.type(), name, join(operands));
  if (like.element != "void") return emit(like.element, like.width, "{}", instruction);
  statement("{}", instruction);
  return like;
}

std::string Function::mangled(const Value& like) {
  const std::map<std::string, std::string> floats{
      {"half", "f16"}, {"float", "f32"}, {"double", "f64"}};
  const std::string element =
      floats.contains(like.element) ? floats.at(like.element) : like.element;
  return like.width == 1 ? element : fmt::format("v{}{}", like.width, element);
}

Value Function::allocate(const Value& like, int64_t count) {
  Value pointer{fmt::format("%t{}", names_++), "ptr"};
  allocations_ += fmt::format("  {} = alloca [{} x {}]\n", pointer.name, count, like.type());
  return pointer;
}

Value Function::load(const Value& pointer, const Value& like) {
  return emit(like.element, like.width, "load {}, {}, align 1", like.type(), pointer);
}

void Function::store(const Value& pointer, const Value& value) {
  statement("store {}, {}, align 1", value, pointer);
}

Value Function::zeros(int64_t bytes) {
  zero_bytes_ = std::max(zero_bytes_, bytes);
  return {"@zeros", "ptr"};
}

void Function::loop(const std::string& name, const Value& begin, const Value& end,
                    const std::function<void()>& body) {
  const std::string label = fmt::format("{}.{}", name, names_++);
  const Value counter = allocate(begin);
  store(counter, begin);
  body_ += fmt::format("  br label %{0}.test\n{0}.test:\n", label);
  const Value index = variables_[name] = load(counter, begin);
  const Value more = compare("icmp slt", index, end);
  body_ += fmt::format("  br {1}, label %{0}.body, label %{0}.end\n{0}.body:\n", label, more);
  body();
  store(counter, binary("add nsw", index, integer(1)));
  body_ += fmt::format("  br label %{0}.test\n{0}.end:\n", label);
}

void Function::loop_over_tasks(const std::function<void()>& body) {
  loop("task", first_task(), {"%end", "i64"}, body);
}

Value Function::size(const Sym& value) {
  if (value.is_constant()) return integer(value.constant());
  if (!contains(scalars_, value)) scalars_.push_back(value);
  return {fmt::format("%s{}", std::ranges::find(scalars_, value) - scalars_.begin()), "i64"};
}

Program Function::finish(std::string tactic, Sym tasks) const {
  std::string arguments;
  size_t position = 0;
  const auto take = [&](const std::string& name, std::string_view type) {
    arguments += fmt::format(
        "  {0}.at = getelementptr i64, ptr %arguments, i64 {1}\n  {0} = load {2}, ptr {0}.at\n",
        name, position++, type);
  };
  for (size_t i = 0; i < kernel_.buffers.size(); ++i) take(fmt::format("%b{}", i), "ptr");
  for (const char* name : {"%fault", "%workspace", "%counters"}) take(name, "ptr");
  for (size_t i = 0; i < scalars_.size(); ++i) take(fmt::format("%s{}", i), "i64");

  const std::string entry = "ingot_" + family_of(kernel_);
  const std::string zeros =
      zero_bytes_ == 0
          ? ""
          : fmt::format("@zeros = internal constant [{} x i8] zeroinitializer\n", zero_bytes_);
  return {.source = fmt::format(
              "{}{}\ndefine void @{}(ptr %arguments, i64 %first, i64 %end) nounwind {{\n"
              "{}{}{}  ret void\n}}\n",
              zeros, join(declarations_, ""), entry, arguments, allocations_, body_),
          .entry = entry,
          .tactic = std::move(tactic),
          .scalars = scalars_,
          .blocks = std::move(tasks)};
}

}  // namespace ingot::codegen::cpu
