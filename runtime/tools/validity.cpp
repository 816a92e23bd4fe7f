#include "runtime/tools/validity.h"

#include "jit/compile/cpu_compiler.h"
#include "jit/compile/nvrtc.h"
#include "runtime/device/cuda/cuda.h"
#include "runtime/exec/model.h"
#include "support/os.h"

namespace ingot::runtime {
namespace {

class Examination {
 public:
  Examination(const std::string& name, ValidityOptions options)
      : name_(name), options_(std::move(options)) {
    if (options_.device.name == "auto") options_.device.name = "cuda";
  }

  Obstacles quickly(Bytes file) && {
    look_at_header(file);
    if (const std::optional<int64_t> memory = look_at_machine())
      expect_room(std::min(std::ssize(file), options_.weight_budget), *memory);
    look_for_nvrtc();
    return std::move(found_);
  }

  Obstacles fully(const SharedBytes& file) && {
    std::shared_ptr<const ir::Engine> engine;
    if (look_at_header(file.bytes)) engine = read(file);
    const bool has_device = look_at_machine().has_value();
    bool is_cached = false;
    if (engine && has_device)
      attempt(is_for_cpu() ? "cpu" : "driver", [&] { is_cached = plan(engine); });
    if (!is_cached) look_for_nvrtc();
    return std::move(found_);
  }

 private:
  bool attempt(const char* kind, const std::function<void()>& look) {
    try {
      look();
      return true;
    } catch (const Error& error) {
      if (error.fault() == Fault::Argument) throw;
      found_.push_back({error.fault() == Fault::Memory ? "memory" : kind, error.what()});
      return false;
    }
  }

  void note_fault_of_file(const Error& error) {
    found_.push_back({error.fault() == Fault::Unsupported ? "version" : "damage", error.what()});
  }

  bool look_at_header(Bytes file) {
    for (const Error& error : ir::header_faults(file, name_)) note_fault_of_file(error);
    return found_.empty();
  }

  std::shared_ptr<const ir::Engine> read(const SharedBytes& file) {
    std::shared_ptr<const ir::Engine> engine;
    try {
      engine = std::make_shared<const ir::Engine>(ir::read_engine(file, name_));
    } catch (const Error& error) {
      note_fault_of_file(error);
      return nullptr;
    }
    if (!options_.allows_code) attempt("code", [&] { refuse_code(*engine); });
    if (std::ranges::any_of(engine->graph.flow(),
                            [](ir::Value x) { return x->is<ir::flow::Collective>(); }))
      attempt("nccl", [] { std::ignore = Nccl::open(); });
    if (engine->is_stripped())
      found_.push_back({"weights", "the engine was built without its weights: refit it with them"});
    return engine;
  }

  [[nodiscard]] bool is_for_cpu() const { return options_.device.name == "cpu"; }

  /// Gives the memory of the device, if there is one that will do.
  std::optional<int64_t> look_at_machine() {
    if (is_for_cpu()) {
      const bool has_module = attempt("cpu", [] { const jit::CpuCompiler compiler; });
      return has_module ? std::optional(os::free_memory()) : std::nullopt;
    }
    int64_t bytes = 0;
    for (const std::string& name : split(options_.device.name, ',')) {
      GpuFacts gpu;
      const bool will_do = attempt("driver", [&] { gpu = find_gpu(find_ordinal(name)); }) &&
                           attempt("capability", [&] { take_target(gpu.architecture); });
      if (gpu.cuda_version != 0) nvrtc_options_.driver = gpu.cuda_version;
      if (!will_do) return std::nullopt;
      bytes += gpu.bytes;
    }
    return bytes;
  }

  void take_target(int architecture) {
    const std::string& wanted = options_.device.target;
    target_ = codegen::Target::gpu(architecture);
    if (!wanted.empty()) target_ = codegen::Target::parse(wanted);
    nvrtc_options_.stops_at_ptx = target_.architecture != architecture;
  }

  /// An app that ships a warmed cache does without it, and must hear if that will not do either.
  void look_for_nvrtc() {
    if (is_for_cpu()) return;
    const jit::Nvrtc nvrtc(target_, nvrtc_options_);
    if (attempt("nvrtc", [&] { nvrtc.try_out(); })) return;
    runtime_cache::Cache cache(options_.runtime.cache);
    attempt("driver", [&] { expect_loadable_kernels(cache, nvrtc, to_string(target_)); });
  }

  void expect_room(int64_t needed, int64_t there) {
    if (needed <= there) return;
    found_.push_back(
        {"memory",
         fmt::format("the engine needs {} MB, and the device has {} MB for it: close other "
                     "programs, use smaller inputs, or set a weight budget",
                     ceil_div(needed, 1 << 20), there >> 20)});
  }

  /// Those that were given, or else the first profile's usual ones, or else fixed ones.
  [[nodiscard]] std::optional<ir::SymValues> sizes_of(const ir::Engine& engine) const {
    if (!options_.shapes.empty()) return engine.sizes_for(options_.shapes);
    if (!engine.profiles.empty())
      return engine.sizes_for(shapes_of(engine.profiles[0], &ir::ShapeRange::usual));
    const auto is_fixed = [](ir::Value input) {
      return std::ranges::all_of(input->shape, &ir::Sym::is_constant);
    };
    if (!std::ranges::all_of(engine.graph.inputs(), is_fixed)) return std::nullopt;
    return engine.sizes_for({});
  }

  /// Gives whether its kernels are all in the caches.
  bool plan(const std::shared_ptr<const ir::Engine>& engine) {
    Runtime whole(open_devices(options_.device), options_.runtime);
    const jit::Schedule schedule(*engine, whole.cards(), 0);
    bool is_cached = true;
    for (size_t device = 0; device < whole.device_count(); ++device) {
      Runtime& runtime = whole.on(device);
      const Draft draft = choose_programs(
          runtime,
          schedule.usual_plans(runtime.device().target(), runtime.loader().threads(), device));
      const auto sizes = whole.device_count() == 1 ? sizes_of(*engine) : std::nullopt;
      expect_room(least_bytes(*engine, schedule, draft.plans, sizes, options_.weight_budget),
                  runtime.device().free_bytes());
      is_cached = is_cached && draft.is_cached;
    }
    return is_cached;
  }

  const std::string& name_;
  ValidityOptions options_;
  codegen::Target target_ = codegen::Target::parse("sm_75");  ///< If there is no GPU.
  jit::Nvrtc::Options nvrtc_options_;
  Obstacles found_;
};

}  // namespace

Obstacles check_header(Bytes file, const std::string& name, const ValidityOptions& options) {
  return Examination(name, options).quickly(file);
}

Obstacles check_fully(const SharedBytes& file, const std::string& name,
                      const ValidityOptions& options) {
  return Examination(name, options).fully(file);
}

}  // namespace ingot::runtime
