#include "tasks/chat/language_model.h"

#include <cmath>

namespace ingot::tasks {
namespace {

constexpr int64_t kUsualGuesses = 4;

Sequences sequences_of(const std::vector<Conversation*>& batch) {
  return transformed(batch, [](const Conversation* x) { return x->sequence; });
}

/// A reply in channels thinks aloud before its answer, and templates want the two apart.
Json as_message(const std::string& text) {
  constexpr std::string_view kAnswer = "<|channel|>final<|message|>";
  const size_t answer = text.rfind(kAnswer);
  return {{"role", "assistant"},
          {"content", answer == std::string::npos ? text : text.substr(answer + kAnswer.size())}};
}

}  // namespace

PendingFormat start_reading_format(const Engine& engine, const std::string& name) {
  return std::async(std::launch::async, [files = TextFiles::of(engine), name] {
    return std::make_shared<const ChatFormat>(files, name);
  });
}

LanguageModel::LanguageModel(const Runtime& runtime, const Model& model, PendingFormat format,
                             const std::optional<Model>& draft, const Options& options)
    : runtime_(runtime),
      format_(std::move(format)),
      stepper_(runtime, model, ranks_of(model.engine()), options),
      rules_(Rules::of(model.engine(), stepper_.words())) {
  if (!draft) return;
  draft_.emplace(runtime, *draft, ranks_of(model.engine()), options);
  rules_.guesses = kUsualGuesses;
}

Stepper& LanguageModel::stepper() {
  if (stepper_.forget_if_refitted()) ahead_.clear();
  return stepper_;
}

void LanguageModel::join(Conversation& conversation) {
  conversation.sequence = &stepper_.cache().make_sequence();
  if (draft_) conversation.draft_sequence = &draft_->cache().make_sequence();
}

void LanguageModel::leave(Conversation& conversation) {
  interrupt(conversation);
  stepper_.cache().retire(*conversation.sequence);
  if (draft_) draft_->cache().retire(*conversation.draft_sequence);
}

Ints LanguageModel::prompt_of(const Transcript& transcript) const {
  Ints prompt = transcript.dialogue.messages.empty()
                    ? transcript.tokens
                    : format().tokenizer().encode(format().render(transcript.dialogue, true));
  check(!prompt.empty(), "there is nothing to reply to: add a message or some text first");
  const auto [least, most] = std::ranges::minmax(prompt);
  check(least >= 0 && most < stepper_.words(),
        "the token {} is not among the model's {}: use its own tokenizer", least < 0 ? least : most,
        stepper_.words());
  return prompt;
}

const SortedVocabulary& LanguageModel::sorted_vocabulary() {
  if (sorted_) return *sorted_;
  const Tokenizer& tokenizer = format().tokenizer();
  return sorted_.emplace(transformed(count_up(0, stepper_.words()), [&](int64_t token) {
    return tokenizer.is_special(token) || contains(rules_.end_tokens, token)
               ? ""
               : tokenizer.bytes_of(token);
  }));
}

void LanguageModel::begin(Conversation& conversation, const ingot_option* options) {
  const Rules rules = rules_.with(options);
  interrupt(conversation);
  const bool needs_text = !rules.stops.empty() || format().has_tokenizer();
  std::unique_ptr<Matcher> matcher;
  if (rules.schema)
    matcher =
        std::make_unique<Matcher>(grammar_of_schema(parse_argument(*rules.schema, "the schema")),
                                  sorted_vocabulary(), rules.end_tokens);
  const Transcript& transcript = conversation.transcript;
  conversation.reply.emplace(rules, prompt_of(transcript), stepper_.capacity(),
                             needs_text ? &format().tokenizer() : nullptr, std::move(matcher),
                             !transcript.dialogue.messages.empty());
  conversation.failure = nullptr;
  conversation.is_cancelled = false;
  if (!conversation.reply->is_over()) replying_.push_back(&conversation);
}

void LanguageModel::interrupt(Conversation& conversation) {
  if (!contains(replying_, &conversation)) return;
  conversation.reply->end("cancelled");
  conclude(conversation);
}

void LanguageModel::conclude(Conversation& conversation) {
  std::erase(replying_, &conversation);
  if (contains(ahead_, &conversation)) ahead_.clear();
  const Reply& reply = *conversation.reply;
  Transcript& transcript = conversation.transcript;
  if (transcript.dialogue.messages.empty()) {
    transcript.tokens = reply.tokens();
  } else if (reply.has_tokens() || reply.stop_reason() == "end") {
    transcript.dialogue.add(as_message(reply.text()));
  }
}

/// After a failure, the cache may hold anything.
void LanguageModel::step(Conversation& asker) {
  try {
    advance(asker);
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Exception*>(&error);
    const bool is_cancelled = own != nullptr && own->status() == INGOT_ERROR_CANCELLED;
    stepper_.cache().clear();
    if (draft_) draft_->cache().clear();
    ahead_.clear();
    for (Conversation* conversation : is_cancelled ? Batch{&asker} : Batch(replying_)) {
      if (!contains(replying_, conversation)) continue;
      conversation->failure = std::current_exception();
      conversation->reply->end(is_cancelled ? "cancelled" : "error");
      conclude(*conversation);
    }
  }
}

void LanguageModel::advance(Conversation& asker) {
  stepper();
  for (Conversation* conversation : Batch(replying_)) {
    if (conversation->is_cancelled) interrupt(*conversation);
  }
  const auto own = std::ranges::find(replying_, &asker);
  if (own == replying_.end()) return;
  if (own - replying_.begin() >= Stepper::kMostRows) std::rotate(replying_.begin(), own, own + 1);
  const Batch batch = part(replying_, 0, std::min(std::ssize(replying_), Stepper::kMostRows));
  if (batch == ahead_) return draw(batch);
  for (Conversation* conversation : batch) {
    if (is_behind(*conversation)) return read(*conversation);
  }
  if (batch.size() > 1 || !speculate(asker)) write(batch);
}

bool LanguageModel::is_behind(const Conversation& conversation) const {
  const Sequence& sequence = *conversation.sequence;
  const int64_t length = std::ssize(conversation.reply->tokens());
  return !conversation.reply->has_tokens() || std::ssize(sequence.tokens) + 1 < length ||
         sequence.is_long != stepper_.is_long(length);
}

void LanguageModel::read(Conversation& conversation) {
  Reply& reply = *conversation.reply;
  ahead_.clear();
  stepper_.resume(*conversation.sequence, reply.tokens());
  if (!reply.reused) reply.reused = std::ssize(conversation.sequence->tokens);
  if (stepper_.read(*conversation.sequence, reply.tokens())) return draw({&conversation});
  stepper_.settle();  // So that it can be cancelled between chunks.
}

void LanguageModel::write(const Batch& batch) {
  ahead_.clear();
  for (const Conversation* x : batch)
    stepper_.cache().truncate(*x->sequence, std::ssize(x->reply->tokens()) - 1);
  stepper_.write(sequences_of(batch), transformed(batch, [](const Conversation* x) {
                   return x->reply->tokens().back();
                 }));
  draw(batch);
}

void LanguageModel::draw(const Batch& batch) {
  PendingDraws pending = stepper_.draw(transformed(batch, [](Conversation* x) {
    Ints no_guesses;
    return x->reply->draws(no_guesses).front();
  }));
  const auto goes_on = [&](const Conversation* x) {
    const Reply& reply = *x->reply;
    return reply.room() > 1 && (batch.size() > 1 || reply.rules().guesses == 0) &&
           x->sequence->is_long == stepper_.is_long(std::ssize(reply.tokens()) + 1);
  };
  const bool runs_ahead =
      stepper_.is_on_gpu() &&
      std::ssize(batch) == std::min(std::ssize(replying_), Stepper::kMostRows) &&
      std::ranges::all_of(batch, goes_on);
  if (runs_ahead) stepper_.write_drawn(sequences_of(batch));
  ahead_ = runs_ahead ? batch : Batch();
  const std::vector<Drawn> drawn = pending.finish();
  for (size_t i = 0; i < batch.size(); ++i) {
    if (runs_ahead) batch[i]->sequence->tokens.push_back(drawn[i].token);
    accept(*batch[i], drawn[i]);
  }
}

/// One step checks all the guesses. A token is kept only if the model's own logits give it, and
/// each that was guessed right makes the logits after it count too.
bool LanguageModel::speculate(Conversation& conversation) {
  Reply& reply = *conversation.reply;
  const int64_t length = std::ssize(reply.tokens());
  const int64_t count = std::min(reply.rules().guesses, reply.room() - 1);
  if (count == 0 || stepper_.is_long(length) != stepper_.is_long(length + count)) return false;
  Ints guesses = draft_ ? draft_->guess(*conversation.draft_sequence, reply.tokens(), count)
                        : guess_from_text(reply.tokens(), count);
  guesses.erase(std::ranges::find_if(guesses, [&](int64_t x) { return x >= stepper_.words(); }),
                guesses.end());
  const std::vector<Draw> rows = reply.draws(guesses);
  ahead_.clear();
  stepper_.cache().truncate(*conversation.sequence, length - 1);
  stepper_.write({conversation.sequence}, concatenated({reply.tokens().back()}, guesses));
  const std::vector<Drawn> drawn = stepper_.draw(rows).finish();
  for (size_t i = 0;; ++i, ++reply.right_guesses) {
    accept(conversation, drawn[i]);
    if (reply.is_over() || i == guesses.size() || drawn[i].token != guesses[i]) {
      stepper_.cache().truncate(*conversation.sequence, length + static_cast<int64_t>(i));
      return true;
    }
  }
}

void LanguageModel::accept(Conversation& conversation, const Drawn& drawn) {
  Reply& reply = *conversation.reply;
  if (!std::isfinite(drawn.log_probability))
    stepper_.complain_of_logits(std::ssize(reply.tokens()));
  reply.add(drawn);
  if (reply.is_over()) conclude(conversation);
}

std::vector<float> LanguageModel::logits(const std::vector<Conversation*>& conversations) {
  stepper();
  ahead_.clear();
  const int64_t words = stepper_.words();
  std::vector<float> all(conversations.size() * words);
  std::vector<Ints> prompts;
  const auto collect = [&](const Ints& rows) {
    const std::vector<float> values = stepper_.logits(std::ssize(rows));
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto row = std::span(values).subspan(i * words, words);
      std::ranges::copy(row, &all[rows[i] * words]);
      if (std::ranges::all_of(row, [](float x) { return std::isfinite(x); })) continue;
      stepper_.cache().clear();
      stepper_.complain_of_logits(std::ssize(prompts[rows[i]]));
    }
  };
  Ints waiting;  // Those that lack only their last token, which go together.
  const auto finish_waiting = [&] {
    if (waiting.empty()) return;
    stepper_.write(sequences_of(permuted(conversations, waiting)),
                   transformed(waiting, [&](int64_t i) { return prompts[i].back(); }));
    collect(std::exchange(waiting, {}));
  };
  for (Conversation* conversation : conversations) {
    interrupt(*conversation);
    const Ints& prompt = prompts.emplace_back(prompt_of(conversation->transcript));
    check(std::ssize(prompt) <= stepper_.capacity(),
          "the text has {} tokens, over the capacity of {}", prompt.size(), stepper_.capacity());
    stepper_.resume(*conversation->sequence, prompt);
    if (conversation->sequence->tokens.size() + 1 < prompt.size()) {
      while (!stepper_.read(*conversation->sequence, prompt)) continue;
      collect({std::ssize(prompts) - 1});
    } else {
      waiting.push_back(std::ssize(prompts) - 1);
    }
    if (std::ssize(waiting) == Stepper::kMostRows) finish_waiting();
  }
  finish_waiting();
  return all;
}

}  // namespace ingot::tasks
