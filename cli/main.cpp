#include <csignal>
#include <cstdio>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/progress_bar.h"
#include "cli/reports.h"
#include "ingot/observers.hpp"
#include "support/os.h"

namespace ingot::cli {
namespace {

ExitCode dispatch(const Arguments& arguments, ProgressBar& bar) {
#if INGOT_RUNTIME
  if (arguments.command == "run") return run(arguments, bar);
  if (arguments.command == "chat") return chat(arguments);
  if (arguments.command == "transcribe") return transcribe(arguments);
  if (arguments.command == "bench") return bench(arguments);
  if (arguments.command == "verify") return verify(arguments);
  if (arguments.command == "doctor") return doctor(arguments);
  if (arguments.command == "validate") return validate_engine(arguments);
  if (arguments.command == "cache") return tend_cache(arguments);
  if (arguments.command == "bundle") return bundle(arguments);
#endif
  if (arguments.command == "replay") return replay_trace(arguments);
  if (arguments.command == "refit") return refit(arguments);
  if (arguments.command == "operators") return list_operators(arguments);
  if (arguments.command == "check") return check(arguments);
  return arguments.command == "build" ? build(arguments, bar) : inspect(arguments);
}

ExitCode carry_out(const std::vector<std::string>& words) {
  allow_capture();
  const std::optional<Arguments> arguments = parse_arguments(words);
  // INGOT_CAPTURE may still name the very trace that is replayed.
  if (arguments && arguments->command == "replay") ingot_capture_stop();
  ProgressBar bar;
  return arguments ? dispatch(*arguments, bar) : kDone;
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  using namespace ingot::cli;  // NOLINT(google-build-using-namespace)
#ifdef SIGXFSZ
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its limit is then an error, and is cleaned up.
#endif
  try {
    return printing([&] { return carry_out(ingot::os::arguments(argc, argv)); });
  } catch (const ingot::Exception& error) {
    return complain(error.what(), error.status());
  } catch (const std::bad_alloc&) {
    return complain("out of memory: use smaller inputs", INGOT_ERROR_MEMORY);
  } catch (const std::exception& error) {
    return complain(error.what(), INGOT_ERROR_SYSTEM);
  }
}
