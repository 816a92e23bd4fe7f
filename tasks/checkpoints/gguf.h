// GGUF, the format of llama.cpp: settings by key, and then tensors.
#pragma once

#include "tasks/checkpoints/stored_tensor.h"
#include "tasks/settings.h"

namespace ingot::tasks {

struct Gguf {
  Settings settings;
  StoredTensors tensors;
  std::vector<std::string> paths;
};

bool looks_like_gguf(const std::string& path);
/// Given any part of a model that is split, it reads them all.
Gguf read_gguf(const std::string& path);

/// Its tokenizer as a tokenizer.json would have it. Null if it has none.
Document tokenizer_of(const Gguf& gguf);
/// The tokens that end a reply.
Ints end_tokens_of(const Gguf& gguf);

}  // namespace ingot::tasks
