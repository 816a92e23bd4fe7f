// The names of a classifier's classes, and the likeliest of them.
#pragma once

#include "ingot/core.hpp"

namespace ingot::cli {

struct Guess {
  size_t index;
  std::string label;
  double score;
};

class Labels {
 public:
  /// The file has a name on each line, or is JSON: a list, or a model's config.json.
  Labels(std::string path, const std::vector<Port>& outputs);

  /// The first that could have a score for each name.
  [[nodiscard]] const std::string& output() const { return output_; }
  /// Logits go through a softmax, and probabilities are kept.
  [[nodiscard]] std::vector<Guess> likeliest(const TensorView& scores) const;

 private:
  [[noreturn]] void refuse(const std::string& outputs) const;

  std::string path_;
  std::vector<std::string> names_;
  std::string output_;
};

}  // namespace ingot::cli
