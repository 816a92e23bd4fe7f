#include "cli/outline.h"

#include "support/json.h"

#include "ingot/builder.hpp"

namespace ingot::cli {

Outline outline_of(const std::string& path) try {
  const auto report = nlohmann::json::parse(check_file(path, {{"outline", "true"}}));
  const auto names = [&](const char* key) { return report.value(key, std::vector<std::string>()); };
  Outline outline{{path}, names("inputs"), {}, names("constants"), names("operators")};
  for (const std::string& location : names("external_data"))
    outline.files.push_back(os::parent_folder(path) + "/" + location);
  for (const auto& input : report.value("defaults", nlohmann::json::array()))
    outline.defaults.push_back({input["name"], input["type"], input["shape"]});
  return outline;
} catch (const Exception&) {
  return {{path}};
}

}  // namespace ingot::cli
