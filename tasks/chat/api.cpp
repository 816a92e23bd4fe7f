// The part of ingot/chat.h that runs models.
#include "ingot/chat.h"
#include "support/options.h"
#include "tasks/boundary.h"
#include "tasks/chat/language_model.h"

using namespace ingot;         // NOLINT(google-build-using-namespace)
using namespace ingot::tasks;  // NOLINT(google-build-using-namespace)

struct ingot_llm {
  std::shared_ptr<LanguageModel> model;
};

struct ingot_conversation {
  std::shared_ptr<LanguageModel> model;
  Conversation state;
  // The last piece, which the caller still reads.
  std::string text{};
  std::vector<ingot_candidate> alternatives{};
  ingot_piece piece{};
};

namespace {

ingot_status with_conversation(ingot_conversation* conversation,
                               const std::function<void(LanguageModel&, Conversation&)>& work) {
  return guard([&] {
    const std::unique_lock lock = required(conversation, "conversation").model->lock();
    work(*conversation->model, conversation->state);
  });
}

void add_message(LanguageModel& model, Conversation& self, Json message) {
  check(self.transcript.tokens.empty(),
        "the conversation is a plain text, and takes no messages: make another");
  Dialogue().add(message);
  model.interrupt(self);
  self.transcript.dialogue.add(std::move(message));
}

void add_plain(LanguageModel& model, Conversation& self,
               const std::function<Ints(bool is_first)>& tokens) {
  check(self.transcript.dialogue.messages.empty(),
        "the conversation has messages, and takes no plain text: make another");
  const Ints more = tokens(self.transcript.tokens.empty());
  for (const int64_t token : more) {
    check(token >= 0 && token < model.stepper().words(),
          "the token {} is out of range for the model's {}: use its own tokenizer", token,
          model.stepper().words());
  }
  model.interrupt(self);
  self.transcript.tokens.insert(self.transcript.tokens.end(), more.begin(), more.end());
}

}  // namespace

ingot_status ingot_llm_open(const char* path, const ingot_option* options, ingot_llm** llm) {
  return create(llm, [&] { return open_language_model(required(path, "path"), options); });
}

ingot_status ingot_llm_create(ingot_runtime* runtime, ingot_model* model,
                              const ingot_engine* engine, const ingot_option* options,
                              ingot_llm** llm) {
  return create(llm, [&] {
    const Engine own = share(engine);
    const Model borrowed({&required(model, "model"), [](ingot_model*) {}}, own);
    return std::make_shared<LanguageModel>(Runtime::borrow(&required(runtime, "runtime")), borrowed,
                                           start_reading_format(own, "the engine"), std::nullopt,
                                           all_options(options, {"chunk", "specialize"}));
  });
}

ingot_status ingot_llm_describe(ingot_llm* llm, char** report) {
  return tasks::report(report, [&] {
    const std::unique_lock lock = required(llm, "language model").model->lock();
    return llm->model->stepper().describe();
  });
}

ingot_status ingot_llm_sampler(const ingot_engine* engine, ingot_engine** sampler) {
  return guard([&] {
    required(sampler, "place for the result") = nullptr;
    const Engine own = share(engine);
    give_engine(sampler, Sampler::engine_for(words_of(own), ranks_of(own)));
  });
}

void ingot_llm_destroy(ingot_llm* llm) { delete llm; }

ingot_status ingot_conversation_create(ingot_llm* llm, const ingot_option* options,
                                       ingot_conversation** conversation) {
  return guard([&] {
    required(conversation, "place for the result") = nullptr;
    auto made = std::make_unique<ingot_conversation>();
    made->model = required(llm, "language model").model;
    made->state.transcript.dialogue =
        Dialogue::with_options(all_options(options, {"template", "tools", "variables"}));
    const std::unique_lock lock = made->model->lock();
    made->model->join(made->state);
    *conversation = made.release();
  });
}

ingot_status ingot_conversation_add(ingot_conversation* conversation, const char* role,
                                    const char* text) {
  return with_conversation(conversation, [&](LanguageModel& model, Conversation& self) {
    expect_utf8(required(text, "text"), "the text");
    if (role != nullptr) return add_message(model, self, {{"role", role}, {"content", text}});
    add_plain(model, self, [&](bool is_first) {
      const Tokenizer& tokenizer = model.format().tokenizer();
      const Ints tokens = tokenizer.encode(MarkedText(text, true));
      return is_first ? tokenizer.framed(tokens, false) : tokens;
    });
  });
}

