#include "capture_replay/recorder.h"

#include <utility>

#include "capture_replay/call.h"
#include "capture_replay/format.h"
#include "support/error.h"
#include "support/lazy_file.h"
#include "support/log.h"

namespace ingot::capture {
namespace {

Json header_for(const Settings& settings) {
  return {{"ingot_trace", kTraceFormatVersion},
          {"library", INGOT_VERSION},
          {"process_id", os::process_id()},
          {"weights", settings.has_weights},
          {"data", settings.has_data}};
}

struct Switch {
  std::mutex mutex;
  std::shared_ptr<Recorder> recorder;
  std::function<Settings()> awaited;
  std::atomic<bool> is_allowed = false;
};

/// It is never destroyed, since an app's own destructors may call Ingot as the process exits.
Switch& the_switch() {
  static auto* const kSwitch = new Switch;
  return *kSwitch;
}

/// As a warning, which is the level that is shown unless someone asks for another.
void announce(const Settings& settings) {
  const bool is_whole = settings.is_the_apps_own || is_allowed();
  log(LogLevel::Warning, "capturing calls in '{}'{}", settings.folder,
      is_whole ? ""
               : ", without the weights and inputs that come from memory: only the app can allow "
                 "those, with ingot_allow_capture");
}

}  // namespace

constinit std::atomic<bool> detail::is_on = false;

Recorder::Recorder(Settings settings)
    : settings_(std::move(settings)),
      process_(os::process_id()),
      journal_(settings_.folder, settings_.limit, header_for(settings_)) {}

std::shared_ptr<Object> Recorder::make_object(std::string_view kind) {
  const std::scoped_lock lock(mutex_);
  return std::make_shared<Object>(Object{fmt::format("{}{}", kind, ++counts_[kind])});
}

std::shared_ptr<Object> Recorder::find(const void* handle) {
  const std::scoped_lock lock(mutex_);
  const auto found = objects_.find(handle);
  return found != objects_.end() ? found->second : nullptr;
}

void Recorder::bind(const void* handle, std::shared_ptr<Object> object) {
  const std::scoped_lock lock(mutex_);
  objects_.erase(handle);
  if (object) objects_.emplace(handle, std::move(object));
}

Line Recorder::store(const SharedBytes& weight) {
  Line line;
  line.fields = line.add_blob(weight, digests_.of(fetch(weight)));
  journal_.store().store(line.blobs);
  return line;
}

void Recorder::begin(const std::shared_ptr<Entry>& entry, const Line& line) {
  const std::scoped_lock lock(mutex_);
  entry->number = ++last_call_;
  entry->lines = append("call", *entry, line);
  running_.insert(entry);
}

void Recorder::end(const std::shared_ptr<Entry>& entry, const Line& line,
                   const std::function<void()>& file) {
  const std::scoped_lock lock(mutex_);
  entry->lines += append("result", *entry, line);
  running_.erase(entry);
  file();
}

void Recorder::add_weight(Entry& entry, const Line& blob) {
  const std::scoped_lock lock(mutex_);
  entry.lines += append("weight_of", entry, blob);
}

/// A failure may have left half a line, so nothing follows it.
Passage Recorder::append(std::string_view key, const Entry& entry, const Line& rest) {
  if (std::exchange(has_failed_, true)) return {};
  Line line{{{key, entry.number}}, rest.blobs};
  line.fields.update(rest.fields);
  Passage lines = journal_.append(line, key == "call", [&] { return set_up(); });
  has_failed_ = false;
  return lines;
}

Passage Recorder::set_up() const {
  std::map<int64_t, const Entry*> entries;
  std::set<const Object*> seen;
  std::vector<const Object*> waiting;
  const auto take = [&](const Entry& entry) {
    entries[entry.number] = &entry;
    for (const auto& needed : entry.needs) waiting.push_back(needed.get());
  };
  for (const auto& entry : running_) take(*entry);
  for (const auto& [handle, object] : objects_) waiting.push_back(object.get());
  while (!waiting.empty()) {
    const Object* object = waiting.back();
    waiting.pop_back();
    if (!seen.insert(object).second) continue;
    for (const auto& entry : object->making) take(*entry);
    for (const auto& [property, entry] : object->state) take(*entry);
  }
  Passage all;
  for (const auto& [number, entry] : entries) all += entry->lines;
  return all;
}

void start(const Settings& settings) {
  {
    Switch& self = the_switch();
    const std::scoped_lock lock(self.mutex);
    check(!is_on(), "a capture is on already: stop it first, or unset INGOT_CAPTURE");
    self.recorder = std::make_shared<Recorder>(settings);
    detail::is_on = true;
  }
  announce(settings);
}

void start_when_needed(std::function<Settings()> settings) {
  the_switch().awaited = std::move(settings);
  detail::is_on = true;
}

void stop() {
  Switch& self = the_switch();
  const std::scoped_lock lock(self.mutex);
  detail::is_on = false;
  self.recorder = nullptr;
  self.awaited = nullptr;
}

void allow() { the_switch().is_allowed = true; }
bool is_allowed() { return the_switch().is_allowed; }

std::shared_ptr<Recorder> current_recorder() noexcept {
  try {
    Switch& self = the_switch();
    std::unique_lock lock(self.mutex);
    const bool is_first = self.awaited != nullptr;
    if (is_first) self.recorder = std::make_shared<Recorder>(std::exchange(self.awaited, {})());
    if (self.recorder && self.recorder->process() != os::process_id())
      self.recorder = std::make_shared<Recorder>(self.recorder->settings());
    std::shared_ptr<Recorder> recorder = self.recorder;
    lock.unlock();
    if (is_first) announce(recorder->settings());
    return recorder;
  } catch (const std::exception& error) {
    give_up(error);
    return nullptr;
  }
}

void give_up(const std::exception& reason) noexcept {
  try {
    stop();
    log(LogLevel::Warning, "the capture ends here: {}", reason.what());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

}  // namespace ingot::capture
