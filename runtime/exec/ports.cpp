#include "runtime/exec/ports.h"

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "support/error.h"

namespace ingot::runtime {

ir::Syms sizes_of_output(ir::Value output) {
  const auto* trim = output->as<ir::flow::Trim>();
  return trim != nullptr ? concatenated(output->shape, {trim->count}) : output->shape;
}

Ints shape_of_output(ir::Value output, const ir::SymValues& sizes) {
  const Ints shape = evaluate(output->shape, sizes);
  const auto* trim = output->as<ir::flow::Trim>();
  return trim != nullptr ? ir::trimmed(*trim, shape, sizes) : shape;
}

Ints known_shape(ir::Value output, const ir::SymValues& sizes) {
  return transformed(output->shape, [&](const ir::Sym& size) {
    bool is_known = !output->is<ir::flow::Trim>();
    for_each_atom(size, [&](const ir::Atom& atom) {
      is_known = is_known && (!atom.is_variable() || sizes.contains(atom.name));
    });
    return is_known ? evaluate(size, sizes) : -1;
  });
}

Ports::Ports(const ir::Engine& engine, const jit::Schedule& schedule, DeviceStates& devices)
    : graph_(engine.graph),
      aliases_(engine.aliases),
      devices_(devices),
      queue_(*devices[0].queue),
      inputs_(graph_.inputs().size()),
      outputs_(graph_.outputs().size()) {
  for (const ir::Frame& frame : engine.frames) {
    (frame.is_output ? outputs_[graph_.output_index(frame.port)]
                     : inputs_[graph_.input_index(frame.port)])
        .frame = &frame;
  }
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].home = schedule.input_devices[i];
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].home = schedule.output_devices[i];
  for (const auto& [output, input] : aliases_) inputs_[graph_.input_index(input)].is_state = true;
}

Queue& Ports::queue_of(size_t device) {
  devices_[device].queue->follow(queue_);
  return *devices_[device].queue;
}

Ports::Slot& Ports::check_input(std::string_view name, ir::DType type, const Ints& shape) {
  const size_t index = graph_.input_index(name);
  const ir::Value input = graph_.inputs()[index];
  check(type == input->type, "the input '{}' must be {}, but was given {}: convert it first", name,
        input->type, type);
  check_input_shape(input, shape);
  return inputs_[index];
}

void Ports::update_input(Slot& slot, const std::optional<Ints>& shape,
                         const std::optional<Surface>& lent) {
  if (slot.shape == shape && slot.lent == lent) return;
  are_placed_ = false;
  are_written_ = are_written_ && aliases_.empty();  // Else outputs moved too.
  slot.shape = shape;
  slot.lent = lent;
}

void Ports::reserve_input(Slot& slot, int64_t bytes) {
  if (bytes > slot.own.bytes) update_input(slot, {}, {});  // There may be no memory for it.
  grow(slot.own, bytes, devices_[slot.home].runtime, queue_of(slot.home));
}

void Ports::set_input(std::string_view name, const ir::Tensor& tensor) {
  Slot& slot = check_input(name, tensor.type, tensor.shape);
  check(!queue_.is_captured(),
        "the stream is being captured: set the input '{}' before, or in device memory", name);
  reserve_input(slot, tensor.byte_size());
  update_input(slot, tensor.shape, {});
  devices_[slot.home].queue->upload(slot.own.address, tensor.data.bytes);
}

void Ports::bind_input(std::string_view name, const Surface& surface) {
  Slot& slot = check_input(name, surface.type, surface.shape);
  check_surface(name, surface, slot.frame, devices_[0].runtime.device());
  const Device& home = devices_[slot.is_state ? slot.home : 0].runtime.device();
  if (devices_.size() > 1 && !surface.is_array && !home.may_hold(surface.address)) {
    fail(Fault::Argument,
         "the input '{}' must lie on {}: set it from the host, or in a buffer that was made for it",
         name, home.name());
  }
  if (surface.is_array) reserve_input(slot, surface.dense_bytes());
  update_input(slot, surface.shape, surface);
}

