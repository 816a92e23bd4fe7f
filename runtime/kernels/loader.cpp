#include "runtime/kernels/loader.h"

#include "support/error.h"
#include "support/log.h"
#include "support/os.h"
#include "support/ranges.h"

namespace ingot::runtime {

using codegen::Batch;
using codegen::Program;
using codegen::Programs;

/// One thread's right to obtain some kernels, so that no other compiles them meanwhile.
class KernelLoader::Claim {
 public:
  Claim(KernelLoader& loader, const Programs& programs)
      : loader_(loader), keys_(transformed(programs, key_of)) {
    std::unique_lock lock(loader.mutex_);
    loader.released_.wait(lock, [&] {
      return std::ranges::none_of(keys_,
                                  [&](const Digest& x) { return loader.claimed_.contains(x); });
    });
    loader.claimed_.insert(keys_.begin(), keys_.end());
  }
  ~Claim() {
    const std::scoped_lock lock(loader_.mutex_);
    for (const Digest& key : keys_) loader_.claimed_.erase(key);
    loader_.released_.notify_all();
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  KernelLoader& loader_;
  std::vector<Digest> keys_;
};

KernelLoader::KernelLoader(std::shared_ptr<const jit::Compiler> compiler, Device* device,
                           std::shared_ptr<runtime_cache::Cache> cache, int threads)
    : compiler_(std::move(compiler)),
      cache_(std::move(cache)),
      threads_(threads > 0 ? threads : os::processor_count()),
      is_on_host_(device != nullptr && !device->target().is_gpu()),
      hardware_(device != nullptr ? device->description() : ""),
      driver_(device != nullptr ? device->driver() : ""),
      target_(device != nullptr ? to_string(device->target()) : ""),
      device_(device),
      pool_(threads_) {}

void KernelLoader::detach() {
  const std::scoped_lock lock(device_mutex_, mutex_);
  functions_.clear();
  device_ = nullptr;
}

runtime_cache::Key KernelLoader::cache_key(const Program& program) const {
  return {key_of(program), compiler_->settings()};
}

std::optional<runtime_cache::Entry> KernelLoader::look_up(const runtime_cache::Key& key,
                                                          std::string* why_not) {
  return cache_->find(key, why_not, [&](const auto& x) { return compiler_->objection_to(x); });
}

std::shared_ptr<const Function> KernelLoader::find(const Program& program) {
  const std::scoped_lock lock(mutex_);
  if (program.plugin && is_on_host_) {
    const std::string& name = program.plugin->op.name;
    if (!host_plugins_.contains(name)) {
      fail(Fault::Unsupported,
           "the plugin '{}' has no CPU form: use a GPU, or register one with the runtime", name);
    }
    return std::make_shared<ForeignFunction>(
        [call = host_plugins_[name], plugin = program.plugin](
            const Launch& launch, void* /*stream*/) { call({*plugin, launch.arguments}); });
  }
  const auto* found = functions_.find(key_of(program));
  return found != nullptr ? *found : nullptr;
}

void KernelLoader::deliver(const Program& program, const Order& order, const Maker& make) {
  const std::shared_lock attached(device_mutex_);
  const std::shared_ptr<Kernels> kernels = order.lock();
  if (device_ == nullptr || !kernels) return;
  std::shared_ptr<const Function> function = make();
  const Digest key = key_of(program);
  const std::scoped_lock lock(mutex_, kernels->mutex_);
  if (kernels->functions_.emplace(key, function).second) kernels->checksum_ += key.low;
  functions_[key] = std::move(function);
}

void KernelLoader::deliver(const Program& program, const Order& order,
                           const runtime_cache::Entry& entry) {
  Program named = program;
  if (!entry.symbol.empty()) named.entry = entry.symbol;
  deliver(program, order, [&] { return device_->load(named, entry.data); });
}

bool KernelLoader::recall(const Program& program, const Order& order) {
  if (auto loaded = find(program)) {
    deliver(program, order, [&] { return loaded; });
    return true;
  }
  std::string why_not;
  if (const auto entry = look_up(cache_key(program), &why_not)) {
    try {
      deliver(program, order, *entry);
      ++cached_;
      return true;
    } catch (const Error& error) {
      if (error.fault() == Fault::Memory) throw;
      why_not = fmt::format("its entry, by {}, does not load: {}", entry->maker, error.what());
    }
  }
  if (!compiler_->is_installed()) expect_loadable_kernels(*cache_, *compiler_, target_);
  log(LogLevel::Info, "compiling {}: {}", program.title(), why_not);
  return false;
}

void KernelLoader::compile(const Batch& batch, const Order& order) {
  const Range range("compile kernel");
  const codegen::Module module(batch);
  runtime_cache::Entry entry = compiler_->compile(module.whole);
  runtime_cache::Members members;
  if (batch.size() > 1) {
    entry.kind = "module";
    for (size_t i = 0; i < batch.size(); ++i)
      members.push_back({key_of(*batch[i]), batch[i]->title(), module.entries[i]});
  }
  cache_->put(cache_key(module.whole), entry, members);
  compiled_ += std::ssize(batch);
  for (size_t i = 0; i < batch.size(); ++i) {
    entry.symbol = module.entries[i];
    deliver(*batch[i], order, entry);
  }
}

void KernelLoader::obtain(const Programs& programs, const Order& order) {
  const Claim claim(*this, programs);
  Batch missing;
  for (const Program& program : programs) {
    if (order.expired()) return;
    if (!recall(program, order)) missing.push_back(&program);
  }
  if (!missing.empty()) compile(missing, order);
}

std::vector<ThreadPool::Job> KernelLoader::jobs_for(const Programs& programs, const Order& order) {
  Batch missing;
  std::set<Digest> seen;
  for (const Program& program : programs) {
    if (!seen.insert(key_of(program)).second) continue;
    if (auto loaded = find(program)) {
      deliver(program, order, [&] { return loaded; });
    } else {
      missing.push_back(&program);
    }
  }
  const auto batches = codegen::in_batches(missing, compiler_->kernels_at_once(), threads_);
  return transformed(batches, [&](const Batch& batch) -> ThreadPool::Job {
    Programs copies = transformed(batch, [](const Program* program) { return *program; });
    return [self = shared_from_this(), copies = std::move(copies), order] {
      self->obtain(copies, order);
    };
  });
}

std::shared_ptr<const Kernels> KernelLoader::load(const Programs& programs) {
  auto kernels = std::make_shared<Kernels>();
  std::vector<ThreadPool::Job> jobs = jobs_for(programs, kernels);
  if (jobs.empty()) return kernels;
  Stage stage("compile", std::ssize(jobs));
  pool_.run(std::move(jobs), stage);
  cache_->flush();
  return kernels;
}

void KernelLoader::with_kernels(const Order& order, const std::function<void(Kernels&)>& action) {
  const std::shared_lock attached(device_mutex_);
  if (const std::shared_ptr<Kernels> kernels = order.lock()) action(*kernels);
}

void KernelLoader::post(const Order& order, ThreadPool::Job job) {
  with_kernels(order, [](Kernels& kernels) { ++kernels.missing_; });
  const std::scoped_lock lock(mutex_);
  if (turns_ == posted_.size()) {
    pool_.post([self = shared_from_this()] { self->do_latest_job(); });
    ++turns_;
  }
  posted_.push_back({order, std::move(job)});
}

void KernelLoader::do_latest_job() {
  std::unique_lock lock(mutex_);
  --turns_;
  if (posted_.empty()) return;
  const Posted latest = std::move(posted_.back());
  posted_.pop_back();
  lock.unlock();
  try {
    if (!latest.order.expired()) latest.job();
  } catch (const std::exception& error) {
    with_kernels(latest.order, [&](Kernels& kernels) {
      if (kernels.has_failed_.exchange(true)) return;
      log(dynamic_cast<const Error*>(&error) != nullptr ? LogLevel::Info : LogLevel::Warning,
          "a shape keeps its generic kernels: {}", error.what());
    });
  }
  bool is_last = false;
  with_kernels(latest.order, [&](Kernels& kernels) { is_last = --kernels.missing_ == 0; });
  if (is_last) cache_->flush();
}

std::shared_ptr<const Kernels> KernelLoader::load_later(
    std::function<Programs(KernelLoader&)> write) {
  // Shapes may come faster than they are compiled.
  if (const std::scoped_lock lock(mutex_); !posted_.empty())
    std::erase_if(posted_, [](const Posted& x) { return x.order.expired(); });
  auto kernels = std::make_shared<Kernels>();
  post(kernels, [this, order = Order(kernels), write = std::move(write)] {
    for (ThreadPool::Job& job : jobs_for(write(*this), order)) post(order, std::move(job));
  });
  return kernels;
}

bool KernelLoader::has_all(const Programs& programs) {
  std::set<runtime_cache::Key> keys;
  for (const Program& program : programs) {
    const bool is_the_apps = program.plugin && is_on_host_;
    if (!is_the_apps && !find(program)) keys.insert(cache_key(program));
  }
  // Another process may have the cache locked, and the caller must still be able to cancel.
  const auto answer = std::make_shared<bool>();
  Stage stage("look up");
  pool_.run({[self = shared_from_this(), keys, answer] {
              *answer = std::ranges::all_of(keys, [&](const runtime_cache::Key& key) {
                return self->look_up(key).has_value();
              });
            }},
            stage);
  return *answer;
}

std::optional<std::string> KernelLoader::find_tactic(const Digest& work) {
  if (const std::scoped_lock lock(mutex_); tactics_.contains(work)) return tactics_[work];
  if (tactics_era_ > 0) return std::nullopt;
  const auto entry = cache_->find({work, Hasher().add(hardware_).add(target_).digest()});
  if (!entry) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return tactics_.try_emplace(work, entry->data).first->second;
}

void KernelLoader::put_tactic(const Digest& work, const std::string& tactic) {
  cache_->put({work, Hasher().add(hardware_).add(target_).digest()},
              {"tactic", tactic, target_, hardware_, tactic});
  const std::scoped_lock lock(mutex_);
  tactics_[work] = tactic;
}

runtime_cache::Key KernelLoader::verdict_key(const std::string& check) const {
  return {Hasher().add(check).add(hardware_).add(driver_).digest(), compiler_->settings()};
}

std::optional<std::string> KernelLoader::find_verdict(const std::string& check) {
  const auto entry = cache_->find(verdict_key(check));
  return entry ? std::optional(entry->data) : std::nullopt;
}

void KernelLoader::put_verdict(const std::string& check, const std::string& verdict) {
  cache_->put(verdict_key(check), {"verdict", check, target_, hardware_, verdict});
}

Tactics KernelLoader::tactics() {
  const std::scoped_lock lock(mutex_);
  return tactics_;
}

void KernelLoader::set_tactics(Tactics tactics) {
  const std::scoped_lock lock(mutex_);
  tactics_ = std::move(tactics);
  ++tactics_era_;
}

void KernelLoader::add_host_plugins(const HostPlugins& plugins) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, call] : plugins) host_plugins_[name] = call;
}

HostPlugins KernelLoader::host_plugins() {
  const std::scoped_lock lock(mutex_);
  return host_plugins_;
}

void expect_loadable_kernels(runtime_cache::Cache& cache, const jit::Compiler& compiler,
                             const std::string& target) {
  std::string objection;
  for (const runtime_cache::Entry& sample : cache.samples(target)) {
    objection = compiler.objection_to(sample);
    if (objection.empty()) return;
  }
  if (objection.empty()) return;
  fail(Fault::OldDriver,
       "the cache does not suit this PC: {}. Update the driver, or have the app bring NVRTC 12.9 "
       "or a cache that was warmed with it",
       objection);
}

}  // namespace ingot::runtime
