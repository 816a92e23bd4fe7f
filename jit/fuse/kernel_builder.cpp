#include "jit/fuse/kernel_builder.h"

#include <ranges>

#include "codegen/program.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

using codegen::Expr;
using codegen::Exprs;
using codegen::Loop;
using codegen::LoopNest;
using codegen::Loops;

/// As the channels do that several filters each read.
bool repeats_along(const Sym& offset, const Loop& loop) {
  constexpr int64_t kSteps = 8;
  const auto after = [&](int64_t steps) {
    return estimate(offset, codegen::kTypicalSize, {{loop.name, steps}});
  };
  return after(1) == after(0) && after(kSteps) > after(0) && after(kSteps) <= after(0) + kSteps;
}

/// Whether a load's elements are adjacent along the loop. Positions that data gives along it, and
/// along no other, are taken to be near each other, as those of a resized image are.
bool runs_along(const Expr& load, const Loop& loop, const Loops& loops) {
  const Sym& offset = load->as<codegen::Address>()->offset;
  return codegen::has_unit_stride(offset, loop.name) || repeats_along(offset, loop) ||
         std::ranges::any_of(load->operands, [&](const Expr& position) {
           const auto is_own = [&](const Loop& other) {
             return varies_with(position, other) == (other.name == loop.name);
           };
           return codegen::has_unit_stride(offset, position->as<codegen::Position>()->name) &&
                  std::ranges::all_of(loops, is_own);
         });
}

/// The axis along which the most bytes of these values' loads are adjacent; of equals, the last.
int64_t fastest_axis(const Loops& loops, const Exprs& values) {
  // Loads that are far smaller than the result, such as a lookup's indices, decide nothing.
  constexpr int64_t kSmallShare = 16;
  const auto elements =
      static_cast<double>(estimate(codegen::trip_count(loops), codegen::kTypicalSize));
  std::vector<double> scores(loops.size());
  for (const Expr& expr : post_order(values)) {
    if (expr->as<codegen::Address>() == nullptr) continue;
    auto bytes = static_cast<double>(size_of(expr->type));
    for (const Loop& loop : loops) {
      if (varies_with(expr, loop))
        bytes *= static_cast<double>(estimate(loop.extent, codegen::kTypicalSize));
    }
    if (bytes * kSmallShare < elements) continue;
    for (size_t axis = 0; axis < loops.size(); ++axis)
      scores[axis] += runs_along(expr, loops[axis], loops) ? bytes : 0;
  }
  int64_t best = std::max<int64_t>(std::ssize(loops) - 1, 0);
  double best_score = -1;
  for (int64_t axis = 0; axis < std::ssize(loops); ++axis) {
    if (loops[axis].extent != 1 && scores[axis] >= best_score)
      std::tie(best, best_score) = std::pair(axis, scores[axis]);
  }
  return best;
}

LoopNest make_nest(const Loops& loops, int64_t fastest, const Ints& inner_axes = {}) {
  LoopNest nest;
  for (const int64_t axis : storage_order(std::ssize(loops), fastest)) {
    if (loops[axis].extent == 1) continue;
    nest.inner_is_contiguous = contains(inner_axes, axis);
    (nest.inner_is_contiguous ? nest.inner : nest.parallel).push_back(loops[axis]);
  }
  return nest;
}

Loops in_memory_order(const LoopNest& nest) {
  return nest.inner_is_contiguous ? concatenated(nest.parallel, nest.inner)
                                  : concatenated(nest.inner, nest.parallel);
}

/// The axis of `x` that moves first as the loops run, the last of them being the fastest.
int64_t natural_minor_axis(Value x, const Place& place, const Loops& loops) {
  for (const Loop& loop : std::views::reverse(loops)) {
    for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
      if (codegen::has_unit_stride(place.index[axis], loop.name)) return axis;
    }
  }
  return last_axis(x);
}

