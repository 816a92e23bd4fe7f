#include "tasks/text/tokenizer.h"

#include <utility>

namespace ingot::tasks {
namespace {

bool is_word_character(std::string_view character) {
  static const Regex kLetter(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
  return !kLetter.find_all(character).empty();
}

bool stands_alone(std::string_view text, size_t start, size_t end) {
  size_t before = start > 0 ? start - 1 : 0;
  while (before > 0 && (text[before] & 0xC0) == 0x80) --before;
  return !is_word_character(text.substr(before, start - before)) &&
         (end == text.size() || !is_word_character(text.substr(end, character_length(text[end]))));
}

}  // namespace

void AddedTokens::add(const Token& token) {
  constexpr size_t kMostNodes = 1 << 20;
  uint32_t node = 0;
  for (const uint8_t byte : token.text)
    node = edges_.try_emplace(uint64_t{node} << 8 | byte, edges_.size() + 1).first->second;
  if (edges_.size() > kMostNodes) fail(Fault::File, "its added tokens are too many");
  if (node != 0) ends_[node] = tokens_.size();
  tokens_.push_back(token);
}

const AddedTokens::Token* AddedTokens::longest_at(std::string_view text) const {
  const Token* longest = nullptr;
  uint32_t node = 0;
  for (const uint8_t byte : text) {
    const auto edge = edges_.find(uint64_t{node} << 8 | byte);
    if (edge == edges_.end()) break;
    if (const auto end = ends_.find(node = edge->second); end != ends_.end())
      longest = &tokens_[end->second];
  }
  return longest;
}

void AddedTokens::cut(const MarkedText& marked, Ints& tokens,
                      const std::function<void(size_t, size_t)>& between) const {
  const std::string_view text = marked.bytes();
  size_t done = 0;
  for (size_t at = 0; at < text.size() && !tokens_.empty();) {
    const Token* token = longest_at(text.substr(at));
    size_t start = at;
    at += token != nullptr ? token->text.size() : 1;
    if (token == nullptr || (token->is_special && marked.is_quoted(start, at - start)) ||
        (token->is_whole_word && !stands_alone(text, start, at))) {
      continue;
    }
    if (token->takes_spaces_before && start > done)
      start = done + without_trailing_spaces(text.substr(done, start - done)).size();
    if (start > done) between(done, start);
    tokens.push_back(token->id);
    done = token->takes_spaces_after ? text.size() - without_leading_spaces(text.substr(at)).size()
                                     : at;
  }
  if (done < text.size()) between(done, text.size());
}

Tokenizer::Tokenizer(const Settings& file) {
  try {
    reading(file.place(), [&] {
      normalize_ = make_normalizer(file.section("normalizer"));
      pre_tokenize_ = make_pre_tokenizer(file.section("pre_tokenizer"));
      model_ = make_word_model(file.section("model"), vocabulary_);
      decode_ = make_token_decoder(file.section("decoder"));
      add_tokens(file);
      for (const Settings& stage : stages_in(file.section("post_processor"), "processors"))
        read_frame(stage);
    });
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(file.place()) != std::string::npos) throw;
    unreadable(file.place(), error.what());
  }
}

void Tokenizer::add_tokens(const Settings& file) {
  for (const Settings& added : file.sections("added_tokens")) {
    AddedTokens::Token token{added.text("content"),     added.token("id"),    added.flag("special"),
                             added.flag("single_word"), added.flag("lstrip"), added.flag("rstrip")};
    vocabulary_.add(token.text, token.id, false);
    if (token.is_special) special_.push_back(token.id);
    const bool is_normalized = added.flag("normalized", !token.is_special);
    if (is_normalized) token.text = normalize_(token.text);
    (is_normalized ? as_normalized_ : as_written_).add(token);
  }
  std::ranges::sort(special_);
}

void Tokenizer::read_frame(const Settings& stage) {
  const std::string type = stage.choice(
      "type", {"TemplateProcessing", "BertProcessing", "ByteLevel", "RobertaProcessing"},
      kUnknownTokenizer);
  if (type == "ByteLevel") return;
  std::array<Ints, 2> own;
  if (type != "TemplateProcessing") own = {{{stage["cls"].at(1)}, {stage["sep"].at(1)}}};
  size_t side = 0;
  for (const Settings& item : stage.sections("single")) {
    constexpr size_t kLongestFrame = 64;
    if (item.has("Sequence")) side = 1;
    if (!item.has("SpecialToken")) continue;
    const Settings token =
        stage.section("special_tokens").section(item.section("SpecialToken").text("id"));
    own[side] = concatenated(std::move(own[side]), token.tokens("ids"));
    if (own[side].size() > kLongestFrame) stage.needs("fewer tokens", "single");
  }
  frame_ = {concatenated(own[0], frame_[0]), concatenated(frame_[1], own[1])};
}

Ints Tokenizer::encode(const MarkedText& text) const {
  expect_utf8(text.bytes(), "the text");
  Ints tokens;
  as_written_.cut(text, tokens, [&](size_t start, size_t end) {
    // Marks do not pass through a normalizer, so a part with any is quoted as a whole.
    const MarkedText normal(normalize_(std::string_view(text.bytes()).substr(start, end - start)),
                            text.is_quoted(start, end - start));
    as_normalized_.cut(normal, tokens, [&](size_t from, size_t to) {
      const bool keeps_special_out = normal.is_quoted(0, 1);
      for (const Word& word :
           pre_tokenize_({normal.bytes().substr(from, to - from), start + from == 0}))
        add_word(word.text, keeps_special_out, tokens);
    });
  });
  return tokens;
}

/// Some vocabularies list their special tokens among the others, where a word could find them. Such
/// a word is spelled letter by letter instead. The token for what is unknown is no danger.
void Tokenizer::add_word(const std::string& word, bool is_quoted, Ints& tokens) const {
  Ints found;
  model_(word, found);
  for (const int64_t token : found) {
    const bool is_spelled =
        is_quoted && is_special(token) && word.find(vocabulary_[token]) != std::string::npos;
    if (!is_spelled) {
      tokens.push_back(token);
      continue;
    }
    for (const std::string_view x : characters_of(vocabulary_[token]))
      model_(std::string(x), tokens);
  }
}

Ints Tokenizer::framed(const Ints& tokens, bool is_finished) const {
  return concatenated(concatenated(frame_[0], tokens), is_finished ? frame_[1] : Ints());
}

std::string Tokenizer::bytes_of(int64_t token, bool is_first) const {
  return token >= 0 && token < size() ? decode_(vocabulary_[token], is_first) : "";
}

std::string Tokenizer::decode(const Ints& tokens, bool skips_special) const {
  Utf8Stream stream;
  std::string text;
  bool is_first = true;
  for (const int64_t token : tokens) {
    if (!skips_special || !is_special(token))
      text += stream.add(bytes_of(token, std::exchange(is_first, false)));
  }
  return text + stream.finish();
}

}  // namespace ingot::tasks
