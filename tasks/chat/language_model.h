// A model with its conversations. All the replies that have begun are written together, a step at a
// time, by whichever thread asks for a piece of one.
//
// A GPU does not wait for the host between tokens: the model's next step is enqueued behind the
// sampler, and reads the token from the device. While it runs, the host learns that token, and
// works out the penalties and the mask for the next.
#pragma once

#include <atomic>
#include <future>
#include <mutex>

#include "tasks/chat/reply.h"
#include "tasks/chat/stepper.h"
#include "tasks/llm/chat_format.h"

namespace ingot::tasks {

/// What a conversation has said. It is either messages, or a plain text.
struct Transcript {
  Dialogue dialogue;
  Ints tokens{};
};

struct Conversation {
  Transcript transcript;
  Sequence* sequence = nullptr;
  Sequence* draft_sequence = nullptr;
  std::optional<Reply> reply{};  ///< The last, even once it is over.
  std::exception_ptr failure{};  ///< That ended the reply, until its reader has heard of it.
  std::atomic<bool> is_cancelled = false;
};

using PendingFormat = std::shared_future<std::shared_ptr<const ChatFormat>>;

/// A large tokenizer takes as long to read as the weights do, so it is read meanwhile.
PendingFormat start_reading_format(const Engine& engine, const std::string& name);

/// All but its constructor needs `lock` held.
class LanguageModel {
 public:
  LanguageModel(const Runtime& runtime, const Model& model, PendingFormat format,
                const std::optional<Model>& draft, const Options& options);

  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }
  [[nodiscard]] const ChatFormat& format() const { return *format_.get(); }
  /// Its cache holds nothing from before a refit.
  Stepper& stepper();

  void join(Conversation& conversation);
  void leave(Conversation& conversation);

  /// All that the model would be given to reply to.
  [[nodiscard]] Ints prompt_of(const Transcript& transcript) const;
  void begin(Conversation& conversation, const ingot_option* options);
  /// Ends a reply that is still being written, and keeps what it has so far.
  void interrupt(Conversation& conversation);
  /// Takes some reply further, and that of `asker` before long.
  void step(Conversation& asker);
  /// Of the token after each one's prompt.
  std::vector<float> logits(const std::vector<Conversation*>& conversations);

 private:
  using Batch = std::vector<Conversation*>;

  void advance(Conversation& asker);
  [[nodiscard]] bool is_behind(const Conversation& conversation) const;
  void read(Conversation& conversation);
  void write(const Batch& batch);
  void draw(const Batch& batch);
  bool speculate(Conversation& conversation);
  void accept(Conversation& conversation, const Drawn& drawn);
  void conclude(Conversation& conversation);
  const SortedVocabulary& sorted_vocabulary();

  std::mutex mutex_;
  Runtime runtime_;
  PendingFormat format_;
  Stepper stepper_;
  std::optional<Stepper> draft_;
  Rules rules_;
  std::optional<SortedVocabulary> sorted_;
  Batch replying_;
  Batch ahead_;  ///< Those whose next logits are already on their way, in that order.
};

/// Takes an engine's file, or builds one of a checkpoint. docs/llm.md lists the options.
std::shared_ptr<LanguageModel> open_language_model(const std::string& path,
                                                   const ingot_option* options);

// A conversation's file. docs/formats.md describes it.

void save(LanguageModel& model, const Conversation& conversation, const std::string& path);
/// It changes nothing if it fails.
void restore(LanguageModel& model, Conversation& conversation, const std::string& path);

}  // namespace ingot::tasks
