// A GGUF file lists tokens, and only names the rest of their tokenizer.
#include <cmath>
#include <unordered_set>

#include "tasks/checkpoints/gguf.h"
#include "tasks/text/stages.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kSpaceMark = "▁";

enum TokenKind : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

Document stage_of(const char* type, Document more = Document::object()) {
  more["type"] = type;
  return more;
}

Document replacing_text(std::string_view from, std::string_view to) {
  return stage_of("Replace", {{"pattern", {{"String", from}}}, {"content", to}});
}

class GgufTokenizer {
 public:
  explicit GgufTokenizer(const Settings& settings)
      : settings_(settings),
        tokens_(entry("tokens").get<std::vector<std::string>>()),
        kinds_(settings.tokens("tokenizer.ggml.token_type")) {
    kinds_.resize(tokens_.size(), kNormal);
    for (const std::string& token : tokens_) {
      if (token.size() > kLongestToken) settings.needs("shorter strings", "tokenizer.ggml.tokens");
    }
  }

  Document convert(const std::string& model) && {
    if (model == "gpt2") as_byte_pairs();
    if (model == "llama") as_sentence_pieces();
    if (model == "t5") as_unigram();
    if (model == "bert") as_word_pieces();
    add_special_tokens();
    Document single{{{"Sequence", {{"id", "A"}}}}};
    Document named = Document::object();
    const auto frame_with = [&](const std::string& name, const std::string& key, bool by_default) {
      if (!flag("add_" + name + "_token", by_default) || entry(key).is_null()) return;
      single.insert(name == "bos" ? single.begin() : single.end(),
                    Document{{"SpecialToken", {{"id", name}}}});
      named[name]["ids"] = {entry(key)};
    };
    frame_with("bos", entry("cls_token_id").is_null() ? "bos_token_id" : "cls_token_id",
               starts_texts_);
    frame_with("eos", "eos_token_id", model == "t5");
    frame_with("sep", "seperator_token_id", model == "bert");  // So the format spells it.
    file_["post_processor"] =
        stage_of("TemplateProcessing", {{"single", single}, {"special_tokens", named}});
    return std::move(file_);
  }

 private:
  [[nodiscard]] const Document& entry(const std::string& name) const {
    return settings_["tokenizer.ggml." + name];
  }
  [[nodiscard]] bool flag(const std::string& name, bool otherwise) const {
    return settings_.flag("tokenizer.ggml." + name, otherwise);
  }
  [[nodiscard]] size_t unknown() const {
    return std::ranges::find(kinds_, kUnknown) - kinds_.begin();
  }

  /// Of tokens that are spelled alike, the last counts.
  [[nodiscard]] Document numbered() const {
    Document vocabulary = Document::object();
    for (size_t id = 0; id < tokens_.size(); ++id) vocabulary[tokens_[id]] = id;
    return vocabulary;
  }

