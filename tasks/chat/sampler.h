// Draws tokens from logits, where those are: on the device.
#pragma once

#include "ingot/runtime.hpp"
#include "support/basics.h"

namespace ingot::tasks {

/// How one row of logits becomes a token, in the order in which these apply.
struct Draw {
  /// A positive logit is divided by the penalty, and a negative one multiplied. Then the bias is
  /// added.
  struct Change {
    int64_t token;
    float penalty = 1;
    float bias = 0;
  };

  std::vector<Change> changes{};  ///< At most one for a token.
  /// A bit for each token, from the lowest of a byte up. Null allows all.
  std::shared_ptr<const std::vector<uint8_t>> allowed{};
  float temperature = 0;
  int64_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float uniform = 0;  ///< From 0 up to 1.
  int64_t alternatives = 0;
};

struct Candidate {
  int64_t token;
  double log_probability;  ///< Before the temperature.
};

struct Drawn : Candidate {
  std::vector<Candidate> alternatives;
};

/// Rows that are on their way to the host.
class PendingDraws {
 public:
  PendingDraws(Download download, Ints alternatives)
      : download_(std::move(download)), alternatives_(std::move(alternatives)) {}
  std::vector<Drawn> finish();

 private:
  Download download_;
  Ints alternatives_;
};

/// An input that is uploaded only when it changes.
template <class T>
class HostInput {
 public:
  void set(Context& context, const char* name, std::vector<T> values, const Shape& shape) {
    if (shape_ == shape && values_ == values) return;
    shape_.reset();
    context.set_input(name, {values, shape});
    values_ = std::move(values);
    shape_ = shape;
  }

 private:
  std::vector<T> values_;
  std::optional<Shape> shape_;
};

/// On the stream of `leader`, if that has one.
Context context_after(const Context& leader, const Model& model);

class Sampler {
 public:
  static constexpr int64_t kMostRows = 16;
  static constexpr int64_t kMostAlternatives = 20;

  /// All the ranks get what the first one draws.
  static Engine engine_for(int64_t words, int64_t ranks);
  Sampler(const Runtime& runtime, const Context& leader, int64_t words, int64_t ranks);

  /// Float32 [rows, words], for a model to write.
  [[nodiscard]] const Buffer& logits() const { return logits_; }
  /// Int64 [rows, 1]: the tokens that were drawn last, for a model to read.
  [[nodiscard]] const Buffer& chosen() const { return chosen_; }

  [[nodiscard]] int64_t device_bytes();

  /// It does not wait.
  PendingDraws draw(const std::vector<Draw>& rows);

 private:
  int64_t words_;
  Buffer logits_;
  Buffer chosen_;
  Context context_;
  HostInput<int64_t> places_;
  HostInput<float> changes_;
  HostInput<uint8_t> allowed_;
  HostInput<float> rules_;
  HostInput<uint8_t> candidates_;
};

}  // namespace ingot::tasks
