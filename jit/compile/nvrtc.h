// NVIDIA's run-time compiler. It is opened when first needed, so a warm cache does without it.
#pragma once

#include <mutex>

#include "jit/compile/compiler.h"

namespace ingot::jit {

class Nvrtc : public Compiler {
 public:
  struct Options {
    /// Gives PTX, which the driver finishes for a GPU newer than the target.
    bool stops_at_ptx = false;
    /// The driver's CUDA version, such as 12080 for 12.8. No NVRTC of a later major version is
    /// opened.
    int driver = INT32_MAX;
  };

  struct Result {
    std::string binary;
    std::string log;
  };

  struct Listing {
    std::string ptx;
    int64_t registers;  ///< Zero if the target is newer than NVRTC, so that the driver decides.
    int64_t spill_bytes;
  };

  struct Installation {
    std::string version;
    std::string folder;
  };

  Nvrtc(const codegen::Target& target, Options options);

  [[nodiscard]] Digest settings() const override { return settings_; }
  [[nodiscard]] bool is_installed() const override;
  [[nodiscard]] std::string version() const override {
    return is_installed() ? installation().version : "";
  }
  [[nodiscard]] std::string objection_to(const runtime_cache::Entry& entry) const override;
  [[nodiscard]] size_t kernels_at_once() const override { return 8; }
  [[nodiscard]] runtime_cache::Entry compile(const codegen::Program& program) const override;
  /// The log has each kernel's registers, stack frame and spills. An error is the plugin's fault,
  /// if one is named.
  [[nodiscard]] Result compile_with_log(const std::string& source,
                                        const std::string& plugin = {}) const;
  /// For people to read. An error is the caller's fault.
  [[nodiscard]] Listing list(const std::string& source) const;

  /// Fails, saying how to get NVRTC, if there is none.
  [[nodiscard]] Installation installation() const;
  /// Fails unless NVRTC is there and whole, and the driver can load what it makes.
  void try_out() const;
  /// The CUDA version of the oldest driver that can.
  [[nodiscard]] int oldest_driver() const;
  /// As it does for a GPU that it does not know. The driver then assembles the kernels.
  [[nodiscard]] bool makes_ptx() const;

 private:
  struct Library;
  struct Run;
  [[nodiscard]] const Library& library() const;
  [[nodiscard]] Run run(const std::string& source) const;

  codegen::Target target_;
  Options options_;
  Digest settings_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Library> library_;
};

/// The first driver of a CUDA version, for people: "release 580" for 13000.
std::string driver_name(int version);

}  // namespace ingot::jit
