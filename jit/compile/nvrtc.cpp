#include "jit/compile/nvrtc.h"

#include <nvrtc.h>

#include <array>
#include <charconv>
#include <map>

#include "codegen/cuda/families.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::jit {
namespace {

using codegen::cuda::Header;
using codegen::cuda::headers;

// --minimal leaves out what only CUDA's own headers need; NVRTC's disk cache would repeat ours.
constexpr std::array kFlags{"--std=c++20", "--device-as-default-execution-space", "--minimal",
                            "--no-cache", "--ptxas-options=-v"};

// Versions are numbered as the driver numbers them.
constexpr int kMajor = 1000;
constexpr int kMinor = 10;
constexpr int kOldestVersion = 12080;
constexpr int kFirstWithCache = 12090;

constexpr std::string_view kMaker = "NVRTC ";

std::string dotted(int version) {
  return fmt::format("{}.{}", version / kMajor, version % kMajor / kMinor);
}

/// Of "NVRTC 12.8". Zero for any other maker.
int version_in(std::string_view maker) {
  if (!maker.starts_with(kMaker)) return 0;
  uint8_t major = 0;
  uint8_t minor = 0;
  const char* end = std::to_address(maker.end());
  const char* dot = std::from_chars(maker.data() + kMaker.size(), end, major).ptr;
  if (dot != end) std::from_chars(dot + 1, end, minor);
  return major * kMajor + minor * kMinor;
}

int version_of(const os::Library& file) {
  int major = 0;
  int minor = 0;
  file.function<decltype(nvrtcVersion)>("nvrtcVersion")(&major, &minor);
  return major * kMajor + minor * kMinor;
}

/// By NVIDIA's rules, a cubin loads on any driver from its major version on, but PTX on none that
/// is older than its compiler.
int driver_for(int version, bool is_ptx) { return is_ptx ? version : version - version % kMajor; }

std::string library_name(int major) {
  return fmt::format(fmt::runtime(os::kIsWindows ? "nvrtc64_{}0_0.dll" : "libnvrtc.so.{}"), major);
}

std::string builtins_name(std::string version) {
  if (!os::kIsWindows) return "libnvrtc-builtins.so." + version;
  std::erase(version, '.');
  return fmt::format("nvrtc-builtins64_{}.dll", version);
}

/// An empty one stands for wherever the system's loader looks.
std::vector<std::string> folders_to_search() {
  if (const auto chosen = os::environment("INGOT_NVRTC")) return {*chosen + "/"};
  const std::string own = os::own_folder();
  const std::optional<std::string> toolkit = os::environment("CUDA_PATH");
  std::vector<std::string> folders{own + "/", own + "/nvrtc/"};
  for (const std::string& folder :
       split(os::environment("INGOT_NVRTC_PATH").value_or(""), os::kIsWindows ? ';' : ':')) {
    if (!folder.empty()) folders.push_back(folder + "/");
  }
  if (!os::kIsWindows) {
    return concatenated(
        folders, {own + "/../lib/nvrtc/", "", toolkit.value_or("/usr/local/cuda") + "/lib64/"});
  }
  folders.emplace_back();
  return toolkit ? concatenated(folders, {*toolkit + "/bin/x64/", *toolkit + "/bin/"}) : folders;
}

std::optional<os::Library> find_nvrtc(int major) {
  for (const std::string& folder : folders_to_search()) {
    const auto library = os::Library::open(folder + library_name(major));
    if (library && version_of(*library) >= kOldestVersion) return library;
  }
  return std::nullopt;
}

os::Library open_nvrtc(int newest_major) {
  for (const int major : {13, 12}) {
    if (const auto library = major <= newest_major ? find_nvrtc(major) : std::nullopt)
      return *library;
  }
  if (newest_major < 13 && find_nvrtc(13)) {
    fail(Fault::OldDriver,
         "the NVIDIA driver is too old for NVRTC 13: update it to release 580 or later, or put "
         "NVRTC 12.9 beside Ingot's library");
  }
  fail(Fault::NoNvrtc,
       "NVRTC {} or later, which compiles kernels for the GPU, was not found. Put {} and its "
       "builtins beside Ingot's library, as scripts/setup does, or name their folder in "
       "INGOT_NVRTC",
       dotted(kOldestVersion), library_name(std::min(newest_major, 13)));
}

/// The number that stands before these words in ptxas's log, or zero.
int64_t count_before(std::string_view words, std::string_view log) {
  int64_t count = 0;
  if (const size_t end = log.find(words); end != std::string_view::npos)
    std::from_chars(log.data() + log.rfind(' ', end - 1) + 1, log.data() + end, count);
  return count;
}

}  // namespace

