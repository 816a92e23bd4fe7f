#include "integrations/onnxruntime/provider.h"

#include "integrations/onnxruntime/context_node.h"
#include "integrations/onnxruntime/fused_node.h"
#include "integrations/onnxruntime/partition.h"

namespace ingot::ort {
namespace {

Provider& provider_of(OrtEp* self) { return *static_cast<Provider*>(self); }

}  // namespace

Provider::Provider(const OrtSessionOptions& session, const std::string& device,
                   const OrtLogger& logger)
    : OrtEp{}, settings_(session, device), runtime_(settings_.runtime), logger_(&logger) {
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guard([&] { provider_of(self).claim_nodes(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** parts, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** compiled, OrtNode** context_nodes) noexcept {
    return guard(
        [&] { provider_of(self).compile({parts, count}, fused, compiled, context_nodes); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** compiled, size_t count) noexcept {
    for (OrtNodeComputeInfo* node : std::span(compiled, count))
      delete static_cast<FusedNode*>(node);
  };
  Sync = [](OrtEp* self) noexcept { return guard([&] { provider_of(self).runtime_.wait(); }); };
  // What is copied for another provider does not follow the app's stream, as engines do.
  OnRunStart = [](OrtEp* self, const OrtRunOptions*) noexcept {
    const Provider& provider = provider_of(self);
    return provider.settings_.stream && provider.shares_nodes_ ? self->Sync(self) : nullptr;
  };
}

void Provider::claim_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  size_t claimed = 0;
  const auto claim = [&](const std::vector<const OrtNode*>& nodes, bool has_own_constants) {
    const OrtNodeFusionOptions options{ORT_API_VERSION, has_own_constants};
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &options));
    claimed += nodes.size();
  };
  engines_.clear();
  for (const auto& [nodes, engine] : partition(graph, settings_, logger_)) {
    claim(nodes, true);
    for (const OrtNode* node : nodes) engines_.emplace(Ort::ConstNode(node).GetId(), engine);
  }
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  for (const Ort::ConstNode& node : nodes) {
    if (holds_an_engine(node)) claim({node}, false);
  }
  shares_nodes_ = claimed < nodes.size();  // The model's own graph comes last.
}

Engine Provider::engine_of(Ort::ConstGraph part) {
  const Ort::ConstNode first = part.GetNodes().front();
  return holds_an_engine(first) ? read_engine(first, part, settings_.context_model)
                                : engines_.at(first.GetId());
}

void Provider::compile(std::span<const OrtGraph*> parts, const OrtNode** fused,
                       OrtNodeComputeInfo** compiled, OrtNode** context_nodes) {
  std::vector<std::unique_ptr<FusedNode>> loaded;
  std::vector<Ort::Node> written;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Ort::ConstGraph part(parts[i]);
    const Ort::ConstNode node(fused[i]);
    const Engine engine = engine_of(part);
    loaded.push_back(std::make_unique<FusedNode>(node, engine, runtime_, settings_));
    if (settings_.context_model.is_written)
      written.push_back(make_context_node(engine, node, part, settings_.context_model));
  }
  // Nothing fails from here on, so all is handed over or nothing.
  std::ranges::transform(loaded, compiled, [](auto& node) { return node.release(); });
  std::ranges::transform(written, context_nodes, [](Ort::Node& node) { return node.release(); });
  engines_.clear();
}

}  // namespace ingot::ort
