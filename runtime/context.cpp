#include "runtime/context.h"

#include <utility>

#include "ir/interpreter.h"
#include "ir/sizes.h"
#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

void check_address(std::string_view name, Address address, int64_t bytes) {
  check(bytes == 0 || (address != 0 && address % codegen::kVectorBytes == 0),
        "the memory for '{}' must start at a multiple of {} bytes, and not at null", name,
        codegen::kVectorBytes);
}

}  // namespace

Context::Context(std::shared_ptr<Model> model, std::optional<void*> stream)
    : model_(std::move(model)),
      graph_(model_->engine().graph),
      queue_(model_->runtime().device().make_queue(stream)),
      scratch_(model_->runtime(), *queue_),
      inputs_(graph_.inputs().size()),
      outputs_(graph_.outputs().size()) {
  if (model_->script() != nullptr) script_.emplace(*model_, *queue_, scratch_);
}

Context::~Context() {
  try {
    queue_->wait();
  } catch (const std::exception& error) {
    log(LogLevel::Warning, "{}", error.what());
  }
}

Context::Slot& Context::check_input(std::string_view name, ir::DType type, const Ints& shape) {
  const size_t index = graph_.input_index(name);
  const ir::Value input = graph_.inputs()[index];
  check(type == input->type, "the input '{}' must be {}, but was given {}: convert it first", name,
        input->type, type);
  check_input_shape(input, shape);
  return inputs_[index];
}

void Context::update_input(Slot& slot, const Ints& shape, Address before) {
  if (slot.shape != shape) inference_.reset();
  is_recorded_ = is_recorded_ && inference_ && slot.address() == before;
  if (!is_recorded_ && !model_->engine().aliases.empty()) has_run_ = false;  // Outputs moved too.
  slot.shape = shape;
}

void Context::set_input(std::string_view name, const ir::Tensor& tensor) {
  Slot& slot = check_input(name, tensor.type, tensor.shape);
  const Address before = slot.address();
  if (tensor.byte_size() > slot.own.bytes)
    slot.shape.reset();  // In case there is no memory for it.
  is_recorded_ = is_recorded_ && slot.shape;
  grow(slot.own, tensor.byte_size(), model_->runtime().device(), *queue_);
  slot.lent.reset();
  update_input(slot, tensor.shape, before);
  queue_->upload(slot.own.address, tensor.data.bytes);
}

void Context::bind_input(std::string_view name, ir::DType type, const Ints& shape,
                         Address address) {
  Slot& slot = check_input(name, type, shape);
  const int64_t bytes = ir::element_count(shape) * size_of(type);
  check_address(name, address, bytes);
  const Address before = slot.address();
  slot.lent = Allocation{address, bytes};
  update_input(slot, shape, before);
}

void Context::bind_output(std::string_view name, Address address, int64_t capacity) {
  Slot& slot = outputs_[graph_.output_index(name)];
  const ir::Aliases& aliases = model_->engine().aliases;
  if (const auto alias = aliases.find(std::string(name)); alias != aliases.end()) {
    fail(Fault::Argument, "the output '{}' is written over the input '{}': bind that instead", name,
         alias->second);
  }
  check_address(name, address, capacity);
  is_recorded_ =
      is_recorded_ && slot.lent && slot.lent->address == address && slot.lent->bytes == capacity;
  slot.lent = Allocation{address, capacity};
}

ir::SymValues Context::current_sizes() const {
  std::vector<Ints> shapes;
  for (const Slot& slot : inputs_) {
    const ir::Value input = graph_.inputs()[shapes.size()];
    if (!slot.shape)
      fail(Fault::Argument, "the input '{}', {}, has not been given", input->as<ir::Input>()->name,
           input);
    shapes.push_back(*slot.shape);
  }
  return bind_sizes(graph_, shapes);
}

Ints Context::output_shape(std::string_view name) {
  const ir::Value output = graph_.outputs()[graph_.output_index(name)].value;
  const ir::SymValues sizes = current_sizes();
  return transformed(output->shape, [&](const ir::Sym& size) {
    bool is_known = !output->is<ir::flow::Trim>();
    for_each_atom(size, [&](const ir::Atom& atom) {
      is_known = is_known && (!atom.is_variable() || sizes.contains(atom.name));
    });
    return is_known ? evaluate(size, sizes) : -1;
  });
}

void Context::place_outputs(const std::vector<Ints>& shapes) {
  const ir::Aliases& aliases = model_->engine().aliases;
  has_run_ = false;
  results_.clear();
  for (const auto& [name, value] : graph_.outputs()) {
    Slot& slot = outputs_[results_.size()];
    const Ints& shape = shapes[results_.size()];
    const int64_t bytes = ir::element_count(shape) * size_of(value->type);
    const Slot* holder = &slot;
    if (const auto alias = aliases.find(name); alias != aliases.end()) {
      holder = &inputs_[graph_.input_index(alias->second)];
      check(holder->shape == shape, "the output '{}' is [{}], and cannot share the memory of '{}'",
            name, join(shape), alias->second);
    } else if (slot.lent) {
      check(bytes <= slot.lent->bytes, "the output '{}', [{}], needs {} bytes but was given {}",
            name, join(shape), bytes, slot.lent->bytes);
    } else {
      grow(slot.own, bytes, model_->runtime().device(), *queue_);
    }
    results_.push_back({value->type, shape, holder->address()});
  }
  check_overlaps();
}

