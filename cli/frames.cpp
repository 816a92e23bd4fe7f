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

bool is_bgr(const Json& engine, const std::string& name, bool is_planar) {
  const std::string key = "input_frame " + name;
  if (!engine["metadata"].contains(key)) return is_reversed_at_once(engine, name, is_planar);
  const std::vector<std::string> words = split(engine["metadata"][key].get<std::string>(), ',');
  return contains(words, "bgr") || contains(words, "bgra");
}

}  // namespace

Frames input_frames(const Engine& engine) {
  const Json report = Json::parse(engine.describe());
  Frames frames;
  for (const Json& frame : report["frames"]) {
    if (frame["output"] == true) continue;
    frames[frame["name"]] = Frame{frame["planar"], is_bgr(report, frame["name"], frame["planar"])};
  }
  return frames;
}

}  // namespace ingot::cli
