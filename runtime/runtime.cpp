#include "runtime/runtime.h"

#include <unordered_set>

#include "support/error.h"
#include "support/log.h"
#include "support/os.h"
#include "support/thread_pool.h"

namespace ingot::runtime {

using codegen::Program;

Runtime::Runtime(std::unique_ptr<Device> device, std::string cache_path, int compile_threads)
    : device_(std::move(device)),
      cache_(std::move(cache_path)),
      compile_threads_(compile_threads > 0 ? compile_threads : os::processor_count()) {}

Digest Runtime::key_of(const Program& program) const {
  return Hasher().add(device_->compiler().settings()).add(program.source).digest();
}

const Function* Runtime::find(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = functions_.find(key);
  return found == functions_.end() ? nullptr : found->second.get();
}

std::unique_ptr<Function> Runtime::obtain(const Program& program, const Digest& key) {
  if (const std::optional<runtime_cache::Entry> entry = cache_.find_kernel(key)) {
    try {
      std::unique_ptr<Function> function = device_->load(program, entry->binary);
      ++cached_;
      return function;
    } catch (const Error& error) {
      log(LogLevel::Info, "a cached kernel from {} is compiled again: {}", entry->compiler,
          error.what());
    }
  }
  const runtime_cache::Entry entry = device_->compiler().compile(program);
  cache_.put_kernel(key, entry);
  ++compiled_;
  return device_->load(program, entry.binary);
}

void Runtime::load(const std::vector<const Program*>& programs) {
  std::vector<std::pair<const Program*, Digest>> missing;
  std::unordered_set<Digest> seen;
  for (const Program* program : programs) {
    const Digest key = key_of(*program);
    if (seen.insert(key).second && find(key) == nullptr) missing.emplace_back(program, key);
  }
  // Kernels with much shared memory take longest to compile, so they start first.
  std::ranges::stable_sort(missing, std::greater(),
                           [](const auto& x) { return x.first->shared_bytes; });
  ThreadPool pool(std::min(compile_threads_, static_cast<int>(missing.size())));
  pool.for_each(std::ssize(missing), [&](int64_t i) {
    const auto& [program, key] = missing[i];
    std::unique_ptr<Function> function = obtain(*program, key);
    const std::scoped_lock lock(mutex_);
    functions_.try_emplace(key, std::move(function));
  });
}

const Function& Runtime::function(const Program& program) {
  const Digest key = key_of(program);
  if (const Function* loaded = find(key)) return *loaded;
  load({&program});
  return *find(key);
}

std::optional<std::string> Runtime::find_tactic(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = tactics_.find(key);
  return found == tactics_.end() ? cache_.find_tactic(key) : found->second;
}

void Runtime::put_tactic(const Digest& key, const std::string& tactic) {
  const std::scoped_lock lock(mutex_);
  cache_.put_tactic(key, tactics_[key] = tactic);
}

std::string Runtime::identity() const {
  return text("{} as {}", device_->description(), device_->target());
}

}  // namespace ingot::runtime
