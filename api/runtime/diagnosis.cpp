// What this machine has and lacks: for any engine, and for one.
#include "api/boundary.h"
#include "api/runtime/options.h"
#include "jit/compile/cpu_compiler.h"
#include "jit/compile/nvrtc.h"
#include "runtime/device/cuda/cuda.h"
#include "runtime/exec/card_check.h"
#include "runtime/tools/survey.h"
#include "runtime/tools/validity.h"
#include "runtime_cache/store.h"
#include "support/lazy_file.h"
#include "support/log.h"
#include "support/statuses.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

Json check_part(const std::string& name, const std::function<std::string()>& examine) {
  try {
    return {{"name", name}, {"ok", true}, {"detail", examine()}};
  } catch (const Error& error) {
    const ingot_status status = status_of(error.fault());
    return {{"name", name},
            {"ok", false},
            {"detail", error.what()},
            {"status", status},
            {"user_message", ingot_user_message(status)}};
  }
}

/// Nothing for a card whose instructions have all run on another of its kind.
void add_instructions(runtime::Runtime& gpu, Json& checks) {
  if (gpu.target().untried() == 0) return;
  checks.push_back(check_part("kernels", [&] {
    std::vector<std::string> passed;
    std::vector<std::string> failed;
    for (const auto& [name, feature, fault] : run_checks(gpu, gpu.target().untried())) {
      if (fault.empty())
        passed.push_back(name);
      else
        failed.push_back(fmt::format("{} is not used, as {}", name, fault));
    }
    if (!failed.empty())
      fail(Fault::Device,
           "{}. Results stay right, but are slower: update the driver, and report this",
           join(failed, "; "));
    return fmt::format("checked on this card: {}", join(passed));
  }));
}

Json describe_survey(const std::shared_ptr<runtime::Runtime>& gpu) {
  const codegen::Target target = gpu->target();
  Json facts{{"hardware", gpu->device().description()},
             {"target", to_string(target)},
             {"clock_hz", target.clock_hz},
             {"cache_bytes", target.cache_bytes},
             {"peak_bytes", target.bytes_per_clock * target.clock_hz},
             {"fp16_sums", target.sums_in_fp16()}};
  for (const runtime::SurveyEntry& x : survey(gpu)) {
    facts["cases"].push_back({{"name", x.name},
                              {"ok", x.is_right},
                              {"error", x.error},
                              {"us", x.microseconds},
                              {"estimated_us", x.estimated_microseconds},
                              {"flops", x.flops},
                              {"kernel", x.kernel},
                              {"tactic", x.tactic}});
  }
  return facts;
}

std::string diagnose(const runtime::DeviceOptions& options, const runtime::RuntimeOptions& others,
                     bool benchmarks) {
  const std::string& cache_path = others.cache.path;
  runtime::CudaInstallation cuda{INT32_MAX, 0};
  Json checks = Json::array();
  checks.push_back(check_part("driver", [&] {
    cuda = runtime::find_cuda();
    return fmt::format("CUDA {}.{}", cuda.version / 1000, cuda.version % 1000 / 10);
  }));
  for (int i = 0; i < cuda.gpus; ++i) {
    checks.push_back(check_part(fmt::format("cuda:{}", i), [&] {
      const auto gpu = runtime::open_cuda(i, {});
      return fmt::format("{}, {}", gpu->description(), gpu->target());
    }));
  }
  const auto find_nvrtc = [&] {
    const jit::Nvrtc nvrtc(codegen::Target::gpu(86), {false, cuda.version});
    nvrtc.try_out();
    return nvrtc.installation();
  };
  std::string nvrtc_folder;
  checks.push_back(check_part("nvrtc", [&] {
    const auto [version, folder] = find_nvrtc();
    nvrtc_folder = folder;
    return fmt::format("{}, in {}", version, folder);
  }));
  if (!nvrtc_folder.empty()) checks.back()["folder"] = nvrtc_folder;
  checks.push_back(check_part("cpu", [] { return jit::CpuCompiler().version(); }));
  checks.push_back(check_part("cache", [&]() -> std::string {
    if (cache_path.empty() || cache_path == ":memory:") return "none";
    try {
      runtime_cache::Store store(cache_path, runtime_cache::Database::Access::Write);
      return fmt::format("{}, with {} kernels in {} kB", cache_path, store.count("kernel"),
                         store.bytes() / 1000);
    } catch (const Error& error) {
      fail(Fault::System, "'{}': {}. Name another in INGOT_CACHE", cache_path, error.what());
    }
  }));
  runtime::Devices devices;
  const Json verdict = check_part("device", [&] {
    devices = open_devices(options);
    if (devices[0]->target().is_gpu()) find_nvrtc();
    return join(transformed(devices, [](const auto& device) { return device->name(); }), ",");
  });
  Json report{{"version", INGOT_VERSION}, {"ok", verdict["ok"]}};
  if (verdict["ok"] == true && devices[0]->target().is_gpu()) {
    const auto gpu = std::make_shared<runtime::Runtime>(std::move(devices), others);
    for (size_t i = 0; i < gpu->device_count(); ++i) add_instructions(gpu->on(i), checks);
    if (benchmarks) {
      check(gpu->device_count() == 1, "the benchmark is of one GPU: name one device");
      report["benchmark"] = describe_survey(gpu);
      report["ok"] = std::ranges::all_of(report["benchmark"]["cases"],
                                         [](const Json& x) { return x["ok"] == true; });
    }
  } else if (benchmarks) {
    report["ok"] = false;
    checks.push_back(check_part("kernels", []() -> std::string {
      fail(Fault::NoGpu, "the benchmark needs a GPU and NVRTC: see the other checks");
    }));
  }
  checks.push_back(verdict);
  report["checks"] = checks;
  return to_report(report);
}

