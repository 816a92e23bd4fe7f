// A queue for devices that work in the host's memory, and finish each thing before the next.
#pragma once

#include "runtime/device.h"

namespace ingot::runtime {

class HostQueue : public Queue {
 public:
  using Runner = std::function<void(const Launch&)>;

  explicit HostQueue(Runner runner) : runner_(std::move(runner)) {}

  void upload(Address to, Bytes from) override;
  void download(std::span<std::byte> to, Address from) override;
  void copy(Address to, Address from, int64_t bytes) override;
  void zero(Address start, int64_t bytes) override;
  void launch(const Launch& launch) override { runner_(launch); }
  std::unique_ptr<Recording> record(const Launches& launches,
                                    std::unique_ptr<Recording> spare) override;
  void replay(const Recording& recording) override;
  void wait() override {}
  double milliseconds(const std::function<void()>& enqueue) override;
  uint32_t& fault() override { return fault_; }

 private:
  Runner runner_;
  uint32_t fault_ = 0;
};

Allocation allocate_on_host(int64_t bytes);

}  // namespace ingot::runtime
