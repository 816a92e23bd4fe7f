#include "runtime_cache/cache.h"

#include <chrono>
#include <mutex>
#include <utility>

#include "runtime_cache/store.h"
#include "support/log.h"
#include "support/os.h"

namespace ingot::runtime_cache {

/// A store that is opened when it is needed, and again after any failure.
class Cache::Layer {
 public:
  using Action = std::function<void(Store&)>;

  Layer(std::string path, Database::Access access) : path_(std::move(path)), access_(access) {}

  void insist(const Action& action) {
    const std::scoped_lock lock(mutex_);
    perform(action, Store::kPatienceMs);
  }

  /// Gives what went wrong. Waiting for a lock that is never freed would cost every lookup time.
  std::string attempt(const Action& action) {
    const std::scoped_lock lock(mutex_);
    try {
      perform(action, Clock::now() < hasty_until_ ? 0 : Store::kPatienceMs);
      return {};
    } catch (const Error& error) {
      hasty_until_ = Clock::now() + kHaste;
      if (std::exchange(problem_, error.what()).empty()) {
        log(LogLevel::Warning,
            "cannot use the cache '{}': {}. Starts will be slower until it is mended or another is "
            "named",
            path_, error.what());
      }
      return problem_;
    }
  }

  void note_use(const Key& key) {
    const std::scoped_lock lock(mutex_);
    if (!contains(used_, key)) used_.push_back(key);
  }

  void flush() {
    const std::scoped_lock lock(mutex_);
    try {
      if (!used_.empty()) perform([&](Store& store) { store.mark_used(used_); }, 0);
      used_.clear();
    } catch (const Error& error) {
      log(LogLevel::Debug, "cannot note the uses of the cache '{}': {}", path_, error.what());
    }
  }

  std::string problem() {
    const std::scoped_lock lock(mutex_);
    return problem_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kHaste{30};

  [[nodiscard]] bool is_in_memory() const { return path_ == ":memory:"; }

  void perform(const Action& action, int patience_ms) {
    try {
      action(open(patience_ms));
    } catch (const DatabaseError& error) {
      if (is_in_memory()) throw;
      store_.reset();
      if (error.cause() != DatabaseError::Cause::Damaged || access_ == Database::Access::Read)
        throw;
      log(LogLevel::Warning, "the cache '{}' is damaged, and starts over: {}", path_, error.what());
      Store::start_over(path_);
      action(open(patience_ms));
    }
  }

  Store& open(int patience_ms) {
    if (!store_) store_ = is_in_memory() ? Store(Bytes()) : Store(path_, access_, patience_ms);
    store_->set_patience(patience_ms);
    return *store_;
  }

  std::string path_;
  Database::Access access_;
  std::mutex mutex_;
  std::optional<Store> store_;
  std::vector<Key> used_;
  std::string problem_;
  Clock::time_point hasty_until_;
};

std::string CacheOptions::usual_path() {
  return os::environment("INGOT_CACHE").value_or(os::user_cache_folder() + "/ingot/kernels.sqlite");
}

Cache::Cache(CacheOptions options) : options_(std::move(options)) {
  if (!options_.path.empty())
    layers_.push_back(std::make_unique<Layer>(options_.path, Database::Access::Write));
  for (const std::string& path : options_.shipped)
    layers_.push_back(std::make_unique<Layer>(path, Database::Access::Read));
}

Cache::~Cache() = default;

Cache::Layer& Cache::own() {
  check(!options_.path.empty(), "the runtime has no cache: name a file, or :memory:");
  return *layers_.front();
}

std::optional<Entry> Cache::find(const Key& key, std::string* why_not, const Objection& objection) {
  std::vector<std::string> reasons;
  for (const std::unique_ptr<Layer>& layer : layers_) {
    Store::Lookup lookup;
    const std::string problem = layer->attempt([&](Store& store) { lookup = store.find(key); });
    if (lookup.entry && objection) lookup.why_not = objection(*lookup.entry);
    if (lookup.entry && lookup.why_not.empty()) {
      if (!options_.path.empty() && layer.get() == &own()) {
        layer->note_use(key);
        if (lookup.module) layer->note_use(*lookup.module);
      }
      return std::move(lookup.entry);
    }
    reasons.push_back(problem.empty() ? lookup.why_not : problem);
  }
  if (why_not != nullptr)
    *why_not = reasons.empty() ? "there is no cache" : join(reasons, "; and in the next cache, ");
  return std::nullopt;
}

std::vector<Entry> Cache::samples(const std::string& target) {
  const size_t count = options_.shipped.empty() ? layers_.size() : options_.shipped.size();
  std::vector<Entry> found;
  for (const std::unique_ptr<Layer>& layer : std::span(layers_).last(count))
    layer->attempt([&](Store& store) { found = concatenated(found, store.samples(target)); });
  return found;
}

void Cache::put(const Key& key, const Entry& entry, const Members& members) {
  if (options_.path.empty()) return;
  flush();
  own().attempt([&](Store& store) { store.put(key, entry, options_.limit, members); });
}

void Cache::flush() {
  if (!options_.path.empty()) own().flush();
}

std::string Cache::export_image() {
  std::string image;
  own().insist([&](Store& store) {
    Store copy{Bytes()};
    copy.merge(store);
    image = copy.image();
  });
  return image;
}

void Cache::import_image(Bytes image) {
  // Copied first, so that damage in the image is not taken for damage in the cache.
  Store sound{Bytes()};
  try {
    Store given(image);
    sound.merge(given);
  } catch (const Error& error) {
    fail(error.fault(), "cannot import these bytes: {}. Export the cache again", error.what());
  }
  own().insist([&](Store& store) { store.merge(sound, options_.limit); });
}

std::string Cache::problem() { return options_.path.empty() ? "" : own().problem(); }

}  // namespace ingot::runtime_cache
