// A language model on its device, a step at a time. Nothing here waits for a step to end.
#pragma once

#include "tasks/chat/cache.h"
#include "tasks/chat/sampler.h"
#include "tasks/settings.h"

namespace ingot::tasks {

using Sequences = std::vector<Sequence*>;

/// The size of its vocabulary.
int64_t words_of(const Engine& engine);
int64_t ranks_of(const Engine& engine);

class Stepper {
 public:
  static constexpr int64_t kMostRows = Sampler::kMostRows;

  /// It reads the options `chunk` and `specialize`. A draft has the ranks of the model it serves.
  Stepper(const Runtime& runtime, const Model& model, int64_t ranks, const Options& options);
  ~Stepper();
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] int64_t words() const { return words_; }
  [[nodiscard]] int64_t ranks() const { return ranks_; }
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] bool is_on_gpu() const { return writer_.context.stream() != nullptr; }
  /// Whether all of a text of this length is read in another way than a shorter one.
  [[nodiscard]] bool is_long(int64_t length) const {
    return short_length_ > 0 && length > short_length_;
  }
  PagedCache& cache() { return cache_; }

  /// Empties the cache if the model has been refitted, and says whether it did.
  bool forget_if_refitted();
  /// Has the sequence hold all that is known of `text`, short of its last token.
  void resume(Sequence& sequence, const Ints& text);

  // Each of these leaves logits for `draw`.

  /// The next chunk of what the sequence lacks of `text`. Gives whether that was the last.
  bool read(Sequence& sequence, const Ints& text);
  /// As many tokens for each sequence, and a row of logits for each token.
  void write(const Sequences& sequences, const Ints& tokens);
  /// The tokens that were drawn last, which the caller adds to the sequences once it knows them.
  void write_drawn(const Sequences& sequences);

  PendingDraws draw(const std::vector<Draw>& rows) { return sampler_.draw(rows); }
  /// These two wait.
  void settle();
  std::vector<float> logits(int64_t rows);
  /// The likeliest tokens after `text`.
  Ints guess(Sequence& sequence, const Ints& text, int64_t count);

  /// Fails, with the likely cause, for logits that are NaN or infinite.
  [[noreturn]] void complain_of_logits(int64_t length) const;
  [[nodiscard]] Json describe();

 private:
  struct Lane {
    Context context;
    int64_t cache_era = -1;
    HostInput<int64_t> pages{};
    HostInput<int64_t> last{};
  };

  void run(Lane& lane, const Sequences& sequences, const TensorView& tokens, const Ints& wanted);

  Model model_;
  Settings facts_;
  int64_t words_;
  int64_t ranks_;
  int64_t capacity_;
  int64_t short_length_;
  uint64_t refits_;
  Lane writer_;
  Lane reader_;
  Sampler sampler_;
  PagedCache cache_;
  int64_t chunk_;
};

}  // namespace ingot::tasks
