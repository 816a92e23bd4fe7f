#include "tasks/text/stages.h"

namespace ingot::tasks {

std::vector<Settings> stages_in(const Settings& stage, const std::string& key) {
  constexpr size_t kMostStages = 16;
  if (stage.all().empty()) return {};
  if (stage.text("type") != "Sequence") return {stage};
  std::vector<Settings> stages;
  for (const Settings& part : stage.sections(key)) {
    stages = concatenated(std::move(stages), stages_in(part, key));
    if (stages.size() > kMostStages)
      stage.needs(fmt::format("at most {} stages", kMostStages), key);
  }
  return stages;
}

Regex pattern_of(const Settings& stage) {
  const Settings pattern = stage.section("pattern");
  return pattern.has("Regex") ? Regex(pattern.text("Regex"))
                              : Regex::literal(pattern.text("String"));
}

std::string insertion_of(const Settings& stage, const std::string& key) {
  std::string text = stage.text(key, "");
  if (text.size() > kLongestInsertion)
    stage.needs(fmt::format("at most {} bytes", kLongestInsertion), key);
  return text;
}

void Vocabulary::add(const std::string& token, int64_t id, bool is_findable) {
  constexpr int64_t kMostTokens = 2 << 20;
  if (id < 0 || id >= kMostTokens || token.size() > kLongestToken) {
    fail(Fault::File, "the token '{:.40}' is over {} bytes long, or its number {} is not below {}",
         token, kLongestToken, id, kMostTokens);
  }
  if (id >= size()) tokens_.resize(id + 1);
  tokens_[id] = token;
  if (!is_findable) return;
  ids_[token] = static_cast<int32_t>(id);
  longest_ = std::max(longest_, token.size());
}

int32_t Vocabulary::find(const std::string& token) const {
  const auto found = ids_.find(token);
  return found != ids_.end() ? found->second : -1;
}

}  // namespace ingot::tasks
