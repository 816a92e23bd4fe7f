// Kernels divide by a dynamic size with its reciprocal. No case has tensors large enough to show
// that this is exact, so a kernel is given the numbers.
#include <gtest/gtest.h>

#include <random>

#include "codegen/cuda/common/source.h"
#include "runtime/kernels/runtime.h"
#include "tests/emulator/device.h"

namespace ingot::tests {
namespace {

constexpr int kThreads = 256;

/// It writes the quotient and the remainder of each number.
codegen::Program dividing_by(const ir::Sym& size) {
  codegen::Kernel kernel;
  kernel.buffers = {{ir::DType::Int32, false, false}, {ir::DType::Int32, true, false}};
  codegen::cuda::Source source(kernel);
  source.line("wait_for_inputs();");
  source.line("const Divisor divisor = {};", source.divisor(max(size, 1)));
  source.line("const int x = load(b0 + thread_index());");
  source.line("store_vector(b1 + 2 * thread_index(),");
  source.line("             Vector<int, 2>{{quotient(x, divisor), modulo(x, divisor)}});");
  return source.finish({.source = {}, .entry = {}, .tactic = {}, .threads = kThreads},
                       {"math.cuh"});
}

TEST(Divisor, IsExactForAllIndices) {
  const codegen::Program program = dividing_by(ir::Sym::size("n"));
  const runtime::Runtime runtime(emulator::open(codegen::Target::parse("sm_86")));
  const auto kernels = runtime.loader().load({program});
  const auto queue = runtime.device().make_queue({});
  const runtime::Allocation x = runtime.device().allocate(kThreads * 4);
  const runtime::Allocation y = runtime.device().allocate(kThreads * 8);

  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto of_any_length = [&] { return static_cast<int>(random() >> (1 + random() % 31)); };
  std::vector<int> divisors{1, 2, 3, 7, 641, 65535, 65536, (1 << 30) + 1, INT32_MAX - 1, INT32_MAX};
  while (divisors.size() < 200) divisors.push_back(std::max(of_any_length(), 1));
  for (const int divisor : divisors) {
    // An error shows first just below a multiple, and the largest of those.
    const int last = INT32_MAX / divisor * divisor;
    std::vector<int> numbers{0, divisor - 1, divisor, last - 1, last, INT32_MAX};
    while (numbers.size() < kThreads) numbers.push_back(of_any_length());
    queue->upload(x.address, std::as_bytes(std::span(numbers)));
    runtime::Launch launch{&(*kernels)[program], 1, {x.address, y.address, 0, 0, 0}};
    for (const ir::Sym& scalar : program.scalars)
      launch.arguments.push_back(evaluate(scalar, {{"n", divisor}}));
    queue->launch(launch);

    std::vector<int> expected;
    for (const int number : numbers)
      expected.insert(expected.end(), {number / divisor, number % divisor});
    std::vector<int> actual(expected.size());
    queue->download(std::as_writable_bytes(std::span(actual)), y.address);
    ASSERT_EQ(actual, expected) << divisor;
  }
}

}  // namespace
}  // namespace ingot::tests
