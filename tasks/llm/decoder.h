// What decoders share beyond their layers: positions, and attention over paged caches.
#pragma once

#include "tasks/llm/layers.h"
#include "tasks/llm/rotary.h"

namespace ingot::tasks {

/// In tokens. A page of keys is long enough for the longest step of attention.
constexpr int64_t kPageSize = 128;

struct AttentionSettings {
  int64_t key_heads;
  int64_t head_size;
  double scale;
  double cap = 0;
  int64_t window = 0;
  Term sinks{};
};

/// The inputs of a decoder, and its paged caches. docs/llm.md describes them.
class Decoder {
 public:
  Decoder(Network& network, ingot_type type, int64_t cache_bits);

  [[nodiscard]] Term tokens() const { return tokens_; }
  [[nodiscard]] Term positions() const { return positions_; }

  /// Heads are [batch, tokens, heads, size].
  Term rotate(Term heads, int64_t head_size, const Rotary& rotary);
  /// It writes the new keys and values into the layer's caches. It gives the heads side by side.
  Term attend(int64_t layer, Term q, Term k, Term v, const AttentionSettings& settings);
  /// Of the tokens whose logits are wanted.
  [[nodiscard]] Term wanted(Term x) const;

 private:
  Term write(const std::string& name, ingot_type type, const Shape& each, Term rows);
  Term cached(const std::string& name, Term rows, const AttentionSettings& settings);

  Network& network_;
  ingot_type type_;
  int64_t cache_bits_;
  Term tokens_;
  Term starts_;
  Term pages_;
  Term last_;
  Term positions_;
  Term slots_;
  Term is_long_;
  std::vector<std::pair<Rotary, std::array<Term, 2>>> turns_;  ///< Cosines and sines.
};

}  // namespace ingot::tasks