ingot_status ingot_conversation_add_json(ingot_conversation* conversation, const char* message) {
  return with_conversation(conversation, [&](LanguageModel& model, Conversation& self) {
    add_message(model, self, parse_argument(required(message, "message"), "the message"));
  });
}

ingot_status ingot_conversation_add_tokens(ingot_conversation* conversation, const int64_t* tokens,
                                           size_t count) {
  return with_conversation(conversation, [&](LanguageModel& model, Conversation& self) {
    const std::span given = required(tokens, count, "list of tokens");
    add_plain(model, self, [&](bool) { return Ints(given.begin(), given.end()); });
  });
}

ingot_status ingot_conversation_begin(ingot_conversation* conversation,
                                      const ingot_option* options) {
  return with_conversation(
      conversation, [&](LanguageModel& model, Conversation& self) { model.begin(self, options); });
}

ingot_status ingot_conversation_next(ingot_conversation* conversation, const ingot_piece** piece) {
  return guard([&] {
    required(piece, "place for the piece") = nullptr;
    Conversation& self = required(conversation, "conversation").state;
    std::optional<TextPiece> next;
    while (!next) {
      const std::unique_lock lock = conversation->model->lock();
      check(self.reply.has_value(), "no reply has begun: begin one first");
      next = self.reply->take_piece();
      if (next) break;
      if (self.failure) std::rethrow_exception(std::exchange(self.failure, nullptr));
      if (self.reply->is_over()) return;
      conversation->model->step(self);
    }
    conversation->text = std::move(next->text);
    conversation->alternatives = transformed(next->alternatives, [](const Candidate& x) {
      return ingot_candidate{x.token, x.log_probability};
    });
    *piece =
        &(conversation->piece = {conversation->text.c_str(), conversation->text.size(), next->token,
                                 next->log_probability, conversation->alternatives.data(),
                                 conversation->alternatives.size()});
  });
}

void ingot_conversation_cancel(ingot_conversation* conversation) {
  if (conversation != nullptr) conversation->state.is_cancelled = true;
}

ingot_status ingot_conversation_rewind(ingot_conversation* conversation, size_t count) {
  return with_conversation(conversation, [&](LanguageModel& model, Conversation& self) {
    model.interrupt(self);
    auto& [dialogue, tokens] = self.transcript;
    const size_t length = dialogue.messages.size() + tokens.size();
    check(count <= length, "the conversation has only {} {}, so it cannot keep {}", length,
          tokens.empty() ? "messages" : "tokens", count);
    if (tokens.empty())
      dialogue.messages.erase(dialogue.messages.begin() + static_cast<int64_t>(count),
                              dialogue.messages.end());
    tokens.resize(std::min(count, tokens.size()));
    self.reply.reset();
  });
}

ingot_status ingot_conversation_logits(ingot_conversation* const* conversations, size_t count,
                                       ingot_array** logits) {
  return guard([&] {
    required(logits, "place for the result") = nullptr;
    check(count > 0, "it needs a conversation");
    const std::span given = required(conversations, count, "list of conversations");
    LanguageModel& model = *required(given[0], "conversation").model;
    const auto states = transformed(given, [&](ingot_conversation* x) {
      check(required(x, "conversation").model.get() == &model && std::ranges::count(given, x) == 1,
            "the conversations must differ, and be of one model");
      return &x->state;
    });
    const std::unique_lock lock = model.lock();
    give_array(logits, {model.logits(states), {std::ssize(states), model.stepper().words()}});
  });
}

ingot_status ingot_conversation_save(ingot_conversation* conversation, const char* path) {
  return with_conversation(conversation, [&](LanguageModel& model, Conversation& self) {
    model.interrupt(self);
    save(model, self, required(path, "path"));
  });
}

ingot_status ingot_conversation_restore(ingot_conversation* conversation, const char* path) {
  return with_conversation(conversation, [&](LanguageModel& model, Conversation& self) {
    restore(model, self, required(path, "path"));
  });
}

ingot_status ingot_conversation_describe(ingot_conversation* conversation, char** report) {
  return tasks::report(report, [&] {
    const std::unique_lock lock = required(conversation, "conversation").model->lock();
    const Conversation& self = conversation->state;
    return Json{{"messages", self.transcript.dialogue.messages},
                {"tokens", self.transcript.tokens},
                {"reply", self.reply ? self.reply->describe() : Json()}};
  });
}

void ingot_conversation_destroy(ingot_conversation* conversation) {
  if (conversation != nullptr)
    with_conversation(conversation,
                      [](LanguageModel& model, Conversation& self) { model.leave(self); });
  delete conversation;
}
