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
constexpr std::array<std::string_view, 9> kStatusNames{
    "ok", "argument", "file", "unsupported", "device", "memory", "system", "internal", "cancelled"};

/// In place of the name of a handle that is older than the capture.
constexpr std::string_view kEarlier = "earlier";

}  // namespace ingot::capture
