// How an engine's frames order their channels.

#include "support/json.h"

#include "cli/inputs.h"
#include "support/basics.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

/// An engine of version 0.1 may have no note of the format. Its graph shows it too, where the first
/// thing done to a bgr frame is to slice its channels backwards.
bool is_reversed_at_once(const Json& engine, const std::string& name, bool is_planar) {
  const std::string reversal =
      is_planar ? "slice<[0, 2, 0, 0], [1, -1, 1, 1]>" : "slice<[0, 0, 0, 2], [1, 1, 1, -1]>";
  std::vector<Json> views;
  for (const Json& input : engine["inputs"]) {
    if (input["name"] == name) views.push_back(input["node"]);
  }
  for (const Json& node : engine["nodes"]) {
    if (node["op"] != "slice" || !contains(views, node["inputs"][0])) continue;
    if (node["text"] == reversal) return true;
    views.push_back(node["id"]);
  }
  return false;
}

std::optional<bool> is_bgr(const Json& engine, const Json& frame) {
  const std::string name = frame["name"];
  const std::string key = (frame["output"] == true ? "output_frame " : "input_frame ") + name;
  if (!engine["metadata"].contains(key)) {
    if (frame["output"] == true) return std::nullopt;
    return is_reversed_at_once(engine, name, frame["planar"]);
  }
  const std::vector<std::string> words = split(engine["metadata"][key].get<std::string>(), ',');
  return contains(words, "bgr") || contains(words, "bgra");
}

}  // namespace

EngineFrames frames_of(const Engine& engine) {
  const Json report = Json::parse(engine.describe());
  EngineFrames frames;
  for (const Json& frame : report["frames"])
    (frame["output"] == true ? frames.outputs : frames.inputs)[frame["name"]] = {
        frame["planar"], is_bgr(report, frame)};
  return frames;
}

std::optional<Frame> frame_of(const Frames& frames, const std::string& port) {
  const auto found = frames.find(port);
  return found != frames.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace ingot::cli
