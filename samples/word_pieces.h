// BERT's tokenizer, for English: it neither strips accents nor lowers the case of other scripts.
#pragma once

#include <cctype>
#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

class WordPieces {
 public:
  /// The file has one piece on each line. Those that continue a word start with ##.
  explicit WordPieces(const std::string& path) {
    std::ifstream file(path);
    int64_t id = 0;
    for (std::string piece; std::getline(file, piece);) ids_[piece] = id++;
    if (!ids_.contains("[CLS]")) throw std::runtime_error("'" + path + "' is not a BERT vocab.txt");
  }

  [[nodiscard]] std::vector<int64_t> encode(const std::string& sentence) const {
    std::vector<int64_t> tokens{ids_.at("[CLS]")};
    std::string word;
    for (const unsigned char c : sentence + ' ') {
      if (std::isspace(c) == 0 && std::ispunct(c) == 0) {
        word += static_cast<char>(std::tolower(c));
        continue;
      }
      append_word(word, tokens);
      if (std::ispunct(c) != 0) append_word({static_cast<char>(c)}, tokens);
      word.clear();
    }
    tokens.push_back(ids_.at("[SEP]"));
    return tokens;
  }

 private:
  /// Takes the longest piece that fits, again and again.
  void append_word(const std::string& word, std::vector<int64_t>& tokens) const {
    const size_t before = tokens.size();
    for (size_t start = 0, end = word.size(); start < word.size();) {
      if (end == start) {
        tokens.resize(before);
        tokens.push_back(ids_.at("[UNK]"));
        return;
      }
      const auto found = ids_.find((start == 0 ? "" : "##") + word.substr(start, end - start));
      if (found == ids_.end()) {
        --end;
        continue;
      }
      tokens.push_back(found->second);
      start = end;
      end = word.size();
    }
  }

  std::unordered_map<std::string, int64_t> ids_;
};
