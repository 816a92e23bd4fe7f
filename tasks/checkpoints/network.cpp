#include "tasks/checkpoints/network.h"

#include "support/thread_pool.h"

namespace ingot::tasks {

Term Term::then(const std::string& op, const std::vector<Term>& more,
                const Attributes& attributes) const {
  return network->add(op, concatenated({*this}, more), attributes);
}

Term Term::as(ingot_type type) const { return then("Cast", {}, {{"to", int64_t{type}}}); }
Term Term::reshaped(const Shape& shape) const { return then("Reshape", {network->list(shape)}); }
Term Term::unsqueezed(const Ints& axes) const { return then("Unsqueeze", {network->list(axes)}); }
Term Term::permuted(const Ints& order) const { return then("Transpose", {}, {{"perm", order}}); }
Term Term::reduced(const std::string& op, int64_t axis) const {
  return then(op, {network->list({axis})});
}
Term Term::sizes(int64_t first, int64_t end) const {
  return then("Shape", {}, {{"start", first}, {"end", end}});
}

Term Term::sliced(int64_t axis, int64_t start, int64_t end, int64_t step) const {
  return then("Slice", transformed(Ints{start, end, axis, step},
                                   [&](int64_t x) { return network->list({x}); }));
}

Term Term::places(int64_t axis) const {
  return network->add(
      "Range", {network->integer(0), sizes(axis, axis + 1).reshaped({}), network->integer(1)});
}

Term Term::rows(Term places, const std::string& name) const {
  network->name_layers(name);
  return then("Gather", {where(places < network->integer(0), network->integer(INT64_MAX), places)});
}

Term Term::shard(int64_t axis) const {
  return then("ingot.Shard", {}, {{"ranks", network->ranks()}, {"axis", axis}});
}
Term Term::all_gathered(int64_t axis) const {
  return then("ingot.AllGather", {}, {{"ranks", network->ranks()}, {"axis", axis}});
}
Term Term::all_reduced() const {
  return then("ingot.AllReduce", {}, {{"ranks", network->ranks()}});
}
Term Term::agreed() const { return then("ingot.Broadcast", {}, {{"ranks", network->ranks()}}); }

Term operator+(Term a, double b) { return b == 0 ? a : a + a.network->real(b); }
Term operator*(Term a, double b) { return b == 1 ? a : a * a.network->real(b); }

Term Network::input(const std::string& name, ingot_type type, const Shape& shape,
                    const std::vector<std::string>& labels) {
  return {this, builder_.input(name, type, shape, labels)};
}

Term Network::real(double x) { return add("Constant", {}, {{"value_float", x}}); }
Term Network::integer(int64_t x) { return add("Constant", {}, {{"value_int", x}}); }
Term Network::list(const Ints& numbers) { return add("Constant", {}, {{"value_ints", numbers}}); }

std::vector<Term> Network::add_many(size_t outputs, const std::string& op,
                                    const std::vector<Term>& inputs, const Attributes& attributes) {
  constexpr int64_t kOpset = 28;
  const size_t dot = op.rfind('.');
  const bool is_standard = dot == std::string::npos;
  const Layer layer{op.substr(dot + 1),
                    transformed(inputs, [](const Term& x) { return x.value; }),
                    attributes,
                    name_,
                    is_standard ? "" : op.substr(0, dot),
                    is_standard ? kOpset : 1};
  return transformed(builder_.add(layer, outputs), [&](Value x) { return Term{this, x}; });
}

Term Network::weight(const std::string& name, const StoredTensor& tensor, ingot_type type) {
  if (weights_.contains(name)) return weights_[name];
  if (type != 0 && !tensor.is_real())
    fail(Fault::Unsupported,
         "the weight '{}' in {} is packed, which only matrices may be: take another form of the "
         "checkpoint",
         name, tensor.file);
  StoredTensor& own = pending_[name] = tensor;
  if (!own.blocks.empty()) own = {INGOT_UINT8, {tensor.bytes()}, tensor.read, tensor.file};
  if (type != 0 && type != own.type) {
    own = of_floats(tensor.shape, [tensor] { return tensor.floats(); });
    own.file = tensor.file;
  }
  return weights_[name] = {this,
                           builder_.placeholder(name, type != 0 ? type : own.type, own.shape)};
}

Term Network::matrix(const std::string& layer, const Matrix& stored, ingot_type type) {
  using enum Matrix::Kind;
  if (stored.kind == Plain) return weight(layer + ".weight", stored.codes, type);
  const Term codes = weight(layer + ".codes", stored.codes);
  const Term scales = stored.scales ? weight(layer + ".scales", *stored.scales) : Term();
  if (stored.kind == Blocks) {
    const Term values = codes.then(
        "DequantizePacked", {}, {{"format", stored.codes.blocks}, {"shape", stored.codes.shape}});
    return (stored.scales ? values * scales : values).as(type);
  }
  const int64_t last = std::ssize(stored.codes.shape) - 1;
  if (stored.kind == Float8)
    return codes.then("DequantizeLinear", {scales}, {{"axis", last}, {"block_size", stored.block}})
        .as(type);
  // This is the one operator that gives such weights as they are. It is asked for all their rows.
  const Term zeros = stored.zeros ? weight(layer + ".zeros", *stored.zeros) : Term();
  return codes
      .then("com.microsoft.GatherBlockQuantized",
            {codes.places(0), scales.as(INGOT_FLOAT32), zeros},
            {{"quantize_axis", last}, {"bits", stored.bits}, {"block_size", stored.block}})
      .as(type);
}

Engine Network::finish(const Options& options) {
  const Engine engine = builder_.build(options);
  return contains(options, Options::value_type("strip_weights", "true"))
             ? engine
             : filled_with(engine, pending_);
}

Engine filled_with(Engine engine, const StoredTensors& tensors) {
  constexpr int64_t kBatchBytes = 512 << 20;
  constexpr int kMostReaders = 8;
  ThreadPool pool(std::min(os::processor_count(), kMostReaders));
  for (auto next = tensors.begin(); next != tensors.end();) {
    std::vector<const StoredTensors::value_type*> batch;
    for (int64_t bytes = 0; next != tensors.end() && bytes < kBatchBytes;
         bytes += next++->second.bytes())
      batch.push_back(&*next);
    std::vector<SharedBytes> data(batch.size());
    pool.for_each(std::ssize(batch), [&](int64_t i) { data[i] = batch[i]->second.read(); });
    std::map<std::string, TensorView> views;
    for (size_t i = 0; i < batch.size(); ++i)
      views.emplace(batch[i]->first, TensorView(batch[i]->second.type, data[i].bytes.data(),
                                                batch[i]->second.shape));
    try {
      engine = engine.refit(views);
    } catch (const Exception& error) {
      if (error.status() != INGOT_ERROR_ARGUMENT) throw;
      fail(Fault::Argument,
           "the weights do not fit the dtype, so leave it out, or give float32: {}", error.what());
    }
  }
  return engine;
}

ingot_type product_type(const std::optional<std::string>& name, ingot_type usual) {
  for (const ingot_type type : {INGOT_FLOAT16, INGOT_BFLOAT16, INGOT_FLOAT32}) {
    if (name == ingot_type_name(type)) return type;
  }
  check(!name, "the dtype must be float16, bfloat16 or float32, not {}", name.value_or(""));
  return usual;
}

}  // namespace ingot::tasks