void Ports::lend_output(std::string_view name, const Surface& surface,
                        std::optional<int64_t> capacity) {
  Slot& slot = outputs_[graph_.output_index(name)];
  if (const auto alias = aliases_.find(std::string(name)); alias != aliases_.end()) {
    fail(Fault::Argument, "the output '{}' is written over the input '{}': bind that instead", name,
         alias->second);
  }
  are_placed_ = are_placed_ && slot.lent == surface && slot.capacity == capacity;
  slot.lent = surface;
  slot.capacity = capacity;
}

void Ports::bind_output(std::string_view name, Address address, int64_t capacity) {
  check_address(name, address, capacity);
  lend_output(name, {.shape = {}, .address = address}, capacity);
}

void Ports::bind_output(std::string_view name, const Surface& surface) {
  const size_t index = graph_.output_index(name);
  const ir::Value output = graph_.outputs()[index].value;
  check(surface.type == output->type && std::ssize(surface.shape) == output->rank(),
        "the output '{}' is {}, but was given {} [{}]", name, output, surface.type,
        join(surface.shape));
  check_surface(name, surface, outputs_[index].frame, devices_[0].runtime.device());
  lend_output(name, surface, {});
}

void Ports::set_output_allocator(OutputAllocator allocator) {
  allocator_ = std::move(allocator);
  are_placed_ = false;
}

ir::SymValues Ports::sizes() const {
  std::vector<Ints> shapes;
  for (const Slot& slot : inputs_) {
    const ir::Value input = graph_.inputs()[shapes.size()];
    if (!slot.shape)
      fail(Fault::Argument, "the input '{}', {}, has not been given", input->as<ir::Input>()->name,
           input);
    shapes.push_back(*slot.shape);
  }
  ir::SymValues sizes = bind_sizes(graph_, shapes);
  for (const std::vector<Slot>* slots : {&inputs_, &outputs_}) {
    for (const Slot& slot : *slots) {
      if (slot.frame != nullptr) add_gaps(*slot.frame, slot.lent.value_or(Surface()), sizes);
    }
  }
  return sizes;
}

Ints Ports::output_shape(std::string_view name) const {
  return known_shape(graph_.outputs()[graph_.output_index(name)].value, sizes());
}

bool Ports::has_room(size_t index, int64_t most_bytes) const {
  const Slot& slot = outputs_[index];
  if (slot.frame != nullptr || aliases_.contains(graph_.outputs()[index].name)) return false;
  return slot.capacity ? most_bytes <= *slot.capacity : !slot.lent && !allocator_;
}

Result Ports::place_output(size_t index, const Ints& shape) {
  const auto& [name, value] = graph_.outputs()[index];
  Result result{value->type, shape};
  const int64_t bytes = result.dense_bytes();
  Slot& slot = outputs_[index];
  if (const auto alias = aliases_.find(name); alias != aliases_.end()) {
    Surface state = input(graph_.input_index(alias->second));
    check(state.shape == shape, "the output '{}' is [{}], and cannot share the memory of '{}'",
          name, join(shape), alias->second);
    return state;
  }
  if (slot.capacity) {
    check(bytes <= *slot.capacity, "the output '{}', [{}], needs {} bytes but was given {}", name,
          join(shape), bytes, *slot.capacity);
  } else if (slot.lent) {
    check(slot.lent->shape == shape, "the output '{}' is [{}], but was given memory for [{}]", name,
          join(shape), join(slot.lent->shape));
    if (slot.is_in_place()) return *slot.lent;
  } else if (allocator_) {
    result.address = allocator_(name, result, bytes);
    if (result.address == 0 && bytes > 0)
      fail(Fault::Memory, "the app's allocator has no {} bytes for the output '{}'", bytes, name);
    check_address(name, result.address, bytes);
    return result;
  }
  if (!slot.is_in_place())
    grow(slot.own, bytes, devices_[slot.home].runtime, *devices_[slot.home].queue);
  result.address = slot.address();
  result.device = slot.device();
  return result;
}

