// Small models that Ingot makes for itself, to try a card on.
#pragma once

#include "ir/engine/engine.h"

namespace ingot::runtime {

/// A graph whose operands are all inputs, unless they must be weights.
class Specimen {
 public:
  ir::Value input(ir::DType type, ir::Shape shape);
  ir::Value weight(ir::DType type, const Ints& shape);
  void output(ir::Value x) { engine_->graph.add_output("y", x); }

  [[nodiscard]] std::shared_ptr<const ir::Engine> engine() const { return engine_; }
  /// The same each time.
  [[nodiscard]] std::vector<ir::Tensor> make_inputs() const;
  /// The largest difference from plain arithmetic, over a typical element. Infinite for a NaN.
  [[nodiscard]] double error_of(const ir::Tensor& result) const;

 private:
  std::shared_ptr<ir::Engine> engine_ = std::make_shared<ir::Engine>();
};

/// What rounding can explain, with a wide margin.
constexpr double kSpecimenTolerance = 0.03;

struct ProductShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// With operands of `type`, and a result of float16 if that is a code.
Specimen product_specimen(const ProductShape& shape, ir::DType type);
/// Each `block` of both operands' codes has a scale.
Specimen scaled_specimen(const ProductShape& shape, ir::DType codes, ir::DType scales,
                         int64_t block);
/// Of float16, with filters of 3 × 3.
Specimen convolution_specimen(int64_t side, int64_t channels, int64_t stride, int64_t groups = 1);

}  // namespace ingot::runtime
