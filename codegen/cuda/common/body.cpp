#include "codegen/cuda/common/body.h"

#include "support/error.h"

namespace ingot::codegen::cuda {
namespace {

using Kind = ir::Atom::Kind;
using Pattern = Lanes::Pattern;

std::string formula(const Expr& expr, const std::vector<std::string>& operands) {
  const Opcode opcode = expr->as<Apply>()->opcode;
  const DType type = expr->type;
  using enum Opcode;
  const auto infix = [&](const char* sign) {
    return fmt::format("{} {} {}", operands[0], sign, operands[1]);
  };
  switch (opcode) {
    case Copy: return operands[0];
    case Cast: return fmt::format("op::cast<{}>({})", memory_type(type), operands[0]);
    case Bitcast:
      return fmt::format("op::bitcast<{}, {}>({})", memory_type(type),
                         memory_type(expr->operands[0]->type), operands[0]);
    case Equal: return infix("==");
    case Less: return infix("<");
    case LessEqual: return infix("<=");
    case Not: return "!" + operands[0];
    case And: return infix("&&");
    case Or: return infix("||");
    case Xor: return infix("!=");
    case Select: return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
    default: break;
  }
  if (is_float(type) && opcode == Add) return infix("+");
  if (is_float(type) && opcode == Sub) return infix("-");
  if (is_float(type) && opcode == Mul) return infix("*");
  const bool is_fast =
      (is_16_bit_float(type) && contains(std::array{Div, Exp, Erf, Sigmoid, Tanh}, opcode)) ||
      (type == DType::Float16 && opcode == Sin);
  return fmt::format("{}::{}({})", is_fast ? "fast" : "op", opcode, join(operands));
}

/// Of a sum or a product, a load comes last, whichever way round the model has it.
Exprs operands_of(const Expr& expr) {
  Exprs operands = expr->operands;
  const auto* apply = expr->as<Apply>();
  if (apply != nullptr && (apply->opcode == Opcode::Add || apply->opcode == Opcode::Mul))
    std::ranges::stable_partition(operands, [](const Expr& x) { return !x->as<Address>(); });
  return operands;
}

/// Whether they say that some index is from 0 up to a size, which takes one comparison.
bool bound_one_index(const ir::Atom& a, const ir::Atom& b) {
  if (a.kind != Kind::NonNegative || b.kind != Kind::NonNegative) return false;
  const Sym last = a.operands[0] + b.operands[0];
  return depends_on_sizes_alone(last) && is_non_negative(last);
}

/// A product of indices, and what it is multiplied by, which depends on sizes alone.
struct ScaledIndices {
  std::vector<ir::AtomPtr> factors;
  Sym scale;
};

/// Gathers the terms that have the same indices, so that the host adds up their scales. The
/// largest comes first, so that kernels that differ in their sizes alone read alike. The one
/// without indices comes last.
std::vector<ScaledIndices> by_indices(const Sym& sym) {
  std::vector<ScaledIndices> terms;
  Sym fixed = sym.constant();
  for (const ir::Term& term : sym.terms()) {
    ScaledIndices own{{}, term.coefficient};
    for (const ir::AtomPtr& factor : term.factors) {
      if (depends_on_sizes_alone(Sym::of(factor))) {
        own.scale = own.scale * Sym::of(factor);
      } else {
        own.factors.push_back(factor);
      }
    }
    const auto like = std::ranges::find_if(terms, [&](const ScaledIndices& other) {
      return std::ranges::equal(other.factors, own.factors, {}, &ir::Atom::digest,
                                &ir::Atom::digest);
    });
    if (own.factors.empty()) {
      fixed = fixed + own.scale;
    } else if (like != terms.end()) {
      like->scale = like->scale + own.scale;
    } else {
      terms.push_back(std::move(own));
    }
  }
  std::ranges::stable_sort(terms, std::greater(), [](const ScaledIndices& term) {
    return std::tuple(!term.scale.is_constant(), std::abs(estimate(term.scale, kTypicalSize)),
                      Sym::of(term.factors.front()).range().high);
  });
  if (fixed != 0) terms.push_back({{}, fixed});
  return terms;
}

}  // namespace

void Body::bind(const Expr& expr, std::string name, bool varies) {
  known_[expr->digest] = {std::move(name), varies};
}

Body::Value Body::define(std::string_view type, char prefix, const std::string& formula,
                         bool varies) {
  const std::string name = prefix + std::to_string(names_++);
  (varies ? each_ : shared_).push_back(fmt::format("const {} {} = {};", type, name, formula));
  return {name, varies};
}

Body::Value Body::compute(const Expr& expr) {
  if (const auto found = known_.find(expr->digest); found != known_.end()) return found->second;
  const auto operands = transformed(operands_of(expr), [&](const Expr& x) { return compute(x); });
  const auto apply = [&](const Apply&) {
    const auto names = transformed(operands, [](const Value& x) { return x.name; });
    return define(register_type(expr->type), 'v', formula(expr, names),
                  std::ranges::any_of(operands, &Value::varies));
  };
  return known_[expr->digest] = std::visit(
             Match{[&](const Constant& e) { return Value{literal(e.value, expr->type)}; },
                   [&](const Index& e) { return compute_index(e, expr->type); },
                   [&](const Address& e) { return compute_load(e); }, apply,
                   [&](const Position& e) { return compute_position(e, operands[0]); },
                   [&](const Kept&) { return operands[0]; },
                   [](const auto&) -> Value { bug("a sum is used before it is made"); }},
             expr->kind);
}

Body::Value Body::compute_index(const Index& e, DType type) {
  const Sym sym = lanes_(e.value);
  if (depends_on_sizes_alone(sym)) {
    return {fmt::format("{}({})", register_type(type), source_.wide_size(sym))};
  }
  return define(register_type(type), 'v', type == DType::Bool ? condition(sym) : index(sym),
                lanes_.varies(sym));
}

Body::Value Body::compute_position(const Position& position, const Value& operand) {
  const Sym guard = lanes_.guard(position.guard);
  const bool varies = operand.varies || lanes_.varies(guard);
  if (varies) lanes_.set_varying(position.name);
  const std::string statement =
      fmt::format("const Index {} = checked_position({}, {}, {}, fault, {});", position.name,
                  operand.name, source_.size(position.extent), condition(guard), position.fault);
  (varies ? each_ : shared_).push_back(statement);
  return {position.name, varies};
}

Body::Value Body::compute_load(const Address& address) {
  const auto load_vector = [&](int64_t count, const Lanes::Access& part) {
    const Parameter& buffer = source_.kernel().buffers[address.buffer];
    const bool streams =
        streams_constants_ && buffer.is_constant && count * size_of(buffer.type) == kVectorBytes;
    return fmt::format("{}_vector<{}>({}{})", streams ? "stream" : "load", count,
                       pointer(address.buffer, part.offset), guard_argument(part.guard));
  };
  if (const std::vector<Lanes::Access> parts = lanes_.vectors(address); !parts.empty()) {
    const auto loads = transformed(parts, [&](const Lanes::Access& part) {
      return load_vector(lanes_.width() / std::ssize(parts), part);
    });
    const std::string all = parts.size() == 1 ? loads[0] : fmt::format("joined({})", join(loads));
    return {define("auto", 'v', all, false).name + "[lane]", true};
  }
  if (const auto repeats = defers_arithmetic_ ? lanes_.repeats(address) : std::nullopt) {
    const Value all =
        define("auto", 'v', load_vector(lanes_.width() / repeats->times, repeats->vector), false);
    return {fmt::format("{}[lane / {}]", all.name, repeats->times), true};
  }
  const Lanes::Access access = lanes_.access(address);
  if (access.pattern == Pattern::Uniform && defers_arithmetic_)
    return {define("auto", 'v', load_vector(1, access), false).name + "[0]", true};
  const std::string load = fmt::format(
      "load({}{})", pointer(address.buffer, lanes_(address.offset)), guard_argument(access.guard));
  return define(register_type(source_.kernel().buffers[address.buffer].type), 'v', load,
                access.pattern != Pattern::Uniform);
}

std::string Body::collect(std::string_view type, std::string_view prefix, const std::string& each) {
  std::string name = fmt::format("{}{}", prefix, names_++);
  outputs_.push_back(fmt::format("Vector<{}, {}> {};", type, lanes_.width(), name));
  each_.push_back(fmt::format("{}.at[lane] = {};", name, each));
  return name;
}

// Stores follow the loop over the lanes. Within it, each lane's loads would wait for the store of
// the lane before.
void Body::store(const Store& store, const Sym& also) {
  for (const Expr& position : store.positions) compute(position);
  const Sym guard = lanes_.guard(store.address.guard) * also;
  if (guard == 0) return;
  const int buffer = store.address.buffer;
  const std::string value = compute(store.value).name;
  const DType type = source_.kernel().buffers[buffer].type;
  if (store.overflow != 0) check_range(store.value, type, store.overflow, guard);
  if (lanes_.width() == 1) {
    stores_.push_back(fmt::format("store({}, {}{});", pointer(buffer, lanes_(store.address.offset)),
                                  value, guard_argument(guard)));
    return;
  }
  const std::string out = collect(register_type(type), "out", value);
  const std::vector<Lanes::Access> parts = lanes_.vectors(store.address);
  const Lanes::Access whole = lanes_.access(store.address);
  if (parts.size() != 1 && whole.pattern == Pattern::Contiguous &&
      whole.offset.divisor() % lanes_.width() == 0) {
    stores_.push_back(fmt::format("store_lanes({}, {}, {});", pointer(buffer, whole.offset), out,
                                  collect("bool", "guards", condition(guard))));
    return;
  }
  if (parts.empty()) {
    const std::string offsets = collect("Index", "offsets", index(lanes_(store.address.offset)));
    const std::string guards = collect("bool", "guards", condition(guard));
    stores_.push_back(fmt::format("scatter(b{}, {}, {}, {});", buffer, offsets, out, guards));
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].guard == 0) continue;
    const size_t count = lanes_.width() / parts.size();
    const std::string lanes =
        parts.size() == 1 ? out : fmt::format("lanes_of<{}, {}>({})", i * count, count, out);
    stores_.push_back(fmt::format("store_vector({}, {}{});", pointer(buffer, parts[i].offset),
                                  lanes, guard_argument(parts[i].guard * also)));
  }
}

