#include "runtime/ranks/communicator.h"

#include <utility>

#include "support/log.h"
#include "support/progress.h"

namespace ingot::runtime {
namespace {

using ir::flow::Collective;
using enum Nccl::Result;

Nccl::Type nccl_type(ir::DType type) {
  using enum ir::DType;
  constexpr std::array kInOrder{Int8,   UInt8,   Int32,   UInt32,  Int64,
                                UInt64, Float16, Float32, Float64, BFloat16};
  return static_cast<Nccl::Type>(std::ranges::find(kInOrder, type) - kInOrder.begin());
}

}  // namespace

Communicator::Communicator(const Device& device, RankOptions options)
    : device_(device), options_(std::move(options)) {
  if (!device.target().is_gpu() && !nccl_.takes_host_memory())
    fail(Fault::Unsupported, "NCCL needs a GPU for each rank: name one as the device");
  watchdog_ = std::thread([this] { keep_watch(); });
}

std::unique_ptr<Communicator> Communicator::join(const Device& device, const RankOptions& options) {
  std::unique_ptr<Communicator> self(new Communicator(device, options));
  const Nccl::Id id = Nccl::parse_id(options.id);
  const Stage stage("join ranks");
  self->is_own_ = true;
  self->call([&] {
    Nccl::Config config;
    return self->nccl_.ncclCommInitRankConfig(&self->handle_, options.ranks, id, options.rank,
                                              &config);
  });
  return self;
}

std::unique_ptr<Communicator> Communicator::borrow(const Device& device, void* handle,
                                                   std::chrono::duration<double> timeout) {
  check(handle != nullptr, "the communicator is null");
  std::unique_ptr<Communicator> self(new Communicator(device, {.timeout = timeout}));
  self->handle_ = static_cast<Nccl::Handle>(handle);
  self->call([&] { return self->nccl_.ncclCommCount(self->handle_, &self->options_.ranks); });
  self->call([&] { return self->nccl_.ncclCommUserRank(self->handle_, &self->options_.rank); });
  return self;
}

/// What it has sent may still be on its way, so it is finalized first.
Communicator::~Communicator() {
  const Unobserved unobserved;
  try {
    if (is_own_ && !has_failed_) {
      call([&] { return nccl_.ncclCommFinalize(handle_); });
      device_.while_current([&] { nccl_.ncclCommDestroy(std::exchange(handle_, nullptr)); });
    }
  } catch (const std::exception& error) {
    log(LogLevel::Info, "{}", error.what());
  }
  if (const std::scoped_lock lock(mutex_); !std::exchange(is_ending_, true)) has_news_.notify_all();
  watchdog_.join();
}

void Communicator::call(const std::function<Nccl::Result()>& request) {
  const std::scoped_lock turn(calling_);
  expect_sound();
  const auto note = [&](std::optional<Clock::time_point> since) {
    const std::scoped_lock lock(mutex_);
    calling_since_ = since;
  };
  note(Clock::now());
  try {
    device_.while_current([&] {
      Nccl::Result result = request();
      for (const auto start = Clock::now(); result == InProgress && !has_failed_;) {
        Stage::poll();
        // Most requests take microseconds, and one that makes connections takes seconds.
        std::this_thread::sleep_for(
            std::min<Clock::duration>((Clock::now() - start) / 16, Stage::kPollInterval));
        nccl_.ncclCommGetAsyncError(handle_, &result);
      }
      if (!has_failed_) give_up_after(result);
    });
  } catch (const std::exception& error) {
    give_up({Fault::Device, fmt::format("this rank has left the others: {}", error.what())});
    throw;
  }
  note(std::nullopt);
  expect_sound();
}

ForeignFunction Communicator::function_for(const Collective& op, ir::DType type) {
  return ForeignFunction([=, this](const Launch& launch, void* stream) {
    call([&] { return start(op, type, launch, stream); });
  });
}

/// What is only moved goes as bytes, which suits any type.
Nccl::Result Communicator::start(const Collective& op, ir::DType type, const Launch& launch,
                                 void* stream) {
  using enum Collective::Kind;
  constexpr auto kByte = Nccl::Type::UInt8;
  const void* from = pointer_to(launch.arguments[0]);
  void* to = pointer_to(launch.arguments[1]);
  const size_t count = launch.arguments[2];
  const size_t bytes = count * size_of(type);
  const int how = static_cast<int>(op.reduction);  // They are numbered as NCCL's.
  const int root = static_cast<int>(op.root);
  switch (op.kind) {
    case AllReduce:
      return nccl_.ncclAllReduce(from, to, count, nccl_type(type), how, handle_, stream);
    case Reduce:
      return nccl_.ncclReduce(from, to, count, nccl_type(type), how, root, handle_, stream);
    case ReduceScatter:
      return nccl_.ncclReduceScatter(from, to, count / op.ranks, nccl_type(type), how, handle_,
                                     stream);
    case AllGather: return nccl_.ncclAllGather(from, to, bytes, kByte, handle_, stream);
    case Broadcast: return nccl_.ncclBroadcast(from, to, bytes, kByte, root, handle_, stream);
    default: return send_and_receive(op, launch.arguments[0], launch.arguments[1], bytes, stream);
  }
}

/// A gather, a scatter or an all-to-all. A group tells of its first failure as it ends.
Nccl::Result Communicator::send_and_receive(const Collective& op, Address from, Address to,
                                            size_t bytes, void* stream) {
  const size_t part = op.joins() ? bytes : bytes / op.ranks;
  const auto passes = [&](int sender, int receiver) {
    return !op.has_root() || op.root == (op.joins() ? receiver : sender);
  };
  nccl_.ncclGroupStart();
  for (int peer = 0; peer < op.ranks; ++peer) {
    if (passes(options_.rank, peer))
      nccl_.ncclSend(pointer_to(from + (op.joins() ? 0 : peer * part)), part, Nccl::Type::UInt8,
                     peer, handle_, stream);
    if (passes(peer, options_.rank))
      nccl_.ncclRecv(pointer_to(to + (op.divides() ? 0 : peer * part)), part, Nccl::Type::UInt8,
                     peer, handle_, stream);
  }
  return nccl_.ncclGroupEnd();
}

void Communicator::watch(std::shared_ptr<const Event> end) {
  const std::scoped_lock lock(mutex_);
  if (awaited_.empty()) awaited_since_ = Clock::now();
  awaited_.push_back(std::move(end));
}

void Communicator::give_up(const Error& reason) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = reason;
  has_failed_ = true;
  has_news_.notify_all();
}

void Communicator::give_up_after(Nccl::Result result) {
  if (result == Success || result == InProgress) return;
  give_up(
      {Fault::Device,
       fmt::format("rank {} has lost the other ranks, or cannot reach them: {}. Start all of them "
                   "again; NCCL_DEBUG=WARN tells more",
                   options_.rank, nccl_.explain(result, handle_))});
}

void Communicator::expect_sound() {
  if (!has_failed_) return;
  const std::scoped_lock lock(mutex_);
  throw Error(failure_->fault(), failure_->what());
}

bool Communicator::is_overdue() {
  const std::scoped_lock lock(mutex_);
  const auto now = Clock::now();
  for (; !awaited_.empty() && awaited_.front()->is_reached(); awaited_.pop_front())
    awaited_since_ = now;
  return (!awaited_.empty() && now - awaited_since_ > options_.timeout) ||
         (calling_since_ && now - *calling_since_ > options_.timeout);
}

/// Only while work is under way: the others may end before this rank does.
void Communicator::ask_for_errors() {
  if (const std::scoped_lock lock(mutex_); awaited_.empty()) return;
  const std::unique_lock turn(calling_, std::try_to_lock);
  if (!turn || handle_ == nullptr) return;
  Nccl::Result result = Success;
  nccl_.ncclCommGetAsyncError(handle_, &result);
  give_up_after(result);
}

void Communicator::keep_watch() try {
  constexpr std::chrono::milliseconds kInterval{20};
  while (!has_failed_) {
    if (std::unique_lock lock(mutex_); has_news_.wait_for(lock, kInterval, [&] {
          return is_ending_ || has_failed_;
        }) && !has_failed_)
      return;
    if (!is_overdue()) {
      ask_for_errors();
      continue;
    }
    give_up({Fault::Device,
             fmt::format(
                 "rank {} has waited {} s for the other ranks: one has ended, hangs, or was given "
                 "other shapes. Start all of them again, with a longer rank_timeout if one is only "
                 "slow",
                 options_.rank, options_.timeout.count())});
  }
  // A call to an app's communicator may block until this very abort.
  if (calling_.try_lock_for(std::chrono::seconds(1))) calling_.unlock();
  if (handle_ != nullptr) device_.while_current([&] { nccl_.ncclCommAbort(handle_); });
} catch (const std::exception& error) {
  log(LogLevel::Warning, "{}", error.what());
}

}  // namespace ingot::runtime
