// Vectorization, for both back ends. A back end writes each loop's index in its own variables,
// one of which is the lane. The arithmetic of Syms then shows what all lanes share.
#pragma once

#include <unordered_map>

#include "codegen/spec/kernel.h"

namespace ingot::codegen {

using Variables = std::map<std::string, Sym>;

/// The loops' indices as the digits of `flat`. The last digit counts vectors of `width` lanes.
Variables split_into_loops(const Sym& flat, const Loops& loops, int width = 1);
/// How many values `flat` takes.
Sym vector_count(const Loops& loops, int width);

class Lanes {
 public:
  /// Memory is touched only where `guard` holds.
  Lanes(Variables variables, int width, Sym guard = 1)
      : variables_(std::move(variables)), width_(width), guard_(std::move(guard)) {}

  static constexpr const char* kName = "lane";
  static Sym lane(int width) { return Sym::index(kName, width); }

  enum class Pattern : uint8_t { Uniform, Contiguous, Scattered };

  struct Access {
    Pattern pattern = Pattern::Uniform;
    Sym offset;  ///< Of the first lane, if they are contiguous.
    Sym guard;
  };

  [[nodiscard]] int width() const { return width_; }

  /// These take the kernel's Syms, and give the back end's.
  [[nodiscard]] Sym operator()(const Sym& sym) const;
  [[nodiscard]] Sym guard(const Sym& condition) const { return guard_ * (*this)(condition); }
  [[nodiscard]] Access access(const Address& address) const;
  /// The same in as few aligned vectors of one width as will do, each under one guard. None if the
  /// lanes must go one by one.
  [[nodiscard]] std::vector<Access> vectors(const Address& address) const;

  /// Adjacent lanes that read each element of one aligned vector together.
  struct Repeats {
    int times;
    Access vector;
  };
  [[nodiscard]] std::optional<Repeats> repeats(const Address& address) const;

  /// Whether lanes differ in one of the back end's Syms.
  [[nodiscard]] bool varies(const Sym& sym) const;
  /// Says that lanes differ in a Position.
  void set_varying(const std::string& name) { varying_.push_back(name); }

 private:
  Variables variables_;
  int width_;
  Sym guard_;
  std::vector<std::string> varying_{kName};
};

/// Whether `sym` can be worked out on the host, before a launch.
bool depends_on_sizes_alone(const Sym& sym);

}  // namespace ingot::codegen
