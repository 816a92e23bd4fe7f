#include "codegen/cuda/common/sharing.h"

#include <utility>

#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda {
namespace {

using enum Blank::Opens;

/// A plan with more sources is crowded: its first start is long enough to be worth some speed.
constexpr size_t kManySources = 64;
/// The share of their time that its programs may then lose to stand-ins, and an eighth of that for
/// the sake of any one source.
constexpr double kMostLost = 0.02;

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

Digest pattern_of(const Program& program, bool is_crowded) {
  Hasher hasher;
  hasher.add(program.shared_bytes);
  for (const std::string_view piece : text_around_blanks(program)) hasher.add(piece);
  for (const Blank& blank : program.blanks) {
    hasher.add(blank.has_reciprocal ? 1 : 0);
    if (blank.opens == IfCrowded && !is_crowded) hasher.add("stays").add(blank.value);
  }
  return hasher.digest();
}

/// The programs by their patterns.
class Patterns {
 public:
  Patterns(const std::vector<Program*>& programs, bool is_crowded) : is_crowded_(is_crowded) {
    for (Program* program : programs) {
      const auto [place, is_new] =
          places_.try_emplace(pattern_of(*program, is_crowded), kins_.size());
      (is_new ? kins_.emplace_back() : kins_[place->second]).push_back(program);
      tactics_.insert(program->tactic);
      if (is_crowded) budget_ += kMostLost * program->clocks;
    }
  }

  /// Does without each pattern whose programs all have stand-ins of others, the rarest first.
  std::vector<Kin> thinned_out() && {
    Ints order = count_up(0, std::ssize(kins_));
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return kins_[i].size(); });
    for (const int64_t i : order) {
      Kin kin = std::exchange(kins_[i], {});
      if (!disband(kin)) kins_[i] = std::move(kin);
    }
    std::erase_if(kins_, std::mem_fn(&Kin::empty));
    return std::move(kins_);
  }

 private:
  /// The best whose pattern is compiled anyway. Its loss is taken from the allowance.
  [[nodiscard]] std::optional<Program> stand_in_for(const Program& program,
                                                    double& allowance) const {
    for (const StandIn& stand_in : program.stand_ins) {
      if (stand_in.loss > allowance || !tactics_.contains(stand_in.tactic)) continue;
      Program other = stand_in.generate();
      const auto place = places_.find(pattern_of(other, is_crowded_));
      if (place == places_.end() || kins_[place->second].empty()) continue;
      other.suits = program.suits;
      other.stand_ins = program.stand_ins;
      other.identity = program.identity;
      other.clocks = program.clocks;
      allowance -= stand_in.loss;
      return other;
    }
    return std::nullopt;
  }

  bool disband(const Kin& kin) {
    const double most = std::clamp(budget_ - lost_, 0.0, budget_ / 8);
    double allowance = most;
    Programs others;
    for (const Program* program : kin) {
      std::optional<Program> other = stand_in_for(*program, allowance);
      if (!other) return false;
      others.push_back(*std::move(other));
    }
    lost_ += most - allowance;
    for (size_t i = 0; i < kin.size(); ++i) {
      *kin[i] = std::move(others[i]);
      kins_[places_.at(pattern_of(*kin[i], is_crowded_))].push_back(kin[i]);
    }
    return true;
  }

  bool is_crowded_;
  std::vector<Kin> kins_;
  std::unordered_map<Digest, size_t> places_;
  std::set<std::string> tactics_;
  double budget_ = 0;  ///< In clocks.
  double lost_ = 0;
};

/// Unless it always opens, a blank on which all agree stays a number, and blanks that agree
/// throughout are one parameter.
void merge(const Kin& kin) {
  std::vector<Ints> arguments;
  std::string declarations;
  const auto parameter = [&](std::string_view type, const Ints& values, bool is_own) {
    const auto found = is_own ? arguments.end() : std::ranges::find(arguments, values);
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
    const bool is_own = first.blanks[i].opens == Always;
    const bool stays = !is_own && std::ranges::count(values, values.front()) == std::ssize(values);
    std::string text = stays ? std::to_string(values.front()) : parameter("Index", values, is_own);
    if (!stays && first.blanks[i].has_reciprocal) {
      const auto invert = [](int64_t value) { return reciprocal_of(value).constant(); };
      text = with_reciprocal(text, parameter("int64", transformed(values, invert), is_own));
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
  std::vector<Kin> kins = Patterns(programs, false).thinned_out();
  if (kins.size() > kManySources) kins = Patterns(programs, true).thinned_out();
  for (const Kin& kin : kins) merge(kin);
  for (Program* program : programs) {
    program->blanks = {};
    program->stand_ins = {};
  }
}

}  // namespace ingot::codegen::cuda