/// Kernels read and write in any order, so what they write must be theirs alone.
void Context::check_overlaps() const {
  struct Range {
    std::string name;
    Address start;
    Address end;
  };
  const auto range = [](const std::string& name, Address start, ir::DType type, const Ints& shape) {
    return Range{name, start, start + ir::element_count(shape) * size_of(type)};
  };
  std::vector<Range> earlier;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const ir::Value input = graph_.inputs()[i];
    earlier.push_back(range(input->as<ir::Input>()->name, inputs_[i].address(), input->type,
                            inputs_[i].shape.value_or(Ints())));
  }
  const ir::Aliases& aliases = model_->engine().aliases;
  for (size_t i = 0; i < results_.size(); ++i) {
    const Range own =
        range(graph_.outputs()[i].name, results_[i].address, results_[i].type, results_[i].shape);
    const auto alias = aliases.find(own.name);
    for (const Range& other : earlier) {
      const bool is_meant = alias != aliases.end() && alias->second == other.name;
      check(is_meant || std::max(own.start, other.start) >= std::min(own.end, other.end),
            "the output '{}' overlaps '{}' in memory: keep them apart, or build the engine with an "
            "alias",
            own.name, other.name);
    }
    earlier.push_back(own);
  }
}

DeviceTensors Context::inputs_on_device() const {
  DeviceTensors tensors;
  for (const Slot& slot : inputs_) {
    const Ints shape = slot.shape.value_or(Ints());
    const int64_t size = size_of(graph_.inputs()[tensors.size()]->type);
    tensors.push_back({shape, {slot.address(), ir::element_count(shape) * size}});
  }
  return tensors;
}

void Context::record() {
  ir::SymValues sizes = current_sizes();
  if (!inference_) inference_ = bind_inference(*model_, std::move(sizes));
  place_outputs(transformed(graph_.outputs(), [&](const ir::Output& output) {
    return evaluate(output.value->shape, inference_->sizes);
  }));
  scratch_.reserve(inference_->binding);
  place(*inference_, transformed(inputs_, [](const Slot& slot) { return slot.address(); }),
        transformed(results_, [](const Result& result) { return result.address; }), scratch_);
  recording_ = queue_->record(inference_->launches, std::move(recording_));
  is_recorded_ = true;
}

/// Where an output goes can be decided only when its size is known, so each is copied there.
void Context::run_script(ScriptRunner& script) {
  has_run_ = false;
  const DeviceTensors outputs = script.run(current_sizes(), inputs_on_device());
  place_outputs(transformed(outputs, [](const DeviceTensor& output) { return output.shape; }));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [type, shape, address] = results_[i];
    queue_->copy(address, outputs[i].memory.address, ir::element_count(shape) * size_of(type));
  }
}

const Inference& Context::inference() {
  if (!is_recorded_) record();
  return *inference_;
}

void Context::observe(const Observer& observer) {
  if (!script_) return observer(inference());
  script_->run(current_sizes(), inputs_on_device(), observer);
}

int64_t Context::launch_count() {
  return script_ ? script_->launches() : std::ssize(inference().launches);
}

int64_t Context::arena_bytes() {
  return script_ ? scratch_.bytes() + script_->bytes() : inference().binding.arena_bytes;
}

void Context::forget_tactics() {
  if (script_) script_->forget_tactics();
  inference_.reset();
  is_recorded_ = false;
}

void Context::enqueue() {
  if (script_) {
    run_script(*script_);
  } else {
    if (!is_recorded_) record();
    queue_->replay(*recording_);
  }
  has_run_ = true;
}

void Context::wait() {
  const bool had_run = std::exchange(has_run_, false);  // One that fails leaves no outputs.
  finish(*queue_);
  has_run_ = had_run;
}

const Context::Result& Context::result(std::string_view name) const {
  const size_t index = graph_.output_index(name);
  check(has_run_, "there is no output '{}' yet: run the context first", name);
  return results_[index];
}

ir::Tensor Context::read_output(std::string_view name) {
  const auto& [type, shape, address] = result(name);
  wait();
  return download(*queue_, type, shape, address);
}

std::vector<ir::Tensor> Context::read_inputs() {
  current_sizes();  // It fails for one that is missing.
  std::vector<ir::Tensor> tensors;
  for (const auto& [shape, memory] : inputs_on_device())
    tensors.push_back(
        download(*queue_, graph_.inputs()[tensors.size()]->type, shape, memory.address));
  return tensors;
}

std::vector<Allocation> Context::state() const {
  const DeviceTensors inputs = inputs_on_device();
  return transformed(model_->engine().aliases, [&](const auto& alias) {
    return inputs[graph_.input_index(alias.second)].memory;
  });
}

int64_t Context::device_bytes() const {
  int64_t total = model_->device_bytes() + scratch_.bytes() + (script_ ? script_->bytes() : 0);
  for (const auto* slots : {&inputs_, &outputs_}) {
    for (const Slot& slot : *slots) total += slot.own.bytes;
  }
  return total;
}

}  // namespace ingot::runtime