void Body::store_totals(const Store& store, int64_t columns, const Sym& also) {
  const std::string terms = collect("float", "terms", value(store.value->operands[0]));
  const std::string offsets = collect("Index", "offsets", index(lanes_(store.address.offset)));
  const std::string guards =
      collect("bool", "guards", condition(lanes_.guard(store.address.guard) * also));
  stores_.push_back(fmt::format("store_totals<{}>(b{}, {}, {}, {});", columns, store.address.buffer,
                                offsets, terms, guards));
}

void Body::check_range(const Expr& expr, DType type, FaultNumber fault, const Sym& guard) {
  const std::string flag = fmt::format("overflows{}", names_++);
  const std::string test =
      fmt::format("is_finite_from({}, {})", literal(overflow_threshold(type), type), value(expr));
  outputs_.push_back(fmt::format("bool {} = false;", flag));
  const bool guards_lanes = lanes_.varies(guard);
  each_.push_back(
      fmt::format("{} |= {}{};", flag, guards_lanes ? condition(guard) + " && " : "", test));
  stores_.push_back(fmt::format("if ({}{}) write(fault, {}U);", flag,
                                guards_lanes || guard == 1 ? "" : " && " + condition(guard),
                                fault));
}

void Body::prefetch(const Address& address) {
  const auto [pattern, offset, guard] = lanes_.access(address);
  if (pattern == Pattern::Scattered || lanes_.varies(guard)) return;
  const std::string call = fmt::format("prefetch({});", pointer(address.buffer, offset));
  shared_.push_back(guard == 1 ? call : fmt::format("if ({}) {}", condition(guard), call));
}

