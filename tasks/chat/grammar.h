// Holds a reply to a context-free grammar over bytes.
#pragma once

#include <bitset>
#include <map>
#include <unordered_map>

#include "support/basics.h"
#include "support/json.h"

namespace ingot::tasks {

struct Grammar {
  using ByteSet = std::bitset<256>;

  /// One of some bytes, a rule, or with neither, the end of an alternative.
  struct Symbol {
    ByteSet bytes{};
    int32_t rule = -1;
  };

  using Phrase = std::vector<Symbol>;

  /// It has no alternatives yet.
  Symbol declare();
  void define(const Symbol& rule, const std::vector<Phrase>& alternatives);
  Symbol either(const std::vector<Phrase>& alternatives);

  std::vector<Symbol> symbols;
  std::vector<std::vector<int32_t>>
      rules;  ///< Where each alternative starts. The first rule is the whole.
};

/// JSON that is valid by the schema. It fails for a keyword that it cannot follow.
Grammar grammar_of_schema(const Json& schema);

/// The tokens in the order of their bytes, so that those that start alike are tried together.
class SortedVocabulary {
 public:
  /// A token with no bytes is never allowed.
  explicit SortedVocabulary(std::vector<std::string> spellings);

 private:
  friend class Matcher;

  std::vector<std::string> spellings_;
  Ints order_;
  std::vector<size_t> shared_;  ///< With the token before, in that order.
};

/// An automaton that is made as it is needed. A state is the set of stacks that the grammar may
/// have.
class Matcher {
 public:
  using State = int32_t;
  using Mask = std::shared_ptr<const std::vector<uint8_t>>;

  Matcher(Grammar grammar, const SortedVocabulary& vocabulary, Ints end_tokens);

  [[nodiscard]] State start() const { return start_; }
  /// Negative if the token is not allowed.
  State after(State state, int64_t token);
  /// Whether the text is whole, and nothing can follow.
  [[nodiscard]] bool is_over(State state) const { return stacks_of_[state] == Stacks{kEmpty}; }
  /// A bit for each token. Those that end a reply are allowed where the text is whole.
  Mask allowed(State state);

 private:
  using Stack = int32_t;
  using Stacks = std::vector<Stack>;
  static constexpr Stack kEmpty = -1;
  static constexpr State kDead = -1;
  static constexpr State kUnknown = -2;

  Stack push(int32_t symbol, Stack below);
  /// Opens rules until each stack has bytes on top, or is empty.
  State state_of(Stacks stacks);
  State after_byte(State state, uint8_t byte);

  Grammar grammar_;
  const SortedVocabulary& vocabulary_;
  Ints end_tokens_;
  std::vector<std::pair<int32_t, Stack>> frames_;
  std::map<std::pair<int32_t, Stack>, Stack> frame_numbers_;
  std::vector<Stacks> stacks_of_;
  std::map<Stacks, State> state_numbers_;
  std::vector<std::array<State, 256>> next_;
  std::unordered_map<State, Mask> masks_;
  State start_;
};

}  // namespace ingot::tasks
