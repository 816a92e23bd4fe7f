#include "ir/engine/engine.h"
#include "ir/engine/header.h"
#include "ir/engine_generated.h"
#include "support/progress.h"

namespace ingot::ir {
namespace {

using flatbuffers::Offset;

/// Each statement makes at most one part: the order of arguments' evaluation must not show in the
/// bytes.
class GraphWriter {
 public:
  explicit GraphWriter(const Hash& hash) : hash_(hash) {}

  Bytes write(const Engine& engine) {
    const Values live = engine.graph.live_nodes();
    for (const Value node : live) numbers_.emplace(node->id, numbers_.size());
    const auto nodes = list(live);
    const auto outputs = list(engine.graph.outputs());
    const auto constraints = list(engine.graph.constraints());
    const auto weights =
        out_.CreateVector(transformed(count_up(0, std::ssize(engine.weights)), [&](int64_t i) {
          return store(engine.weight_names[i], engine.weights[i]);
        }));
    const auto metadata = list(engine.metadata);
    const auto aliases = list(engine.aliases);
    const auto profiles = list(engine.profiles);
    const auto baked = list(engine.baked);
    const auto unused = list(engine.unused);
    const auto quantized = list(engine.quantized);
    const auto frames = engine.frames.empty() ? 0 : list(engine.frames);
    const auto narrowed = engine.narrowed.empty() ? 0 : list(engine.narrowed);
    const auto atoms = out_.CreateVector(atoms_);
    out_.Finish(stored::CreateEngine(out_, atoms, nodes, outputs, constraints, weights, metadata,
                                     aliases, profiles, baked, unused, quantized, frames,
                                     narrowed));
    return std::as_bytes(std::span(out_.GetBufferPointer(), out_.GetSize()));
  }

  [[nodiscard]] int64_t weights_size() const { return weights_size_; }

 private:
  Offset<flatbuffers::String> store(const std::string& text) {
    return out_.CreateSharedString(text);
  }

  Offset<stored::Term> store(const Term& term) {
    const auto atoms = transformed(term.factors, [&](const AtomPtr& f) { return number_of(*f); });
    return stored::CreateTerm(out_, term.coefficient, out_.CreateVector(atoms));
  }

  Offset<stored::Sym> store(const Sym& value) {
    if (const auto found = syms_.find(value.digest()); found != syms_.end()) return found->second;
    return syms_[value.digest()] = stored::CreateSym(out_, value.constant(), list(value.terms()));
  }

  Offset<stored::Field> store(const Field& field) {
    Syms integers;
    std::vector<double> reals;
    for (const Element& element : field.elements) {
      std::visit(Match{[&](const Sym& x) { integers.push_back(x); },
                       [&](double x) { reals.push_back(x); }},
                 element);
    }
    const auto stored_integers = list(integers);
    const auto stored_reals = out_.CreateVector(reals);
    return stored::CreateField(out_, stored_integers, stored_reals, store(field.text));
  }

  Offset<stored::Node> store(Value node) {
    Stage::poll();
    const auto op = store(std::string(name_of(node->op)));
    const auto fields = list(fields_of(node->op));
    const auto shape = list(node->shape);
    const auto inputs =
        out_.CreateVector(transformed(node->inputs, [&](Value x) { return numbers_.at(x->id); }));
    const uint32_t scope = node->scope ? numbers_.at(node->scope->id) + 1 : 0;
    return stored::CreateNode(out_, op, fields, static_cast<uint8_t>(node->type), shape, inputs,
                              list(node->origins), scope);
  }

  Offset<stored::Output> store(const Output& output) {
    return stored::CreateOutput(out_, store(output.name), numbers_.at(output.value->id));
  }

  Offset<stored::Constraint> store(const Constraint& constraint) {
    const auto condition = store(constraint.condition);
    const auto subject = store(constraint.subject);
    const auto message = store(constraint.message);
    return stored::CreateConstraint(out_, condition, subject, message, list(constraint.values));
  }

  Offset<stored::Property> store(const std::pair<const std::string, std::string>& property) {
    const auto name = store(property.first);
    return stored::CreateProperty(out_, name, store(property.second));
  }

