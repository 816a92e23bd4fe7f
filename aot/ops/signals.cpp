// The tables that audio is analysed with.
#include <cmath>
#include <numbers>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

DType output_type(Call& call) { return call.type("output_datatype", DType::Float32); }

/// The sum over k of coefficients[k] × cos(2πk n / period).
Value cosine_window(Call& call, const Reals& coefficients) {
  const Sym size = call.size(0);
  const Value place = cast(iota(call.graph(), {size}, 0), DType::Float64);
  const Value period = size_like(place, call.flag("periodic", true) ? size : size - 1);
  const Value angle = place * (2 * std::numbers::pi) / period;
  Value window = scalar_like(angle, coefficients[0]);
  for (size_t k = 1; k < coefficients.size(); ++k) {
    window = window + unary(Opcode::Cos, angle * static_cast<double>(k)) * coefficients[k];
  }
  return cast(window, output_type(call));
}

Value hann_window(Call& call) { return cosine_window(call, {0.5, -0.5}); }

Value blackman_window(Call& call) { return cosine_window(call, {0.42, -0.5, 0.08}); }

Value hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, {25.0 / 46, -21.0 / 46});
  return cosine_window(call, {call.real("alpha", 0.54), -call.real("beta", 0.46)});
}

/// A triangle for each band, whose corners are whole bins of the spectrum.
Value mel_weights(Call& call) {
  Graph& graph = call.graph();
  const Sym bands = call.size(0);
  const Sym length = call.size(1);
  const auto real = [&](size_t i) { return reshape(cast(call.input(i), DType::Float64), {}); };
  // Mels are this times a constant, which cancels.
  const auto pitch = [](Value hertz) { return unary(Opcode::Log1p, hertz * (1.0 / 700)); };
  const Value lowest = pitch(real(3));
  const Value step = (pitch(real(4)) - lowest) / size_like(lowest, bands + 2);
  const Value band = cast(iota(graph, {bands}, 0), DType::Float64);
  const auto corner = [&](double offset) {
    const Value hertz = unary(Opcode::Expm1, lowest + (band + offset) * step) * 700;
    return unary(Opcode::Floor, hertz * size_like(hertz, length + 1) / real(2));
  };
  const Value bin = cast(count_along(graph, length / 2 + 1, 0, 2), DType::Float64);
  const Value peak = corner(1);
  const Value foot = where(less(bin, peak), corner(0), corner(2));
  const Value slope = or_zero(less(unary(Opcode::Abs, bin - peak), unary(Opcode::Abs, foot - peak)),
                              (bin - foot) / (peak - foot));
  return cast(where(equal(bin, peak), scalar_like(bin, 1), slope), output_type(call));
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", blackman_window},
      {"HammingWindow", hamming_window},
      {"HannWindow", hann_window},
      {"MelWeightMatrix", mel_weights},
  };
}

}  // namespace ingot::aot
