#include "tests/support/network.h"

#include <cmath>

#include "aot/passes/precision.h"
#include "aot/passes/quantize.h"
#include "ir/interpreter/interpreter.h"
#include "support/error.h"

namespace ingot::tests {

Tensor Network::random(DType type, const Ints& shape, double scale, int64_t limit) {
  std::vector<Scalar> values(element_count(shape));
  for (Scalar& value : values) {
    if (is_float(type)) {
      value = (static_cast<double>(generator_() % 1000003) / 500001 - 1) * scale;
    } else {
      value = static_cast<int64_t>(generator_() % (type == DType::Bool ? 2 : limit));
    }
  }
  return Tensor::of(type, shape, values);
}

Value Network::input(Shape shape, DType type, int64_t limit) {
  fillings_.push_back({limit, {}});
  return graph().add_input(fmt::format("x{}", graph().inputs().size()), type, std::move(shape));
}

Value Network::input(Shape shape, DType type, std::vector<Scalar> elements) {
  const Value value = input(std::move(shape), type);
  fillings_.back().elements = std::move(elements);
  return value;
}

Value Network::add_weight(const Tensor& tensor) {
  engine_->weight_names.push_back(fmt::format("w{}", engine_->weights.size()));
  engine_->weights.push_back(tensor);
  return graph().add({Weight{std::ssize(engine_->weights) - 1},
                      tensor.type,
                      {tensor.shape.begin(), tensor.shape.end()},
                      {}});
}

Value Network::weight(const Ints& shape, int64_t fan_in) {
  return add_weight(random(type_, shape, std::sqrt(3.0 / static_cast<double>(fan_in)), 5));
}

Value Network::codes(const Ints& shape, DType type, int64_t limit) {
  return add_weight(random(type, shape, 1, limit));
}

Value Network::blocks(int64_t count, int64_t bytes, const Ints& exponents) {
  std::vector<Scalar> all;
  for (int64_t i = 0; i < count * bytes; ++i) {
    const auto bits = static_cast<int64_t>(generator_() % 256);
    all.emplace_back(contains(exponents, i % bytes) ? 0x20 + bits % 4 : bits);
  }
  return add_weight(Tensor::of(DType::UInt8, {count, bytes}, all));
}

std::string Network::output(Value value) {
  std::string name = fmt::format("y{}", graph().outputs().size());
  graph().add_output(name, value);
  return name;
}

Sym Network::size(const std::string& name, Ints values) {
  sizes_[name] = std::move(values);
  return Sym::size(name);
}

void Network::alias(const std::string& output, Value input) {
  engine_->aliases[output] = input->as<Input>()->name;
}

void Network::lower_precision(DType type) {
  aot::lower_precision(*engine_, {type}, {});
  type_ = type;
}

void Network::quantize(DType codes) { aot::quantize_weights(*engine_, codes, {}, {}); }

std::vector<SymValues> Network::rounds() const {
  std::vector<SymValues> result(1);
  for (const auto& [name, values] : sizes_) result.resize(std::max(result.size(), values.size()));
  for (size_t round = 0; round < result.size(); ++round) {
    for (const auto& [name, values] : sizes_) result[round][name] = values[round % values.size()];
  }
  return result;
}

std::vector<Tensor> Network::make_inputs(const SymValues& sizes) {
  std::vector<Tensor> inputs;
  for (const auto& [limit, elements] : fillings_) {
    const Value input = graph().inputs()[inputs.size()];
    const Ints shape = evaluate(input->shape, sizes);
    std::vector<Scalar> values(elements.empty() ? 0 : element_count(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = elements[i % elements.size()];
    inputs.push_back(elements.empty() ? random(input->type, shape, 1, limit)
                                      : Tensor::of(input->type, shape, values));
  }
  return inputs;
}

std::string difference(const Tensor& actual, const Tensor& expected, double tolerance,
                       double scale) {
  if (actual.shape != expected.shape || actual.type != expected.type) {
    return fmt::format("it is {} [{}], not {} [{}]", actual.type, join(actual.shape), expected.type,
                       join(expected.shape));
  }
  const std::vector<Scalar> got = actual.values();
  const std::vector<Scalar> wanted = expected.values();
  std::vector<double> sizes =
      transformed(wanted, [](const Scalar& x) { return std::abs(as_double(x)); });
  std::erase_if(sizes, [](double x) { return !std::isfinite(x) || x == 0; });
  std::ranges::sort(sizes);
  const double typical = std::max(scale, sizes.empty() ? 0 : sizes[sizes.size() * 3 / 4]);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double x = as_double(got[i]);
    const double y = as_double(wanted[i]);
    const bool is_near = is_float(expected.type) && std::isfinite(y) &&
                         std::abs(x - y) <= tolerance * (std::abs(y) + typical);
    if (got[i] != wanted[i] && !is_near && !(std::isnan(x) && std::isnan(y))) {
      return fmt::format("element {} of [{}] is {}, not {}", i, join(expected.shape), x, y);
    }
  }
  return "";
}

double tolerance_for(DType type, const codegen::Target& target) {
  constexpr double kRoundings = 12;
  if (type == DType::BFloat16) return kRoundings * 0x1p-9;
  if (type == DType::Float16 || codegen::uses_tensor_cores(type, target))
    return kRoundings * 0x1p-12;
  return type == DType::Float64 ? 1e-12 : 1e-5;
}

std::vector<jit::Plan> plans_of(const Network& network, const codegen::Target& target,
                                jit::Regime regime, int threads) {
  return transformed(
      jit::Schedule(*network.engine(), target).subgraphs,
      [&](const jit::Subgraph& subgraph) { return subgraph.plan(target, regime, threads); });
}

void set_inputs(runtime::Context& context, const std::vector<Tensor>& inputs) {
  const Names names = context.model().engine().graph.input_names();
  for (size_t i = 0; i < names.size(); ++i) context.set_input(names[i], inputs[i]);
}

const runtime::Inference& inference_of(runtime::Context& context) {
  const runtime::Inference* seen = nullptr;
  context.observe([&](const runtime::Inference& inference) { seen = &inference; });
  if (seen == nullptr) bug("the context has nothing to run");
  return *seen;
}

std::string compare_with_interpreter(Network& network,
                                     const std::shared_ptr<runtime::Runtime>& runtime,
                                     double scale) {
  runtime::Context context(std::make_shared<runtime::Model>(runtime, network.engine()));
  codegen::Target target = runtime->device().target();
  target.allow_tf32 &= std::ranges::any_of(network.graph().live_nodes(), [](Value x) {
    return x->is<MatMul, Conv, Attention, PagedAttention>();
  });
  std::vector<SymValues> rounds = network.rounds();
  const size_t generic_rounds = rounds.size();
  if (!rounds.back().empty()) rounds.push_back(rounds.back());
  for (size_t round = 0; round < rounds.size(); ++round) {
    context.configure(
        {round < generic_rounds ? runtime::Strategy::None : runtime::Strategy::Eager});
    const std::vector<Tensor> inputs = network.make_inputs(rounds[round]);
    const std::vector<Tensor> expected =
        interpret(network.graph(), network.engine()->weights, inputs);
    set_inputs(context, inputs);
    context.enqueue();
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string& name = network.graph().outputs()[i].name;
      const double tolerance =
          std::max(tolerance_for(network.type(), target), tolerance_for(expected[i].type, target));
      const std::string complaint =
          difference(context.read_output(name), expected[i], tolerance, scale);
      if (!complaint.empty())
        return fmt::format("{}, in round {}: {}, in\n{}", name, round, complaint, network.graph());
    }
  }
  return "";
}

}  // namespace ingot::tests
