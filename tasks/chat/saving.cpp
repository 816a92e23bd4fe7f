#include <cstring>

#include "support/hash.h"
#include "tasks/chat/language_model.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kConversationMagic = "\x89INGOTC\n";
constexpr int64_t kConversationVersion = 1;

std::string fingerprint_of(const Model& model) {
  const std::array<uint64_t, 2> words = model.fingerprint();
  return to_string(Digest{words[0], words[1]});
}

/// The file is records, each of which is its size, its bytes and their checksum.
class RecordReader {
 public:
  explicit RecordReader(const std::string& path) : path_(path), file_(path) {
    if (file_.stamp().size < position_ ||
        text_of(file_.read(0, position_).bytes) != kConversationMagic)
      fail(Fault::File, "'{}' is no saved conversation: name one", path);
  }

  SharedBytes next() {
    const auto size = number<int64_t>();
    const SharedBytes bytes = take(size);
    if (number<uint64_t>() != digest_of(bytes.bytes).low) complain();
    return bytes;
  }

  [[noreturn]] void complain() const {
    fail(Fault::File, "the saved conversation '{}' is damaged: take another copy", path_);
  }

 private:
  SharedBytes take(int64_t size) {
    if (size < 0 || size > file_.stamp().size - position_) complain();
    return file_.read(std::exchange(position_, position_ + size), size);
  }

  template <class T>
  T number() {
    T x{};
    std::memcpy(&x, take(sizeof x).bytes.data(), sizeof x);
    return x;
  }

  std::string path_;
  os::InputFile file_;
  int64_t position_ = std::ssize(kConversationMagic);
};

}  // namespace

void save(LanguageModel& model, const Conversation& conversation, const std::string& path) {
  Stepper& stepper = model.stepper();
  const auto& [dialogue, tokens] = conversation.transcript;
  const Sequence& sequence = *conversation.sequence;
  os::AtomicFile file(path, os::Access::OwnerOnly);
  const auto add_record = [&](Bytes bytes) {
    const std::array<uint64_t, 2> frame{bytes.size(), digest_of(bytes).low};
    file.write(std::as_bytes(std::span(frame).first(1)));
    file.write(bytes);
    file.write(std::as_bytes(std::span(frame).last(1)));
  };
  file.write(bytes_of(kConversationMagic));
  add_record(bytes_of(dump({{"version", kConversationVersion},
                            {"messages", dialogue.messages},
                            {"tools", dialogue.tools},
                            {"variables", dialogue.variables},
                            {"template", dialogue.chat_template},
                            {"tokens", tokens},
                            {"model", fingerprint_of(stepper.model())},
                            {"cached", sequence.tokens},
                            {"is_long", sequence.is_long}})));
  if (!sequence.tokens.empty()) stepper.cache().read(sequence, add_record);
  file.commit();
}

void restore(LanguageModel& model, Conversation& conversation, const std::string& path) {
  constexpr int64_t kMostValues = 8'000'000;
  RecordReader reader(path);
  const std::string place = fmt::format("'{}'", path);
  const SharedBytes first = reader.next();
  expect_modest_json(text_of(first.bytes), place, kMostValues);
  reading(place, [&] {
    const Json saved = Json::parse(text_of(first.bytes));
    if (saved.at("version") != kConversationVersion)
      fail(Fault::Unsupported, "{} is from a newer version: update Ingot", place);
    Transcript transcript{Dialogue::with_options({{"tools", saved.at("tools").dump()},
                                                  {"variables", saved.at("variables").dump()},
                                                  {"template", saved.at("template")}}),
                          saved.at("tokens")};
    for (const Json& message : saved.at("messages")) transcript.dialogue.add(message);

    // Keys and values are good only for the weights that made them. Ranks all read the text again,
    // since they must agree on how much of it they hold.
    Stepper& stepper = model.stepper();
    const Ints cached = saved.at("cached");
    if (!cached.empty() && std::ssize(cached) <= stepper.capacity() && stepper.ranks() == 1 &&
        saved.at("model") == fingerprint_of(stepper.model())) {
      const auto retire = [&](Sequence* x) { stepper.cache().retire(*x); };
      const std::unique_ptr<Sequence, decltype(retire)> sequence(&stepper.cache().make_sequence(),
                                                                 retire);
      sequence->is_long = saved.at("is_long");
      stepper.cache().write(*sequence, cached, [&](std::span<std::byte> room) {
        const SharedBytes record = reader.next();
        if (record.bytes.size() != room.size()) reader.complain();
        std::ranges::copy(record.bytes, room.begin());
      });
      model.interrupt(conversation);
      std::swap(*sequence, *conversation.sequence);
    }
    model.interrupt(conversation);
    conversation.transcript = std::move(transcript);
    conversation.reply.reset();
  });
}

}  // namespace ingot::tasks
