#include "runtime/ranks/nccl.h"

#include <charconv>

#include "support/error.h"

namespace ingot::runtime {

Nccl Nccl::open() {
  constexpr int kOldest = 21700;
  constexpr std::string_view kOtherCure =
      "divide an engine without collectives by layers, with a list of devices such as "
      "cuda:0,cuda:1";
  if (os::kIsWindows)
    fail(Fault::Unsupported, "collectives need NCCL, which Windows lacks: {}", kOtherCure);
  std::string reason;
  const std::optional<os::Library> library =
      os::Library::open(os::environment("INGOT_NCCL").value_or("libnccl.so.2"), &reason);
  int version = 0;
  if (library) library->function<Result(int*)>("ncclGetVersion")(&version);
  if (version < kOldest) {
    fail(Fault::Unsupported,
         "collectives need NCCL 2.17 or later ({}): install it, name its file in INGOT_NCCL, or {}",
         library ? "the one here is older" : reason, kOtherCure);
  }
  return Nccl(*library);
}

std::string Nccl::make_id() const {
  Id id{};
  if (const Result result = ncclGetUniqueId(&id); result != Result::Success)
    fail(Fault::Device, "NCCL cannot make an id: {}", explain(result));
  return join(transformed(id.bytes, [](unsigned char x) { return fmt::format("{:02x}", x); }), "");
}

Nccl::Id Nccl::parse_id(std::string_view text) {
  Id id{};
  bool is_valid = text.size() == 2 * id.bytes.size();
  for (size_t i = 0; is_valid && i < id.bytes.size(); ++i) {
    const char* start = &text[2 * i];
    is_valid = std::from_chars(start, start + 2, id.bytes[i], 16).ptr == start + 2;
  }
  check(is_valid,
        "the option 'nccl_id' must have the 256 hexadecimal digits that ingot_nccl_id gave to one "
        "of the ranks");
  return id;
}

std::string Nccl::explain(Result result, Handle handle) const {
  const std::string_view detail =
      library_.function<const char*(Handle)>("ncclGetLastError")(handle);
  const std::string kind = library_.function<const char*(Result)>("ncclGetErrorString")(result);
  return detail.empty() ? kind : fmt::format("{} ({})", kind, detail.substr(0, detail.find('\n')));
}

}  // namespace ingot::runtime
