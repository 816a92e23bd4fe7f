#include "tasks/boundary.h"

#include <cstring>

#include "support/options.h"

namespace ingot::tasks {

ingot_status guard(const std::function<void()>& call) noexcept {
  try {
    call();
    return INGOT_OK;
  } catch (const Exception& error) {
    return ingot_fail(error.status(), error.what());
  } catch (...) {
    const auto [status, message] = current_failure();
    return ingot_fail(status, message);
  }
}

ingot_status give_text(char** result, const std::function<std::string()>& make) {
  return guard([&] {
    required(result, "place for the result") = nullptr;
    const std::string text = make();
    *result = new char[text.size() + 1];
    std::memcpy(*result, text.c_str(), text.size() + 1);
  });
}

ingot_status report(char** result, const std::function<Json()>& make) {
  return give_text(result, [&] {
    Json contents{{"report_version", 1}};
    contents.update(make());
    return dump(contents);
  });
}

void give_array(ingot_array** result, const TensorView& view) {
  const ingot_tensor tensor = view.to_c();
  abi::check(ingot_array_convert(&tensor, view.type, result));
}

Engine share(const ingot_engine* engine) {
  return Engine({ingot_engine_retain(&required(engine, "engine")), ingot_engine_destroy});
}

void give_engine(ingot_engine** result, const Engine& engine) {
  *result = ingot_engine_retain(engine.get());
}

Options all_options(const ingot_option* options, const std::vector<std::string_view>& keys) {
  const OptionList checked(options, keys);
  return options_among(options, keys);
}

Options options_among(const ingot_option* options, const std::vector<std::string_view>& keys) {
  Options chosen;
  for (; options != nullptr && options->key != nullptr; ++options) {
    if (contains(keys, std::string_view(options->key)))
      chosen.emplace_back(options->key, required(options->value, "option's value"));
  }
  return chosen;
}

}  // namespace ingot::tasks
