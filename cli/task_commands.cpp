#include "cli/commands.h"

namespace ingot::cli {
namespace {

[[noreturn]] void refuse() { wrong_usage("this build has no tasks"); }

}  // namespace

bool is_checkpoint(const std::string& /*path*/) { return false; }
ExitCode build_checkpoint(const Arguments& /*arguments*/) { refuse(); }
ExitCode refit_adapter(const Arguments& /*arguments*/) { refuse(); }
ExitCode chat(const Arguments& /*arguments*/) { refuse(); }
ExitCode transcribe(const Arguments& /*arguments*/) { refuse(); }

}  // namespace ingot::cli