Expr normalized(const Expr& input, const Normalize& op, const Sym& count, DType type) {
  using codegen::compute;
  using enum Opcode;
  const DType wide = arithmetic_type(type);
  const auto over_row = [&](Opcode combiner, const Expr& x) {
    return count == 1 ? x : make_expr(codegen::Reduction{combiner}, wide, {x});
  };
  const auto mean = [&](const Expr& x) {
    const Expr size = make_expr(codegen::Index{count}, DType::Int64);
    return compute(Div, {over_row(Add, x), codegen::cast(size, wide)});
  };
  const auto times_reciprocal = [&](const Expr& x, const Expr& divisor) {
    return make_expr(codegen::Apply{Mul}, type,
                     {x, compute(Div, {codegen::constant(1.0, wide), divisor})});
  };
  const Expr x = make_expr(codegen::Kept{}, type, {input});
  if (op.norm == Norm::Standard || op.norm == Norm::Rms) {
    const Expr centered = op.norm == Norm::Rms ? x : compute(Sub, {x, mean(x)});
    const Expr variance = mean(compute(Mul, {centered, centered}));
    return times_reciprocal(
        centered, compute(Sqrt, {compute(Add, {variance, codegen::constant(op.epsilon, wide)})}));
  }
  const Expr shifted = compute(Sub, {x, over_row(Max, x)});
  const Expr weight = make_expr(codegen::Apply{Exp}, type, {shifted});
  if (op.norm == Norm::Softmax) return times_reciprocal(weight, over_row(Add, weight));

  // The largest weight is 1, which would swallow the small ones, so it is left out of their sum.
  const Expr zero = codegen::constant(0.0, wide);
  const Expr is_largest = compute(Equal, {shifted, zero});
  const Expr ties =
      compute(Sub, {over_row(Add, codegen::cast(is_largest, wide)), codegen::constant(1.0, wide)});
  const Expr rest =
      compute(Add, {ties, over_row(Add, compute(Select, {is_largest, zero, weight}))});
  return make_expr(codegen::Apply{Sub}, type, {shifted, compute(Log1p, {rest})});
}

/// The anchor's kernel, without stores, and its results at each site.
struct Anchored {
  decltype(codegen::Kernel::body) body;
  Exprs results;
  Loops loops;  ///< That the results depend on, the fastest last.
};

/// Whether a warp would scatter its stores of a large member over so many sectors that a kernel of
/// its own turns it sooner.
bool scatters(const Member& member, const Anchored& anchored, int64_t natural, int64_t demanded) {
  constexpr int64_t kLarge = 512 << 10;
  constexpr int64_t kLanes = 8;
  const Value x = member.value;
  if (natural == demanded || std::holds_alternative<codegen::Composite>(anchored.body) ||
      anchored.loops.empty() || estimate(product(x->shape), codegen::kTypicalSize) < kLarge)
    return false;
  const auto span = [&](int64_t minor, const Loop& loop) {
    const Sym offset = offset_of(member.sites[0].place.index, x->shape, minor);
    return estimate(offset, codegen::kTypicalSize, {{loop.name, kLanes - 1}}) -
           estimate(offset, codegen::kTypicalSize) + 1;
  };
  // A warp also has neighbouring rows of a product, or steps of a reduction across its vectors.
  const auto* nest = std::get_if<LoopNest>(&anchored.body);
  const Loop* second = nest == nullptr                                    ? &anchored.loops[1]
                       : nest->inner.empty() || nest->inner_is_contiguous ? nullptr
                                                                          : &nest->inner.back();
  if (second != nullptr && span(demanded, *second) == kLanes) return false;
  const Loop& fastest = anchored.loops.back();
  return span(natural, fastest) == kLanes && span(demanded, fastest) > 2 * kLanes;
}

/// What lets a product store odd rows in whole vectors.
int64_t spare_after_rows(const Member& member, const Anchored& anchored, int64_t minor) {
  constexpr int64_t kRun = 8;
  const Value x = member.value;
  if (!std::holds_alternative<codegen::MatrixProduct>(anchored.body) || x->rank() < 2 ||
      member.sites[0].place.index[minor] != anchored.loops.back().index() ||
      !x->dim(minor).is_constant())
    return 0;
  const int64_t length = x->dim(minor).constant();
  return length % 4 == 0 || length < 2 * kRun ? 0 : round_up(length, kRun) - length;
}

class AnchorBuilder {
 public:
  AnchorBuilder(const Group& group, const Layouts& layouts, Evaluator& evaluator)
      : group_(group),
        anchor_(group.anchor()),
        sites_(group.members[0].sites),
        layouts_(layouts),
        evaluator_(evaluator) {}

