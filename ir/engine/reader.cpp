#include <cstring>
#include <ranges>

#include "ir/engine/engine.h"
#include "ir/engine/header.h"
#include "ir/engine_generated.h"
#include "support/error.h"
#include "support/lazy_file.h"
#include "support/os.h"
#include "support/progress.h"
#include "support/thread_pool.h"

namespace ingot::ir {
namespace {

template <class T, class Function>
auto read_list(const flatbuffers::Vector<T>* list, const Function& read) {
  // FlatBuffers' verifier checks the alignment of a list's length, but not of its items.
  if constexpr (std::is_arithmetic_v<T>) {
    check(list == nullptr || list->size() == 0 ||
              reinterpret_cast<uintptr_t>(list->Data()) % alignof(T) == 0,
          "its graph is malformed");
  }
  std::vector<decltype(read(list->Get(0)))> result;
  for (uint32_t i = 0; list != nullptr && i < list->size(); ++i)
    result.push_back(read(list->Get(i)));
  return result;
}

template <class T>
auto items(const flatbuffers::Vector<T>* list) {
  return read_list(list, [](auto item) { return item; });
}

std::string read_text(const flatbuffers::String* text) {
  return text != nullptr ? text->str() : "";
}

template <class T>
const T& entry(const std::vector<T>& table, uint64_t index) {
  check(index < table.size(), "it refers to something that it does not hold");
  return table[index];
}

class GraphReader {
 public:
  explicit GraphReader(Engine& engine) : engine_(engine) {}

  void read(const stored::Engine& file) {
    for (const auto* atom : items(file.atoms())) atoms_.push_back(read(*atom));
    for (const auto* node : items(file.nodes())) nodes_.push_back(read(*node));
    engine_.graph.set_scope({});
    for (const auto* output : items(file.outputs())) {
      engine_.graph.add_output(output->name()->str(), entry(nodes_, output->node()));
    }
    for (const auto* c : items(file.constraints())) {
      engine_.graph.require(
          {read(*c->condition()), c->subject()->str(), c->message()->str(), read(c->values())});
    }
    for (const auto* property : items(file.metadata())) {
      engine_.metadata[property->name()->str()] = property->value()->str();
    }
    for (const auto* alias : items(file.aliases())) {
      engine_.aliases[alias->name()->str()] = alias->value()->str();
    }
    verify(engine_.graph, engine_.aliases);
    engine_.profiles =
        read_list(file.profiles(), [&](const stored::Profile* x) { return read(*x); });
    for (const auto* baked : items(file.baked()))
      engine_.baked[baked->name()->str()] = {dtype_from_code(baked->type()), baked->checksum()};
    engine_.unused = read_list(file.unused(), read_text);
    for (const auto* quantized : items(file.quantized()))
      engine_.quantized[quantized->name()->str()] = read(*quantized);
    for (const auto* frame : items(file.frames()))
      engine_.frames.push_back({frame->port()->str(), frame->is_output(), frame->is_planar()});
    engine_.verify_frames();
    engine_.narrowed = read_list(file.narrowed(), read_text);
  }

 private:
  static Quantized read(const stored::Quantized& x) {
    Quantized result{x.bits(),         dtype_from_code(x.type()),
                     items(x.shape()), x.first_axis(),
                     x.end_axis(),     x.error(),
                     x.is_nvfp4()};
    check((result.bits == 4 || (result.bits == 8 && !result.is_nvfp4)) && is_float(result.type) &&
              size_of(result.type) <= 4 && element_count(result.shape) > 0 &&
              result.first_axis < result.end_axis && result.end_axis <= std::ssize(result.shape),
          "a quantized weight is malformed");
    return result;
  }

  [[nodiscard]] Sym read(const stored::Sym& sym) const {
    const auto atom = [&](uint32_t i) { return entry(atoms_, i); };
    const auto term = [&](const stored::Term* x) {
      return product(read_list(x->atoms(), atom)) * x->coefficient();
    };
    return sum_of(read_list(sym.terms(), term)) + sym.constant();
  }

  [[nodiscard]] Syms read(const flatbuffers::Vector<flatbuffers::Offset<stored::Sym>>* syms) const {
    return read_list(syms, [&](const stored::Sym* sym) { return read(*sym); });
  }

  [[nodiscard]] Sym read(const stored::Atom& atom) const {
    const auto kind = static_cast<Atom::Kind>(atom.kind());
    if (kind == Atom::Kind::Size) return Sym::size(read_text(atom.name()));
    return compute(kind, read(atom.operands()));
  }

  [[nodiscard]] Field read(const stored::Field& field) const {
    Field result{{}, read_text(field.text())};
    for (const Sym& integer : read(field.integers())) result.elements.emplace_back(integer);
    for (const double real : items(field.reals())) result.elements.emplace_back(real);
    return result;
  }

  [[nodiscard]] Profile read(const stored::Profile& from) const {
    Profile profile;
    for (const auto* range : items(from.ranges()))
      profile[range->input()->str()] = {items(range->least()), items(range->usual()),
                                        items(range->most())};
    verify(engine_.graph, profile);
    return profile;
  }

