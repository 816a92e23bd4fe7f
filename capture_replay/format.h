// What the writer and the player of traces agree on. docs/formats.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ingot::capture {

constexpr int64_t kTraceFormatVersion = 1;

constexpr std::string_view kLogSuffix = ".jsonl";
constexpr std::string_view kBlobFolder = "blobs";

/// An engine's header holds the checksum of all the rest, so its hash stands for the file.
constexpr size_t kEngineHeaderBytes = 64;

/// By their numbers in the C ABI.
constexpr auto kStatusNames = std::to_array<std::string_view>(
    {"ok", "argument", "file", "unsupported", "device", "memory", "system", "internal", "cancelled",
     "no_driver", "old_driver", "no_gpu", "old_gpu", "no_nvrtc", "no_cpu_module", "device_lost"});

/// In place of the name of a handle that is older than the capture.
constexpr std::string_view kEarlier = "earlier";

}  // namespace ingot::capture
