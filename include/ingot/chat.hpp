// Language models. Link with Ingot::tasks.
#pragma once

#include "ingot/chat.h"
#include "ingot/runtime.hpp"

namespace ingot::inline v1 {

/// Of a Hugging Face folder or a GGUF file.
inline Engine build_from_checkpoint(const std::string& path, const Options& options = {}) {
  return Engine(abi::make(ingot_engine_destroy, ingot_checkpoint_build, path.c_str(),
                          abi::list(options).data()));
}

/// With the LoRA adapter in this folder.
inline Engine adapt_llm(const Engine& engine, const std::string& folder) {
  return Engine(abi::make(ingot_engine_destroy, ingot_llm_adapt, engine.get(), folder.c_str()));
}

/// Copies share one tokenizer.
class Tokenizer {
 public:
  explicit Tokenizer(const std::string& path)
      : handle_(abi::make(ingot_tokenizer_destroy, ingot_tokenizer_open, path.c_str())) {}

  [[nodiscard]] std::vector<int64_t> encode(std::string_view text,
                                            const Options& options = {}) const {
    return Array(abi::make(ingot_array_destroy, ingot_tokenizer_encode, get(),
                           std::to_address(text.begin()), text.size(), abi::list(options).data()))
        .to_vector<int64_t>();
  }
  [[nodiscard]] std::string decode(const std::vector<int64_t>& tokens,
                                   const Options& options = {}) const {
    const Array text(abi::make(ingot_array_destroy, ingot_tokenizer_decode, get(), tokens.data(),
                               tokens.size(), abi::list(options).data()));
    const auto* first = static_cast<const char*>(text.data);
    return {first, first + text.size()};
  }
  [[nodiscard]] std::string render(const std::string& messages, const Options& options = {}) const {
    return abi::report(ingot_tokenizer_render, get(), messages.c_str(), abi::list(options).data());
  }

  [[nodiscard]] ingot_tokenizer* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_tokenizer> handle_;
};

/// Copies share one language model.
class Llm {
 public:
  /// An engine's file, a Hugging Face folder or a GGUF file.
  explicit Llm(const std::string& path, const Options& options = {})
      : handle_(abi::make(ingot_llm_destroy, ingot_llm_open, path.c_str(),
                          abi::list(options).data())) {}
  Llm(const Runtime& runtime, const Model& model, const Options& options = {})
      : handle_(abi::make(ingot_llm_destroy, ingot_llm_create, runtime.get(), model.get(),
                          model.engine().get(), abi::list(options).data())
                    .release(),
                [runtime, model](ingot_llm* x) { ingot_llm_destroy(x); }) {}

  static Engine sampler_of(const Engine& engine) {
    return Engine(abi::make(ingot_engine_destroy, ingot_llm_sampler, engine.get()));
  }

  [[nodiscard]] std::string describe() const { return abi::report(ingot_llm_describe, get()); }
  [[nodiscard]] ingot_llm* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_llm> handle_;
};

/// See ingot_piece.
struct Piece {
  std::string text;
  int64_t token;
  double logprob;
  std::vector<ingot_candidate> alternatives;
};

class Conversation {
 public:
  explicit Conversation(const Llm& llm, const Options& options = {})
      : llm_(llm),
        handle_(abi::make(ingot_conversation_destroy, ingot_conversation_create, llm.get(),
                          abi::list(options).data())) {}

  void add(const std::string& role, const std::string& text) {
    abi::check(ingot_conversation_add(get(), role.c_str(), whole(text)));
  }
  void add_json(const std::string& message) {
    abi::check(ingot_conversation_add_json(get(), whole(message)));
  }
  void add_text(const std::string& text) {
    abi::check(ingot_conversation_add(get(), nullptr, whole(text)));
  }
  void add_tokens(const std::vector<int64_t>& tokens) {
    abi::check(ingot_conversation_add_tokens(get(), tokens.data(), tokens.size()));
  }

  void begin(const Options& options = {}) {
    abi::check(ingot_conversation_begin(get(), abi::list(options).data()));
  }
  /// Nothing once the reply is over.
  std::optional<Piece> next() {
    const ingot_piece* piece = nullptr;
    abi::check(ingot_conversation_next(get(), &piece));
    if (piece == nullptr) return std::nullopt;
    return Piece{{piece->text, piece->size},
                 piece->token,
                 piece->logprob,
                 {piece->alternatives, piece->alternatives + piece->alternative_count}};
  }
  /// A whole reply.
  std::string reply(const Options& options = {}) {
    begin(options);
    std::string text;
    while (const std::optional<Piece> piece = next()) text += piece->text;
    return text;
  }
  void cancel() const { ingot_conversation_cancel(get()); }

  static Array logits(const std::vector<Conversation*>& conversations) {
    std::vector<ingot_conversation*> handles(conversations.size());
    for (size_t i = 0; i < conversations.size(); ++i)
      handles[i] = conversations[i] != nullptr ? conversations[i]->get() : nullptr;
    return Array(
        abi::make(ingot_array_destroy, ingot_conversation_logits, handles.data(), handles.size()));
  }

  void rewind(size_t count) { abi::check(ingot_conversation_rewind(get(), count)); }
  void save(const std::string& path) { abi::check(ingot_conversation_save(get(), path.c_str())); }
  void restore(const std::string& path) {
    abi::check(ingot_conversation_restore(get(), path.c_str()));
  }
  [[nodiscard]] std::string describe() const {
    return abi::report(ingot_conversation_describe, get());
  }

  [[nodiscard]] ingot_conversation* get() const { return handle_.get(); }

 private:
  /// C would lose what follows a null character.
  static const char* whole(const std::string& text) {
    if (text.find('\0') != std::string::npos)
      throw Exception(INGOT_ERROR_ARGUMENT, "the text holds a null character: take it out");
    return text.c_str();
  }

  Llm llm_;
  std::unique_ptr<ingot_conversation, void (*)(ingot_conversation*)> handle_;
};

}  // namespace ingot::inline v1