/// Most PCs lack one kind or the other, which is for `diagnose` to explain.
std::string list_devices() {
  Json devices = Json::array();
  const auto look = [](const auto& add) {
    try {
      add();
    } catch (const Error& error) {
      log(LogLevel::Info, "{}", error.what());
    }
  };
  look([&] {
    for (const int64_t i : count_up(0, runtime::find_cuda().gpus)) {
      const runtime::GpuFacts gpu = runtime::find_gpu(i);
      if (!codegen::Target::supports(gpu.architecture)) continue;
      devices.push_back({{"device", fmt::format("cuda:{}", i)},
                         {"hardware", gpu.name},
                         {"target", to_string(codegen::Target::gpu(gpu.architecture))},
                         {"bytes", gpu.bytes}});
    }
  });
  look([&] {
    const auto cpu = runtime::open_device({"cpu"});
    devices.push_back({{"device", "cpu"}, {"hardware", cpu->description()}, {"target", "cpu"}});
  });
  return to_report({{"devices", devices}});
}

std::string validate(const SharedBytes& file, const std::string& name,
                     const ingot_option* options) {
  const OptionList list(options, runtime_keys({"allow_code", "full", "shape", "weight_budget"}));
  const runtime::ValidityOptions chosen{
      device_options(list), runtime_options(list),
      list.bytes("weight_budget", INT64_MAX, std::ssize(file.bytes)),
      list.flag("allow_code", false), list.shapes()};
  Json obstacles = Json::array();
  for (const auto& [kind, message] : list.flag("full", false)
                                         ? check_fully(file, name, chosen)
                                         : check_header(file.bytes, name, chosen))
    obstacles.push_back({{"kind", kind}, {"message", message}});
  return to_report({{"ok", obstacles.empty()}, {"obstacles", obstacles}});
}

}  // namespace

ingot_status ingot_devices(char** report) { return api::report(report, list_devices); }

ingot_status ingot_diagnose(const ingot_option* options, char** report) {
  return api::report(report, [&] {
    const OptionList list(options, runtime_keys({"benchmark"}));
    return diagnose(device_options(list), runtime_options(list), list.flag("benchmark", false));
  });
}

ingot_status ingot_validate(const char* path, const ingot_option* options, char** report) {
  return api::report(report, [&] {
    const std::string name = required(path, "path");
    return validate(LazyFile(name).contents(), name, options);
  });
}

ingot_status ingot_validate_memory(const void* data, size_t size, const ingot_option* options,
                                   char** report) {
  return api::report(
      report, [&] { return validate({bytes_at(data, size), nullptr}, "in memory", options); });
}
