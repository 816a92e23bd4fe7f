#include "tasks/chat/stepper.h"

#include <bit>

#include "support/options.h"
#include "tasks/boundary.h"

namespace ingot::tasks {
namespace {

Settings facts_of(const Engine& engine) {
  const std::optional<std::string_view> facts = engine.metadata("language_model");
  check(facts || !engine.metadata("end_tokens"),
        "the engine has the fixed caches of Ingot 0.1, which only ingot.llm.generate takes: build "
        "it again");
  check(facts.has_value(), "the engine is not a language model: build it from a checkpoint");
  return Settings::parse(*facts, "the engine");
}

}  // namespace

int64_t words_of(const Engine& engine) {
  for (const Port& port : engine.outputs()) {
    if (port.name == "logits" && port.shape.size() == 3 && port.shape[2] > 0 &&
        port.shape[2] < 1 << 24)
      return port.shape[2];
  }
  fail(Fault::File, "the engine has no logits: build it again");
}

int64_t ranks_of(const Engine& engine) { return facts_of(engine).size("ranks", 1); }

Stepper::Stepper(const Runtime& runtime, const Model& model, int64_t ranks, const Options& options)
    : model_(model),
      facts_(facts_of(model.engine())),
      words_(words_of(model.engine())),
      ranks_(ranks),
      capacity_(facts_.size("capacity")),
      short_length_(facts_["short_length"] == 0 ? 0 : facts_.size("short_length")),
      refits_(model.refit_count()),
      writer_{Context(model)},
      reader_{context_after(writer_.context, model)},
      sampler_(runtime, writer_.context, words_, ranks),
      cache_(runtime, model, facts_.size("page_size"), [this] { settle(); }, ranks > 1) {
  const OptionList list(abi::list(options).data(), {"chunk", "specialize"});
  chunk_ = list.count("chunk", is_on_gpu() ? 2048 : 256);
  // A few rows get the same sums from any of their kernels. Many do not, so those are kept generic.
  reader_.context.configure({{"specialize", list.string("specialize").value_or("none")}});
  writer_.context.configure({{"specialize", list.string("specialize").value_or("lazy")}});
  for (Lane* lane : {&writer_, &reader_}) {
    lane->context.configure(
        {{"generic_input", "pages"}, {"generic_input", "keys.*"}, {"generic_input", "values.*"}});
    lane->context.bind_output("logits", sampler_.logits().data(),
                              kMostRows * words_ * sizeof(float));
  }
}

Stepper::~Stepper() {
  guard([&] { settle(); });
}

void Stepper::settle() {
  writer_.context.wait();
  reader_.context.wait();
}

bool Stepper::forget_if_refitted() {
  const uint64_t count = model_.refit_count();
  if (std::exchange(refits_, count) == count) return false;
  cache_.clear();
  return true;
}

void Stepper::resume(Sequence& sequence, const Ints& text) {
  cache_.resume(sequence, Tokens(text).first(text.size() - 1), is_long(std::ssize(text)));
}

bool Stepper::read(Sequence& sequence, const Ints& text) {
  const int64_t start = std::ssize(sequence.tokens);
  const int64_t left = std::ssize(text) - start;
  const int64_t count = std::min(left, chunk_);
  const Ints tokens = part(text, start, start + count);
  if (left == 1) {
    write({&sequence}, tokens);
    return true;
  }
  // On a GPU, a size that has come before is worth more than the rows that pad it.
  const auto padded_size = [&](int64_t size) {
    return is_on_gpu() ? round_up(size, size <= 128 ? 16 : 64) : size;
  };
  Ints padded = tokens;
  padded.resize(padded_size(count), tokens.back());
  cache_.extend(sequence, padded_size(left));
  run(reader_, {&sequence}, {padded, {1, std::ssize(padded)}},
      count == left ? Ints{count - 1} : Ints());
  sequence.tokens.insert(sequence.tokens.end(), tokens.begin(), tokens.end());
  return count == left;
}

void Stepper::write(const Sequences& sequences, const Ints& tokens) {
  const int64_t count = std::ssize(tokens) / std::ssize(sequences);
  run(writer_, sequences, {tokens, {std::ssize(sequences), count}}, count_up(0, count));
  for (int64_t i = 0; i < std::ssize(tokens); ++i)
    sequences[i / count]->tokens.push_back(tokens[i]);
}

void Stepper::write_drawn(const Sequences& sequences) {
  run(writer_, sequences,
      {INGOT_INT64, sampler_.chosen().data(), {std::ssize(sequences), 1}, INGOT_DEVICE}, {0});
}

void Stepper::run(Lane& lane, const Sequences& sequences, const TensorView& tokens,
                  const Ints& wanted) {
  const int64_t batch = std::ssize(sequences);
  // A GPU's kernel reads only as much of the table as is in use.
  int64_t width = is_on_gpu() ? 32 : 1;
  for (Sequence* sequence : sequences) {
    cache_.extend(*sequence, tokens.shape[1]);
    width = std::max<int64_t>(width, std::bit_ceil(sequence->pages.size()));
  }
  Ints pages(batch * width);
  for (int64_t i = 0; i < batch; ++i) std::ranges::copy(sequences[i]->pages, &pages[i * width]);
  Context& context = lane.context;
  cache_.bind(context, lane.cache_era);
  lane.pages.set(context, "pages", std::move(pages), {batch, width});
  lane.last.set(context, "last", wanted, {std::ssize(wanted)});
  context.set_input("tokens", tokens);
  context.set_input(
      "starts",
      {transformed(sequences, [](const Sequence* x) -> int64_t { return std::ssize(x->tokens); }),
       {batch}});
  if (short_length_ > 0) {
    const auto flags =
        transformed(sequences, [](const Sequence* x) -> uint8_t { return x->is_long ? 1 : 0; });
    context.set_input("is_long", {INGOT_BOOL, flags.data(), {batch}});
  }
  context.enqueue();
}

std::vector<float> Stepper::logits(int64_t rows) {
  settle();
  std::vector<float> values(rows * words_);
  sampler_.logits().read(std::as_writable_bytes(std::span(values)));
  return values;
}

Ints Stepper::guess(Sequence& sequence, const Ints& text, int64_t count) {
  const int64_t length = std::ssize(text);
  if (length + count > capacity_ || is_long(length) != is_long(length + count) ||
      std::ranges::max(text) >= words_)
    return {};
  forget_if_refitted();
  resume(sequence, text);
  while (!read(sequence, text)) continue;
  // The sequence holds each token before the host knows it.
  std::vector<PendingDraws> pending{draw({{}})};
  for (int64_t i = 1; i < count; ++i) {
    write_drawn({&sequence});
    sequence.tokens.push_back(-1);
    pending.push_back(draw({{}}));
  }
  Ints tokens;
  for (PendingDraws& next : pending) tokens.push_back(next.finish()[0].token);
  std::copy_n(tokens.begin(), count - 1, sequence.tokens.begin() + length);
  return tokens;
}

void Stepper::complain_of_logits(int64_t length) const {
  constexpr std::string_view kDamage = "the checkpoint's weights or settings are damaged";
  fail(Fault::Argument, "the logits after {} tokens are not finite: {}", length,
       facts_["dtype"] != "float16"
           ? fmt::format("{}. Download or save it again", kDamage)
           : fmt::format("a value is beyond the range of float16, or {}. Build the engine with the "
                         "dtype bfloat16 or float32",
                         kDamage));
}

Json Stepper::describe() {
  const Json writing = Json::parse(writer_.context.describe());
  const Json reading = Json::parse(reader_.context.describe());
  const int64_t weights = writing["weight_bytes"];
  const int64_t working = writing["device_bytes"].get<int64_t>() +
                          reading["device_bytes"].get<int64_t>() - 2 * weights +
                          sampler_.device_bytes();
  return {{"family", facts_.text("family")},
          {"dtype", facts_.text("dtype")},
          {"capacity", capacity_},
          {"words", words_},
          {"device", writing["device"]},
          {"hardware", writing["hardware"]},
          {"devices", writing["devices"]},
          {"ranks", ranks_},
          {"weight_bytes", weights},
          {"cache_bytes", cache_.bytes()},
          {"cache_bytes_in_use", cache_.bytes_in_use()},
          {"token_bytes", cache_.token_bytes()},
          {"device_bytes", weights + cache_.bytes() + working},
          {"specialized", writing["specialized"]},
          {"graph", writing["graph"]}};
}

}  // namespace ingot::tasks