struct Nvrtc::Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define INGOT_BIND(name) decltype(&::name) name = file.function<decltype(::name)>(#name)
  os::Library file;
  int version = version_of(file);
  INGOT_BIND(nvrtcGetErrorString);
  INGOT_BIND(nvrtcGetNumSupportedArchs);
  INGOT_BIND(nvrtcGetSupportedArchs);
  INGOT_BIND(nvrtcCreateProgram);
  INGOT_BIND(nvrtcDestroyProgram);
  INGOT_BIND(nvrtcCompileProgram);
  INGOT_BIND(nvrtcGetProgramLogSize);
  INGOT_BIND(nvrtcGetProgramLog);
  INGOT_BIND(nvrtcGetCUBINSize);
  INGOT_BIND(nvrtcGetCUBIN);
  INGOT_BIND(nvrtcGetPTXSize);
  INGOT_BIND(nvrtcGetPTX);
#undef INGOT_BIND

  void verify(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS)
      fail(Fault::Device, "NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  /// The newest that it knows, up to `wanted`.
  [[nodiscard]] int nearest_architecture(int wanted) const {
    int count = 0;
    verify(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    verify(nvrtcGetSupportedArchs(known.data()));
    std::erase_if(known, [&](int architecture) { return architecture > wanted; });
    return known.empty() ? wanted : std::ranges::max(known);
  }

  template <class GetSize, class Get>
  std::string read(nvrtcProgram program, GetSize get_size, Get get) const {
    size_t size = 0;
    verify(get_size(program, &size));
    std::string result(size, '\0');
    verify(get(program, result.data()));
    return result;
  }
};

Nvrtc::Nvrtc(const codegen::Target& target, Options options) : target_(target), options_(options) {
  Hasher hasher;
  hasher.add(to_string(target)).add(options.stops_at_ptx ? "ptx" : "cubin").add(join(kFlags));
  for (const Header& header : headers()) hasher.add(header.text);
  settings_ = hasher.digest();
}

const Nvrtc::Library& Nvrtc::library() const {
  const std::scoped_lock lock(mutex_);
  if (!library_) {
    library_ = std::make_shared<const Library>(Library{open_nvrtc(options_.driver / kMajor)});
    // NVRTC asks the loader for its other half by name alone, which finds it only if it is open.
    os::Library::open(library_->file.folder() + "/" + builtins_name(dotted(library_->version)));
  }
  return *library_;
}

bool Nvrtc::is_installed() const {
  try {
    std::ignore = library();
    return true;
  } catch (const Error&) {
    return false;
  }
}

Nvrtc::Installation Nvrtc::installation() const {
  return {dotted(library().version), library().file.folder()};
}

bool Nvrtc::makes_ptx() const {
  return options_.stops_at_ptx ||
         library().nearest_architecture(target_.architecture) != target_.architecture;
}

int Nvrtc::oldest_driver() const { return driver_for(library().version, makes_ptx()); }

std::string Nvrtc::objection_to(const runtime_cache::Entry& entry) const {
  const int needed = driver_for(version_in(entry.maker), !entry.data.starts_with("\177ELF"));
  if (needed <= options_.driver) return {};
  return fmt::format("its kernels are by {}, and need the NVIDIA driver's {} or later", entry.maker,
                     driver_name(needed));
}

struct Nvrtc::Run {
  std::shared_ptr<std::remove_pointer_t<nvrtcProgram>> program;
  std::string log;
  bool has_compiled;
};

Nvrtc::Run Nvrtc::run(const std::string& source) const {
  const Library& nvrtc = library();
  const auto names = transformed(headers(), [](const Header& header) { return header.name; });
  const auto texts = transformed(headers(), [](const Header& header) { return header.text; });
  nvrtcProgram program = nullptr;
  nvrtc.verify(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu",
                                        static_cast<int>(names.size()), texts.data(),
                                        names.data()));
  const decltype(Run::program) owner(
      program, [destroy = nvrtc.nvrtcDestroyProgram](nvrtcProgram made) { destroy(&made); });

  const std::string machine =
      makes_ptx()
          ? fmt::format("-arch=compute_{}", nvrtc.nearest_architecture(target_.architecture))
          : fmt::format("-arch={}", target_);
  std::vector<const char*> flags(kFlags.begin(), kFlags.end());
  if (nvrtc.version < kFirstWithCache) std::erase(flags, std::string_view("--no-cache"));
  flags.push_back(machine.c_str());
  const std::vector<std::string> macros = feature_macros(target_);
  for (const std::string& macro : macros) flags.push_back(macro.c_str());
  const nvrtcResult result =
      nvrtc.nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());
  std::string log = nvrtc.read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != NVRTC_SUCCESS && result != NVRTC_ERROR_COMPILATION) {
    fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? Fault::Memory : Fault::NoNvrtc,
         "NVRTC {} in '{}' failed; it needs {} beside it: {}", dotted(nvrtc.version),
         nvrtc.file.folder(), builtins_name(dotted(nvrtc.version)), log);
  }
  return {owner, std::move(log), result == NVRTC_SUCCESS};
}