  Offset<stored::Frame> store(const Frame& frame) {
    return stored::CreateFrame(out_, store(frame.port), frame.is_output, frame.is_planar);
  }

  Offset<stored::ShapeRange> store(const Profile::value_type& entry) {
    const auto input = store(entry.first);
    const auto least = out_.CreateVector(entry.second.least);
    const auto usual = out_.CreateVector(entry.second.usual);
    return stored::CreateShapeRange(out_, input, least, usual,
                                    out_.CreateVector(entry.second.most));
  }

  Offset<stored::Profile> store(const Profile& profile) {
    return stored::CreateProfile(out_, list(profile));
  }

  Offset<stored::Baked> store(const std::pair<const std::string, Baked>& entry) {
    return stored::CreateBaked(out_, store(entry.first), static_cast<uint8_t>(entry.second.type),
                               entry.second.checksum);
  }

  Offset<stored::Quantized> store(const std::pair<const std::string, Quantized>& entry) {
    const auto name = store(entry.first);
    const Quantized& x = entry.second;
    return stored::CreateQuantized(out_, name, x.bits, static_cast<uint8_t>(x.type),
                                   out_.CreateVector(x.shape), x.first_axis, x.end_axis, x.error,
                                   x.is_nvfp4);
  }

  Offset<stored::Weight> store(const std::string& name, const Tensor& tensor) {
    const int64_t offset = weights_size_;
    weights_size_ += round_up(std::ssize(tensor.data.bytes), kEngineAlignment);
    const auto stored_name = store(name);
    return stored::CreateWeight(out_, stored_name, static_cast<uint8_t>(tensor.type),
                                out_.CreateVector(tensor.shape), !tensor.has_data(), offset,
                                hash_(tensor.data).low);
  }

  template <class Range>
  auto list(const Range& items)
      -> Offset<flatbuffers::Vector<decltype(store(*std::begin(items)))>> {
    return out_.CreateVector(transformed(items, [&](const auto& item) { return store(item); }));
  }

  uint32_t number_of(const Atom& atom) {
    if (!atom_numbers_.contains(atom.digest)) {
      const auto name = store(atom.name);
      const auto operands = list(atom.operands);
      atom_numbers_.emplace(atom.digest, atoms_.size());
      atoms_.push_back(stored::CreateAtom(out_, static_cast<uint8_t>(atom.kind), name, operands));
    }
    return atom_numbers_.at(atom.digest);
  }

  const Hash& hash_;
  flatbuffers::FlatBufferBuilder out_;
  std::unordered_map<int, uint32_t> numbers_;
  std::unordered_map<Digest, Offset<stored::Sym>> syms_;
  std::unordered_map<Digest, uint32_t> atom_numbers_;
  std::vector<Offset<stored::Atom>> atoms_;
  int64_t weights_size_ = 0;
};

}  // namespace

void write_engine(const Engine& engine, const std::function<void(Bytes)>& write, const Hash& hash) {
  Stage stage("save");
  GraphWriter writer(hash);
  const Bytes graph = writer.write(engine);

  EngineHeader header;
  std::ranges::copy(kEngineMagic, header.magic.begin());
  header.version = kEngineFormatVersion;
  header.file_size =
      sizeof header + round_up(std::ssize(graph), kEngineAlignment) + writer.weights_size();
  header.graph_size = graph.size();
  header.graph_checksum = digest_of(graph).low;
  header.header_checksum = header.own_checksum();

  const auto write_aligned = [&](Bytes bytes) {
    static constexpr std::array<std::byte, kEngineAlignment> kZeros{};
    for_each_piece(bytes, write);
    write(Bytes(kZeros).first(round_up(std::ssize(bytes), kEngineAlignment) - bytes.size()));
  };
  write_aligned(header.bytes());
  write_aligned(graph);
  for (const Tensor& weight : engine.weights) write_aligned(weight.data.bytes);
}

SharedBytes engine_file(const Engine& engine, const Hash& hash) {
  std::vector<std::byte> file;
  const auto append = [&](Bytes piece) { file.insert(file.end(), piece.begin(), piece.end()); };
  write_engine(engine, append, hash);
  return SharedBytes::holding(std::move(file));
}

}  // namespace ingot::ir
