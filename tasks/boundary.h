// What every entry point of this library does: checks its pointers, and lets no exception out.
#pragma once

#include <functional>

#include "ingot/core.hpp"
#include "support/basics.h"
#include "support/json.h"
#include "support/statuses.h"

namespace ingot::tasks {

ingot_status guard(const std::function<void()>& call) noexcept;

/// The handle is null unless `make` succeeds.
template <class T, class Make>
ingot_status create(T** handle, const Make& make) {
  return guard([&] {
    required(handle, "place for the result") = nullptr;
    *handle = new T{make()};
  });
}

/// Gives a text that ingot_free frees, or null.
ingot_status give_text(char** result, const std::function<std::string()>& make);
ingot_status report(char** result, const std::function<Json()>& make);
/// Gives a copy that ingot_array_destroy frees.
void give_array(ingot_array** result, const TensorView& view);

Engine share(const ingot_engine* engine);
void give_engine(ingot_engine** result, const Engine& engine);

/// Fails for any option with another key.
Options all_options(const ingot_option* options, const std::vector<std::string_view>& keys);
/// Those of the options that have one of these keys.
Options options_among(const ingot_option* options, const std::vector<std::string_view>& keys);

}  // namespace ingot::tasks
