#include "cli/ranks.h"

#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "cli/reports.h"
#include "ingot/runtime.hpp"
#include "support/os.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

/// A follower's last message is its status, as one byte, and then its error.
std::string last_words_after(const std::function<void()>& work) {
  try {
    work();
    return {static_cast<char>(INGOT_OK)};
  } catch (const Exception& error) {
    return static_cast<char>(error.status()) + std::string(error.what());
  }
}

class Team {
 public:
  Team(Options runtime, const Talk& talk) : runtime_(std::move(runtime)) {
    for (const auto& [key, value] : runtime_) {
      if (key == "device") devices_ = split(value, ',');
    }
    if (devices_.size() < 2)
      wrong_usage("--tensor-parallel needs a list of devices, as in --device cuda:0,cuda:1");
    if (os::kIsWindows) std::ignore = nccl_id();  // It refuses, and names the cure.
    std::erase_if(runtime_, [](const auto& x) { return x.first == "device"; });
    for (size_t rank = 1; rank < devices_.size(); ++rank) {
      followers_.push_back(os::Child::start([&](const os::Channel& leader) {
        become(rank);
        const Options own = options_of(rank, leader.receive().value_or(""));
        leader.send(last_words_after([&] { talk(own, [&] { return leader.receive(); }); }));
      }));
    }
    become(0);
  }

  ~Team() {
    if (has_ended_.exchange(true)) watchers_.clear();  // A watcher is ending the process.
    for (os::Child& follower : followers_) follower.life.reset();
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  void lead(const Turns& turns, const Talk& talk) {
    const std::string id = nccl_id();
    tell(id);
    for (size_t rank = 1; rank < devices_.size(); ++rank)
      watchers_.emplace_back([this, rank] { watch(rank); });
    talk(options_of(0, id), [&] {
      std::optional<std::string> turn = turns();
      tell(turn);
      return turn;
    });
    tell(std::nullopt);
    watchers_.clear();
  }

 private:
  /// NCCL lets ranks share a GPU only if it takes them to be on different hosts.
  void become(size_t rank) const {
    if (std::ranges::count(devices_, devices_[rank]) > 1)
      os::set_environment("NCCL_HOSTID", fmt::format("ingot-rank-{}", rank));
  }

  [[nodiscard]] Options options_of(size_t rank, const std::string& id) const {
    return runtime_ + Options{{"device", devices_[rank]},
                              {"rank", std::to_string(rank)},
                              {"ranks", std::to_string(devices_.size())},
                              {"nccl_id", id}};
  }

  void tell(const std::optional<std::string>& message) const {
    for (const os::Child& follower : followers_)
      message ? follower.channel.send(*message) : follower.channel.stop_sending();
  }

  void watch(size_t rank) {
    const std::string words = followers_[rank - 1].channel.receive().value_or(
        fmt::format("{:c}rank {}, on {}, has crashed or been killed: start again",
                    static_cast<char>(INGOT_ERROR_DEVICE), rank, devices_[rank]));
    const auto status = static_cast<ingot_status>(static_cast<unsigned char>(words[0]));
    if (status != INGOT_OK && !has_ended_.exchange(true)) std::_Exit(complain(&words[1], status));
  }

  Options runtime_;
  std::vector<std::string> devices_;
  std::vector<os::Child> followers_;
  std::atomic<bool> has_ended_ = false;
  std::vector<std::jthread> watchers_;
};

}  // namespace

void talk_on_ranks(const Options& runtime, const Turns& turns, const Talk& talk) {
  Team(runtime, talk).lead(turns, talk);
}

}  // namespace ingot::cli
