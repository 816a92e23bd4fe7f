#include "runtime/tools/survey.h"

#include <cmath>

#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "jit/schedule/estimate.h"
#include "runtime/exec/specimens.h"
#include "runtime/tools/timing.h"
#include "support/progress.h"

namespace ingot::runtime {
namespace {

using enum ir::DType;
using ir::Value;

/// Gives the first of two sizes for the case that is checked, and the second for the timed one.
struct Scale {
  bool is_large;

  int64_t operator()(int64_t small, int64_t large) const { return is_large ? large : small; }
  [[nodiscard]] ProductShape product() const {
    return {(*this)(40, 2048), (*this)(64, 2048), (*this)(256, 2048)};
  }
};

template <Value (*kBuild)(Specimen&, Scale)>
Specimen built(Scale size) {
  Specimen specimen;
  specimen.output(kBuild(specimen, size));
  return specimen;
}

Value packed_row(Specimen& made, Scale size) {
  const int64_t side = size(256, 8192);
  const Value codes = converted(made.weight(UInt4, {side, side}), Float32);
  const Value scales = repeat_each(widened(made.weight(Float16, {side, side / 32})), 1, 32);
  return matmul(made.input(Float16, {1, side}), transposed(cast((codes - 8) * scales, Float16)));
}

Value attended(Specimen& made, Scale size) {
  const auto heads = [&] { return made.input(Float16, {size(2, 16), size(70, 2048), 64}); };
  const ir::Values x{heads(), heads(), heads()};
  return attention(x[0], x[1], x[2], {}, {8});
}

Value attended_by_pages(Specimen& made, Scale size) {
  constexpr int64_t kPage = 256;
  const int64_t pages = size(1, 64);
  const auto cache = [&] { return made.input(Float16, {pages * kPage, size(1, 8), 64}); };
  const Value q = made.input(Float16, {1, 1, size(4, 32), 64});
  ir::Graph& graph = *q->graph;
  return graph.add({ir::PagedAttention{kPage, 8},
                    Float16,
                    q->shape,
                    {q, cache(), cache(), iota(graph, {1, pages}, 1),
                     filled(graph, Int64, {1}, pages * kPage - 1),
                     filled(graph, Float32, {q->dim(2)}, -HUGE_VAL)}});
}

Value rows(Specimen& made, Scale size) { return made.input(Float32, {size(5, 4096), 1024}); }

Value mapped(Specimen& made, Scale size) { return unary(ir::Opcode::Tanh, rows(made, size)); }
Value normalized(Specimen& made, Scale size) {
  return normalize(ir::Norm::Standard, rows(made, size), {1}, 1e-9);
}
Value totalled(Specimen& made, Scale size) { return scan(rows(made, size), 1); }
Value sorted(Specimen& made, Scale size) { return sorted_places(rows(made, size)); }

Value fourier_transformed(Specimen& made, Scale size) {
  const Value z = made.input(Float32, {size(3, 2048), size(64, 1024), 2});
  return z->graph->add({ir::Fft{}, Float32, z->shape, {z}});
}

Value suppressed(Specimen& made, Scale size) {
  const int64_t boxes = size(80, 2000);
  const Value low = made.input(Float32, {1, boxes, 2});
  const Value scores = made.input(Float32, {1, 1, boxes});
  return low->graph->add({ir::Nms{},
                          Int64,
                          {1, 1, boxes / 10},
                          {low, low + 1 / std::sqrt(boxes), scores,
                           unary(ir::Opcode::Not, is_negative(scores)), scalar_like(scores, 0.5)}});
}

Value recurred(Specimen& made, Scale size) {
  using enum ir::Activation;
  const int64_t steps = size(5, 300);
  const int64_t hidden = size(32, 256);
  const Value gates = made.input(Float32, {1, steps, 1, 4 * hidden});
  const auto state = [&] { return made.input(Float32, {1, 1, hidden}); };
  return gates->graph->add(
      {ir::Recurrence{ir::Recurrence::Cell::Lstm,
                      false,
                      false,
                      HUGE_VAL,
                      {Sigmoid, Tanh, Tanh},
                      {0, 0, 0},
                      {0, 0, 0}},
       Float32,
       {steps + 2, 1, 1, hidden},
       {gates, made.weight(Float32, {1, hidden, 4 * hidden}),
        made.weight(Float32, {1, 1, 4 * hidden}), made.weight(Float32, {1, 1, 3 * hidden}),
        filled(*gates->graph, Int64, {1}, steps), state(), state()}});
}

Value warped(Specimen& made, Scale size) {
  const int64_t side = size(12, 512);
  const Value image = made.input(Float32, {16, side, side});
  const auto along = [&](int64_t axis) {
    return count_along(*image->graph, image->dim(axis), axis, 3);
  };
  const auto moved = [&](int64_t axis) {
    return cast(along(axis), Float32) + made.input(Float32, {1, side, side}) * 9;
  };
  return sample(image, {along(0), moved(1), moved(2)}, {});
}

struct Subject {
  std::string_view name;
  Specimen (*make)(Scale size);
  codegen::Features needs = 0;
};

constexpr auto kSubjects = std::to_array<Subject>({
    {"float16 product", [](Scale size) { return product_specimen(size.product(), Float16); }},
    {"float32 product", [](Scale size) { return product_specimen(size.product(), Float32); }},
    {"INT8 product", [](Scale size) { return product_specimen(size.product(), Int8); }},
    {"FP8 product", [](Scale size) { return product_specimen(size.product(), Float8E4M3FN); },
     set_of(codegen::Feature::Fp8Mma)},
    {"NVFP4 product",
     [](Scale size) { return scaled_specimen(size.product(), Float4E2M1, Float8E4M3FN, 16); },
     set_of(codegen::Feature::BlockScaledMma)},
    {"INT4 weights, one row", built<packed_row>},
    {"convolution", [](Scale size) { return convolution_specimen(size(9, 512), size(16, 64), 1); }},
    {"depthwise convolution",
     [](Scale size) { return convolution_specimen(size(9, 256), 64, 1, 64); }},
    {"attention", built<attended>},
    {"paged attention", built<attended_by_pages>},
    {"elementwise", built<mapped>},
    {"norm", built<normalized>},
    {"scan", built<totalled>},
    {"sort", built<sorted>},
    {"NMS", built<suppressed>},
    {"FFT", built<fourier_transformed>},
    {"LSTM", built<recurred>},
    {"warp", built<warped>},
});

void run_once(Context& context, const Specimen& specimen) {
  const ir::Names names = specimen.engine()->graph.input_names();
  const std::vector<ir::Tensor> inputs = specimen.make_inputs();
  for (size_t i = 0; i < names.size(); ++i) context.set_input(names[i], inputs[i]);
  context.enqueue();
}

void time_subject(Context& context, SurveyEntry& entry) {
  constexpr int kRounds = 3;
  entry.microseconds = 1000 * time_inferences(context, kRounds).milliseconds[kRounds / 2];
  const codegen::Target target = context.model().runtime().target();
  observe_each_once(context, [&](const Inference& inference) {
    const jit::BoundStep& last = inference.binding.steps.back();
    entry.kernel = codegen::describe(last.step->kernel, {});
    entry.tactic = last.program->tactic;
    entry.flops = operation_count(last.step->kernel).constant();
    entry.estimated_microseconds +=
        jit::estimate_time(*inference.plan, inference.binding, target, inference.sizes)
            .microseconds;
  });
}

}  // namespace

std::vector<SurveyEntry> survey(const std::shared_ptr<Runtime>& runtime, bool times) {
  std::vector<SurveyEntry> entries;
  Stage stage("bench", std::ssize(kSubjects));
  for (const Subject& subject : kSubjects) {
    stage.advance();
    if ((runtime->target().features & subject.needs) != subject.needs) continue;
    const Specimen small = subject.make({false});
    Context checked(std::make_shared<Model>(runtime, small.engine()));
    run_once(checked, small);
    const double error = small.error_of(checked.read_output("y"));
    entries.push_back({std::string(subject.name), error, error <= kSpecimenTolerance});
    if (!times) continue;
    const Specimen large = subject.make({true});
    Context timed(std::make_shared<Model>(runtime, large.engine()));
    run_once(timed, large);
    time_subject(timed, entries.back());
  }
  return entries;
}

}  // namespace ingot::runtime
