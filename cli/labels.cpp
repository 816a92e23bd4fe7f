#include "cli/labels.h"

#include <cmath>
#include <numeric>

#include "support/json.h"

#include "cli/tensor_files.h"
#include "support/basics.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

std::vector<std::string> names_in_json(const std::string& path, const nlohmann::json& file) try {
  const nlohmann::json& list = file.contains("id2label") ? file["id2label"] : file;
  std::vector<std::string> names;
  while (names.size() < list.size())
    names.push_back(list.is_array() ? list[names.size()] : list.at(std::to_string(names.size())));
  return names;
} catch (const nlohmann::json::exception&) {
  bad_file(path, "as JSON, it must be a list of names, or give a name for each number from 0");
}

std::vector<std::string> read_labels(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = read_file(path);
  if (contains(text, '\0')) bad_file(path, "it is UTF-16, or not text: save it as UTF-8");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (json.is_structured()) return names_in_json(path, json);

  std::vector<std::string> lines = split(text, contains(text, '\n') ? '\n' : '\r');
  for (std::string& line : lines) line.erase(line.find_last_not_of(" \t\r") + 1);
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::vector<double> probabilities(std::vector<double> scores) {
  constexpr double kRounding = 0.01;
  const auto total = [&] { return std::accumulate(scores.begin(), scores.end(), 0.0); };
  const auto [least, most] = std::ranges::minmax(scores);
  if (least >= 0 && std::abs(total() - 1) < kRounding) return scores;
  for (double& score : scores) score = std::exp(score - most);
  const double sum = total();
  for (double& score : scores) score /= sum;
  return scores;
}

}  // namespace

Labels::Labels(std::string path, const std::vector<Port>& outputs)
    : path_(std::move(path)), names_(read_labels(path_)) {
  if (names_.empty()) bad_file(path_, "it has no labels: put one on each line");
  const auto has_one_each = [&](const Port& port) {
    Shape fixed = port.shape;
    std::erase_if(fixed, [](int64_t size) { return size == 1 || size == INGOT_DYNAMIC; });
    return fixed == Shape{std::ssize(names_)};
  };
  const auto found = std::ranges::find_if(outputs, has_one_each);
  if (found == outputs.end())
    refuse(join(
        transformed(outputs, [](const Port& x) { return x.name + " " + to_string(x.shape); })));
  output_ = found->name;
}

void Labels::refuse(const std::string& outputs) const {
  wrong_usage(
      fmt::format("'{}' has {} labels, but there must be one for each score of an output: {}",
                  path_, names_.size(), outputs));
}

std::vector<Guess> Labels::likeliest(const TensorView& scores) const {
  constexpr size_t kShown = 5;
  if (scores.size() != names_.size()) refuse(output_ + " " + to_string(scores.shape));
  const std::vector<double> shares =
      probabilities(Array::convert(scores, INGOT_FLOAT64).to_vector<double>());
  std::vector<Guess> guesses;
  for (const double share : shares) {
    if (std::isnan(share))
      wrong_usage(fmt::format(
          "the output '{}' has a NaN, so no class is the likeliest: check the input", output_));
    guesses.push_back({guesses.size(), names_[guesses.size()], share});
  }
  std::ranges::stable_sort(guesses, std::greater(), &Guess::score);
  guesses.resize(std::min(guesses.size(), kShown));
  return guesses;
}

}  // namespace ingot::cli