  void as_byte_pairs() {
    const std::string name =
        !settings_.has("tokenizer.ggml.pre")
            ? "gpt-2"
            : settings_.choice(
                  "tokenizer.ggml.pre",
                  {"gpt-2", "dbrx", "deepseek-r1-qwen", "gpt-4o", "llama-bpe", "llama-v3", "llama3",
                   "phi-2", "qwen2", "refact", "smaug-bpe", "smollm", "starcoder", "tekken"},
                  "take the model's Hugging Face folder instead");
    const auto is = [&](std::initializer_list<std::string_view> names) {
      return contains(names, name);
    };
    constexpr std::string_view kEnding = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
    constexpr std::string_view kLead = R"([^\r\n\p{L}\p{N}]?)";
    const bool minds_case = is({"gpt-4o", "tekken"});
    const bool is_qwen = is({"qwen2", "deepseek-r1-qwen"});
    const std::string words =
        minds_case
            ? fmt::format("{0}(?:{1}*{2}+|{1}+{2}*){3}", kLead,
                          R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])",
                          name == "tekken" ? "" : fmt::format("{}?", kEnding))
            : fmt::format(R"({}|{}\p{{L}}+)", kEnding, kLead);
    const std::string pattern =
        fmt::format(R"({}|\p{{N}}{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{}]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                    words, is_qwen || name == "tekken" ? "" : "{1,3}", minds_case ? "/" : "");
    const bool splits_digits = is({"refact", "smollm", "starcoder"});
    const bool is_classic = splits_digits || is({"gpt-2", "phi-2"});
    Document stages = Document::array();
    if (splits_digits) stages.push_back(stage_of("Digits", {{"individual_digits", true}}));
    if (!is_classic) stages.push_back(stage_of("Split", {{"pattern", {{"Regex", pattern}}}}));
    stages.push_back(
        stage_of("ByteLevel", {{"add_prefix_space", false}, {"use_regex", is_classic}}));
    if (is_qwen) file_["normalizer"] = stage_of("NFC");
    starts_texts_ = is({"llama-bpe", "llama-v3", "llama3", "tekken"});
    file_["pre_tokenizer"] = stage_of("Sequence", {{"pretokenizers", stages}});
    file_["model"] = stage_of("BPE", {{"vocab", numbered()},
                                      {"merges", entry("merges")},
                                      {"ignore_merges", starts_texts_ || minds_case}});
    file_["decoder"] = stage_of("ByteLevel");
  }

  [[nodiscard]] std::vector<double> scores() const {
    auto all = entry("scores").get<std::vector<double>>();
    if (all.size() != tokens_.size() ||
        std::ranges::any_of(all, [](double x) { return std::isnan(x); }))
      settings_.needs("a number for each token", "tokenizer.ggml.scores");
    return all;
  }

  /// SentencePiece joins the neighbours whose token has the highest score.
  [[nodiscard]] Document merges_by_score() const {
    constexpr int64_t kMostBytes = 64 << 20;
    const std::unordered_set<std::string_view> known(tokens_.begin(), tokens_.end());
    Ints order = count_up(0, std::ssize(tokens_));
    const std::vector<double> all = scores();
    std::ranges::stable_sort(order, std::greater(), [&](int64_t id) { return all[id]; });
    Document merges = Document::array();
    int64_t bytes = 0;
    for (const int64_t id : order) {
      const std::string_view token = tokens_[id];
      for (size_t cut = 1; cut < token.size() && kinds_[id] == kNormal; ++cut) {
        if (!known.contains(token.substr(0, cut)) || !known.contains(token.substr(cut))) continue;
        merges.push_back(Document::array({token.substr(0, cut), token.substr(cut)}));
        bytes += std::ssize(token) + 32;
        if (bytes > kMostBytes) settings_.needs("fewer strings", "tokenizer.ggml.tokens");
      }
    }
    return merges;
  }

  void as_sentence_pieces() {
    const bool prepends = flag("add_space_prefix", true);
    starts_texts_ = true;
    file_["normalizer"] =
        stage_of("Sequence", {{"normalizers",
                               {stage_of("Prepend", {{"prepend", prepends ? kSpaceMark : ""}}),
                                replacing_text(" ", kSpaceMark)}}});
    file_["model"] = stage_of("BPE", {{"vocab", numbered()},
                                      {"merges", merges_by_score()},
                                      {"byte_fallback", true},
                                      {"fuse_unk", true}});
    if (unknown() < tokens_.size()) file_["model"]["unk_token"] = tokens_[unknown()];
    file_["decoder"] = stage_of(
        "Sequence", {{"decoders",
                      {replacing_text(kSpaceMark, " "), stage_of("ByteFallback"), stage_of("Fuse"),
                       stage_of("Strip", {{"content", " "}, {"start", prepends ? 1 : 0}})}}});
  }

  void as_unigram() {
    const std::vector<double> all = scores();
    Document pieces = Document::array();
    for (size_t id = 0; id < all.size(); ++id) pieces.push_back({tokens_[id], all[id]});
    file_["model"] = stage_of("Unigram", {{"vocab", pieces}});
    if (unknown() < tokens_.size()) file_["model"]["unk_id"] = unknown();
    file_["normalizer"] =
        stage_of("Precompiled", {{"precompiled_charsmap", entry("precompiled_charsmap")}});
    file_["decoder"] = stage_of(
        "Metaspace",
        {{"replacement", kSpaceMark}, {"add_prefix_space", flag("add_space_prefix", true)}});
    Document stages = Document::array({file_["decoder"]});
    if (flag("remove_extra_whitespaces", false))
      stages.insert(stages.begin(), stage_of("WhitespaceSplit"));
    file_["pre_tokenizer"] = stage_of("Sequence", {{"pretokenizers", stages}});
  }

  /// The file marks the pieces that start a word, rather than those that go on with one.
  void as_word_pieces() {
    for (size_t id = 0; id < tokens_.size(); ++id) {
      std::string& token = tokens_[id];
      if (kinds_[id] != kNormal || (token.starts_with('[') && token.ends_with(']'))) continue;
      token = token.starts_with(kSpaceMark) ? token.substr(kSpaceMark.size())
                                            : fmt::format("##{}", token);
    }
    starts_texts_ = true;
    file_["normalizer"] =
        stage_of("BertNormalizer", {{"lowercase", flag("normalizer.lowercase", true)}});
    file_["pre_tokenizer"] = stage_of("BertPreTokenizer");
    file_["model"] = stage_of(
        "WordPiece",
        {{"vocab", numbered()}, {"unk_token", "[UNK]"}, {"continuing_subword_prefix", "##"}});
    file_["decoder"] = stage_of("WordPiece");
  }

  /// Some converters left tokens such as <|user|> among those that users define.
  void add_special_tokens() {
    Document added = Document::array();
    const bool takes_spaces =
        settings_["general.architecture"] == "phi3" && entry("model") == "llama";
    for (size_t id = 0; id < tokens_.size(); ++id) {
      if (kinds_[id] != kControl && kinds_[id] != kUnknown && kinds_[id] != kUserDefined) continue;
      const std::string& token = tokens_[id];
      const bool is_turn =
          (token.starts_with("<|") && token.ends_with("|>")) || token.ends_with("_of_turn>");
      added.push_back({{"id", id},
                       {"content", token},
                       {"special", kinds_[id] != kUserDefined || is_turn},
                       {"normalized", false},
                       {"rstrip", takes_spaces && is_turn && token != "<|endoftext|>"}});
    }
    file_["added_tokens"] = std::move(added);
  }

  const Settings& settings_;
  std::vector<std::string> tokens_;
  Ints kinds_;
  bool starts_texts_ = false;
  Document file_;
};

}  // namespace