  Anchored build(const std::optional<codegen::Prologue>& prologue = {}) {
    if (const auto* op = anchor_->as<Reduce>()) return reduce(*op);
    if (const auto* op = anchor_->as<Normalize>()) return normalize(*op);
    if (const auto* op = anchor_->as<Attention>()) return attend(*op);
    if (anchor_->is_composite()) return compose();
    const std::optional<ScaledCodes> parts = layouts_.scaled_codes_of(base_of(anchor_->inputs[0]));
    return parts ? multiply_in_blocks(*parts) : multiply(prologue);
  }

 private:
  [[nodiscard]] Place in_matrix(const Sym& row, const Sym& column) const {
    return {concatenated(part(sites_[0].place.index, 0, anchor_->rank() - 2), {row, column})};
  }
  codegen::Address operand(size_t input, const Sym& row, const Sym& column) {
    return evaluator_.address(anchor_->inputs[input], in_matrix(row, column));
  }
  [[nodiscard]] Exprs accumulators() const {
    return transformed(count_up(0, std::ssize(sites_)), [&](int64_t part) {
      return make_expr(codegen::Accumulator{static_cast<int>(part)}, anchor_->type);
    });
  }

  [[nodiscard]] std::optional<codegen::Nibbles> nibbles_at(Value b, const Place& place,
                                                           const Loop& k) const {
    const auto [base, source] = trace(b, place);
    if (base->is<Gather>() && !layouts_.minor_axis(base) && layouts_.is_expanded_in_registers(base))
      return nibbles_at(base->inputs[0], evaluator_.locate(base, source), k);
    const std::optional<Nibbles> parts = layouts_.nibbles_of(base);
    if (!parts || layouts_.minor_axis(base) || source.index.back() != k.index())
      return std::nullopt;
    const auto read = [&, &at = source](Value x) { return evaluator_.read(x, at); };
    // A field is read by shifting its word. For the first of eight, that puts all eight in place.
    const auto shifted_word = [&](Value field) {
      const Exprs steps = codegen::post_order({read(field)});
      return *std::ranges::find_if(std::views::reverse(steps), [](const Expr& x) {
        return x->as<codegen::Apply>() != nullptr &&
               x->as<codegen::Apply>()->opcode == Opcode::ShiftRight;
      });
    };
    const Value high = parts->high;
    return {{shifted_word(parts->codes)->operands[0],
             high ? shifted_word(high) : codegen::constant(0.0, DType::UInt32), read(parts->zero),
             read(parts->scale), read(parts->offset),
             !high                       ? 0
             : high->type == DType::Bool ? 1
                                         : 2,
             parts->codes->type == DType::Int4}};
  }

  /// Of an operand that tensor cores take as codes: where one of its parts lies.
  codegen::Address part_at(Value ScaledCodes::* part, size_t input, const Place& place) {
    const auto [base, source] = trace(anchor_->inputs[input], place);
    const Exprs steps =
        codegen::post_order({evaluator_.read(*layouts_.scaled_codes_of(base).*part, source)});
    const auto is_load = [](const Expr& x) { return x->as<codegen::Address>() != nullptr; };
    return *(*std::ranges::find_if(steps, is_load))->as<codegen::Address>();
  }

  Anchored multiply_in_blocks(const ScaledCodes& parts) {
    const Loop& m = group_.loops[1];
    const Loop& n = group_.loops[2];
    const Loop k{"#k", anchor_->inputs[0]->dim(-1)};
    const Loop part{"#part", std::ssize(sites_)};
    const Place in_a = in_matrix(m.index(), k.index());
    const Place in_b = in_matrix(k.index(), group_.column(n.index(), part.index()));
    const DType type = parts.codes->type;
    return {codegen::MatrixProduct{
                type,
                anchor_->type,
                group_.loops[0],
                m,
                n,
                k,
                part,
                part_at(&ScaledCodes::codes, 0, in_a),
                make_expr(part_at(&ScaledCodes::codes, 1, in_b), type),
                {},
                {},
                {},
                {{parts.scales->type, run_length(parts.scales, last_axis(parts.scales)),
                  part_at(&ScaledCodes::scales, 0, in_a), part_at(&ScaledCodes::scales, 1, in_b)}},
                group_.totalled_columns},
            accumulators(), group_.loops};
  }

