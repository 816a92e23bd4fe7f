// How a kernel works out what depends on sizes in the count table. The host works out the rest.
#pragma once

#include <unordered_map>

#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda {

class CountReader {
 public:
  explicit CountReader(Source& source) : source_(source) {}

  /// The table, as a pointer to int64.
  std::string table();
  /// The place there of a size.
  std::string slot_of(const ir::Atom& size);
  /// An int64. It first writes the lines that this needs.
  std::string operator()(const Sym& value);
  /// After a size has changed.
  void forget() { known_.clear(); }

 private:
  std::string name_of(const ir::Atom& atom);
  std::string formula_of(const ir::Atom& atom);

  Source& source_;
  std::unordered_map<Digest, std::string> known_;
  int names_ = 0;
};

}  // namespace ingot::codegen::cuda
