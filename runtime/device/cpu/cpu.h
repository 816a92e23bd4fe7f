// The CPU device.
#pragma once

#include "runtime/device/device.h"
#include "runtime/device/fault_log.h"

namespace ingot::runtime {

/// With zero threads, it takes one for each processor.
std::unique_ptr<Device> open_cpu(int threads);

// A queue for devices that work in the host's memory, and finish each thing before the next.

Allocation host_memory(int64_t bytes);

class HostQueue : public Queue {
 public:
  using Runner = std::function<void(const Launch&)>;

  explicit HostQueue(Runner runner) : runner_(std::move(runner)) {}

  void upload(Address to, Bytes from) override;
  void download(std::span<std::byte> to, Address from) override;
  void copy(Address to, Address from, int64_t bytes) override;
  void copy_rows(const Rows& to, const Rows& from, int64_t row_bytes, int64_t count) override;
  void zero(Address start, int64_t bytes) override;
  void launch(const Launch& launch) override;
  std::unique_ptr<Recording> record(const Launches& launches,
                                    std::unique_ptr<Recording> spare) override;
  void replay(const Recording& recording) override;
  void wait() override {}
  double milliseconds(const std::function<void()>& enqueue) override;
  FaultLog& faults() override { return faults_; }

 private:
  Runner runner_;
  FaultLog faults_{host_memory(FaultLog::kBytes)};
};

}  // namespace ingot::runtime
