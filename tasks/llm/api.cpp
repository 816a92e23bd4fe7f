// The part of ingot/chat.h that needs no device.
#include "ingot/chat.h"
#include "support/options.h"
#include "tasks/boundary.h"
#include "tasks/checkpoints/adapter.h"
#include "tasks/llm/build.h"
#include "tasks/llm/chat_format.h"

using namespace ingot;         // NOLINT(google-build-using-namespace)
using namespace ingot::tasks;  // NOLINT(google-build-using-namespace)

struct ingot_tokenizer {
  ChatFormat format;
};

int ingot_is_checkpoint(const char* path) {
  bool is_one = false;
  guard([&] { is_one = is_checkpoint(required(path, "path")); });
  return is_one ? 1 : 0;
}

ingot_status ingot_checkpoint_build(const char* path, const ingot_option* options,
                                    ingot_engine** engine) {
  return guard([&] {
    required(engine, "place for the result") = nullptr;
    give_engine(engine,
                build_checkpoint(required(path, "path"), all_options(options, checkpoint_keys())));
  });
}

ingot_status ingot_llm_adapt(const ingot_engine* engine, const char* folder,
                             ingot_engine** adapted) {
  return guard([&] {
    required(adapted, "place for the result") = nullptr;
    give_engine(adapted, Adapter::read(required(folder, "folder")).refit(share(engine)));
  });
}

ingot_status ingot_tokenizer_open(const char* path, ingot_tokenizer** tokenizer) {
  return create(tokenizer, [&] {
    return ChatFormat(TextFiles::open(required(path, "path")), fmt::format("'{}'", path));
  });
}

ingot_status ingot_tokenizer_encode(const ingot_tokenizer* tokenizer, const char* text, size_t size,
                                    const ingot_option* options, ingot_array** tokens) {
  return guard([&] {
    required(tokens, "place for the result") = nullptr;
    const OptionList list(options, {"frame", "special"});
    const Tokenizer& self = required(tokenizer, "tokenizer").format.tokenizer();
    const std::span bytes = required(text, size, "text");
    Ints ids = self.encode(MarkedText({bytes.data(), bytes.size()}, !list.flag("special", false)));
    if (list.flag("frame", true)) ids = self.framed(ids);
    give_array(tokens, {ids, {std::ssize(ids)}});
  });
}

ingot_status ingot_tokenizer_decode(const ingot_tokenizer* tokenizer, const int64_t* tokens,
                                    size_t count, const ingot_option* options, ingot_array** text) {
  return guard([&] {
    required(text, "place for the result") = nullptr;
    const std::span ids = required(tokens, count, "list of tokens");
    const std::string bytes = required(tokenizer, "tokenizer")
                                  .format.tokenizer()
                                  .decode({ids.begin(), ids.end()},
                                          !OptionList(options, {"special"}).flag("special", true));
    give_array(text, {INGOT_UINT8, bytes.data(), {std::ssize(bytes)}});
  });
}

ingot_status ingot_tokenizer_render(const ingot_tokenizer* tokenizer, const char* messages,
                                    const ingot_option* options, char** report) {
  return tasks::report(report, [&] {
    const std::vector<std::string_view> keys{"reply", "template", "tools", "variables"};
    const ChatFormat& format = required(tokenizer, "tokenizer").format;
    Dialogue dialogue = Dialogue::with_options(all_options(options, keys));
    const Json list =
        parse_argument(required(messages, "list of messages"), "the list of messages");
    check(list.is_array(), "the messages are a JSON list");
    for (const Json& message : list) dialogue.add(message);
    const MarkedText text = format.render(dialogue, OptionList(options, keys).flag("reply", true));
    return Json{{"text", text.bytes()}, {"tokens", format.tokenizer().encode(text)}};
  });
}

void ingot_tokenizer_destroy(ingot_tokenizer* tokenizer) { delete tokenizer; }