  Value read(const stored::Node& from) {
    const auto fields = read_list(from.fields(), [&](const stored::Field* f) { return read(*f); });
    Node node{make_op(from.op()->str(), fields), dtype_from_code(from.type()), read(from.shape()),
              read_list(from.inputs(), [&](uint32_t i) { return entry(nodes_, i); })};
    engine_.graph.set_origins(read_list(from.origins(), read_text));
    engine_.graph.set_scope(from.scope() == 0 ? Value() : entry(nodes_, from.scope() - 1));
    const auto is_narrow = [&](Value x) { return x->type != node.type; };
    const bool mixes_types = node.is<MatMul, Attention>() &&
                             std::ranges::any_of(node.inputs | std::views::take(2), is_narrow);
    check(!node.is<Compound>() && !mixes_types, "its graph is malformed");
    if (const auto* input = node.as<Input>()) {
      return engine_.graph.add_input(input->name, node.type, node.shape);
    }
    if (const auto* op = node.as<Weight>()) {
      const Tensor& weight = entry(engine_.weights, op->index);
      check(weight.type == node.type &&
                std::ranges::equal(weight.shape, node.shape,
                                   [](const Sym& a, const Sym& b) { return a == b; }),
            "a weight does not match its use");
    }
    return engine_.graph.add(std::move(node));
  }

  Engine& engine_;
  Syms atoms_;
  Values nodes_;
};

/// A header, a graph or a weight, with the zeros that follow it.
struct Section {
  SharedBytes padded;
  size_t size;

  [[nodiscard]] SharedBytes read() const {
    const auto is_zero = [](std::byte b) { return b == std::byte{0}; };
    check(std::ranges::all_of(fetch(padded).bytes.subspan(size), is_zero),
          "its padding was changed");
    return padded.slice(0, size);
  }
};

/// Takes it off the front of `rest`.
Section take_section(SharedBytes& rest, uint64_t size) {
  check(size <= rest.bytes.size(), "a section runs past its end");
  const size_t padded = round_up(static_cast<int64_t>(size), kEngineAlignment);
  check(padded <= rest.bytes.size(), "a section runs past its end");
  Section section{rest.slice(0, padded), size};
  rest.bytes = rest.bytes.subspan(padded);
  return section;
}

void read_weights(const stored::Engine& file, const SharedBytes& all, const Names* only,
                  Engine& engine) {
  const auto table = items(file.weights());
  std::vector<Section> sections;
  SharedBytes rest = all;
  for (const stored::Weight* weight : table) {
    Tensor tensor{dtype_from_code(weight->type()), items(weight->shape()), {}};
    check(weight->offset() == all.bytes.size() - rest.bytes.size(), "its weights are out of place");
    sections.push_back(take_section(rest, weight->stripped() ? 0 : tensor.byte_size()));
    engine.weights.push_back(std::move(tensor));
    engine.weight_names.push_back(weight->name()->str());
  }
  check(rest.bytes.empty(), "it has bytes after its weights");
  if (only == nullptr) fetch(all);  // One long read is quicker than many.

  constexpr int64_t kBytesPerThread = 16 << 20;
  ThreadPool pool(static_cast<int>(
      std::clamp<int64_t>(std::ssize(all.bytes) / kBytesPerThread, 1, os::processor_count())));
  pool.for_each(std::ssize(table), [&](int64_t i) {
    const std::string& name = engine.weight_names[i];
    if (only != nullptr && !contains(*only, name)) return;
    const SharedBytes data = sections[i].read();
    check(digest_of(data.bytes).low == table[i]->checksum(), "the weight '{}' fails its checksum",
          name);
    if (!table[i]->stripped()) engine.weights[i].data = data;
  });
}

Engine read_sections(SharedBytes file, const Names* only) {
  EngineHeader header;
  std::memcpy(&header, take_section(file, sizeof header).read().bytes.data(), sizeof header);
  const Bytes graph = take_section(file, header.graph_size).read().bytes;
  check(digest_of(graph).low == header.graph_checksum, "its graph fails its checksum");
  constexpr uint32_t kMaxDepth = 16;
  constexpr uint32_t kMaxTables = 1U << 28;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(graph.data()), graph.size(),
                                 kMaxDepth, kMaxTables);
  check(stored::VerifyEngineBuffer(verifier), "its graph is malformed");

  Engine engine;
  read_weights(*stored::GetEngine(graph.data()), file, only, engine);
  GraphReader(engine).read(*stored::GetEngine(graph.data()));
  engine.graph = migrate(std::move(engine.graph), header.version);
  return engine;
}

Error damage(const std::string& name, const std::string& what) {
  return {Fault::File,
          fmt::format("the engine '{}' is damaged: {}. Copy or build it again", name, what)};
}

}  // namespace

bool looks_like_engine(Bytes file) { return text_of(file).starts_with(kEngineMagic); }

std::vector<Error> header_faults(Bytes file, const std::string& name) {
  if (!looks_like_engine(file)) {
    return {
        {Fault::File,
         fmt::format(
             "'{}' is not an Ingot engine, or its start is damaged: make one with `ingot build`",
             name)}};
  }
  EngineHeader header;
  if (file.size() < sizeof header)
    return {damage(name, fmt::format("it is cut off after {} bytes", file.size()))};
  std::memcpy(&header, file.data(), sizeof header);
  if (header.header_checksum != header.own_checksum())
    return {damage(name, "its header fails its checksum")};
  std::vector<Error> faults;
  if (header.version > kEngineFormatVersion) {
    faults.emplace_back(
        Fault::Unsupported,
        fmt::format("'{}': it has format version {}, and this Ingot reads up to {}: update Ingot",
                    name, header.version, kEngineFormatVersion));
  }
  if (header.file_size != file.size())
    faults.push_back(damage(
        name, fmt::format("it has {} bytes, but should have {}", file.size(), header.file_size)));
  return faults;
}

Engine read_engine(const SharedBytes& file, const std::string& name, const Names* only) {
  const Stage stage("open");
  for (const Error& fault : header_faults(file.bytes, name)) throw fault;
  try {
    return read_sections(file, only);
  } catch (const Error& error) {
    if (error.fault() == Fault::File) throw;
    if (error.fault() != Fault::Argument) fail(error.fault(), "'{}': {}", name, error.what());
    throw damage(name, error.what());
  }
}

}  // namespace ingot::ir
