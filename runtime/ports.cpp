#include "runtime/ports.h"

#include "ir/sizes.h"
#include "support/error.h"

namespace ingot::runtime {

void check_address(std::string_view name, Address address, int64_t bytes) {
  check(bytes == 0 || (address != 0 && address % codegen::kVectorBytes == 0),
        "the memory for '{}' must start at a multiple of {} bytes, and not at null", name,
        codegen::kVectorBytes);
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

Ports::Ports(const ir::Engine& engine, Runtime& runtime, Queue& queue)
    : graph_(engine.graph),
      aliases_(engine.aliases),
      runtime_(runtime),
      queue_(queue),
      inputs_(graph_.inputs().size()),
      outputs_(graph_.outputs().size()) {}

Ports::Slot& Ports::check_input(std::string_view name, ir::DType type, const Ints& shape) {
  const size_t index = graph_.input_index(name);
  const ir::Value input = graph_.inputs()[index];
  check(type == input->type, "the input '{}' must be {}, but was given {}: convert it first", name,
        input->type, type);
  check_input_shape(input, shape);
  return inputs_[index];
}

void Ports::update_input(Slot& slot, const std::optional<Ints>& shape, Address before) {
  if (slot.shape == shape && slot.address() == before) return;
  are_placed_ = false;
  are_written_ = are_written_ && aliases_.empty();  // Else outputs moved too.
  slot.shape = shape;
}

void Ports::set_input(std::string_view name, const ir::Tensor& tensor) {
  Slot& slot = check_input(name, tensor.type, tensor.shape);
  check(!queue_.is_captured(),
        "the stream is being captured: set the input '{}' before, or in device memory", name);
  const Address before = slot.address();
  if (tensor.byte_size() > slot.own.bytes)
    update_input(slot, std::nullopt, before);  // There may be no memory for it.
  grow(slot.own, tensor.byte_size(), runtime_, queue_);
  slot.lent.reset();
  update_input(slot, tensor.shape, before);
  queue_.upload(slot.own.address, tensor.data.bytes);
}

void Ports::bind_input(std::string_view name, ir::DType type, const Ints& shape, Address address) {
  Slot& slot = check_input(name, type, shape);
  const int64_t bytes = ir::element_count(shape) * size_of(type);
  check_address(name, address, bytes);
  const Address before = slot.address();
  slot.lent = Allocation{address, bytes};
  update_input(slot, shape, before);
}

void Ports::bind_output(std::string_view name, Address address, int64_t capacity) {
  Slot& slot = outputs_[graph_.output_index(name)];
  if (const auto alias = aliases_.find(std::string(name)); alias != aliases_.end()) {
    fail(Fault::Argument, "the output '{}' is written over the input '{}': bind that instead", name,
         alias->second);
  }
  check_address(name, address, capacity);
  are_placed_ =
      are_placed_ && slot.lent && slot.lent->address == address && slot.lent->bytes == capacity;
  slot.lent = Allocation{address, capacity};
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
  return bind_sizes(graph_, shapes);
}

Ints Ports::output_shape(std::string_view name) const {
  return known_shape(graph_.outputs()[graph_.output_index(name)].value, sizes());
}

Address Ports::place_output(size_t index, const Result& result) {
  const std::string& name = graph_.outputs()[index].name;
  const int64_t bytes = ir::element_count(result.shape) * size_of(result.type);
  Slot& slot = outputs_[index];
  if (const auto alias = aliases_.find(name); alias != aliases_.end()) {
    const Slot& input = inputs_[graph_.input_index(alias->second)];
    check(input.shape == result.shape,
          "the output '{}' is [{}], and cannot share the memory of '{}'", name, join(result.shape),
          alias->second);
    return input.address();
  }
  if (slot.lent) {
    check(bytes <= slot.lent->bytes, "the output '{}', [{}], needs {} bytes but was given {}", name,
          join(result.shape), bytes, slot.lent->bytes);
  } else if (allocator_) {
    const Address address = allocator_(name, result, bytes);
    if (address == 0 && bytes > 0)
      fail(Fault::Memory, "the app's allocator has no {} bytes for the output '{}'", bytes, name);
    check_address(name, address, bytes);
    return address;
  } else {
    grow(slot.own, bytes, runtime_, queue_);
  }
  return slot.address();
}

const std::vector<Result>& Ports::place_outputs(const std::vector<Ints>& shapes) {
  are_placed_ = are_written_ = false;
  results_.clear();
  for (size_t i = 0; i < shapes.size(); ++i) {
    Result& result = results_.emplace_back(Result{graph_.outputs()[i].value->type, shapes[i], 0});
    result.address = place_output(i, result);
  }
  check_overlaps();
  are_placed_ = true;
  return results_;
}

/// Kernels read and write in any order, so what they write must be theirs alone.
void Ports::check_overlaps() const {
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
  for (size_t i = 0; i < results_.size(); ++i) {
    const Range own =
        range(graph_.outputs()[i].name, results_[i].address, results_[i].type, results_[i].shape);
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

DeviceTensors Ports::inputs() const {
  DeviceTensors tensors;
  for (const Slot& slot : inputs_) {
    const Ints shape = slot.shape.value_or(Ints());
    const int64_t size = size_of(graph_.inputs()[tensors.size()]->type);
    tensors.push_back({shape, {slot.address(), ir::element_count(shape) * size}});
  }
  return tensors;
}

const Result& Ports::result(std::string_view name) const {
  const size_t index = graph_.output_index(name);
  check(are_written_, "there is no output '{}' yet: run the context first", name);
  return results_[index];
}

std::vector<Allocation> Ports::state() const {
  const DeviceTensors all = inputs();
  return transformed(
      aliases_, [&](const auto& alias) { return all[graph_.input_index(alias.second)].memory; });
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
