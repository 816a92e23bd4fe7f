#include "capture_replay/call.h"

#include <cmath>
#include <utility>

#include "capture_replay/deferred_weights.h"
#include "capture_replay/format.h"
#include "capture_replay/recorder.h"
#include "support/lazy_file.h"
#include "support/progress.h"

namespace ingot::capture {
namespace {

thread_local Call* innermost = nullptr;

int64_t thread_number() {
  static std::atomic<int64_t> count = 0;
  thread_local const int64_t kNumber = ++count;
  return kNumber;
}

/// Whether JSON's numbers hold it exactly.
bool is_legible(const ir::Tensor& tensor) {
  if (ir::element_count(tensor.shape) > kFewElements || is_code(tensor.type) ||
      tensor.type == ir::DType::UInt64)
    return false;
  const std::vector<ir::Scalar> values = tensor.values();
  return std::ranges::all_of(values,
                             [](const auto& x) { return std::isfinite(ir::as_double(x)); }) &&
         std::ranges::equal(ir::Tensor::of(tensor.type, tensor.shape, values).data.bytes,
                            tensor.data.bytes);
}

ir::Hash remembering(const std::shared_ptr<Recorder>& recorder) {
  return [recorder](const SharedBytes& weight) { return recorder->digests().of(weight); };
}

}  // namespace

Json outline(ir::DType type, const Ints& shape) {
  return {{"type", to_string(type)}, {"shape", shape}};
}

Json named(std::string_view name, const Json& tensor) {
  return {{"name", name}, {"tensor", tensor}};
}

ir::Hash weight_hash() {
  const std::shared_ptr<Recorder> recorder = is_on() ? current_recorder() : nullptr;
  return recorder ? remembering(recorder) : ir::plain_hash;
}

Call::Call(std::shared_ptr<Recorder> recorder, std::string_view function)
    : recorder_(std::move(recorder)),
      function_(function),
      outer_(std::exchange(innermost, this)),
      is_allowed_(recorder_->settings().is_the_apps_own || is_allowed()),
      reads_file_(outer_ != nullptr && outer_->reads_file_) {}

Call::~Call() { innermost = outer_; }

void Call::begin(const Describe& arguments) noexcept {
  constexpr std::string_view kPrefix = "ingot_";
  const Unobserved unobserved;
  try {
    entry_ = std::make_shared<Entry>();
    add("thread", thread_number());
    if (outer_ != nullptr && outer_->entry_) add("within", outer_->entry_->number);
    add("function", function_.substr(kPrefix.size()));
    try {
      tell(arguments);
    } catch (const Error&) {
      add("malformed", true);
    }
    recorder_->begin(entry_, std::exchange(line_, {}));
  } catch (const std::exception& error) {
    entry_ = nullptr;
    give_up(error);
  }
}

void Call::end(ingot_status status, std::string_view error, const Describe& results) noexcept {
  has_succeeded_ = status == INGOT_OK;
  const Unobserved unobserved;
  if (outer_ != nullptr && !has_succeeded_) outer_->holds_failure_ = true;
  if (!entry_) return;
  try {
    add("status", kStatusNames.at(status));
    if (!has_succeeded_) add("error", error);
    try {
      tell(results);
    } catch (const Error& reason) {
      add("incomplete", reason.what());
    }
    recorder_->end(entry_, line_, [&] { file(); });
  } catch (const std::exception& failure) {
    give_up(failure);
  }
}

void Call::file() {
  if (!subject_) return;
  if (!property_) subject_->making.push_back(entry_);
  if (!has_succeeded_) return;
  if (property_) subject_->state[*property_] = entry_;
  if (made_ != nullptr) recorder_->bind(made_, subject_);
}

Call& Call::tell(const Describe& describe) {
  if (describe) describe(*this);
  return *this;
}

Call& Call::add(std::string_view key, Json value) {
  line_.fields[std::string(key)] = std::move(value);
  return *this;
}

Call& Call::add(const ingot_option* options) {
  std::vector<Json> pairs;
  for (; options != nullptr && options->key != nullptr; ++options) {
    check(options->value != nullptr, "an option has no value");
    pairs.push_back(Json::array({options->key, options->value}));
  }
  return pairs.empty() ? *this : add("options", pairs);
}

Call& Call::reads(const char* path) {
  reads_file_ = path != nullptr && os::is_in_a_folder(path);
  return add("path", path);
}

std::shared_ptr<Object> Call::name(Handle handle) {
  check(handle.address != nullptr, "a handle is null");
  std::shared_ptr<Object> object = recorder_->find(handle.address);
  add(handle.kind, object ? object->name : kEarlier);
  return object;
}

Call& Call::uses(Handle handle) {
  if (std::shared_ptr<Object> object = name(handle)) entry_->needs.push_back(std::move(object));
  return *this;
}

Call& Call::extends(Handle handle) {
  subject_ = name(handle);
  return *this;
}

Call& Call::sets(Handle handle, std::string_view property) {
  property_ = fmt::format("{} {}", function_, property);
  return extends(handle);
}

Call& Call::destroys(Handle handle) {
  uses(handle);
  recorder_->bind(handle.address, nullptr);
  return *this;
}

Call& Call::makes(Handle like) {
  subject_ = recorder_->make_object(like.kind);
  return add("makes", subject_->name);
}

Call& Call::made(Handle handle) {
  made_ = handle.address;
  return *this;
}

Json Call::blob(const SharedBytes& bytes) {
  return line_.add_blob(bytes, digest_of(fetch(bytes).bytes));
}

Json Call::whole(const ir::Tensor& tensor, const ir::Hash& hash) {
  fetch(tensor.data);
  Json json = outline(tensor.type, tensor.shape);
  if (tensor.has_data() && is_legible(tensor)) {
    json["values"] = transformed(tensor.values(), [](const ir::Scalar& value) {
      return std::visit([](auto number) { return Json(number); }, value);
    });
  } else {
    json.update(line_.add_blob(tensor.data, hash(tensor.data)));
  }
  return json;
}

Json Call::weight(const ir::Tensor& tensor) {
  return leaves_out(tensor) ? outline(tensor.type, tensor.shape)
                            : whole(tensor, remembering(recorder_));
}

Json Call::weight(const ir::Tensor& tensor, DeferredWeights& deferred) {
  if (leaves_out(tensor) || !tensor.has_data() || ir::element_count(tensor.shape) <= kFewElements)
    return weight(tensor);
  // The calls of a builder that is older than the capture cannot be repeated.
  if (subject_) deferred.add(tensor, recorder_, entry_);
  Json json = outline(tensor.type, tensor.shape);
  json["deferred"] = true;
  return json;
}

bool Call::leaves_out(const ir::Tensor& weight) const {
  return is_secret(secrecy(), weight.type, weight.shape);
}

Json Call::data(const ir::Tensor& tensor) {
  return has_data() ? whole(tensor, ir::plain_hash) : outline(tensor.type, tensor.shape);
}

Secrecy Call::secrecy() const {
  if (!is_allowed_ && !reads_file_) return Secrecy::Constants;
  return recorder_->settings().has_weights ? Secrecy::None : Secrecy::Weights;
}

bool Call::has_data() const { return is_allowed_ && recorder_->settings().has_data; }

}  // namespace ingot::capture
