// A build and one inference of it, tried in another process since it may crash.
#pragma once

#include "capture_replay/replay/lineage.h"
#include "capture_replay/replay/player.h"
#include "capture_replay/replay/recipe.h"
#include "support/os.h"

namespace ingot::replay {

struct Inference {
  Call creation;  ///< Of its runtime.
  Options loading;
  Refits refits{};
  Options tactics{};
  Options strategy{};
  NamedTensors inputs{};
  Options verifying{};
};

struct Trial {
  Recipe recipe;
  std::optional<Inference> inference{};
};

/// Of the last call that failed or never returned. Else of the last inference, or the last build.
Trial find_trial(const Trace& trace, const Settings& settings);

/// What went wrong, in terms that hold for a smaller network too.
struct Symptom {
  std::string function;
  std::string gist;
  std::string what;  ///< For people.

  bool operator==(const Symptom& other) const {
    return function == other.function && gist == other.gist;
  }
};

/// The process that has one must have one thread, and must not have opened a device.
class Bench {
 public:
  /// It makes `folder` for its files, and removes it in the end.
  Bench(std::string folder, Settings settings);

  /// Nothing if all went well, and the device agrees with its reference.
  [[nodiscard]] std::optional<Symptom> examine(const Trial& trial) const;
  /// The same, and a trace of that appears, whole, as the folder `trace`.
  [[nodiscard]] std::optional<Symptom> record(const Trial& trial, const std::string& trace) const;

  struct Sample {
    Port port;
    std::optional<ir::Tensor> tensor;  ///< From the CPU, if the trial has an inference.
  };
  /// Of each output. None if the trial fails.
  [[nodiscard]] std::vector<Sample> sample(const Trial& trial) const;

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const;
  [[nodiscard]] std::optional<Symptom> run(const Trial& trial, const std::string& trace) const;

  os::TemporaryFolder folder_;
  Settings settings_;
};

}  // namespace ingot::replay