  Anchored multiply(const std::optional<codegen::Prologue>& prologue) {
    const Loop& m = group_.loops[1];
    const Loop& n = group_.loops[2];
    const Loop k{"#k", anchor_->inputs[0]->dim(-1)};
    const Loop parts{"#part", std::ssize(sites_)};
    const codegen::Address a = prologue ? codegen::Address() : operand(0, m.index(), k.index());
    const Place in_b = in_matrix(k.index(), group_.column(n.index(), parts.index()));
    return {codegen::MatrixProduct{
                anchor_->inputs[0]->type,
                anchor_->type,
                group_.loops[0],
                m,
                n,
                k,
                parts,
                a,
                evaluator_.read(anchor_->inputs[1], in_b),
                prologue ? std::nullopt
                         : find_sliding_window(anchor_->inputs[0], group_.loops[0], evaluator_),
                nibbles_at(anchor_->inputs[1], in_b, k),
                prologue,
                {},
                group_.totalled_columns},
            accumulators(), group_.loops};
  }

  Anchored attend(const Attention& op) {
    const Loop& m = group_.loops[1];
    const Loop& e = group_.loops[2];
    const Loop n{"#n", anchor_->inputs[1]->dim(-2)};
    const Loop d{"#d", anchor_->inputs[0]->dim(-1)};
    codegen::Attention body{anchor_->type,
                            anchor_->inputs[1]->type,
                            group_.loops[0],
                            m,
                            n,
                            d,
                            e,
                            operand(0, m.index(), d.index()),
                            operand(1, n.index(), d.index()),
                            operand(2, n.index(), e.index()),
                            {},
                            op.scale,
                            op.zero_if_masked};
    if (anchor_->inputs.size() > 3) {
      body.bias = evaluator_.read(anchor_->inputs[3], in_matrix(m.index(), n.index()));
    }
    if (anchor_->inputs.size() > 4) {
      const Value spans = anchor_->inputs[4];
      const Loops loops{body.batch, {"#span", spans->dim(-2)}, {"#bound", spans->dim(-1)}};
      body.key_spans = {loops,
                        evaluator_.read(spans, in_matrix(loops[1].index(), loops[2].index()))};
    }
    return {std::move(body), accumulators(), group_.loops};
  }

  Anchored compose() {
    const auto whole = [&](Value input) {
      const Loops loops = loops_over(input->shape);
      return codegen::Operand{loops, evaluator_.read(input, {indices_of(loops)})};
    };
    codegen::Composite body{anchor_->op, anchor_->type, group_.loops, {}};
    for (const Value input : anchor_->inputs) {
      if (!anchor_->is<Sample>()) {
        body.operands.push_back(whole(input));
      } else if (is_float(input->type)) {
        body.operands.push_back(body.operands.empty() ? sampled(input) : whole(input));
      }
    }
    return {std::move(body), accumulators(), group_.loops};
  }

  codegen::Operand sampled(Value x) {
    Loops loops = group_.loops;
    Place place = evaluator_.locate(anchor_, sites_[0].place);
    for (int64_t axis = std::ssize(place.index); axis < x->rank(); ++axis) {
      loops.push_back({fmt::format("#between{}", axis), x->dim(axis)});
      place.index.push_back(loops.back().index());
    }
    return {loops, evaluator_.read_checked(x, place)};
  }

  Anchored reduce(const Reduce& op) {
    const Exprs terms = transformed(sites_, [&](const Site& site) {
      Place place = site.place;
      for (const int64_t axis : op.axes) place.index[axis] = group_.loops[axis].index();
      return evaluator_.read(anchor_->inputs[0], place);
    });
    const LoopNest nest = make_nest(group_.loops, fastest_axis(group_.loops, terms), op.axes);
    const auto total = [&](const Expr& term) {
      return make_expr(codegen::Reduction{op.combiner}, anchor_->type, {term});
    };
    return {nest, transformed(terms, total), in_memory_order(nest)};
  }

  Anchored normalize(const Normalize& op) {
    const Expr x = evaluator_.read(anchor_->inputs[0], sites_[0].place);
    const LoopNest nest = make_nest(group_.loops, fastest_axis(group_.loops, {x}), op.axes);
    return {
        nest, {normalized(x, op, trip_count(nest.inner), anchor_->type)}, in_memory_order(nest)};
  }

