// Text as tokens, and back, as a tokenizer.json says.
#pragma once

#include <array>

#include "tasks/marked_text.h"
#include "tasks/text/stages.h"

namespace ingot::tasks {

/// Tokens that are found in the text itself, before it is cut into words.
class AddedTokens {
 public:
  struct Token {
    std::string text;
    int64_t id = 0;
    bool is_special = false;
    bool is_whole_word = false;
    bool takes_spaces_before = false;
    bool takes_spaces_after = false;
  };

  void add(const Token& token);
  /// Appends those that it finds, the longest at each place. `between` gets the rest, and the place
  /// where each part of it starts. A special token must have no quoted byte.
  void cut(const MarkedText& marked, Ints& tokens,
           const std::function<void(size_t start, size_t end)>& between) const;

 private:
  [[nodiscard]] const Token* longest_at(std::string_view text) const;

  std::vector<Token> tokens_;
  /// A trie. From a node and a byte to a node, whose token is in `ends_`.
  std::unordered_map<uint64_t, uint32_t> edges_;
  std::unordered_map<uint32_t, size_t> ends_;
};

/// Safe on any thread.
class Tokenizer {
 public:
  explicit Tokenizer(const Settings& file);
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  [[nodiscard]] Ints encode(const MarkedText& text) const;
  /// With the special tokens that the model expects around a plain text, or only before it.
  [[nodiscard]] Ints framed(const Ints& tokens, bool is_finished = true) const;

  /// They may be part of a character. A token that the vocabulary lacks has none.
  [[nodiscard]] std::string bytes_of(int64_t token, bool is_first = false) const;
  [[nodiscard]] std::string decode(const Ints& tokens, bool skips_special) const;

  [[nodiscard]] bool is_special(int64_t token) const {
    return std::ranges::binary_search(special_, token);
  }
  [[nodiscard]] int64_t size() const { return vocabulary_.size(); }

 private:
  void add_tokens(const Settings& file);
  void read_frame(const Settings& stage);
  void add_word(const std::string& word, bool is_quoted, Ints& tokens) const;

  Vocabulary vocabulary_;
  Normalizer normalize_;
  PreTokenizer pre_tokenize_;
  WordModel model_;
  TokenDecoder decode_;
  AddedTokens as_written_;
  AddedTokens as_normalized_;
  Ints special_;
  std::array<Ints, 2> frame_;  ///< Before a text, and after it.
};

}  // namespace ingot::tasks