void Nvrtc::try_out() const {
  std::ignore = run("");
  if (oldest_driver() <= options_.driver) return;
  fail(Fault::OldDriver,
       "NVRTC {} gives PTX for {}, which this NVIDIA driver is too old to read: update it to {} "
       "or later",
       version(), target_, driver_name(oldest_driver()));
}

Nvrtc::Result Nvrtc::compile_with_log(const std::string& source, const std::string& plugin) const {
  const Library& nvrtc = library();
  const auto [program, log, has_compiled] = run(source);
  if (!has_compiled && !plugin.empty())
    fail(Fault::File, "the plugin '{}' does not compile: mend it, and build again. {}", plugin,
         log);
  if (!has_compiled) bug("a kernel does not compile:\n{}\n{}", log, source);
  return {makes_ptx() ? nvrtc.read(program.get(), nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
                      : nvrtc.read(program.get(), nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
          log};
}

Nvrtc::Listing Nvrtc::list(const std::string& source) const {
  const Library& nvrtc = library();
  const Run made = run(source);
  check(made.has_compiled, "the kernel does not compile for {}: {}", target_, made.log);
  std::string ptx = nvrtc.read(made.program.get(), nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
  std::erase(ptx, '\0');
  return {ptx, count_before(" registers", made.log), count_before(" bytes spill stores", made.log)};
}

runtime_cache::Entry Nvrtc::compile(const codegen::Program& program) const {
  return {"kernel", program.title(), to_string(target_),
          fmt::format("{}{}", kMaker, dotted(library().version)),
          compile_with_log(program.source, program.plugin ? program.plugin->op.name : "").binary};
}

std::string driver_name(int version) {
  // Ingot itself needs 545, although CUDA 12 began earlier.
  const std::map<int, int> releases{{12000, 545}, {12080, 570}, {12090, 575}, {13000, 580}};
  const auto found = releases.find(version);
  return found != releases.end() ? fmt::format("release {}", found->second)
                                 : fmt::format("release for CUDA {}", dotted(version));
}

}  // namespace ingot::jit
