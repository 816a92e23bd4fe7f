#include "runtime/exec/collectives.h"

#include <utility>

namespace ingot::runtime {

Collectives::Collectives(Model& model, Queue& queue)
    : model_(model),
      queue_(queue),
      communicator_(model.runtime().communicator()),
      agreement_(model.runtime(), queue) {
  const auto mark = model.engine().metadata.find("ranks_differ");
  may_vary_ = mark != model.engine().metadata.end() && mark->second == "true";
  must_compare_engines_ = !may_vary_;
  for (const ir::Value node : model.schedule().collectives) {
    const auto& op = *node->as<ir::flow::Collective>();
    const auto made = functions_.emplace(node->id, communicator_.function_for(op, node->type));
    kinds_[&made.first->second] = fmt::format("{} {}", describe(node->op), node->type);
    may_vary_ = may_vary_ || node->scope || !product(node->shape).is_constant();
  }
}

void Collectives::begin() {
  if (std::exchange(must_compare_engines_, false)) {
    agreement_.show(model_.engine().structure().low,
                    "run different engines: give all ranks the same one");
    queue_.wait();
  }
  expect_sound();
  requests_ = {};
}

void Collectives::note(const Launch& launch) {
  requests_.add(kinds_.at(launch.function)).add(static_cast<int64_t>(launch.arguments[2]));
}

void Collectives::end() {
  if (!may_vary_) return watch();
  agreement_.show(requests_.digest().low,
                  "made different exchanges: give all ranks the same model, and inputs of the same "
                  "shapes");
}

}  // namespace ingot::runtime
