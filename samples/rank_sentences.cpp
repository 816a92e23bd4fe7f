// Ranks sentences by how near their meaning is to a query's, with all-MiniLM-L6-v2.
//
//   rank_sentences ENGINE VOCAB.txt [QUERY SENTENCE...]
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <map>
#include <numeric>

#include "ingot/ingot.hpp"
#include "word_pieces.h"

namespace {

using Sentences = std::vector<std::string>;
using Embedding = std::vector<float>;

/// A sentence's embedding is the sum of its tokens' states. All go through as one padded batch.
std::vector<Embedding> embed(ingot::Context& context, const WordPieces& pieces,
                             const Sentences& sentences) {
  std::vector<std::vector<int64_t>> rows;
  size_t length = 0;
  for (const std::string& sentence : sentences)
    length = std::max(length, rows.emplace_back(pieces.encode(sentence)).size());
  std::vector<int64_t> ids(rows.size() * length);
  std::vector<int64_t> mask(ids.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    std::ranges::copy(rows[row], &ids[row * length]);
    std::fill_n(&mask[row * length], rows[row].size(), 1);
  }

  const ingot::Shape shape{std::ssize(rows), static_cast<int64_t>(length)};
  context.set_input("input_ids", {ids, shape});
  context.set_input("attention_mask", {mask, shape});
  context.set_input("token_type_ids", {std::vector<int64_t>(ids.size()), shape});
  context.run();
  const std::vector<float> states = context.output("last_hidden_state").to_vector<float>();

  const size_t width = states.size() / ids.size();
  std::vector<Embedding> embeddings(rows.size(), Embedding(width));
  for (size_t i = 0; i < states.size(); ++i) {
    if (mask[i / width] != 0) embeddings[i / width / length][i % width] += states[i];
  }
  return embeddings;
}

double cosine(const Embedding& a, const Embedding& b) {
  const auto dot = [](const Embedding& x, const Embedding& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc == 4) {
    std::cerr << "usage: rank_sentences ENGINE VOCAB.txt [QUERY SENTENCE...]\n";
    return 2;
  }
  const Sentences sentences = argc > 3 ? Sentences(argv + 3, argv + argc)
                                       : Sentences{"How do I make my computer faster?",
                                                   "The cat is asleep on the windowsill.",
                                                   "Adding memory can speed up a slow laptop.",
                                                   "Cheetahs are the quickest animals on land.",
                                                   "Knead the dough for ten minutes.",
                                                   "This graphics card needs a newer driver."};

  ingot::Context context(ingot::Runtime().load(ingot::Engine::open(argv[1])));
  const std::vector<Embedding> embeddings = embed(context, WordPieces(argv[2]), sentences);

  std::multimap<double, std::string, std::greater<>> ranking;
  for (size_t i = 1; i < sentences.size(); ++i)
    ranking.emplace(cosine(embeddings[0], embeddings[i]), sentences[i]);
  std::cout << sentences[0] << '\n' << std::fixed << std::setprecision(3);
  for (const auto& [score, sentence] : ranking)
    std::cout << std::setw(8) << score << "  " << sentence << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
