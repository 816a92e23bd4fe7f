#include "tasks/llm/chat_format.h"

#include "tasks/jinja/template.h"

namespace ingot::tasks {

Dialogue Dialogue::with_options(const Options& options) {
  Dialogue dialogue;
  for (const auto& [key, value] : options) {
    if (key == "tools") dialogue.tools = parse_argument(value, "the option 'tools'");
    if (key == "variables") dialogue.variables = parse_argument(value, "the option 'variables'");
    if (key == "template") dialogue.chat_template = value;
  }
  check(dialogue.tools.is_null() || dialogue.tools.is_array(), "the option 'tools' is a JSON list");
  check(dialogue.variables.is_object(), "the option 'variables' is a JSON object");
  return dialogue;
}

/// Templates make special tokens of roles, so those cannot be quoted.
void Dialogue::add(Json message) {
  constexpr std::array<std::string_view, 9> kRoles{"system",    "developer", "user",
                                                   "assistant", "model",     "tool",
                                                   "ipython",   "function",  "tool_results"};
  check(message.contains("role") && message["role"].is_string() &&
            contains(kRoles, message["role"].get<std::string>()),
        "a message is a JSON object whose role is one of: {}", join(kRoles));
  messages.push_back(std::move(message));
}

ChatFormat::ChatFormat(TextFiles files, const std::string& name)
    : files_(std::move(files)), name_(name) {
  if (files_.tokenizer.empty()) return;
  tokenizer_ = std::make_unique<const Tokenizer>(
      Settings::parse(std::exchange(files_.tokenizer, {}), "the tokenizer of " + name));
}

const Tokenizer& ChatFormat::tokenizer() const {
  if (!tokenizer_) {
    fail(Fault::File,
         "{} has no tokenizer: put a tokenizer.json into the checkpoint's folder, as "
         "save_pretrained does, or give tokens",
         name_);
  }
  return *tokenizer_;
}

MarkedText ChatFormat::render(const Dialogue& dialogue, bool asks_for_reply) const {
  const bool has_own = !dialogue.tools.is_null() && !files_.tool_template.empty();
  const std::string& source = !dialogue.chat_template.empty() ? dialogue.chat_template
                              : has_own                       ? files_.tool_template
                                                              : files_.chat_template;
  check(!source.empty(),
        "{} has no chat template: have it continue a plain text (--raw), or give the option "
        "'template'",
        name_);
  const jinja::Template form(source);
  jinja::Heap heap;
  const auto as_value = [&](const Json& message) {
    jinja::Values keys;
    jinja::Values values;
    for (const auto& entry : message.items()) {
      keys.push_back(heap.text(entry.key(), true));
      values.push_back(heap.from_json(entry.value(), entry.key() != "role"));
    }
    return heap.dictionary(keys, values);
  };
  jinja::Namespace variables{{"messages", heap.list(transformed(dialogue.messages, as_value))},
                             {"tools", heap.from_json(dialogue.tools, true)},
                             {"add_generation_prompt", asks_for_reply}};
  for (const auto& entry : dialogue.variables.items())
    variables.emplace(entry.key(), heap.from_json(entry.value(), true));
  const Settings tokens = Settings::parse(files_.variables.empty() ? "{}" : files_.variables,
                                          "the special tokens of " + name_);
  for (const auto& entry : tokens.all().items())
    variables.emplace(entry.key(), heap.text(tokens.text(entry.key())));
  variables.emplace("documents", nullptr);
  return form.render(heap, std::move(variables));
}

}  // namespace ingot::tasks
