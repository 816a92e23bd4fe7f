#include "ir/vocabulary/activations.h"

#include "ir/vocabulary/idioms.h"

namespace ingot::ir {

Value activate(Activation kind, Value x, double alpha, double beta) {
  using enum Activation;
  switch (kind) {
    case Relu: return maximum(x, scalar_like(x, 0));
    case Sigmoid: return unary(Opcode::Sigmoid, x);
    case Tanh: return unary(Opcode::Tanh, x);
    case Softplus:  // log(1 + exp(x)), in a form that cannot overflow.
      return activate(Relu, x) + unary(Opcode::Log, unary(Opcode::Exp, -unary(Opcode::Abs, x)) + 1);
    case Softsign: return x / (unary(Opcode::Abs, x) + 1);
    case Elu: return where(is_negative(x), (unary(Opcode::Exp, x) - 1) * alpha, x);
    case LeakyRelu: return where(is_negative(x), x * alpha, x);
    case ThresholdedRelu: return or_zero(less(scalar_like(x, alpha), x), x);
    case Affine: return x * alpha + beta;
    case HardSigmoid: return clamp(x * alpha + beta, 0, 1);
    case ScaledTanh: return unary(Opcode::Tanh, x * beta) * alpha;
  }
  bug("an activation is unknown");
}

}  // namespace ingot::ir
