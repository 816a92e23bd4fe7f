// The commands that take checkpoints.
#include <fmt/format.h>

#include <iostream>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/ranks.h"
#include "cli/reports.h"
#include "ingot/chat.hpp"
#include "ingot/speech.hpp"
#include "support/json.h"
#include "support/os.h"

namespace ingot::cli {
namespace {

/// All that may be read of a folder, or of a GGUF file and its other parts.
Paths files_of_checkpoint(const std::string& path) {
  const bool is_folder = os::is_folder(path);
  const std::string folder = is_folder ? path : os::parent_folder(os::absolute(path));
  Paths files{path};
  for (const std::string& name : os::names_in(folder)) {
    const auto ends_so = [&](const char* ending) { return name.ends_with(ending); };
    if (is_folder ? std::ranges::any_of(std::array{".jinja", ".json", ".safetensors"}, ends_so)
                  : ends_so(".gguf"))
      files.push_back(fmt::format("{}/{}", folder, name));
  }
  return files;
}

ExitCode save_built(const Arguments& arguments, const Engine& engine) {
  engine.save(arguments.output);
  print_build(arguments, engine.describe());
  return kDone;
}

#if INGOT_RUNTIME
/// As an option of that name, if a file is given.
Options contents_as(const std::string& key, const std::string& path) {
  if (path.empty()) return {};
  const SharedBytes file = os::read_file(path);
  if (contains(text_of(file.bytes), '\0'))
    bad_file(path, "it holds a null character: save it as UTF-8");
  return {{key, std::string(text_of(file.bytes))}};
}

/// The next line of standard input that is not empty.
std::optional<std::string> typed_turn() {
  for (std::string line;;) {
    if (os::has_terminal()) fmt::print(stderr, "> ");
    if (!std::getline(std::cin, line)) return std::nullopt;
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) return line;
  }
}

Turns turns_of(const std::vector<std::string>& prompts) {
  if (prompts.empty()) return typed_turn;
  return [&prompts, next = prompts.begin()]() mutable {
    return next != prompts.end() ? std::optional(*next++) : std::nullopt;
  };
}

void converse(const Arguments& arguments, const Options& runtime, const Turns& next_turn) {
  const TaskArguments& task = arguments.task;
  const Options rules = arguments.settings + contents_as("schema", task.schema);
  const Options tools = contents_as("tools", task.tools);
  const Llm llm(arguments.file,
                arguments.building + task.building + arguments.loading + runtime + task.opening);
  Conversation conversation(llm, tools);
  if (task.system) conversation.add("system", *task.system);
  Json turns = Json::array();
  while (const std::optional<std::string> prompt = next_turn()) {
    task.is_raw ? conversation.add_text(*prompt) : conversation.add("user", *prompt);
    conversation.begin(rules);
    while (const std::optional<Piece> piece = conversation.next()) {
      if (arguments.json) continue;
      fmt::print("{}", piece->text);
      std::fflush(stdout);
    }
    if (!arguments.json) fmt::print("\n");
    turns.push_back(Json::parse(conversation.describe())["reply"]);
    if (turns.back()["stop_reason"] != "context_full") continue;
    fmt::print(stderr, "The conversation has filled the model's {} tokens, and ends here.\n",
               Json::parse(llm.describe())["capacity"].dump());
    break;
  }
  if (!arguments.json) return;
  Json report = Json::parse(llm.describe());
  report["turns"] = turns;
  fmt::print("{}\n", dump(report));
}
#endif

}  // namespace

bool is_checkpoint(const std::string& path) { return ingot_is_checkpoint(path.c_str()) != 0; }

ExitCode build_checkpoint(const Arguments& arguments) {
  if (!reading_options(arguments).empty())
    wrong_usage("--shape, --keep-input and --plugin are for ONNX models, not checkpoints");
  refuse_overwrites(files_of_checkpoint(arguments.file), {arguments.output});
  for (const auto& [key, value] : arguments.task.building) {
    if (key == "lora") refuse_overwrites(files_of_checkpoint(value), {arguments.output});
  }
  return save_built(arguments, build_from_checkpoint(arguments.file,
                                                     arguments.building + arguments.task.building));
}

ExitCode refit_adapter(const Arguments& arguments) {
  refuse_overwrites(files_of_checkpoint(arguments.others[0]), {arguments.output});
  return save_built(arguments, adapt_llm(Engine::open(arguments.file), arguments.others[0]));
}

#if INGOT_RUNTIME
ExitCode chat(const Arguments& arguments) {
  const Talk talk = std::bind_front(converse, std::cref(arguments));
  const Turns turns = turns_of(arguments.task.prompts);
  arguments.task.is_parallel ? talk_on_ranks(arguments.runtime, turns, talk)
                             : talk(arguments.runtime, turns);
  return kDone;
}

ExitCode transcribe(const Arguments& arguments) {
  const std::string& subtitles = arguments.task.subtitles;
  if (!subtitles.empty() && arguments.others.size() > 1)
    wrong_usage("--srt is for one recording: give one at a time");
  refuse_overwrites(concatenated(files_of_checkpoint(arguments.file), arguments.others),
                    {subtitles});
  for (const std::string& path : arguments.others) {
    if (!os::exists(path)) bad_file(path, "there is no such file");
  }
  std::optional<os::AtomicFile> srt;
  if (!subtitles.empty()) srt.emplace(subtitles);
  Transcriber transcriber(arguments.file, arguments.task.building + arguments.runtime);
  Json files = Json::array();
  for (const std::string& path : arguments.others) {
    Json result = Json::parse(transcriber.transcribe(path, arguments.settings));
    if (srt) srt->write(std::as_bytes(std::span(result["srt"].get_ref<const std::string&>())));
    if (!arguments.json)
      fmt::print("{}{}\n", arguments.others.size() > 1 ? path + ": " : "",
                 result["text"].get<std::string>());
    for (const char* key : {"report_version", "srt"}) result.erase(key);
    result["path"] = path;
    files.push_back(std::move(result));
  }
  if (srt) srt->commit();
  if (arguments.json) fmt::print("{}\n", dump({{"report_version", 1}, {"files", files}}));
  return kDone;
}
#endif

}  // namespace ingot::cli
