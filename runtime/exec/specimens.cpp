#include "runtime/exec/specimens.h"

#include <cmath>

#include "ir/engine/weights.h"
#include "ir/interpreter/interpreter.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::runtime {
namespace {

ir::Tensor invented(ir::DType type, Ints shape, uint64_t seed) {
  ir::Tensor tensor{type, std::move(shape), {}};
  std::vector<std::byte> bytes;
  invent_weight(tensor, seed,
                [&](Bytes piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
  tensor.data = SharedBytes::holding(std::move(bytes));
  return tensor;
}

Specimen product_of(const ProductShape& shape,
                    const std::function<ir::Value(Specimen&, int64_t)>& operand) {
  Specimen specimen;
  const ir::Value a = operand(specimen, shape.rows);
  specimen.output(matmul(a, transposed(operand(specimen, shape.columns))));
  return specimen;
}

}  // namespace

ir::Value Specimen::input(ir::DType type, ir::Shape shape) {
  ir::Graph& graph = engine_->graph;
  return graph.add_input(fmt::format("x{}", graph.inputs().size()), type, std::move(shape));
}

ir::Value Specimen::weight(ir::DType type, const Ints& shape) {
  const int64_t index = std::ssize(engine_->weights);
  engine_->weights.push_back(invented(type, shape, ~index));
  engine_->weight_names.push_back(fmt::format("w{}", index));
  return engine_->graph.add({ir::Weight{index}, type, {shape.begin(), shape.end()}, {}});
}

std::vector<ir::Tensor> Specimen::make_inputs() const {
  return transformed(engine_->graph.inputs(),
                     [](ir::Value x) { return invented(x->type, evaluate(x->shape, {}), x->id); });
}

double Specimen::error_of(const ir::Tensor& result) const {
  const ir::Tensor expected = interpret(engine_->graph, engine_->weights, make_inputs())[0];
  const int64_t size = size_of(expected.type);
  double worst = 0;
  double energy = 0;
  for (int64_t at = 0; at < expected.byte_size(); at += size) {
    const double x = ir::as_double(read_scalar(&expected.data.bytes[at], expected.type));
    const double y = ir::as_double(read_scalar(&result.data.bytes[at], expected.type));
    worst = std::isnan(y) ? HUGE_VAL : std::max(worst, std::abs(x - y));
    energy += x * x;
  }
  return worst / std::sqrt(energy / static_cast<double>(ir::element_count(expected.shape)));
}

Specimen product_specimen(const ProductShape& shape, ir::DType type) {
  return product_of(shape, [&](Specimen& specimen, int64_t rows) {
    const ir::Value x = specimen.input(type, {rows, shape.depth});
    return is_float(type) ? x : cast(converted(x, ir::DType::Float32) * 0x1p-4, ir::DType::Float16);
  });
}

Specimen scaled_specimen(const ProductShape& shape, ir::DType codes, ir::DType scales,
                         int64_t block) {
  return product_of(shape, [&](Specimen& specimen, int64_t rows) {
    const auto factor = [&](ir::DType type, int64_t run) {
      return converted(repeat_each(specimen.input(type, {rows, shape.depth / run}), 1, run),
                       ir::DType::Float32);
    };
    const ir::Value numbers = factor(codes, 1);
    return cast(numbers * factor(scales, block), ir::DType::Float16);
  });
}

Specimen convolution_specimen(int64_t side, int64_t channels, int64_t stride, int64_t groups) {
  Specimen specimen;
  const ir::Value x =
      move_axis(specimen.input(ir::DType::Float16, {1, side, side, channels}), 3, 1);
  const ir::Value filters = specimen.weight(x->type, {channels, channels / groups, 3, 3});
  const ir::Syms margins{0, 0, 1, 1};
  const ir::Value y = conv(pad(x, margins, margins, scalar_like(x, 0)), filters,
                           {{stride, stride}, {1, 1}, groups});
  specimen.output(move_axis(y, 1, 3));
  return specimen;
}

}  // namespace ingot::runtime
