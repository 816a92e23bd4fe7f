// Messages as the tokens that a model was trained to answer.
#pragma once

#include "tasks/checkpoints/checkpoint.h"
#include "tasks/text/tokenizer.h"

namespace ingot::tasks {

struct Dialogue {
  Json messages = Json::array();
  Json tools{};
  Json variables = Json::object();  ///< For the template, such as enable_thinking.
  std::string chat_template{};      ///< In place of the model's.

  /// Of the options `tools`, `variables` and `template`.
  static Dialogue with_options(const Options& options);
  /// Fails unless it is an object with a plain role.
  void add(Json message);
};

/// Safe on any thread.
class ChatFormat {
 public:
  /// Errors speak of the model as `name`.
  ChatFormat(TextFiles files, const std::string& name);

  [[nodiscard]] bool has_tokenizer() const { return tokenizer_ != nullptr; }
  /// Fails if there is none.
  [[nodiscard]] const Tokenizer& tokenizer() const;
  /// All that the dialogue holds is quoted, but for the roles.
  [[nodiscard]] MarkedText render(const Dialogue& dialogue, bool asks_for_reply) const;

 private:
  TextFiles files_;
  std::string name_;
  std::unique_ptr<const Tokenizer> tokenizer_;
};

}  // namespace ingot::tasks
