#include "integrations/onnxruntime/fused_node.h"

#include "support/json.h"

namespace ingot::ort {
namespace {

/// An engine's outputs are the node's own unless an app has put the two together by hand.
std::map<std::string, size_t> places_of(const std::vector<Port>& ports,
                                        const std::vector<Ort::ConstValueInfo>& values) {
  const auto names =
      transformed(values, [](Ort::ConstValueInfo x) { return x != nullptr ? x.GetName() : ""; });
  std::map<std::string, size_t> places;
  for (const Port& port : ports) {
    const auto found = std::ranges::find(names, port.name);
    if (found == names.end())
      fail(Fault::File, "the engine has '{}', but its node has only: {}", port.name, join(names));
    const Ort::ConstValueInfo value = values[places[port.name] = found - names.begin()];
    if (ingot_type_of(value.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType()) != port.type)
      fail(Fault::File, "the engine's '{}' is {}, and its node's is not", port.name,
           ingot_type_name(port.type));
  }
  return places;
}

bool is_on_host(Ort::ConstValue value) {
  return value.GetTensorMemoryInfo().GetDeviceType() == OrtMemoryInfoDeviceType_CPU;
}

bool overlap(const TensorView& a, const TensorView& b) {
  const auto start = [](const TensorView& x) { return reinterpret_cast<uintptr_t>(x.data); };
  return std::max(start(a), start(b)) <
         std::min(start(a) + stored_bytes(a), start(b) + stored_bytes(b));
}

}  // namespace

/// One call at a time. Tensors are used in place, and the odd one is copied.
class FusedNode::Runner {
 public:
  explicit Runner(const FusedNode& node)
      : node_(node),
        context_(node.settings_.stream ? Context(node.model_, *node.settings_.stream)
                                       : Context(node.model_)) {
    context_.configure(node.settings_.context);
    context_.set_output_allocator([this](const char* name, const TensorView& view, size_t bytes) {
      try {
        return place_output(name, view, bytes);
      } catch (...) {
        failure_ = std::current_exception();
        throw;
      }
    });
  }

  void run(Ort::KernelContext call) {
    call_ = call;
    in_use_.clear();
    deliveries_.clear();
    for (const auto& [name, place] : node_.inputs_) set_input(name, call.GetInput(place));
    try {
      context_.run();
    } catch (const Exception&) {
      if (failure_) std::rethrow_exception(failure_);
      throw;
    }
    for (const auto& [name, to] : deliveries_) deliver(name, to);
  }

 private:
  /// Whether kernels can use it where it lies. ONNX Runtime's own copy from a node on the CPU to
  /// one of a plugin stays in the host's memory.
  [[nodiscard]] bool is_usable(Ort::ConstValue value, const TensorView& view) const {
    return (!is_on_host(value) || !is_on_gpu_) && !is_packed(view.type) &&
           reinterpret_cast<uintptr_t>(view.data) % 16 == 0;
  }

  void set_input(const std::string& name, Ort::ConstValue value) {
    TensorView view = view_of(value, INGOT_DEVICE);
    if (is_usable(value, view))
      return context_.set_input(name, in_use_.emplace_back(std::move(view)));
    std::vector<std::byte> bytes;
    if (!is_on_host(value)) {
      context_.wait();  // The app's stream may still be writing it.
      bytes.resize(stored_bytes(view));
      node_.runtime_.copy(bytes.data(), view.data, bytes.size());
    }
    const TensorView copy(view.type, is_on_host(value) ? view.data : bytes.data(), view.shape);
    if (is_packed(view.type)) return context_.set_input(name, unpacked(copy));
    context_.set_input(name, copy);
  }

  /// An app may bind an output to an input's memory, as for a cache of keys and values.
  void* place_output(const std::string& name, TensorView view, size_t bytes) {
    Ort::UnownedValue value = call_.GetOutput(node_.outputs_.at(name), view.shape);
    void* memory = value.GetTensorMutableRawData();
    view.data = memory;
    const auto meets = [&](const TensorView& other) { return overlap(view, other); };
    if (is_usable(Ort::ConstValue(value), view) && std::ranges::none_of(in_use_, meets))
      return memory;
    deliveries_[name] = memory;
    if (auto& [buffer, capacity] = spares_[name]; !buffer || capacity < bytes) {
      buffer = node_.runtime_.allocate(bytes);
      capacity = bytes;
    }
    return spares_[name].first.value().data();
  }

  void deliver(const std::string& name, void* to) {
    const TensorView view = context_.output_on_device(name);
    if (!is_packed(view.type)) return node_.runtime_.copy(to, view.data, stored_bytes(view));
    const std::vector<std::byte> bytes = packed(context_.output(name));
    node_.runtime_.copy(to, bytes.data(), bytes.size());
  }

  const FusedNode& node_;
  /// For the outputs that cannot be written in place, with their capacities.
  std::map<std::string, std::pair<std::optional<Buffer>, size_t>> spares_;
  Context context_;
  bool is_on_gpu_ = Json::parse(context_.describe())["device"] != "cpu";

  Ort::KernelContext call_{nullptr};
  std::vector<TensorView> in_use_;
  std::map<std::string, void*> deliveries_;
  std::exception_ptr failure_;  ///< Of ONNX Runtime, which Ingot would take for a lack of memory.
};

FusedNode::FusedNode(Ort::ConstNode node, const Engine& engine, const Runtime& runtime,
                     const Settings& settings)
    : OrtNodeComputeInfo{},
      runtime_(runtime),
      model_(runtime.load(engine, settings.loading)),
      settings_(settings),
      inputs_(places_of(engine.inputs(), node.GetInputs())),
      outputs_(places_of(engine.outputs(), node.GetOutputs())) {
  if (outputs_.size() != node.GetOutputs().size())
    fail(Fault::File, "the node '{}' has outputs that its engine lacks", node.GetName());
  idle_.push_back(take_runner());
  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) {
    return guard([&] { *state = nullptr; });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return guard([&] { static_cast<FusedNode*>(self)->compute(Ort::KernelContext(call)); });
  };
}

FusedNode::~FusedNode() = default;

std::unique_ptr<FusedNode::Runner> FusedNode::take_runner() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<Runner>(*this);
  std::unique_ptr<Runner> runner = std::move(idle_.back());
  idle_.pop_back();
  return runner;
}

void FusedNode::compute(Ort::KernelContext call) {
  // Another provider on this GPU has a stream, on which the inputs may not be ready.
  if (void* stream = call.GetGPUComputeStream(); stream != nullptr && stream != settings_.stream)
    runtime_.wait();
  std::unique_ptr<Runner> runner =
      take_runner();  // One that fails is dropped, which waits for its kernels.
  runner->run(call);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(runner));
}

}  // namespace ingot::ort