Document tokenizer_of(const Gguf& gguf) {
  const std::string model = gguf.settings.choice(
      "tokenizer.ggml.model", {"no_vocab", "none", "gpt2", "llama", "t5", "bert"},
      "take the model's Hugging Face folder instead");
  if (model.starts_with("no")) return {};
  return reading(gguf.settings.place(),
                 [&] { return GgufTokenizer(gguf.settings).convert(model); });
}

/// The file has room for few of them, so the others are known by their spelling.
Ints end_tokens_of(const Gguf& gguf) {
  Ints ends;
  for (const char* name : {"eos", "eot", "eom"})
    ends = concatenated(std::move(ends),
                        gguf.settings.tokens(fmt::format("tokenizer.ggml.{}_token_id", name)));
  const Document& tokens = gguf.settings["tokenizer.ggml.tokens"];
  const auto find = [&](const char* text) {
    return std::ranges::find_if(tokens, [&](const auto& x) { return x == text; });
  };
  // Where a reply has channels, <|end|> ends only one of them.
  const char* last = find("<|return|>") != tokens.end() ? "<|return|>" : "<|end|>";
  for (const char* text : {"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>",
                           "<end_of_turn>", "<|call|>", last}) {
    const int64_t id = std::distance(tokens.begin(), find(text));
    if (id < std::ssize(tokens) && !contains(ends, id)) ends.push_back(id);
  }
  return ends;
}

}  // namespace ingot::tasks
