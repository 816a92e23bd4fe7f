#include "tasks/speech/transcriber.h"

#include <cmath>

#include "support/options.h"
#include "tasks/checkpoints/network.h"

namespace ingot::tasks {
namespace {

constexpr int64_t kFrameMilliseconds = 1000 * kFrameStep / kSampleRate;

constexpr int64_t kLikeliest = -1;

/// Its output is the token that it is given, or else the likeliest of the first `choices`.
Engine picker_engine(int64_t words, int64_t choices) {
  Network net;
  net.name_layers("picker");
  const Term given = net.input("given", INGOT_INT64, {1, 1});
  const Term likeliest = net.input("logits", INGOT_FLOAT32, {1, words})
                             .sliced(1, 0, choices)
                             .then("ArgMax", {}, {{"axis", int64_t{1}}});
  net.output("token", where(given < net.integer(0), likeliest, given));
  return net.finish({});
}

std::vector<float> finite_logits(Download& logits) {
  std::vector<float> values = logits.finish().to_vector<float>();
  check(std::isfinite(values[0]),
        "the model's logits are not finite: build it with the dtype float32, or download it again");
  return values;
}

Settings speech_facts(const Engine& engine) {
  const std::optional<std::string_view> facts = engine.metadata("speech_model");
  if (!facts)
    fail(Fault::Unsupported,
         "the model does not take speech: name a Whisper checkpoint, or its engine");
  return Settings::parse(*facts, "the engine");
}

int64_t last_size_of(const std::vector<Port>& ports, std::string_view name) {
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end() || port->shape.size() != 3 || port->shape[2] <= 0)
    fail(Fault::File, "the engine has no '{}': build it again", name);
  return port->shape[2];
}

/// On one line, with no space around it.
std::string tidied(std::string text) {
  std::ranges::replace_if(text, [](char x) { return x == '\n' || x == '\r'; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

std::string subtitle_time(int64_t frame) {
  const int64_t ms = frame * kFrameMilliseconds;
  return fmt::format("{:02}:{:02}:{:02},{:03}", ms / 3600000, ms / 60000 % 60, ms / 1000 % 60,
                     ms % 1000);
}

}  // namespace

struct Transcriber::Request {
  std::string language;
  std::string task;
  bool has_timestamps;
  bool may_end;
  int64_t max_tokens;
};

Transcriber::Transcriber(const Runtime& runtime, const Engine& engine, const Options& loading)
    : facts_(speech_facts(engine)),
      bands_(last_size_of(engine.inputs(), "features")),
      words_(last_size_of(engine.outputs(), "logits")),
      tokens_(facts_, words_),
      tokenizer_(Settings::parse(TextFiles::of(engine).tokenizer, "the model's tokenizer")),
      spectrogram_(runtime, bands_),
      model_(runtime.load(engine, loading)),
      cache_(runtime, model_, facts_.size("page_size"), [] {}),
      text_(cache_.make_sequence()),
      logits_(runtime.allocate(words_ * sizeof(float))),
      token_(runtime.allocate(sizeof(int64_t))),
      context_(model_),
      picker_(context_after(context_, runtime.load(picker_engine(words_, tokens_.no_timestamps)))) {
  context_.bind_output("logits", logits_.data(), words_ * sizeof(float));
  picker_.set_input("logits", {INGOT_FLOAT32, logits_.data(), {1, words_}, INGOT_DEVICE});
  picker_.bind_output("token", token_.data(), sizeof(int64_t));
  context_.set_input("tokens", {INGOT_INT64, token_.data(), {1, 1}, INGOT_DEVICE});
  for (const Port& port : engine.inputs()) {
    if (!port.name.starts_with("heard.")) continue;
    const Buffer& memory = heard_.emplace_back(
        runtime.allocate_for(model_, port.name, StoredTensor{port.type, port.shape, {}}.bytes()));
    context_.set_input(port.name, {port.type, memory.data(), port.shape, INGOT_DEVICE});
  }
  cache_.extend(text_, facts_.size("capacity"));
  int64_t era = -1;
  cache_.bind(context_, era);
  context_.set_input("pages", {text_.pages, {1, std::ssize(text_.pages)}});
  context_.set_input("last", {Ints{0}, {1}});
}

Transcriber::Request Transcriber::request_of(const ingot_option* options) const {
  const OptionList list(options,
                        {"ignore_end", "language", "max_tokens", "timestamps", "translate"});
  Request request{list.string("language").value_or(""),
                  list.flag("translate", false) ? "translate" : "transcribe",
                  list.flag("timestamps", true), !list.flag("ignore_end", false),
                  list.count("max_tokens", INT32_MAX)};
  if (tokens_.languages.empty()) {
    check(request.language.empty() || request.language == "en",
          "the model knows only English: take one whose name does not end in .en");
    request.language = "en";
  } else {
    check(request.language.empty() || tokens_.languages.contains(request.language),
          "the model has no language '{}': give one of {}", request.language,
          join(transformed(tokens_.languages, [](const auto& x) { return x.first; })));
  }
  return request;
}

Download Transcriber::hear(const std::vector<float>& window) {
  length_ = 0;
  context_.set_input("features", {window, {1, kWindowFrames, bands_}});
  Download logits = feed(tokens_.start);
  context_.set_input("features", {INGOT_FLOAT32, window.data(), {0, kWindowFrames, bands_}});
  return logits;
}

void Transcriber::pick(int64_t token) {
  given_.set(picker_, "given", {token}, {1, 1});
  picker_.enqueue();
}

Download Transcriber::step() {
  context_.set_input("starts", {Ints{length_}, {1}});
  context_.enqueue();
  ++length_;
  return context_.download("logits");
}

Download Transcriber::feed(int64_t token) {
  pick(token);
  return step();
}

std::string Transcriber::language_in(Download logits) const {
  const std::vector<float> values = finite_logits(logits);
  return std::ranges::max_element(tokens_.languages, {},
                                  [&](const auto& entry) { return values[entry.second]; })
      ->first;
}

/// A GPU goes on with the likeliest word while the host applies the rules. If those choose another
/// token, that step is taken again.
Ints Transcriber::write_down(const Request& request, Download logits) {
  if (!tokens_.languages.empty()) {
    feed(tokens_.languages.at(request.language));
    logits = feed(tokens_.tasks.at(request.task));
  }
  if (!request.has_timestamps) logits = feed(tokens_.no_timestamps);
  const int64_t room = std::min(request.max_tokens, facts_.size("capacity") - length_);
  Ints said;
  while (std::ssize(said) < room) {
    const bool is_last = std::ssize(said) + 1 == room;
    std::optional<Download> ahead;
    std::optional<Download> guess;
    if (!is_last && context_.stream() != nullptr) {
      pick(kLikeliest);
      guess = picker_.download("token");
      ahead = step();
    }
    std::vector<float> values = finite_logits(logits);
    const int64_t token = tokens_.choose(values, said, request.has_timestamps, request.may_end);
    if (token == tokens_.end) break;
    said.push_back(token);
    if (guess && guess->finish().to_vector<int64_t>()[0] == token) {
      logits = *ahead;
    } else if (!is_last) {
      if (ahead) --length_;
      logits = feed(token);
    }
  }
  return said;
}

Json Transcriber::transcribe(const std::function<Sound()>& read, const ingot_option* options) {
  Request request = request_of(options);
  const Sound sound = read();
  const std::vector<float> features = spectrogram_.of(sound);
  const int64_t frames = std::ssize(sound) / kFrameStep;
  std::vector<Segment> segments;
  for (int64_t first = 0; first < frames;) {
    std::vector<float> window = part(
        features, first * bands_, std::min((first + kWindowFrames) * bands_, std::ssize(features)));
    window.resize(kWindowFrames * bands_);
    const Download logits = hear(window);
    if (request.language.empty()) request.language = language_in(logits);
    first = tokens_.cut(write_down(request, logits), first, std::min(first + kWindowFrames, frames),
                        segments);
  }

  const auto seconds = [](int64_t frame) {
    return static_cast<double>(frame * kFrameMilliseconds) / 1000;
  };
  Ints all;
  Json listed = Json::array();
  std::string subtitles;
  for (const auto& [start, end, tokens] : segments) {
    all.insert(all.end(), tokens.begin(), tokens.end());
    const std::string text = tidied(tokenizer_.decode(tokens, true));
    if (text.empty()) continue;
    listed.push_back(
        {{"start", seconds(start)}, {"end", seconds(end)}, {"text", text}, {"tokens", tokens}});
    subtitles += fmt::format("{}\n{} --> {}\n{}\n\n", listed.size(), subtitle_time(start),
                             subtitle_time(end), text);
  }
  return {{"text", tidied(tokenizer_.decode(all, true))},
          {"language", request.language.empty() ? Json() : Json(request.language)},
          {"seconds", seconds(frames)},
          {"segments", listed},
          {"srt", subtitles}};
}

}  // namespace ingot::tasks