std::string Body::piece(const Address& address) {
  const auto [pattern, offset, guard] = lanes_.access(address);
  if ((pattern != Pattern::Contiguous && lanes_.width() > 1) || lanes_.varies(guard) ||
      offset.divisor() % lanes_.width() != 0) {
    bug("the operand at {} does not lie in whole pieces", offset);
  }
  const std::string start = pointer(address.buffer, offset);
  const std::vector<std::string> tests = tests_of(guard);
  return fmt::format("Piece{{{}, {}}}", start,
                     tests.size() == 1 ? tests[0] : fmt::format("all_of({})", join(tests)));
}

std::string Body::pointer(int buffer, const Sym& offset) {
  // Layers whose products were merged each read a slice of their own, and are otherwise alike.
  constexpr int64_t kFarSlice = 256;
  const int64_t start =
      slices_.try_emplace(buffer, offset.constant() >= kFarSlice ? offset.constant() : 0)
          .first->second;
  const Sym within = offset - start;
  std::string text = fmt::format("b{}", buffer);
  if (within != 0)
    text +=
        fmt::format(fmt::runtime(within.as_atom() != nullptr ? " + {}" : " + ({})"), index(within));
  return start == 0 ? text : fmt::format("{} + {}", text, source_.parameter(start));
}

std::string Body::guard_argument(const Sym& guard) {
  return guard == 1 ? "" : ", " + condition(guard);
}

