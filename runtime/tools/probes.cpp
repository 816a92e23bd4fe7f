#include "runtime/tools/verifier.h"

#include "ir/interpreter/interpreter.h"
#include "ir/passes/rewrite.h"
#include "ir/passes/views.h"
#include "ir/vocabulary/ops.h"
#include "support/text.h"

namespace ingot::runtime {
namespace {

using ir::Value;

class Prober {
 public:
  Prober(Queue& queue, const Inference& inference)
      : queue_(queue), inference_(inference), buffers_(inference.plan->buffers) {
    for (int64_t now = 0; now < std::ssize(inference.launches); ++now) {
      const jit::Step& step = *inference.binding.steps[now].step;
      for (size_t i = 0; i < step.buffers.size(); ++i) {
        Use& use = uses_[buffers_[step.buffers[i]].value->id];
        use.buffer = step.buffers[i];
        if (step.kernel.buffers[i].is_written) use.finished = now;
      }
    }
    for (const auto& [id, use] : uses_) {
      if (use.finished >= 0) recipes_.emplace(use.finished, recipe_for(use));
    }
  }

  void run(const std::function<bool(const Probe&)>& examine) {
    keep_operands(-1);
    for (int64_t now = 0; now < std::ssize(inference_.launches); ++now) {
      queue_.launch(inference_.launches[now]);
      keep_operands(now);
      for (auto [entry, end] = recipes_.equal_range(now); entry != end; ++entry) {
        const Recipe& recipe = entry->second;
        const auto operands = transformed(recipe.operands, [&](Use* use) { return take(*use); });
        if (!examine({*inference_.binding.steps[now].step, fetch(recipe.result), recipe.engine,
                      operands}))
          return;
      }
    }
  }

 private:
  struct Use {
    size_t buffer = 0;
    int64_t finished = -1;  ///< The last step that writes it.
    int64_t readers = 0;    ///< The recipes that have yet to take it.
    std::optional<ir::Tensor> copy{};
  };

  struct Recipe {
    size_t result;
    std::shared_ptr<ir::Engine> engine = std::make_shared<ir::Engine>();
    std::vector<Use*> operands{};
    std::map<int, Value> values{};
  };

  [[nodiscard]] Ints order_of(size_t buffer) const {
    return ir::storage_order(std::ssize(buffers_[buffer].shape), buffers_[buffer].minor_axis);
  }

  [[nodiscard]] Ints shape_in_memory(size_t buffer) const {
    return permuted(evaluate(buffers_[buffer].shape, inference_.sizes), order_of(buffer));
  }

  ir::Tensor fetch(size_t buffer) {
    const ir::DType type = buffers_[buffer].type;
    const Ints shape = shape_in_memory(buffer);
    const Address address = inference_.addresses[buffer];
    if (buffers_[buffer].spare == 0) return download(queue_, type, shape, address);
    Ints wider = shape;
    wider.back() += buffers_[buffer].spare;
    const ir::Tensor padded = download(queue_, type, wider, address);
    std::vector<std::byte> dense;
    for (int64_t at = 0; at < padded.byte_size(); at += wider.back() * ir::size_of(type))
      std::copy_n(&padded.data.bytes[at], shape.back() * ir::size_of(type),
                  std::back_inserter(dense));
    return {type, shape, SharedBytes::holding(std::move(dense))};
  }

  /// Their memory may be used again before the last recipe that needs them.
  void keep_operands(int64_t now) {
    for (auto& [id, use] : uses_) {
      if (use.finished == now && use.readers > 0 && !buffers_[use.buffer].is_constant())
        use.copy = fetch(use.buffer);
    }
  }

  ir::Tensor take(Use& use) {
    ir::Tensor tensor = use.copy ? *use.copy : fetch(use.buffer);
    if (--use.readers == 0) use.copy.reset();
    return tensor;
  }

  Recipe recipe_for(const Use& use) {
    Recipe recipe{use.buffer};
    const Value result = rebuild(buffers_[use.buffer].value, use.finished, recipe);
    recipe.engine->graph.add_output("result", transpose(result, order_of(use.buffer)));
    return recipe;
  }

  Value rebuild(Value old, int64_t now, Recipe& recipe) {
    Value& made = recipe.values[old->id];
    if (made) return made;
    ir::Graph& graph = recipe.engine->graph;
    if (const auto found = uses_.find(old->id);
        found != uses_.end() && found->second.finished < now) {
      Use& use = *recipe.operands.emplace_back(&found->second);
      ++use.readers;
      const Ints shape = shape_in_memory(use.buffer);
      const Value input =
          graph.add_input(fmt::format("{}", old->id), old->type, {shape.begin(), shape.end()});
      return made = widened(transpose(input, inverse_permutation(order_of(use.buffer))));
    }
    ir::Node node = with_sizes_replaced(*old, [&](const ir::Atom& atom) -> std::optional<ir::Sym> {
      if (!atom.is_variable()) return std::nullopt;
      return inference_.sizes.at(atom.name);
    });
    // What no kernel reads is behind an empty tensor, or is one.
    if (contains(node.shape, ir::Sym(0)) || old->is<ir::Input, ir::Weight>())
      return made = filled(graph, arithmetic_type(old->type), node.shape, 0.0);
    node.inputs =
        transformed(old->inputs, [&](Value input) { return rebuild(input, now, recipe); });
    if (old->is(ir::Opcode::Bitcast))
      return made = widened(bitcast(cast(node.inputs[0], old->inputs[0]->type), old->type));
    node.type = arithmetic_type(old->type);
    return made = graph.add(std::move(node));
  }

  Queue& queue_;
  const Inference& inference_;
  const std::vector<jit::Buffer>& buffers_;
  std::map<int, Use> uses_;                 ///< By the id of the value that a buffer holds.
  std::multimap<int64_t, Recipe> recipes_;  ///< By the step that finishes the result.
};

}  // namespace

void probe_kernels(Queue& queue, const Inference& inference,
                   const std::function<bool(const Probe&)>& examine) {
  Prober(queue, inference).run(examine);
}

}  // namespace ingot::runtime
