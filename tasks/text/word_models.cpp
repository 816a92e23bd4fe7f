// The three ways to find the tokens of a word.
#include <cmath>
#include <queue>

#include "tasks/text/stages.h"

namespace ingot::tasks {
namespace {

/// Appends a token for each byte, or nothing unless the vocabulary has them all.
bool spell_in_bytes(std::string_view text, const Vocabulary& vocabulary, Ints& tokens) {
  const Ints ids = transformed(text, [&](uint8_t byte) -> int64_t {
    return vocabulary.find(fmt::format("<0x{:02X}>", byte));
  });
  if (contains(ids, -1)) return false;
  tokens.insert(tokens.end(), ids.begin(), ids.end());
  return true;
}

void read_numbered(const Settings& settings, Vocabulary& vocabulary) {
  if (!settings.has("vocab")) settings.needs("the tokens and their numbers", "vocab");
  const Settings numbers = settings.section("vocab");
  for (const auto& entry : numbers.all().items())
    vocabulary.add(entry.key(), numbers.token(entry.key()));
}

/// Joins neighbours, the pair that was learnt first before any other.
class BytePairs {
 public:
  BytePairs(const Settings& settings, Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        prefix_(insertion_of(settings, "continuing_subword_prefix")),
        suffix_(insertion_of(settings, "end_of_word_suffix")),
        takes_whole_words_(settings.flag("ignore_merges")),
        falls_back_(settings.flag("byte_fallback")),
        fuses_unknown_(settings.flag("fuse_unk")) {
    settings.refuse("dropout", "take it out");
    read_numbered(settings, vocabulary);
    unknown_ = settings.has("unk_token") ? vocabulary.find(settings.text("unk_token")) : -1;
    merges_.reserve(settings["merges"].size());
    int32_t rank = 0;
    for (const Document& merge : settings["merges"]) {
      const std::vector<std::string> pair = merge.is_string()
                                                ? split(merge.get<std::string>(), ' ')
                                                : merge.get<std::vector<std::string>>();
      if (pair.size() != 2 || pair[1].size() < prefix_.size()) settings.needs("pairs", "merges");
      const Ints ids{vocabulary.find(pair[0]), vocabulary.find(pair[1]),
                     vocabulary.find(pair[0] + pair[1].substr(prefix_.size()))};
      if (contains(ids, -1)) settings.needs("tokens of its vocabulary", "merges");
      merges_[key_of(ids[0], ids[1])] = {rank++, static_cast<int32_t>(ids[2])};
    }
  }

  void operator()(const std::string& word, Ints& tokens) const {
    if (const int32_t whole = takes_whole_words_ ? vocabulary_.find(word) : -1; whole >= 0)
      return tokens.push_back(whole);
    Ints parts = letters_of(word);
    merge_all(parts);
    std::ranges::copy_if(parts, std::back_inserter(tokens), [](int64_t x) { return x != kGone; });
  }

 private:
  static constexpr int64_t kGone = -1;

  struct Merge {
    int32_t rank;
    int32_t result;
  };

  static uint64_t key_of(int64_t left, int64_t right) {
    return static_cast<uint64_t>(left) << 32 | right;
  }

  [[nodiscard]] Ints letters_of(std::string_view word) const {
    Ints parts;
    bool follows_unknown = false;
    for (const std::string_view x : characters_of(word)) {
      std::string letter = x.begin() == word.begin() ? std::string(x) : prefix_ + std::string(x);
      if (x.end() == word.end()) letter += suffix_;
      const int32_t id = vocabulary_.find(letter);
      if (id >= 0) parts.push_back(id);
      const bool is_unknown =
          id < 0 && !(falls_back_ && spell_in_bytes(letter, vocabulary_, parts));
      if (is_unknown && unknown_ >= 0 && !(fuses_unknown_ && follows_unknown))
        parts.push_back(unknown_);
      follows_unknown = is_unknown;
    }
    return parts;
  }

  /// A queue of the pairs makes it n log n, as a whole text may be one word.
  void merge_all(Ints& parts) const {
    const int64_t count = std::ssize(parts);
    Ints next = count_up(1, count + 1);
    Ints previous = count_up(-1, count - 1);
    const auto merge_at = [&](int64_t left) -> const Merge* {
      if (left < 0 || parts[left] == kGone || next[left] == count) return nullptr;
      const auto found = merges_.find(key_of(parts[left], parts[next[left]]));
      return found != merges_.end() ? &found->second : nullptr;
    };
    using Entry = std::pair<int32_t, int64_t>;  // A rank and a place.
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    const auto offer = [&](int64_t left) {
      if (const Merge* merge = merge_at(left)) queue.emplace(merge->rank, left);
    };
    for (int64_t left = 0; left < count; ++left) offer(left);
    while (!queue.empty()) {
      const auto [rank, left] = queue.top();
      queue.pop();
      const Merge* merge = merge_at(left);
      if (merge == nullptr || merge->rank != rank) continue;
      parts[left] = merge->result;
      parts[next[left]] = kGone;
      next[left] = next[next[left]];
      if (next[left] < count) previous[next[left]] = left;
      offer(previous[left]);
      offer(left);
    }
  }

  const Vocabulary& vocabulary_;
  std::string prefix_;
  std::string suffix_;
  bool takes_whole_words_;
  bool falls_back_;
  bool fuses_unknown_;
  int32_t unknown_;
  std::unordered_map<uint64_t, Merge> merges_;
};

/// Takes the tokens whose scores have the highest sum, by Viterbi's algorithm.
class Unigram {
 public:
  Unigram(const Settings& settings, Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        unknown_(settings.has("unk_id") ? settings.token("unk_id") : -1),
        falls_back_(settings.flag("byte_fallback")) {
    constexpr double kUnknownPenalty = 10;
    for (const Document& entry : settings["vocab"]) {
      vocabulary.add(entry.at(0).get<std::string>(), std::ssize(scores_));
      scores_.push_back(entry.at(1).get<double>());
    }
    if (scores_.empty() || unknown_ >= vocabulary.size()) settings.needs("more tokens", "vocab");
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  }

  void operator()(const std::string& word, Ints& tokens) const {
    const std::vector<Step> best = best_steps(word);
    std::vector<Step> path;
    for (size_t end = word.size(); end > 0; end = path.back().start) {
      const bool fuses =
          !path.empty() && path.back().token == unknown_ && best[end].token == unknown_;
      (fuses ? path.back() : path.emplace_back()) = best[end];
    }
    for (size_t i = path.size(); i-- > 0;) {
      const size_t end = i > 0 ? path[i - 1].start : word.size();
      const std::string text = word.substr(path[i].start, end - path[i].start);
      const int32_t known = vocabulary_.find(text);
      if (known < 0 && falls_back_ && spell_in_bytes(text, vocabulary_, tokens)) continue;
      check(known >= 0 || unknown_ >= 0, "the tokenizer has no token for '{}': leave it out", text);
      tokens.push_back(known >= 0 ? known : unknown_);
    }
  }

 private:
  /// The last of the best way to some place.
  struct Step {
    size_t start = 0;
    int32_t token = -1;
    std::optional<double> total{};
  };

  [[nodiscard]] std::vector<Step> best_steps(const std::string& word) const {
    std::vector<Step> best(word.size() + 1);
    for (size_t start = 0; start < word.size(); start += character_length(word[start])) {
      const auto offer = [&](size_t end, int32_t token, double score) {
        const double total = best[start].total.value_or(0) + score;
        if (!best[end].total || total > *best[end].total) best[end] = {start, token, total};
      };
      std::string text;
      for (size_t end = start; end < word.size() && text.size() <= vocabulary_.longest();) {
        const bool is_one_character = text.empty();
        text.append(word, end, character_length(word[end]));
        end = start + text.size();
        const int32_t token = vocabulary_.find(text);
        if (token >= 0) offer(end, token, scores_[token]);
        if (token < 0 && is_one_character) offer(end, unknown_, unknown_score_);
      }
    }
    return best;
  }

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;
  int32_t unknown_;
  double unknown_score_;
  bool falls_back_;
};

/// Takes the longest token at each place. A word that cannot be spelled so is unknown as a whole.
class WordPieces {
 public:
  WordPieces(const Settings& settings, Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        prefix_(insertion_of(settings, "continuing_subword_prefix")),
        longest_word_(settings.size("max_input_chars_per_word", 100)) {
    read_numbered(settings, vocabulary);
    unknown_ = vocabulary.find(settings.text("unk_token"));
    if (unknown_ < 0) settings.needs("a token of its vocabulary", "unk_token");
  }

  void operator()(const std::string& word, Ints& tokens) const {
    if (characters_of(word).size() > longest_word_) return tokens.push_back(unknown_);
    Ints pieces;
    for (size_t start = 0, length = 0; start < word.size(); start += length) {
      int32_t token = -1;
      for (length = std::min(word.size() - start, vocabulary_.longest()); length > 0; --length) {
        token = vocabulary_.find((start > 0 ? prefix_ : "") + word.substr(start, length));
        if (token >= 0) break;
      }
      if (token < 0) return tokens.push_back(unknown_);
      pieces.push_back(token);
    }
    tokens.insert(tokens.end(), pieces.begin(), pieces.end());
  }

 private:
  const Vocabulary& vocabulary_;
  std::string prefix_;
  size_t longest_word_;
  int32_t unknown_;
};

}  // namespace

WordModel make_word_model(const Settings& settings, Vocabulary& vocabulary) {
  // Early files do not say which they hold.
  const char* evident = settings.has("merges")         ? "BPE"
                        : settings["vocab"].is_array() ? "Unigram"
                                                       : "WordPiece";
  const std::string type =
      settings.has("type")
          ? settings.choice("type", {"BPE", "Unigram", "WordPiece"}, kUnknownTokenizer)
          : evident;
  if (type == "BPE") return BytePairs(settings, vocabulary);
  if (type == "Unigram") return Unigram(settings, vocabulary);
  return WordPieces(settings, vocabulary);
}

}  // namespace ingot::tasks
