#include "codegen/cuda/common/count_reader.h"

namespace ingot::codegen::cuda {

std::string CountReader::table() {
  return fmt::format("reinterpret_cast<int64*>({})",
                     source_.parameter(Sym::size(kTableAddress), true));
}

std::string CountReader::slot_of(const ir::Atom& size) {
  return fmt::format("{} + {}", table(), source_.parameter(source_.kernel().counts.at(size.name)));
}

std::string CountReader::operator()(const Sym& value) {
  if (!source_.kernel().is_counted(value))
    return fmt::format("int64({})", source_.wide_size(value));
  const std::string sum = to_string(value, [this](const ir::Atom& atom) { return name_of(atom); });
  return value.as_atom() != nullptr ? sum : fmt::format("({})", sum);
}

std::string CountReader::name_of(const ir::Atom& atom) {
  const Sym whole = atom.is_variable() ? Sym::size(atom.name) : compute(atom.kind, atom.operands);
  if (!source_.kernel().is_counted(whole)) return source_.wide_size(whole);
  if (const auto found = known_.find(atom.digest); found != known_.end()) return found->second;
  const std::string formula = formula_of(atom);
  const std::string name = fmt::format("c{}", names_++);
  source_.line("const int64 {} = {};", name, formula);
  return known_[atom.digest] = name;
}

std::string CountReader::formula_of(const ir::Atom& atom) {
  using enum ir::Atom::Kind;
  if (atom.is_variable()) return fmt::format("read({})", slot_of(atom));
  std::string formula = (*this)(atom.operands[0]);
  if (atom.kind == NonNegative) return formula + " >= 0";
  const char* function = atom.kind == Div   ? "floor_div"
                         : atom.kind == Mod ? "floor_mod"
                         : atom.kind == Min ? "least"
                         : atom.kind == Max ? "most"
                                            : "broadcast";
  for (const Sym& operand : std::span(atom.operands).subspan(1))
    formula = fmt::format("{}({}, {})", function, formula, (*this)(operand));
  return formula;
}

}  // namespace ingot::codegen::cuda
