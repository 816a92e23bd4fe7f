// The first bytes of an engine file.
#pragma once

#include <array>

#include "support/hash.h"

namespace ingot::ir {

/// The line ending and the high bit catch a file that was copied as text.
constexpr std::string_view kEngineMagic = "\x89INGOT\r\n";

/// The graph section and each weight start at a multiple of this. The gaps hold zeros.
constexpr int64_t kEngineAlignment = 64;

struct EngineHeader {
  std::array<char, 8> magic{};
  uint32_t version = 0;
  uint32_t reserved = 0;
  uint64_t file_size = 0;
  uint64_t graph_size = 0;
  uint64_t graph_checksum = 0;
  std::array<uint64_t, 2> spare{};
  uint64_t header_checksum = 0;

  [[nodiscard]] Bytes bytes() const { return std::as_bytes(std::span(this, 1)); }
  [[nodiscard]] uint64_t own_checksum() const {
    return digest_of(bytes().first(sizeof(EngineHeader) - sizeof header_checksum)).low;
  }
};
static_assert(sizeof(EngineHeader) == kEngineAlignment);

}  // namespace ingot::ir
