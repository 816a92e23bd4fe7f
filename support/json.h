// The JSON that Ingot writes, whose keys keep their order. Files are read as nlohmann::json, whose
// time does not grow with the square of an object's keys.
#pragma once

#include <nlohmann/json.hpp>

namespace ingot {

using Json = nlohmann::ordered_json;

/// Names in a model need not be UTF-8, but JSON must.
inline std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot
