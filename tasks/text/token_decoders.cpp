// Each token is decoded by itself, which lets a text be streamed.
#include <charconv>

#include "tasks/text/stages.h"

namespace ingot::tasks {
namespace {

std::string from_byte_token(std::string token, bool /*is_first*/) {
  uint8_t byte = 0;
  const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return is_byte ? std::string(1, static_cast<char>(byte)) : std::move(token);
}

TokenDecoder joining_word_pieces(const Settings& stage) {
  return [prefix = stage.text("prefix", "##"), tidies = stage.flag("cleanup", true)](
             std::string token, bool is_first) {
    if (!is_first) token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    if (!tidies) return token;
    for (const std::string_view end :
         {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"})
      token = replaced(token, end, end.substr(1));
    return token;
  };
}

/// Once a Fuse has joined the tokens, a stage sees only one start.
TokenDecoder token_decoder_of(const Settings& stage, bool is_fused) {
  const std::string type = stage.choice(
      "type", {"ByteLevel", "ByteFallback", "Fuse", "Metaspace", "Replace", "Strip", "WordPiece"},
      kUnknownTokenizer);
  if (type == "ByteLevel")
    return [](const std::string& token, bool) { return from_printable(token); };
  if (type == "ByteFallback") return from_byte_token;
  if (type == "WordPiece") return joining_word_pieces(stage);
  if (type == "Metaspace") {
    const bool prepends =
        stage.text("prepend_scheme", "") != "never" && stage.flag("add_prefix_space", true);
    return [prepends, mark = stage.text("replacement")](const std::string& token, bool is_first) {
      return replaced(token, mark, is_first && prepends ? "" : " ");
    };
  }
  if (type == "Replace") {
    return [from = stage.section("pattern").text("String"), to = insertion_of(stage, "content")](
               const std::string& token, bool) { return replaced(token, from, to); };
  }
  if (type == "Fuse") return [](std::string token, bool) { return token; };
  stage.refuse("stop", kUnknownTokenizer);
  const bool strips = stage.choice("start", {0, 1}, kUnknownTokenizer) == 1;
  return [=, content = stage.text("content")](const std::string& token, bool is_first) {
    const bool loses_start = strips && (is_first || !is_fused) && token.starts_with(content);
    return token.substr(loses_start ? content.size() : 0);
  };
}

}  // namespace

TokenDecoder make_token_decoder(const Settings& settings) {
  if (settings.all().empty())
    return [](const std::string& token, bool is_first) { return is_first ? token : " " + token; };
  std::vector<TokenDecoder> steps;
  bool is_fused = false;
  for (const Settings& stage : stages_in(settings, "decoders")) {
    steps.push_back(token_decoder_of(stage, is_fused));
    is_fused = is_fused || stage["type"] == "Fuse";
  }
  return [steps](std::string token, bool is_first) {
    for (const TokenDecoder& step : steps) {
      token = step(std::move(token), is_first);
      if (token.size() > kLongestToken + 1)
        fail(Fault::File, "the tokenizer's decoder blows a token up: check its file");
    }
    return token;
  };
}

}  // namespace ingot::tasks