  const Group& group_;
  Value anchor_;
  const std::vector<Site>& sites_;
  const Layouts& layouts_;
  Evaluator& evaluator_;
};

Expr value_at(Value member, const Site& site, const std::map<int, Exprs>& made,
              Evaluator& evaluator) {
  if (member->is<Pad>() && site.sources[0] == Site::kOutside)
    return evaluator.read(member->inputs[1], {});
  if (const auto* op = member->as<Reduce>())
    return make_expr(codegen::Reduction{op->combiner}, member->type,
                     made.at(member->inputs[0]->id));
  Exprs operands;
  for (size_t i = 0; i < member->inputs.size(); ++i) {
    const Value input = member->inputs[i];
    if (site.sources[i] != Site::kOutside) {
      operands.push_back(made.at(input->id)[site.sources[i]]);
    } else if (member->is<Elementwise>()) {
      operands.push_back(evaluator.read(input, site.place));
    }
  }
  return member->is<Elementwise>() ? evaluator.apply(member, std::move(operands)) : operands[0];
}

/// Gives the member's value at each of its sites, and adds those to `made`.
const Exprs& make_member(const Member& member, const Anchored& anchored, std::map<int, Exprs>& made,
                         Evaluator& evaluator) {
  const Value x = member.value;
  evaluator.credit(x);
  const auto at = [&](const Site& site) { return value_at(x, site, made, evaluator); };
  Exprs values = made.empty() ? anchored.results : transformed(member.sites, at);
  return made[x->id] = std::move(values);
}

codegen::Prologue make_prologue(const Group& norm, const Layouts& layouts, Evaluator& evaluator) {
  const Anchored anchored = AnchorBuilder(norm, layouts, evaluator).build();
  std::map<int, Exprs> made;
  Expr row;
  for (const Member& member : norm.members) row = make_member(member, anchored, made, evaluator)[0];
  const codegen::FaultNumber overflow = evaluator.watch_rounding(norm.members.back().value, row);
  return {norm.loops.back(), row, overflow};
}

/// Of merged products, some may be finished in the epilogue, while other kernels read the rest.
/// This says whether an element is among the columns that they do.
Sym is_read(Value x, const Place& place, const Values& readers) {
  constexpr int64_t kUnit = 32;
  if (readers.empty() || x->is<Scatter>() || x->rank() == 0 || !x->dim(-1).is_constant()) return 1;
  const int64_t columns = x->dim(-1).constant();
  int64_t first = columns;
  int64_t end = 0;
  for (const Value reader : readers) {
    const auto* op = reader->as<Slice>();
    if (op == nullptr || op->steps.back() != 1) return 1;
    first = std::min(first, op->starts.back().range().low / kUnit * kUnit);
    end = std::max(end, std::min((op->starts.back() + reader->dim(-1)).range().high, columns));
  }
  end = round_up(end, kUnit);
  if (4 * (end - first) > 3 * columns) return 1;
  return non_negative(place.index.back() - first) * non_negative(end - 1 - place.index.back());
}

BuiltKernel finish(codegen::Kernel kernel, const Evaluator& evaluator) {
  return {std::move(kernel), evaluator.buffers(), evaluator.credited(), evaluator.checks()};
}

}  // namespace

BuiltKernel KernelBuilder::build(const Group& group, const Group* prologue) {
  Evaluator evaluator(memory_);
  std::optional<codegen::Prologue> row;
  if (prologue != nullptr) row = make_prologue(*prologue, layouts_, evaluator);
  Anchored anchored = AnchorBuilder(group, layouts_, evaluator).build(row);
  std::map<int, Exprs> made;
  codegen::Stores stores;
  Values misplaced;
  for (const Member& member : group.members) {
    const Value x = member.value;
    const Exprs& values = make_member(member, anchored, made, evaluator);
    stores = concatenated(std::move(stores), stores_into_concats(member, values, evaluator));
    if (!memory_.is_stored[x]) continue;
    const int64_t natural = natural_minor_axis(x, member.sites[0].place, anchored.loops);
    memory_.minor_axis[x] = layouts_.minor_axis(x).value_or(natural);
    if (is_for_gpu_ && memory_.is_written_in_place[x] && !layouts_.minor_axis(x))
      memory_.spare[x] = spare_after_rows(member, anchored, natural);
    const bool may_wait =
        is_for_gpu_ && memory_.is_written_in_place[x] && !contains(users_[x], Value());
    if (may_wait && scatters(member, anchored, natural, memory_.minor_axis[x]))
      memory_.minor_axis[misplaced.emplace_back(x)] = natural;
    for (size_t i = 0; i < values.size(); ++i) {
      Place place = member.sites[i].place;
      if (!contains(users_[x], Value()))
        place.guard = place.guard * is_read(x, place, memory_.read_through[x]);
      stores.push_back(
          evaluator.store(x, x->is<Scatter>() ? evaluator.locate(x, place) : place, values[i]));
    }
  }
  BuiltKernel built = finish({std::move(anchored.body), std::move(stores), {}}, evaluator);
  built.misplaced = std::move(misplaced);
  return built;
}

