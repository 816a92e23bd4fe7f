#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {
namespace {

constexpr std::array<std::pair<const char*, std::string TextFiles::*>, 4> kMetadataKeys{{
    {"files/tokenizer.json", &TextFiles::tokenizer},
    {"files/chat_template.jinja", &TextFiles::chat_template},
    {"files/tool_use.jinja", &TextFiles::tool_template},
    {"special_tokens", &TextFiles::variables},
}};

std::string text_if_there(const std::string& path) {
  return os::exists(path) ? read_text_file(path) : "";
}
Settings settings_if_there(const std::string& path) {
  return os::exists(path) ? Settings::read(path) : Settings();
}

TextFiles text_files_in(const std::string& folder) {
  TextFiles files{text_if_there(folder + "/tokenizer.json"),
                  text_if_there(folder + "/chat_template.jinja"),
                  text_if_there(folder + "/additional_chat_templates/tool_use.jinja"),
                  {}};
  const Settings config = settings_if_there(folder + "/tokenizer_config.json");
  for (const Settings& holder : {config, settings_if_there(folder + "/chat_template.json")}) {
    if (!files.chat_template.empty()) break;
    if (!holder["chat_template"].is_array()) {
      files.chat_template = holder.text("chat_template", "");
      continue;
    }
    for (const Settings& named : holder.sections("chat_template")) {
      if (named["name"] == "default") files.chat_template = named.text("template");
      if (named["name"] == "tool_use") files.tool_template = named.text("template");
    }
  }
  Document variables = Document::object();
  for (const Settings& holder : {settings_if_there(folder + "/special_tokens_map.json"), config}) {
    for (const auto& entry : holder.all().items()) {
      const Document& token =
          entry.value().contains("content") ? entry.value()["content"] : entry.value();
      if (entry.key().ends_with("_token") && token.is_string()) variables[entry.key()] = token;
    }
  }
  files.variables = variables.dump();
  return files;
}

}  // namespace

TextFiles TextFiles::open(const std::string& path) {
  if (os::is_folder(path)) return text_files_in(path);
  if (looks_like_gguf(path)) return of(read_gguf(path));
  if (path.ends_with(".json")) return {read_text_file(path), {}, {}, {}};
  return of(Engine::open(path, {{"load_weights", "false"}}));
}

TextFiles TextFiles::of(const Gguf& gguf) {
  const Settings& settings = gguf.settings;
  return reading(settings.place(), [&] {
    const Document tokenizer = tokenizer_of(gguf);
    Document variables = Document::object();
    for (const auto& [name, key] :
         {std::pair("bos", "bos"), {"eos", "eos"}, {"unk", "unknown"}, {"pad", "padding"}}) {
      const Ints id = settings.tokens(fmt::format("tokenizer.ggml.{}_token_id", key));
      const Document& tokens = settings["tokenizer.ggml.tokens"];
      if (!id.empty() && id[0] >= 0 && id[0] < std::ssize(tokens))
        variables[fmt::format("{}_token", name)] = tokens.at(id[0]);
    }
    return TextFiles{tokenizer.is_null() ? "" : tokenizer.dump(),
                     settings.text("tokenizer.chat_template", ""),
                     settings.text("tokenizer.chat_template.tool_use", ""), variables.dump()};
  });
}

TextFiles TextFiles::of(const Engine& engine) {
  TextFiles files;
  for (const auto& [key, member] : kMetadataKeys) files.*member = engine.metadata(key).value_or("");
  return files;
}

Options TextFiles::metadata() const {
  Options entries;
  for (const auto& [key, member] : kMetadataKeys) {
    if (contains(this->*member, '\0'))
      fail(Fault::File, "the checkpoint's {} holds a null character: save it as UTF-8", key);
    if (!(this->*member).empty()) entries.emplace_back(key, this->*member);
  }
  return entries;
}

}  // namespace ingot::tasks
