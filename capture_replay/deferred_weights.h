// A builder's weights that its trace has named, but does not hold yet. Each is written when it is
// about to be read, so that a build that strips its weights does not pay for writing them.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "ir/tensor.h"

namespace ingot::capture {

class Recorder;
struct Entry;

/// Safe on any thread. A trace that cannot be written ends the capture.
class DeferredWeights {
 public:
  void add(const ir::Tensor& tensor, const std::shared_ptr<Recorder>& recorder,
           std::shared_ptr<Entry> call);

  /// It passes over one that is not waiting.
  void write(const ir::Tensor& tensor);
  /// On several threads. It throws only Cancelled, and then the rest go on waiting.
  void write_all(const std::function<bool(ir::DType)>& is_wanted);

 private:
  struct Weight {
    ir::Tensor tensor;
    std::weak_ptr<Recorder> recorder;
    std::shared_ptr<Entry> call;
  };
  /// Several calls may give the same bytes.
  using Key = std::pair<const std::byte*, const Entry*>;

  static Key key_of(const Weight& weight) {
    return {weight.tensor.data.bytes.data(), weight.call.get()};
  }
  void write(std::vector<Weight> weights);

  std::mutex mutex_;
  std::map<Key, Weight> waiting_;
};

}  // namespace ingot::capture