BuiltKernel KernelBuilder::build_transposition(Value x) {
  const Loops loops = loops_over(x->shape);
  const auto address_in = [&](int buffer) {
    return codegen::Address{buffer, offset_of(indices_of(loops), x->shape, memory_.minor_axis[x])};
  };
  const Expr element = make_expr(address_in(0), x->type);
  memory_.minor_axis[x] = layouts_.minor_axis(x).value();
  return {{make_nest(loops, memory_.minor_axis[x]), {{address_in(1), element}}, {}}, {x, x}, {x}};
}

codegen::Stores KernelBuilder::stores_into_concats(const Member& member, const Exprs& values,
                                                   Evaluator& evaluator) const {
  codegen::Stores stores;
  if (!memory_.is_written_in_place[member.value]) return stores;
  Values done;
  for (const Value user : users_[member.value]) {
    if (!user || !memory_.is_assembled[user] || contains(done, user)) continue;
    evaluator.credit(done.emplace_back(user));
    if (memory_.host[user]) continue;
    for (size_t input = 0; input < user->inputs.size(); ++input) {
      for (size_t i = 0; i < values.size() && user->inputs[input] == member.value; ++i) {
        stores.push_back(
            evaluator.store(user, *place_in(user, member.sites[i].place, input), values[i]));
      }
    }
  }
  return stores;
}

BuiltKernel KernelBuilder::build_map(Value x) {
  Evaluator evaluator(memory_);
  const Loops loops = loops_over(x->shape);
  const Place place{indices_of(loops)};
  evaluator.credit(x);
  const Expr value =
      x->is<Scatter>() ? evaluator.read(x->inputs[0], place) : evaluator.compute(x, place);
  const int64_t minor = layouts_.minor_axis(x).value_or(fastest_axis(loops, {value}));
  memory_.minor_axis[x] = minor;
  return finish({make_nest(loops, minor), {evaluator.store(x, place, value)}, {}}, evaluator);
}

BuiltKernel KernelBuilder::build_part(Value x, size_t input) {
  Evaluator evaluator(memory_);
  const Loops loops = loops_over(x->inputs[input]->shape);
  const Place place{indices_of(loops)};
  evaluator.credit(x);
  const Expr value = evaluator.read(x->inputs[input], place);
  const codegen::Store store = evaluator.store(x, *place_in(x, place, input), value);
  return finish({make_nest(loops, memory_.minor_axis[x]), {store}, {}}, evaluator);
}

BuiltKernel KernelBuilder::build_plugin(Value x) {
  const Values buffers = concatenated(x->inputs, {x});
  const codegen::Plugin plugin{*x->as<Custom>(),
                               transformed(x->inputs, [](Value input) { return input->shape; }),
                               transformed(buffers, [](Value buffer) { return buffer->type; })};
  const codegen::Store store{{static_cast<int>(x->inputs.size()), 0},
                             codegen::constant(0.0, x->type)};
  return {{plugin, {store}, {}}, buffers, {x}};
}

BuiltKernel KernelBuilder::build_scatter(Value x) {
  Evaluator evaluator(memory_);
  const Loops loops = loops_over(x->inputs[1]->shape);
  const Place place{indices_of(loops)};
  evaluator.credit(x);
  const Expr value = evaluator.read(x->inputs[1], place);
  const codegen::Store store = evaluator.store(x, evaluator.locate(x, place), value);
  return finish({make_nest(loops, fastest_axis(loops, {value})), {store}, {}}, evaluator);
}

}  // namespace ingot::jit
