// Heavy: only the files that write reports include this.
#pragma once

#include <nlohmann/json.hpp>

namespace ingot::api {

using Json = nlohmann::ordered_json;

/// Names in a model need not be UTF-8, but JSON must.
inline std::string to_report(const Json& contents) {
  Json report{{"report_version", 1}};
  report.update(contents);
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot::api
