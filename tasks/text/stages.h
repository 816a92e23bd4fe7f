// The stages of a tokenizer, each made from its part of a tokenizer.json. They mean what they do to
// the library `tokenizers`.
#pragma once

#include <functional>
#include <unordered_map>

#include "tasks/settings.h"
#include "tasks/text/regex.h"

namespace ingot::tasks {

constexpr std::string_view kUnknownTokenizer = "tokenize the text yourself, and give the tokens";
/// In bytes. It holds for what stages put into a text, too.
constexpr size_t kLongestToken = 1024;
constexpr size_t kLongestInsertion = 16;

/// A stage, or if it is a Sequence, all that are listed under `key`, in order.
std::vector<Settings> stages_in(const Settings& stage, const std::string& key);
/// A Replace's or a Split's.
Regex pattern_of(const Settings& stage);
/// What a stage puts into a text.
std::string insertion_of(const Settings& stage, const std::string& key);

using Normalizer = std::function<std::string(std::string_view)>;
Normalizer make_normalizer(const Settings& settings);

struct Word {
  std::string text;
  bool is_first = false;  ///< The whole text starts with it.
};

using Words = std::vector<Word>;
using PreTokenizer = std::function<Words(Word)>;
PreTokenizer make_pre_tokenizer(const Settings& settings);

/// A byte-level tokenizer writes each byte as a printable character.
std::string as_printable(std::string_view bytes);
/// The reverse. A token with any other character stays as it is.
std::string from_printable(std::string_view token);

class Vocabulary {
 public:
  /// A token that is not `findable` is only ever decoded.
  void add(const std::string& token, int64_t id, bool is_findable = true);

  [[nodiscard]] int64_t size() const { return std::ssize(tokens_); }
  [[nodiscard]] const std::string& operator[](int64_t id) const { return tokens_[id]; }
  /// Negative if there is none.
  [[nodiscard]] int32_t find(const std::string& token) const;
  [[nodiscard]] size_t longest() const { return longest_; }

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int32_t> ids_;
  size_t longest_ = 0;
};

/// Appends a word's tokens.
using WordModel = std::function<void(const std::string& word, Ints& tokens)>;
/// BPE, Unigram or WordPiece. It fills the vocabulary, and goes on reading it.
WordModel make_word_model(const Settings& settings, Vocabulary& vocabulary);

/// Gives the bytes that a token stands for. The first of a text may lose a space.
using TokenDecoder = std::function<std::string(std::string token, bool is_first)>;
TokenDecoder make_token_decoder(const Settings& settings);

}  // namespace ingot::tasks