void Ports::place_outputs(const std::vector<Ints>& shapes) {
  if (are_placed() && std::ranges::equal(results_, shapes, {}, &Result::shape)) return;
  are_placed_ = are_written_ = false;
  results_.clear();
  for (const Ints& shape : shapes) results_.push_back(place_output(results_.size(), shape));
  check_overlaps();
  are_placed_ = true;
}

Result Ports::place_of_output(size_t index) const {
  const auto alias = aliases_.find(graph_.outputs()[index].name);
  return alias == aliases_.end() ? results_[index] : input(graph_.input_index(alias->second));
}

void Ports::copy_input(size_t index, Address to) {
  const Surface from = input(index);
  Queue& queue = *devices_[from.device].queue;
  if (from.is_dense()) return queue.copy(to, from.address, from.dense_bytes());
  copy_frame(queue, *inputs_[index].frame, {from.type, from.shape, to}, from);
}

void Ports::fetch_inputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].is_copied()) copy_frame(queue_, *inputs_[i].frame, input(i), *inputs_[i].lent);
  }
}

void Ports::deliver_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Slot& slot = outputs_[i];
    if (slot.is_copied()) copy_frame(queue_, *slot.frame, *slot.lent, results_[i]);
  }
}

/// Kernels read and write in any order, so what they write must be theirs alone.
void Ports::check_overlaps() const {
  struct Range {
    std::string name;
    Address start;
    Address end;
  };
  const auto range = [](const std::string& name, const Surface& surface) {
    return Range{name, surface.address, surface.address + surface.span_bytes()};
  };
  std::vector<Range> earlier;
  earlier.reserve(inputs_.size() + results_.size());
  for (size_t i = 0; i < inputs_.size(); ++i)
    earlier.push_back(range(graph_.inputs()[i]->as<ir::Input>()->name, input(i)));
  for (size_t i = 0; i < results_.size(); ++i) {
    const Range own = range(graph_.outputs()[i].name, results_[i]);
    const auto alias = aliases_.find(own.name);
    for (const Range& other : earlier) {
      const bool is_meant = alias != aliases_.end() && alias->second == other.name;
      check(is_meant || std::max(own.start, other.start) >= std::min(own.end, other.end),
            "the output '{}' overlaps '{}' in memory: keep them apart, or build the engine with an "
            "alias",
            own.name, other.name);
    }
    earlier.push_back(own);
  }
}

/// As kernels find it.
Surface Ports::input(size_t index) const {
  const Slot& slot = inputs_[index];
  Surface surface = slot.is_in_place() ? *slot.lent
                                       : Surface{graph_.inputs()[index]->type,
                                                 slot.shape.value_or(Ints()), slot.own.address};
  surface.device = slot.device();
  return surface;
}

ir::Tensor Ports::read_input(size_t index) {
  fetch_inputs();
  return download(queue_of(inputs_[index].device()), input(index));
}

DeviceTensors Ports::inputs() const {
  return transformed(count_up(0, std::ssize(inputs_)), [&](int64_t i) {
    Surface surface = input(i);
    const Allocation memory{surface.address, surface.span_bytes()};
    return DeviceTensor{std::move(surface.shape), memory, surface.device};
  });
}

const Result& Ports::result(std::string_view name) const {
  const size_t index = graph_.output_index(name);
  check(are_written_, "there is no output '{}' yet: run the context first", name);
  return results_[index];
}

DeviceTensors Ports::state() const {
  const DeviceTensors all = inputs();
  return transformed(aliases_,
                     [&](const auto& alias) { return all[graph_.input_index(alias.second)]; });
}

void Ports::keep_for_capture() const {
  for (const Slot& slot : concatenated(inputs_, outputs_)) queue_.retire(slot.own.owner);
}

int64_t Ports::bytes() const {
  int64_t total = 0;
  for (const Slot& slot : concatenated(inputs_, outputs_)) total += slot.own.bytes;
  return total;
}

}  // namespace ingot::runtime
