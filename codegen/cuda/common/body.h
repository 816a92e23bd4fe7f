// Prints expressions and stores for one vector of elements, in three parts: what the lanes share
// and the vector loads; a loop over the lanes; and the vector stores.
#pragma once

#include "codegen/cuda/common/source.h"
#include "codegen/spec/lanes.h"

namespace ingot::codegen::cuda {

class Body {
 public:
  Body(Source& source, Lanes lanes) : source_(source), lanes_(std::move(lanes)) {}

  /// Says that `expr` has been computed already. Its name may use `lane` if it varies.
  void bind(const Expr& expr, std::string name, bool varies);

  /// Leaves all that is computed from loads to the loop over the lanes, so that other work can go
  /// between the two parts while the loads are in flight.
  void defer_arithmetic() { defers_arithmetic_ = true; }

  /// Says that no other block reads its constants.
  void stream_constants() { streams_constants_ = true; }

  /// Computes `expr`, and gives its name in the loop over the lanes.
  std::string value(const Expr& expr) { return compute(expr).name; }
  /// Adds a statement to that loop.
  void in_each_lane(std::string statement) { each_.push_back(std::move(statement)); }
  /// Gathers what each lane computes into a Vector, and gives its name.
  std::string collect(std::string_view type, std::string_view prefix, const std::string& each);
  /// `also` is one more guard, in the back end's variables.
  void store(const Store& store, const Sym& also = 1);
  /// One whose value is a Reduction, in the epilogue of a product.
  void store_totals(const Store& store, int64_t columns, const Sym& also);
  /// Reports the fault if `expr` is finite, but too large for `type`.
  void check_range(const Expr& expr, DType type, FaultNumber fault, const Sym& guard = 1);
  /// Starts to bring a vector into L2.
  void prefetch(const Address& address);
  /// A Piece, in an expression that needs the shared part alone.
  std::string piece(const Address& address);

  void print_shared();
  void print_rest();
  void print() {
    print_shared();
    print_rest();
  }

 private:
  struct Value {
    std::string name;
    bool varies = false;
  };

  Value compute(const Expr& expr);
  Value compute_load(const Address& address);
  Value compute_index(const Index& e, DType type);
  Value compute_position(const Position& position, const Value& operand);
  Value define(std::string_view type, char prefix, const std::string& formula, bool varies);

  // These take the back end's Syms.
  std::string index(const Sym& sym);
  /// Those that must all hold.
  std::vector<std::string> tests_of(const Sym& sym);
  std::string atom(const ir::Atom& atom);
  std::string condition(const Sym& sym);
  std::string pointer(int buffer, const Sym& offset);
  /// The last argument of a load or a store, if it needs one.
  std::string guard_argument(const Sym& guard);

  Source& source_;
  Lanes lanes_;
  std::vector<std::string> shared_, outputs_, each_, stores_;
  std::unordered_map<Digest, Value> known_;
  std::map<int, int64_t> slices_;  ///< Where each buffer was first read or written.
  int names_ = 0;
  bool defers_arithmetic_ = false;
  bool streams_constants_ = false;
};

}  // namespace ingot::codegen::cuda
