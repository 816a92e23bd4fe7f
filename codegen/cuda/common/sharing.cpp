#include "codegen/cuda/common/sharing.h"

#include <utility>

#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda {
namespace {

/// Those of one pattern.
using Kin = std::vector<Program*>;

/// What comes before each blank, and after the last.
std::vector<std::string_view> text_around_blanks(const Program& program) {
  const std::string_view source = program.source;
  std::vector<std::string_view> pieces;
  size_t start = 0;
  for (const Blank& blank : program.blanks) {
    pieces.push_back(source.substr(start, blank.place - start));
    start = blank.place + fmt::formatted_size("{}", blank.value);
  }
  pieces.push_back(source.substr(start));
  return pieces;
}

Digest pattern_of(const Program& program) {
  Hasher hasher;
  hasher.add(program.shared_bytes);
  for (const std::string_view piece : text_around_blanks(program)) hasher.add(piece);
  for (const Blank& blank : program.blanks) hasher.add(blank.has_reciprocal ? 1 : 0);
  return hasher.digest();
}

/// The programs by their patterns.
class Patterns {
 public:
  explicit Patterns(const std::vector<Program*>& programs) {
    for (Program* program : programs) {
      const auto [place, is_new] = places_.try_emplace(pattern_of(*program), kins_.size());
      (is_new ? kins_.emplace_back() : kins_[place->second]).push_back(program);
      tactics_.insert(program->tactic);
    }
  }

  /// Does without each pattern whose programs all have stand-ins of others, the rarest first.
  void thin_out() {
    Ints order = count_up(0, std::ssize(kins_));
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return kins_[i].size(); });
    for (const int64_t i : order) {
      Kin kin = std::exchange(kins_[i], {});
      if (!disband(kin)) kins_[i] = std::move(kin);
    }
  }

  [[nodiscard]] const std::vector<Kin>& kins() const { return kins_; }

 private:
  /// The best whose pattern is compiled anyway.
  [[nodiscard]] std::optional<Program> stand_in_for(const Program& program) const {
    for (const Candidate& candidate : program.stand_ins) {
      if (!tactics_.contains(candidate.tactic)) continue;
      Program other = candidate.generate();
      const auto place = places_.find(pattern_of(other));
      if (place == places_.end() || kins_[place->second].empty()) continue;
      other.suits = program.suits;
      other.stand_ins = program.stand_ins;
      other.identity = program.identity;
      return other;
    }
    return std::nullopt;
  }

  bool disband(const Kin& kin) {
    Programs others;
    for (const Program* program : kin) {
      std::optional<Program> other = stand_in_for(*program);
      if (!other) return false;
      others.push_back(*std::move(other));
    }
    for (size_t i = 0; i < kin.size(); ++i) {
      *kin[i] = std::move(others[i]);
      kins_[places_.at(pattern_of(*kin[i]))].push_back(kin[i]);
    }
    return true;
  }

  std::vector<Kin> kins_;
  std::unordered_map<Digest, size_t> places_;
  std::set<std::string> tactics_;
};

/// A blank on which all agree stays a number, and blanks that always agree are one parameter.
void merge(const Kin& kin) {
  std::vector<Ints> arguments;
  std::string declarations;
  const auto parameter = [&](std::string_view type, const Ints& values) {
    const auto found = std::ranges::find(arguments, values);
    const std::string name = fmt::format("n{}", found - arguments.begin());
    if (found == arguments.end()) {
      arguments.push_back(values);
      declarations += fmt::format("{} {},\n    ", type, name);
    }
    return name;
  };

  const Program& first = *kin.front();
  const std::vector<std::string_view> pieces = text_around_blanks(first);
  std::string source(pieces.front());
  for (size_t i = 0; i < first.blanks.size(); ++i) {
    const Ints values = transformed(kin, [&](const Program* x) { return x->blanks[i].value; });
    const bool agree = std::ranges::count(values, values.front()) == std::ssize(values);
    std::string text = agree ? std::to_string(values.front()) : parameter("Index", values);
    if (!agree && first.blanks[i].has_reciprocal) {
      const auto invert = [](int64_t value) { return reciprocal_of(value).constant(); };
      text = with_reciprocal(text, parameter("int64", transformed(values, invert)));
    }
    source += text;
    source += pieces[i + 1];
  }
  if (arguments.empty()) return;
  source.insert(source.find(kFirstBlock), declarations);
  for (size_t i = 0; i < kin.size(); ++i) {
    kin[i]->source = source;
    for (const Ints& values : arguments) kin[i]->scalars.emplace_back(values[i]);
  }
}

}  // namespace

void share_code(const std::vector<Program*>& programs) {
  Patterns patterns(programs);
  patterns.thin_out();
  for (const Kin& kin : patterns.kins()) {
    if (kin.size() > 1) merge(kin);
  }
  for (Program* program : programs) {
    program->blanks = {};
    program->stand_ins = {};
  }
}

}  // namespace ingot::codegen::cuda