std::string Body::index(const Sym& sym) {
  if (depends_on_sizes_alone(sym)) return source_.size(sym);
  std::string result;
  for (const auto& [factors, scale] : by_indices(sym)) {
    const bool subtracts = scale.is_constant() && scale.constant() < 0;
    const Sym magnitude = subtracts ? -scale : scale;
    auto names = transformed(factors, [&](const ir::AtomPtr& factor) { return atom(*factor); });
    if (magnitude != 1 || names.empty()) names.push_back(source_.stride(magnitude));
    const char* sign = subtracts ? " - " : " + ";
    result += (result.empty() ? (subtracts ? "-" : "") : sign) + join(names, " * ");
  }
  return result;
}

std::string Body::atom(const ir::Atom& atom) {
  if (atom.is_variable()) return atom.name;
  if (const auto found = known_.find(atom.digest); found != known_.end()) return found->second.name;
  const Syms& operands = atom.operands;
  if (atom.kind == Kind::NonNegative) return fmt::format("({} >= 0)", index(operands[0]));
  // A divisor is zero only in an empty tensor, whose elements no guard lets through.
  const bool divides = atom.kind == Kind::Div || atom.kind == Kind::Mod;
  const bool is_plain = divides && is_non_negative(operands[0]) && is_non_negative(operands[1]) &&
                        depends_on_sizes_alone(operands[1]);
  const char* function = atom.kind == Kind::Min ? "least" : "most";
  if (atom.kind == Kind::Div) function = is_plain ? "quotient" : "floor_div";
  if (atom.kind == Kind::Mod) function = is_plain ? "modulo" : "floor_mod";
  std::string formula = index(operands[0]);
  for (size_t i = 1; i < operands.size(); ++i) {
    const std::string next = is_plain ? source_.divisor(max(operands[i], 1)) : index(operands[i]);
    if (i > 1) formula = fmt::format("op::unfused({})", formula);
    formula = fmt::format("{}({}, {})", function, formula, next);
  }
  const bool varies = std::ranges::any_of(operands, [&](const Sym& x) { return lanes_.varies(x); });
  return (known_[atom.digest] = define("Index", 'i', formula, varies)).name;
}

std::string Body::condition(const Sym& sym) { return join(tests_of(sym), " && "); }

std::vector<std::string> Body::tests_of(const Sym& sym) {
  if (sym.is_constant()) return {sym == 0 ? "false" : "true"};
  if (sym.terms().size() != 1 || sym.constant() != 0) return {fmt::format("{} != 0", index(sym))};
  std::vector<std::string> tests;
  for (std::vector<ir::AtomPtr> left = sym.terms()[0].factors; !left.empty();) {
    const ir::AtomPtr first = left.front();
    left.erase(left.begin());
    const auto other_end = std::ranges::find_if(
        left, [&](const ir::AtomPtr& x) { return bound_one_index(*first, *x); });
    if (other_end == left.end()) {
      tests.push_back(index(Sym::of(first)));
      continue;
    }
    const Sym last = first->operands[0] + (*other_end)->operands[0];
    const bool falls = estimate(by_indices(first->operands[0]).front().scale, kTypicalSize) < 0;
    const std::string place = index((falls ? *other_end : first)->operands[0]);
    tests.push_back(fmt::format("is_up_to<Index>({}, {})", place, index(last)));
    left.erase(other_end);
  }
  std::ranges::sort(tests);
  return tests;
}

void Body::print_shared() {
  for (const std::string& statement : shared_) source_.line("{}", statement);
}

void Body::print_rest() {
  for (const std::string& statement : outputs_) source_.line("{}", statement);
  const bool loops = lanes_.width() > 1 && !each_.empty();
  if (loops) {
    source_.line("#pragma unroll");
    source_.open("for (int lane = 0; lane < {}; ++lane)", lanes_.width());
  }
  for (const std::string& statement : each_) source_.line("{}", statement);
  if (loops) source_.close();
  for (const std::string& statement : stores_) source_.line("{}", statement);
}

}  // namespace ingot::codegen::cuda
