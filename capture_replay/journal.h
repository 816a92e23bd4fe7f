// One process's log in a trace.
//
// To keep to its size, it sets a mark each time that half of its room has filled, and then drops
// what came before the mark before that one, but for the lines that were still needed there.
#pragma once

#include <optional>

#include "capture_replay/blob_store.h"
#include "support/json.h"

namespace ingot::capture {

/// One line of a log, and the blobs that it names. Its strings may hold any bytes, and its reals
/// need not be finite.
struct Line {
  Json fields = Json::object();
  Blobs blobs{};

  /// Gives the object that names these bytes, which must live until the line has been logged.
  Json add_blob(SharedBytes bytes, const Digest& digest);
};

/// Lines that have been logged.
struct Passage {
  std::string text;
  std::map<std::string, int64_t> blobs;  ///< The sizes of those that they name.
  int64_t calls = 0;

  Passage& operator+=(const Passage& more);
  [[nodiscard]] int64_t bytes() const;
};

/// For one thread at a time.
class Journal {
 public:
  /// Gives the lines without which later calls would make no sense.
  using SetUp = std::function<Passage()>;

  Journal(std::string folder, int64_t limit, const Json& header);

  /// It and its blobs are on disk when this returns.
  Passage append(const Line& line, bool is_call, const SetUp& set_up);
  /// Any number of threads may use it.
  [[nodiscard]] const BlobStore& store() const { return store_; }

 private:
  struct Mark {
    int64_t offset;
    int64_t calls;  ///< Before it.
    Passage kept;
  };

  [[nodiscard]] int64_t cost_of(const Passage& line) const;
  void set_mark(Passage kept);
  void drop_before(const Mark& mark);
  void remove_blobs_but(const std::map<std::string, int64_t>& needed);

  std::string folder_;
  BlobStore store_;
  std::string path_;
  std::string header_;
  int64_t limit_;
  std::unique_ptr<os::GrowingFile> file_;
  int64_t calls_ = 0;
  std::map<std::string, int64_t> blobs_;  ///< That the log names.

  std::optional<Mark> mark_;
  int64_t room_;  ///< Until the next mark.
  std::map<std::string, int64_t> blobs_since_mark_;
};

}  // namespace ingot::capture
