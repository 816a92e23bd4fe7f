// Builder calls: read from a trace, and made again.
#pragma once

#include "aot/request.h"
#include "capture_replay/replay/trace.h"
#include "ingot/builder.hpp"

namespace ingot::replay {

/// Why the trace lacks some weights' values, for which seeded ones stand in. Later ones are graver.
enum class Lack : uint8_t { None, NeverRead, LeftOut };

constexpr const char* kLackOfWeights = "the trace lacks weights, so seeded random ones stand in";

struct Step {
  aot::Request request;
  Ints ids{};  ///< Of what it gives.
  Lack lack = Lack::None;

  template <class Request>
  [[nodiscard]] const Request* as() const {
    return std::get_if<Request>(&request);
  }
  /// The values and graphs that it takes.
  [[nodiscard]] Ints operands() const;
};

/// Those that add to a builder.
std::vector<std::string_view> step_functions();
Step read_step(const Call& call, const Trace& trace);

/// A builder that knows its values by the trace's ids.
class Rebuilder {
 public:
  void perform(const Step& step);
  [[nodiscard]] Engine build(const Options& options) const { return builder_.build(options); }
  [[nodiscard]] Lack lack() const { return lack_; }

 private:
  std::vector<Value> add(const aot::request::Layer& request);
  [[nodiscard]] Value find(aot::Id id) const;
  [[nodiscard]] std::vector<Value> find(const Ints& ids) const;

  Builder builder_;
  std::map<aot::Id, Value> values_{{0, {}}};  ///< And graphs.
  Lack lack_ = Lack::None;
};

ValueType public_type(const aot::ValueType& type);

}  // namespace ingot::replay
