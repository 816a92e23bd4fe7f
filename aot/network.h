// A builder as its clients see it: it takes requests, and gives numbers. What lies in a graph is
// kept until a layer takes that graph, since only that layer knows the types of its inputs.
#pragma once

#include "aot/builder.h"
#include "aot/findings.h"
#include "aot/request.h"

namespace ingot::aot {

class Network {
 public:
  /// Given `findings`, it lists the layers that it cannot add there, and goes on.
  explicit Network(Findings* findings = nullptr, ReadListener listener = {})
      : builder_(std::move(listener)), findings_(findings) {}
  virtual ~Network() = default;

  /// Gives `ids_for(request)`.
  virtual Ints submit(Request request);
  [[nodiscard]] Ints ids_for(const Request& request) const;
  /// Stands for a value that a blocker lies before.
  Id blocked();

  /// Hears of each layer that has been added, with its outputs, which it may not keep.
  using LayerListener = std::function<void(const Layer&, const ir::Values&)>;
  void listen(LayerListener listener) { layer_listener_ = std::move(listener); }

  [[nodiscard]] Findings* findings() const { return findings_; }
  [[nodiscard]] const Builder& builder() const { return builder_; }
  [[nodiscard]] ir::Engine build(const BuildOptions& options = {}) const;

 private:
  struct Step {
    Request request;
    Ints ids;
  };

  struct Body {
    Ints inputs;
    std::vector<Step> steps{};
    Ints outputs{};
    int64_t depth = 1;
  };

  struct Slot {
    Id scope = 0;  ///< Zero at the top.
    bool is_made = false;
    /// Nothing behind a blocker. In a graph, it is from the last time that the graph was added.
    std::optional<ir::Value> value{};
  };

  struct OpenGraph {
    Id scope;
    Body body;
  };

  void check_in_sight(Id id, bool is_graph) const;
  void check_request(const Request& request) const;
  void begin_graph(const Ints& inputs);
  void end_graph(const Ints& outputs, Id id);
  void keep(Step step);

  void perform(const Step& step);
  std::optional<ir::Values> add_layer(const request::Layer& request);
  std::optional<ir::Values> add_body(const Body& body, const std::optional<ir::Values>& inputs);
  [[nodiscard]] std::optional<ir::Values> values_of(const Ints& ids) const;
  void assign(const Ints& ids, const std::optional<ir::Values>& values);

  Builder builder_;
  Findings* findings_;
  LayerListener layer_listener_;
  std::vector<Slot> slots_{{0, true, ir::Value()}};
  std::map<Id, Body> graphs_;
  std::vector<OpenGraph> open_;
  Id last_scope_ = 0;
};

}  // namespace ingot::aot
