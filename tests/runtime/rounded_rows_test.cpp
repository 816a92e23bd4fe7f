// The option round_activations.
#include <cmath>
#include <set>

#include "ir/interpreter/interpreter.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

using enum DType;

double relative_error(const Tensor& actual, const Tensor& expected) {
  const int64_t size = size_of(actual.type);
  double noise = 0;
  double energy = 0;
  for (int64_t at = 0; at < actual.byte_size(); at += size) {
    const double x = as_double(read_scalar(&expected.data.bytes[at], expected.type));
    noise += std::pow(as_double(read_scalar(&actual.data.bytes[at], actual.type)) - x, 2);
    energy += x * x;
  }
  return std::sqrt(noise / energy);
}

/// Floats: a quarter more than rounding evenly spread numbers gives. Integers: an operand's error
/// is its peak over its root mean square, over 127 √12. That ratio is √3 for rows, and at most 4
/// for weights.
double error_allowed(DType multiplied) {
  switch (multiplied) {
    case Float4E2M1: return 0.13;
    case Float8E4M3FN: return 0.033;
    case Int8: return std::sqrt((3 + 16) / 12.0) / 127;
    default: return 0.001;
  }
}

class RoundedRows : public OnDevice {
 protected:
  /// Gives what the last kernel multiplied.
  DType expect_near(const SymValues& sizes = {}) {
    if (!context)
      context.emplace(
          std::make_shared<runtime::Model>(runtime({.rounds_activations = true}), net.engine()));
    const std::vector<Tensor> inputs = net.make_inputs(sizes);
    set_inputs(*context, inputs);
    context->enqueue();
    const DType multiplied =
        inference_of(*context).binding.steps.back().step->kernel.as<codegen::MatrixProduct>()->type;
    EXPECT_LT(relative_error(context->read_output("y0"),
                             interpret(net.graph(), net.engine()->weights, inputs)[0]),
              error_allowed(multiplied));
    return multiplied;
  }

  static DType if_it_has(codegen::Feature feature, DType codes) {
    return runtime()->target().has(feature) ? codes : Int8;
  }

  Network net{Float16};
  std::optional<runtime::Context> context;
};

TEST_P(RoundedRows, MeetWeightsOfFourBitsAsInt8WhereTheyAreMany) {
  net.output(linear(net, net.input({net.size("rows", {}), 288}), 256));
  net.quantize(Int4);
  EXPECT_EQ(expect_near({{"rows", 70}}), Int8);
  EXPECT_EQ(expect_near({{"rows", 3}}), Float16);
}

TEST_P(RoundedRows, AreRoundedByTheNormThatMakesThem) {
  const Value x = normalize(Norm::Rms, net.input({2, 35, 256}), {2}, 1e-5);
  net.output(linear(net, x, 256));
  net.quantize(Int4);
  EXPECT_EQ(expect_near(), Int8);
  EXPECT_EQ(inference_of(*context).launches.size(), 2);
}

TEST_P(RoundedRows, MeetInt8) {
  net.output(linear(net, net.input({2, 35, 96}), 256));
  net.quantize(Int8);
  EXPECT_EQ(expect_near(), Int8);
}

TEST_P(RoundedRows, MeetFp8) {
  net.output(linear(net, net.input({70, 96}), 256));
  net.quantize(Float8E4M3FN);
  EXPECT_EQ(expect_near(), if_it_has(codegen::Feature::Fp8Mma, Float8E4M3FN));
}

TEST_P(RoundedRows, MeetNvfp4) {
  net.output(linear(net, net.input({net.size("rows", {}), 320}), 256));
  net.quantize(Float4E2M1);
  EXPECT_EQ(expect_near({{"rows", 70}}), if_it_has(codegen::Feature::BlockScaledMma, Float4E2M1));
}

TEST_P(RoundedRows, MeetBlocksOfGguf) {
  for (const auto& [name, exponents] : std::map<std::string, Ints>{{"gguf:q4_0", {1}},
                                                                   {"gguf:q4_k", {1, 3}},
                                                                   {"gguf:q6_k", {209}},
                                                                   {"gguf:q8_0", {1}},
                                                                   {"gguf:nvfp4", {0, 1, 2, 3}}}) {
    SCOPED_TRACE(name);
    context.reset();
    net = Network(Float16);
    const BlockFormat& format = block_format(name);
    const int64_t count = 256 * 256 / format.elements;
    const Value weights = net.graph().add({DecodeBlocks{name},
                                           Float32,
                                           {count, format.elements},
                                           {net.blocks(count, format.bytes, exponents)}});
    net.output(
        matmul(net.input({64, 256}), transposed(cast(reshape(weights, {256, 256}), Float16))));
    EXPECT_EQ(expect_near(), name == "gguf:nvfp4"
                                 ? if_it_has(codegen::Feature::BlockScaledMma, Float4E2M1)
                                 : Int8);
  }
}

TEST_P(RoundedRows, MeetFiltersImageByImage) {
  const Value x = net.input({2, 16, 5, 5}) * net.input({2, 1, 1, 1}, Float16, {1e-2, 1.0});
  net.output(convolved(net, x, {128}));
  net.quantize(Int8);
  EXPECT_EQ(expect_near(), Int8);
}

TEST_P(RoundedRows, OfZerosGiveZeros) {
  for (const DType codes : {Int4, Float4E2M1}) {
    Network zeros(Float16);
    zeros.output(linear(zeros, zeros.input({64, 64}, Float16, std::vector<Scalar>{0.0}), 256));
    zeros.quantize(codes);
    EXPECT_EQ(compare_with_interpreter(zeros, runtime({.rounds_activations = true})), "");
  }
}

INGOT_ON_DEVICES(RoundedRows, (std::vector<std::string>{"emulated_sm_75", "emulated_sm_86",
                                                        "emulated_sm_120", "gpu", "gpu_sm_86"}));

TEST(PlansWithRoundedRows, ShareTheirWeightsWithThoseForFewRows) {
  codegen::Target target = codegen::Target::parse("rtx5060");
  target.rounds_activations = true;
  for (const DType codes : {Int4, Int8, Float8E4M3FN, Float4E2M1}) {
    Network net(Float16);
    net.output(linear(net, net.input({net.size("rows", {}), 1024}), 512));
    net.quantize(codes);
    const auto large_constants = [&](bool has_many_rows) {
      std::set<Digest> found;
      const jit::Plan plan = plans_of(net, target, {.has_many_rows = has_many_rows})[0];
      for (const jit::Step& step : plan.steps) {
        for (const size_t i : step.buffers) {
          if (plan.buffers[i].is_constant() && plan.buffers[i].bytes().constant() > 512 * 4)
            found.insert(plan.buffers[i].contents);
        }
      }
      return found;
    };
    EXPECT_EQ(large_constants(true), large_constants(false)) << to_string(codes);
  }
}

}  // namespace
}  // namespace ingot::tests
