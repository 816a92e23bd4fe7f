#include "tasks/chat/grammar.h"

#include <set>

#include "support/error.h"

namespace ingot::tasks {
namespace {

[[noreturn]] void too_intricate() {
  fail(Fault::Unsupported,
       "the schema is too intricate to follow: give it fewer alternatives, or lower limits");
}

}  // namespace

Grammar::Symbol Grammar::declare() {
  rules.emplace_back();
  return {{}, static_cast<int32_t>(rules.size() - 1)};
}

void Grammar::define(const Symbol& rule, const std::vector<Phrase>& alternatives) {
  constexpr size_t kMostSymbols = 1 << 20;
  for (const Phrase& phrase : alternatives) {
    if (symbols.size() + phrase.size() > kMostSymbols) too_intricate();
    rules[rule.rule].push_back(static_cast<int32_t>(symbols.size()));
    symbols.insert(symbols.end(), phrase.begin(), phrase.end());
    symbols.emplace_back();
  }
}

Grammar::Symbol Grammar::either(const std::vector<Phrase>& alternatives) {
  const Symbol rule = declare();
  define(rule, alternatives);
  return rule;
}

SortedVocabulary::SortedVocabulary(std::vector<std::string> spellings)
    : spellings_(std::move(spellings)), order_(count_up(0, std::ssize(spellings_))) {
  std::erase_if(order_, [&](int64_t token) { return spellings_[token].empty(); });
  std::ranges::sort(order_, {},
                    [&](int64_t token) -> const std::string& { return spellings_[token]; });
  std::string_view before;
  for (const int64_t token : order_) {
    shared_.push_back(std::ranges::mismatch(before, spellings_[token]).in1 - before.begin());
    before = spellings_[token];
  }
}

Matcher::Matcher(Grammar grammar, const SortedVocabulary& vocabulary, Ints end_tokens)
    : grammar_(std::move(grammar)), vocabulary_(vocabulary), end_tokens_(std::move(end_tokens)) {
  start_ =
      state_of(transformed(grammar_.rules[0], [&](int32_t first) { return push(first, kEmpty); }));
  check(start_ != kDead, "no JSON fits the schema: correct it");
}

/// The end of an alternative is not pushed, so a rule that ends in itself takes no room.
Matcher::Stack Matcher::push(int32_t symbol, Stack below) {
  constexpr size_t kMostFrames = 1 << 20;
  if (grammar_.symbols[symbol].rule < 0 && grammar_.symbols[symbol].bytes.none()) return below;
  const auto [entry, is_new] = frame_numbers_.try_emplace({symbol, below}, frames_.size());
  if (is_new) frames_.emplace_back(symbol, below);
  if (frames_.size() > kMostFrames) too_intricate();
  return entry->second;
}

Matcher::State Matcher::state_of(Stacks stacks) {
  constexpr size_t kMostStacks = 1 << 15;
  constexpr size_t kMostStates = 1 << 17;
  std::set<Stack> seen;
  Stacks ready;
  while (!stacks.empty()) {
    const Stack stack = stacks.back();
    stacks.pop_back();
    if (!seen.insert(stack).second) continue;
    if (seen.size() > kMostStacks || next_.size() > kMostStates) too_intricate();
    const int32_t rule = stack == kEmpty ? -1 : grammar_.symbols[frames_[stack].first].rule;
    if (rule < 0) {
      ready.push_back(stack);
      continue;
    }
    const Stack rest = push(frames_[stack].first + 1, frames_[stack].second);
    for (const int32_t first : grammar_.rules[rule]) stacks.push_back(push(first, rest));
  }
  if (ready.empty()) return kDead;
  std::ranges::sort(ready);
  const auto [entry, is_new] = state_numbers_.try_emplace(ready, stacks_of_.size());
  if (is_new) {
    stacks_of_.push_back(ready);
    next_.emplace_back().fill(kUnknown);
  }
  return entry->second;
}

Matcher::State Matcher::after_byte(State state, uint8_t byte) {
  if (next_[state][byte] != kUnknown) return next_[state][byte];
  Stacks moved;
  for (const Stack stack : stacks_of_[state]) {
    if (stack != kEmpty && grammar_.symbols[frames_[stack].first].bytes[byte])
      moved.push_back(push(frames_[stack].first + 1, frames_[stack].second));
  }
  const State next = state_of(std::move(moved));
  return next_[state][byte] = next;
}

Matcher::State Matcher::after(State state, int64_t token) {
  const std::string& bytes = vocabulary_.spellings_[token];
  for (size_t i = 0; i < bytes.size() && state != kDead; ++i) state = after_byte(state, bytes[i]);
  return bytes.empty() ? kDead : state;
}

Matcher::Mask Matcher::allowed(State state) {
  constexpr size_t kMostMasks = 256;
  if (masks_.contains(state)) return masks_[state];
  if (masks_.size() == kMostMasks) masks_.clear();
  std::vector<uint8_t> bits(ceil_div(std::ssize(vocabulary_.spellings_), 8));
  const auto allow = [&](int64_t token) { bits[token / 8] |= 1 << token % 8; };
  std::vector<State> path{state};  // After each byte of the token before, as far as it got.
  for (size_t i = 0; i < vocabulary_.order_.size(); ++i) {
    if (vocabulary_.shared_[i] + 1 >= path.size() && path.back() == kDead) continue;
    const std::string& bytes = vocabulary_.spellings_[vocabulary_.order_[i]];
    path.resize(vocabulary_.shared_[i] + 1);
    while (path.size() <= bytes.size() && path.back() != kDead)
      path.push_back(after_byte(path.back(), bytes[path.size() - 1]));
    if (path.back() != kDead) allow(vocabulary_.order_[i]);
  }
  if (stacks_of_[state].front() == kEmpty) std::ranges::for_each(end_tokens_, allow);
  check(std::ranges::max(bits) != 0,
        "no token goes on with what the schema needs: check that some JSON fits it");
  return masks_[state] = std::make_shared<const std::vector<uint8_t>>(std::move(bits));
}

}  // namespace ingot::tasks
