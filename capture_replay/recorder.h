// The capture that a process has on: its settings, its log, and what it knows of the app's handles.
#pragma once

#include <mutex>
#include <set>
#include <unordered_map>

#include "capture_replay/journal.h"
#include "capture_replay/weight_digests.h"

namespace ingot::capture {

struct Settings {
  std::string folder;
  bool has_weights = true;
  bool has_data = false;
  int64_t limit = int64_t{1} << 30;
  bool is_the_apps_own = false;  ///< And not started from outside it.
};

struct Object;

/// A call that has been logged.
struct Entry {
  int64_t number = 0;
  Passage lines;
  std::vector<std::shared_ptr<const Object>> needs;
};

/// What a handle stands for. It outlives the handle if something that was made from it does.
struct Object {
  std::string name;
  std::vector<std::shared_ptr<const Entry>> making{};
  /// The last call that set each of its properties.
  std::map<std::string, std::shared_ptr<const Entry>> state{};
};

/// Safe on any thread.
class Recorder {
 public:
  explicit Recorder(Settings settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] int64_t process() const { return process_; }

  std::shared_ptr<Object> make_object(std::string_view kind);
  /// Null for a handle that is older than the capture.
  std::shared_ptr<Object> find(const void* handle);
  /// Null forgets the handle.
  void bind(const void* handle, std::shared_ptr<Object> object);

  /// Hashes and writes it without holding up other threads, and gives the words that name it.
  Line store(const SharedBytes& weight);
  WeightDigests& digests() { return digests_; }

  /// Numbers the call, and logs it.
  void begin(const std::shared_ptr<Entry>& entry, const Line& line);
  /// Logs its result, and calls `file` in the same step to note it in its object.
  void end(const std::shared_ptr<Entry>& entry, const Line& line,
           const std::function<void()>& file);
  /// Logs the values of the weight that the call deferred.
  void add_weight(Entry& entry, const Line& blob);

 private:
  /// A line that starts with the entry's number, under this key.
  Passage append(std::string_view key, const Entry& entry, const Line& rest);
  [[nodiscard]] Passage set_up() const;

  Settings settings_;
  int64_t process_;
  std::recursive_mutex mutex_;
  Journal journal_;
  bool has_failed_ = false;
  int64_t last_call_ = 0;
  std::map<std::string_view, int64_t> counts_;
  std::unordered_map<const void*, std::shared_ptr<Object>> objects_;
  std::set<std::shared_ptr<const Entry>> running_;
  WeightDigests digests_;
};

/// Fails if a capture is on, or if the folder cannot be written.
void start(const Settings& settings);
/// The first call starts it, and a failure is only logged.
void start_when_needed(std::function<Settings()> settings);
void stop();

/// Lets a capture that was started from outside the app hold what the app has only in memory.
void allow();
bool is_allowed();

/// Null if none is on. A process that was forked gets one of its own.
std::shared_ptr<Recorder> current_recorder() noexcept;
/// Ends the capture after a failure of its own.
void give_up(const std::exception& reason) noexcept;

}  // namespace ingot::capture
