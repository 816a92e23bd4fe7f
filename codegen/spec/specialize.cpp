#include "codegen/spec/kernel.h"

#include <unordered_map>

namespace ingot::codegen {
namespace {

class Specializer {
 public:
  explicit Specializer(const ir::SymValues& sizes) : sizes_(sizes) {}

  std::optional<Kernel> specialize(Kernel kernel) {
    std::visit([this](auto& body) { fix(body); }, kernel.body);
    fix(kernel.stores);
    return has_empty_loop_ ? std::nullopt : std::optional(std::move(kernel));
  }

  [[nodiscard]] const ir::NameSet& unknown() const { return unknown_; }

 private:
  template <class... Parts>
  void fix_all(Parts&... parts) {
    (fix(parts), ...);
  }

  template <class T>
  void fix(std::vector<T>& list) {
    for (T& item : list) fix(item);
  }

  void fix(Sym& value) {
    value = recombine(replace(value, [this](const ir::Atom& atom) -> std::optional<Sym> {
      if (atom.kind == ir::Atom::Kind::Index) {
        Loop loop{atom.name, atom.operands[0]};
        fix(loop);
        return loop.index();
      }
      if (atom.kind != ir::Atom::Kind::Size) return std::nullopt;
      if (sizes_.contains(atom.name)) return sizes_.at(atom.name);
      unknown_.insert(atom.name);
      return std::nullopt;
    }));
  }

  void fix(Loop& loop) {
    fix(loop.extent);
    has_empty_loop_ = has_empty_loop_ || loop.extent.range().high <= 0;
  }

  void fix(Expr& expr) {
    if (!expr) return;
    Expr& fixed = known_[expr->digest];
    if (!fixed) {
      ExprNode node = *expr;
      fix(node.operands);
      std::visit(Match{[&](Index& x) { fix(x.value); }, [&](Address& x) { fix(x); },
                       [&](Position& x) { fix_all(x.extent, x.guard); }, [](auto&) {}},
                 node.kind);
      fixed = make_expr(std::move(node.kind), node.type, std::move(node.operands));
    }
    expr = fixed;
  }

  void fix(Address& x) { fix_all(x.offset, x.guard); }
  void fix(Store& x) { fix_all(x.address, x.value, x.positions); }
  void fix(LoopNest& x) { fix_all(x.parallel, x.inner); }
  void fix(WindowAxis& x) { fix_all(x.pixel, x.places, x.before, x.after); }
  void fix(SlidingWindow& x) { fix_all(x.image, x.deep, x.down, x.across, x.channel, x.input); }
  void fix(Attention& x) {
    fix_all(x.batch, x.m, x.n, x.d, x.e, x.q, x.k, x.v, x.bias);
    if (x.key_spans) fix(*x.key_spans);
  }
  void fix(Nibbles& x) { fix_all(x.word, x.high, x.zero, x.scale, x.offset); }
  void fix(Operand& x) { fix_all(x.loops, x.value); }
  void fix(Composite& x) { fix_all(x.loops, x.operands); }
  void fix(Plugin& x) { fix_all(x.input_shapes, x.op.threads, x.op.dimensions, x.op.integers); }
  // These would gain nothing, and so need no compiling.
  void fix(const Steering& x) { unknown_.merge(ir::sizes_in(x.syms())); }
  void fix(const Handover& x) { unknown_.merge(ir::sizes_in(x.syms())); }
  void fix(MatrixProduct& x) {
    fix_all(x.batch, x.m, x.n, x.k, x.part, x.a, x.b);
    if (x.window) fix(*x.window);
    if (x.nibbles) fix(*x.nibbles);
    if (x.scales) fix_all(x.scales->a, x.scales->b);
    if (x.prologue) fix(x.prologue->value);
  }

  const ir::SymValues& sizes_;
  std::unordered_map<Digest, Expr> known_;
  ir::NameSet unknown_;
  bool has_empty_loop_ = false;
};

}  // namespace

std::optional<Kernel> specialize(Kernel kernel, const ir::SymValues& sizes) {
  if (!sizes.empty()) kernel.is_rare = false;
  return Specializer(sizes).specialize(std::move(kernel));
}

ir::NameSet sizes_in(const Kernel& kernel) {
  const ir::SymValues none;
  Specializer visitor(none);
  visitor.specialize(kernel);
  return visitor.unknown();
}

}  // namespace ingot::codegen
