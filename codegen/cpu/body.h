// Emits expressions and stores for one vector of elements, at the function's current place.
#pragma once

#include "codegen/cpu/function.h"
#include "codegen/spec/lanes.h"

namespace ingot::codegen::cpu {

class Body {
 public:
  Body(Function& function, Lanes lanes) : f_(function), lanes_(std::move(lanes)) {}

  /// Says that `expr` has been computed already.
  void bind(const Expr& expr, const Value& value) { known_[expr->digest] = value; }

  Value value(const Expr& expr);
  Value load(const Address& address);
  void store(const Store& store);

  // These take the back end's Syms.
  Value index(const Sym& sym);
  Value condition(const Sym& sym);
  Value pointer(int buffer, const Sym& offset);

 private:
  Value atom(const ir::Atom& atom);
  Value divide(const ir::Atom& atom);
  Value position(const Position& position, const Value& given);
  /// Reports the fault if `fails` holds in any lane.
  void report(Value fails, FaultNumber fault);
  void check_range(const Value& x, DType type, const Sym& guard, FaultNumber fault);
  /// Somewhere harmless to write, unless `guard` holds.
  Value guarded(const Value& guard, const Value& pointer);

  Function& f_;
  Lanes lanes_;
  std::unordered_map<Digest, Value> known_;
};

}  // namespace ingot::codegen::cpu
