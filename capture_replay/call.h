// One call of the API, on its way into a trace.
#pragma once

#include <atomic>

#include "capture_replay/journal.h"
#include "capture_replay/secrecy.h"
#include "ingot/ingot.h"

namespace ingot::capture {

class DeferredWeights;
class Recorder;
struct Entry;
struct Object;

namespace detail {
extern std::atomic<bool> is_on;
}

inline bool is_on() { return detail::is_on.load(std::memory_order_relaxed); }

struct Handle {
  // NOLINTBEGIN(google-explicit-constructor): each of them is one.
  Handle(const ingot_builder* x) : kind("builder"), address(x) {}
  Handle(const ingot_engine* x) : kind("engine"), address(x) {}
  Handle(const ingot_runtime* x) : kind("runtime"), address(x) {}
  Handle(const ingot_model* x) : kind("model"), address(x) {}
  Handle(const ingot_context* x) : kind("context"), address(x) {}
  Handle(const ingot_buffer* x) : kind("buffer"), address(x) {}
  Handle(const ingot_semaphore* x) : kind("semaphore"), address(x) {}
  // NOLINTEND(google-explicit-constructor)

  std::string_view kind;
  const void* address;
};

/// What is added before `begin` is an argument, and what is added after it is a result.
class Call {
 public:
  /// Adds to the call. It may throw, as for a null pointer.
  using Describe = std::function<void(Call&)>;

  /// `function` is the name in the C ABI.
  Call(std::shared_ptr<Recorder> recorder, std::string_view function);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Neither fails: a trace that cannot be written ends the capture.
  void begin(const Describe& arguments) noexcept;
  void end(ingot_status status, std::string_view error, const Describe& results) noexcept;

  Call& tell(const Describe& describe);
  Call& add(std::string_view key, Json value);
  /// It may be null.
  Call& add(std::string_view key, const char* value) {
    return add(key, value != nullptr ? Json(value) : Json());
  }
  Call& add(std::string_view key, const Digest& value) { return add(key, to_string(value)); }
  Call& add(const ingot_option* options);
  /// Adds the path. This call's weights, and those of the calls within it, are that file's, and so
  /// are no secret from whoever started the app.
  Call& reads(const char* path);

  // A trace at its limit keeps the calls that made its objects what they are, and no other old
  // ones.
  Call& uses(Handle handle);
  Call& extends(Handle handle);
  /// It outdates the last call that set the same property with the same function.
  Call& sets(Handle handle, std::string_view property = {});
  Call& destroys(Handle handle);
  /// It takes only the kind, since the handle is not made yet.
  Call& makes(Handle like);
  Call& made(Handle handle);

  /// An object that names these bytes, which must live until the call has been logged.
  [[nodiscard]] Json blob(const SharedBytes& bytes);
  /// These give the values only if the settings allow.
  [[nodiscard]] Json weight(const ir::Tensor& tensor);
  [[nodiscard]] Json data(const ir::Tensor& tensor);
  /// Leaves the values to `deferred`, unless they are few. A call may do so for one weight.
  [[nodiscard]] Json weight(const ir::Tensor& tensor, DeferredWeights& deferred);
  [[nodiscard]] Secrecy secrecy() const;
  [[nodiscard]] bool has_weights() const { return secrecy() == Secrecy::None; }
  [[nodiscard]] bool has_data() const;
  [[nodiscard]] bool has_succeeded() const { return has_succeeded_; }
  /// Whether a call that was made within this one failed.
  [[nodiscard]] bool holds_failure() const { return holds_failure_; }

 private:
  std::shared_ptr<Object> name(Handle handle);
  [[nodiscard]] bool leaves_out(const ir::Tensor& weight) const;
  Json whole(const ir::Tensor& tensor, const ir::Hash& hash);
  void file();

  std::shared_ptr<Recorder> recorder_;
  std::string_view function_;
  Call* outer_;
  bool is_allowed_;
  bool reads_file_;
  std::shared_ptr<Entry> entry_;
  Line line_;
  std::shared_ptr<Object> subject_;
  std::optional<std::string> property_;
  const void* made_ = nullptr;
  bool has_succeeded_ = false;
  bool holds_failure_ = false;
};

/// A type and a shape.
Json outline(ir::DType type, const Ints& shape);
Json named(std::string_view name, const Json& tensor);
/// For writing an engine. During a capture, it does not hash again what the trace has.
ir::Hash weight_hash();

}  // namespace ingot::capture
