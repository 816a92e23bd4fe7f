// Each reader of files, given any bytes. It must take them or refuse them; all else is thrown on.
#pragma once

#include <string>

namespace ingot::tests {

/// `reader` is "model", "engine", "tensor", "weights" or "trace". A tensor's first byte picks its
/// kind of file. Gives whether the bytes were taken.
bool feed(const std::string& reader, std::string bytes);

}  // namespace ingot::tests
