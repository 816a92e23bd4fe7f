// A trace as it is read: the calls in its logs, and the tensors that they name.
#pragma once

#include <functional>
#include <optional>

#include "capture_replay/replay/field.h"
#include "ingot/core.hpp"
#include "ir/tensor.h"

namespace ingot::replay {

/// Processes are numbered as their logs are named.
struct Place {
  int64_t process = 1;
  int64_t call = 0;

  auto operator<=>(const Place&) const = default;
};

/// Such as 1:17.
std::string to_string(const Place& place);

struct Call {
  Place place;
  std::string function;  ///< Without "ingot_".
  Field arguments;
  std::optional<Field> result;  ///< None if it never returned.
  std::optional<Field> weight;  ///< The values that it deferred, if they were ever read.

  [[nodiscard]] std::optional<ingot_status> status() const;
  [[nodiscard]] bool has_succeeded() const { return status() == INGOT_OK; }
  [[nodiscard]] bool has_result(std::string_view key) const { return result && result->has(key); }
  /// Whether the trace has all that it was given, and nothing but that decided its result.
  [[nodiscard]] bool is_repeatable() const;
  /// Without those that have these keys.
  [[nodiscard]] Options options(const std::vector<std::string_view>& but = {}) const;
};

/// Of one process.
class Log {
 public:
  /// Checks the frame of every line. A last line that was cut off is left out.
  Log(std::string path, int64_t process);

  [[nodiscard]] int64_t process() const { return process_; }
  [[nodiscard]] const std::string& library() const { return library_; }
  /// How many calls were left out to keep to the trace's limit.
  [[nodiscard]] int64_t dropped() const { return dropped_; }

  /// In the order in which the calls began.
  [[nodiscard]] size_t size() const { return records_.size(); }
  Call operator[](size_t index) const;

 private:
  struct Line {
    std::string_view text;
    int64_t number;
  };
  struct Record {
    int64_t number;
    Line call;
    std::optional<Line> result{};
    std::optional<Line> weight{};
  };

  [[nodiscard]] Field parse(const Line& line) const;
  void take_header(const Field& header);
  void take_weight(const Field& field, const Line& line);

  std::string path_;
  int64_t process_;
  SharedBytes file_;
  std::string library_;
  int64_t dropped_ = 0;
  std::vector<Record> records_;
};

/// What a tensor is for decides the values that stand in for its own.
enum class Role : uint8_t { Weight, Data };

/// It reads nothing but the files in its folder.
class Trace {
 public:
  /// It ends after the call at `stop`. `most_bytes` bounds a size that no file of it vouches for.
  explicit Trace(std::string folder, std::optional<Place> stop = {},
                 std::optional<int64_t> most_bytes = {});

  [[nodiscard]] const std::vector<Log>& logs() const { return logs_; }
  [[nodiscard]] const Log& log(int64_t process) const;
  void for_each_call(const Log& log, const std::function<void(const Call&)>& visit) const;
  /// Of all the processes, in their order.
  [[nodiscard]] std::optional<Call> last_call(
      const std::function<bool(const Call&)>& matches) const;

  /// `field` has the key "blob".
  [[nodiscard]] SharedBytes blob(const Field& field) const;
  /// With the blob that `field` names for its data.
  [[nodiscard]] ir::Tensor filled(ir::Tensor outline, const Field& field) const;
  /// If the trace lacks its values, seeded ones stand in.
  [[nodiscard]] ir::Tensor tensor(const Field& field, Role role, std::string_view name) const;
  [[nodiscard]] int64_t most_bytes() const { return most_bytes_; }

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const;

  std::string folder_;
  std::optional<Place> stop_;
  int64_t most_bytes_;
  std::vector<Log> logs_;
};

/// As ONNX numbers it. The trace may give its name.
int64_t type_code(const Field& field);
/// A tensor's type and shape, without data.
ir::Tensor outline_of(const Field& tensor);
inline bool has_values(const Field& tensor) { return tensor.has("blob") || tensor.has("values"); }

/// Of a call that opens an engine.
inline Field engine_file_of(const Call& call) {
  return (call.has_result("file") ? *call.result : call.arguments)["file"];
}

inline TensorView view_of(const ir::Tensor& tensor) {
  return {static_cast<ingot_type>(tensor.type), tensor.data.bytes.data(), tensor.shape};
}

}  // namespace ingot::replay
